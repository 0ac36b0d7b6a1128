"""One client's files, moved a block at a time."""

import contextlib
import mmap
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator
from pathlib import Path
from typing import Self

from cephbench.agent.engines.base import ErrorCounts
from cephbench.agent.engines.cephfs.mounts import MOUNT_SECONDS, MountReader, mount
from cephbench.agent.engines.cephfs.names import FileNames
from cephbench.agent.engines.connection import CephConnection
from cephbench.agent.engines.payload import Content
from cephbench.agent.engines.worker_threads import WorkerThreads
from cephbench.agent.runtime.step import StepContext, StepFailed
from cephbench.protocol.data import DataSet, Folders, Mounting

_HELPERS = 16


class ClientFiles(ABC):
    """A client's files, whichever way they are reached."""

    def __init__(self, data: DataSet, streams: int, block_bytes: int, unblock: Callable[[], None]) -> None:
        self.faults, self.names = ErrorCounts(), FileNames(data)
        self._data, self._folders, self._block_bytes = data, data.address_as(Folders), block_bytes
        self._content = Content(data.namespace, block_bytes, data.compressible_percent)
        # The buffers are aligned, and backed by memory only once they are used.
        self._buffers = [memoryview(mmap.mmap(-1, block_bytes or 1)) for _ in range(streams)]
        self.workers = WorkerThreads(streams, unblock)

    @abstractmethod
    def _opened(self, stream: int, index: int, *, writing: bool) -> contextlib.AbstractContextManager[int]:
        """Never truncates, which would leave the old objects for the MDS to remove during the trial."""

    @abstractmethod
    def _write(self, file: int, block: memoryview, offset: int) -> int: ...

    @abstractmethod
    def _read(self, file: int, block: memoryview, offset: int) -> int: ...

    @abstractmethod
    def _sync(self, file: int) -> None: ...

    @abstractmethod
    def flush(self, stream: int, index: int) -> None:
        """Returns once the OSDs have all that was written to the file."""

    def cpu_seconds(self) -> float:
        """The CPU time of any other process that does this client's work."""
        return 0

    def close(self) -> None:
        self.workers.close()

    def write(
        self, stream: int, index: int, *, sync: bool, after_block: Callable[[int], None] | None = None
    ) -> Generator[bool, None, None]:
        """Writes a block for each turn, and says whether it was the last. The last includes closing the file.

        `after_block` is given the open file.
        """
        with self._opened(stream, index, writing=True) as file:
            for offset, length in self._blocks():
                if offset:
                    yield False
                self.write_block(file, index, offset, length)
                if after_block:
                    after_block(file)
            if sync:
                self._sync(file)
        yield True

    def read(self, stream: int, index: int, *, verify: bool) -> Generator[bool, None, None]:
        """Reads a block for each turn, as `write` writes one."""
        with self._opened(stream, index, writing=False) as file:
            for offset, length in self._blocks():
                if offset:
                    yield False
                self.read_block(stream, file, index, offset, length, verify=verify)
        yield True

    def write_block(self, file: int, index: int, offset: int, length: int) -> None:
        if self._write(file, self._content.at(index, offset, length), offset) != length:
            raise StepFailed(f"file {index} took only part of a block")

    def read_block(self, stream: int, file: int, index: int, offset: int, length: int, *, verify: bool) -> None:
        block = self._buffers[stream][:length]
        if self._read(file, block, offset) != length:
            self.faults.mismatch(f"file {index} is shorter than {offset + length} bytes")
        elif verify and not self._content.matches(index, offset, block):
            self.faults.mismatch(f"file {index} does not hold what was written")

    def check(self, stream: int, index: int, length: int) -> None:
        """Reads back the start of a file."""
        with contextlib.closing(self.read(stream, index, verify=True)) as blocks:
            self.workers.drain(zip(range(0, length, self._block_bytes), blocks, strict=False))

    def _blocks(self) -> Iterator[tuple[int, int]]:
        size = self._data.object_bytes
        return ((offset, min(self._block_bytes, size - offset)) for offset in range(0, size, self._block_bytes or 1))


class MountedFiles(ClientFiles):
    """Files on a mount of their own: the load's, or else a plain one."""

    def __init__(
        self,
        cluster: CephConnection,
        data: DataSet,
        streams: int,
        block_bytes: int,
        task: StepContext,
        *,
        mounting: Mounting | None = None,
        reading: bool = False,
    ) -> None:
        folders = data.address_as(Folders)
        mounting = mounting or Mounting(client=folders.maintenance_mount)
        self._reads_ahead = reading and mounting.options.rasize is not None
        # The cache sends all that it holds at once, and each object of that is an operation in flight.
        object_bytes = min(data.object_bytes or folders.small_file_bytes, data.piece_bytes or 0)
        unwritten = data.most_in_flight and data.most_in_flight * object_bytes
        reader: MountReader | None = "stream" if reading else None
        self.mount = mount(cluster, folders.owner, mounting, reader, task, folders.home, unwritten)
        super().__init__(data, streams, block_bytes, self.mount.kill)

    @classmethod
    def for_upkeep(
        cls, cluster: CephConnection, data: DataSet, block_bytes: int, task: StepContext, *, reading: bool = False
    ) -> Self:
        """For work that is not measured."""
        return cls(cluster, data, data.depth(_HELPERS), block_bytes, task, reading=reading)

    def close(self) -> None:
        super().close()
        self.mount.close()

    def cpu_seconds(self) -> float:
        return self.mount.cpu_seconds()

    def path(self, index: int) -> str:
        return self.mount.root + self.names.file(index)

    def make_folders(self, task: StepContext) -> None:
        self.workers.share(self._paths(self.names.tops), lambda _, top: self._lay_out(top), task, MOUNT_SECONDS)
        self.workers.share(self._paths(self.names.folders), lambda _, path: _make_folder(path), task, MOUNT_SECONDS)

    def list_folders(self, task: StepContext) -> None:
        """Lists the folders, after which no lookup goes to the MDS."""
        self.workers.share(self._paths(self.names.folders), lambda _, path: self._listed(path), task, MOUNT_SECONDS)

    def find_folders(self, task: StepContext) -> None:
        """Looks the folders up, and learns nothing of their files."""
        self.workers.share(self._paths(self.names.folders), lambda _, path: path.stat(), task, MOUNT_SECONDS)

    def await_journals(self, task: StepContext) -> None:
        """Returns once the servers of the folders have committed all that they have been asked so far."""
        self.workers.share(self._paths(self.names.tops), lambda _, top: _touch_and_flush(top), task, MOUNT_SECONDS)

    def create(self, index: int, *, sync: bool) -> None:
        """Creates an empty or a small file. `sync` holds only for one that has data."""
        file = os.open(self.path(index), os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o644)
        try:
            if size := self._folders.small_file_bytes:
                self.write_block(file, index, 0, size)
                if sync:
                    os.fsync(file)
        finally:
            os.close(file)

    def remove(self, task: StepContext) -> None:
        self.workers.share(self._present(), lambda _, path: Path(path).unlink(), task)
        for folders in (self.names.folders, self.names.tops):
            self.workers.share(self._paths(folders), lambda _, path: _remove_folder(path), task)
        # On a mount that is gone, everything seems to be.
        self.mount.check()

    def flush(self, stream: int, index: int) -> None:
        file = os.open(self.path(index), os.O_WRONLY)
        try:
            os.fdatasync(file)
        finally:
            os.close(file)

    def forget(self, index: int) -> None:
        """Drops the file's pages, so that it is next read from the OSDs again."""
        if self._reads_ahead:
            with self._opened(0, index, writing=False) as file:
                os.posix_fadvise(file, 0, 0, os.POSIX_FADV_DONTNEED)

    def _opened(self, stream: int, index: int, *, writing: bool) -> contextlib.AbstractContextManager[int]:
        flags = os.O_WRONLY | os.O_CREAT if writing else os.O_RDONLY if self._reads_ahead else os.O_RDONLY | os.O_DIRECT
        return self.opened(index, flags)

    @contextlib.contextmanager
    def opened(self, index: int, flags: int) -> Iterator[int]:
        file = os.open(self.path(index), flags, 0o644)
        try:
            yield file
        finally:
            os.close(file)

    def _write(self, file: int, block: memoryview, offset: int) -> int:
        return os.pwrite(file, block, offset)

    def _read(self, file: int, block: memoryview, offset: int) -> int:
        return os.preadv(file, [block], offset)

    def _sync(self, file: int) -> None:
        os.fsync(file)

    def _paths(self, folders: Iterable[str]) -> list[Path]:
        return [Path(self.mount.root + folder) for folder in folders]

    def _present(self) -> Iterator[str]:
        for folder in self._paths(self.names.folders):
            with contextlib.suppress(FileNotFoundError):
                yield from self._listed(folder)

    def _listed(self, folder: Path) -> list[str]:
        paths = []
        with os.scandir(folder) as entries:
            for entry in entries:
                paths.append(entry.path)
                self.workers.steps += 1
        return paths

    def _lay_out(self, top: Path) -> None:
        size, data, home = self._data.piece_bytes, self._data, self._folders.home
        sizes = f"stripe_unit={size} stripe_count=1 object_size={size}"
        names = {"pool": (home or data).pool, "pool_namespace": (home or data).namespace}
        if home:
            _make_folder(top.parent)
        _make_folder(top)
        os.setxattr(top, "ceph.dir.layout", sizes.encode())
        # Within a whole layout, Ceph takes no name with a dot.
        for field, name in names.items():
            os.setxattr(top, f"ceph.dir.layout.{field}", name.encode())
        wanted = [*sizes.split(), *map("=".join, names.items())]
        if set(found := os.getxattr(top, "ceph.dir.layout").decode().split()) != set(wanted):
            raise StepFailed(f"CephFS made the layout {found} of {wanted}")


def _make_folder(path: Path) -> None:
    path.mkdir(exist_ok=True)
    # XRootD does not run as root.
    path.chmod(0o777)


def _touch_and_flush(path: Path) -> None:
    folder = os.open(path, os.O_RDONLY)
    try:
        os.utime(folder)
        os.fsync(folder)
    finally:
        os.close(folder)


def _remove_folder(path: Path) -> None:
    with contextlib.suppress(FileNotFoundError):
        path.rmdir()
