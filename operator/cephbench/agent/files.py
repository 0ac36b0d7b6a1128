"""One client's files on a mount of its own."""

import contextlib
import mmap
import os
from collections.abc import Generator, Iterator, Mapping
from pathlib import Path

from cephbench.agent.crew import Crew
from cephbench.agent.mount import MOUNT_SECONDS, Mount
from cephbench.agent.objects import Faults
from cephbench.agent.payload import Content
from cephbench.agent.task import Cluster, StepFailed, Task
from cephbench.protocol.data import DataSet
from cephbench.protocol.names import rank_folder

# The other half of O_DIRECT, which gets past the kernel's cache.
UNCACHED = {"client_oc": "false"}


class Files:
    def __init__(
        self, cluster: Cluster, data: DataSet, streams: int, block_bytes: int, options: Mapping[str, str], task: Task
    ) -> None:
        assert data.folders
        self.faults = Faults()
        self._data, self._folders, self._block_bytes = data, data.folders, block_bytes
        self._content = Content(data.namespace, block_bytes)
        # Aligned, and backed by memory only once they are used.
        self._buffers = [memoryview(mmap.mmap(-1, block_bytes or 1)) for _ in range(streams)]
        self.mount = Mount(cluster, data.folders.owner, options, task)
        self.crew = Crew(streams, self.mount.kill)
        self._top = Path(self.mount.root + rank_folder(data.folders.rank), data.namespace)

    def close(self) -> None:
        self.crew.close()
        self.mount.close()

    def path(self, index: int) -> str:
        return f"{self._top}/{index % self._folders.count}/{index}"

    def make_folders(self, task: Task) -> None:
        self.crew.share([self._top], lambda _, top: self._lay_out(top), task, MOUNT_SECONDS)
        self.crew.share(self._folder_paths(), lambda _, path: path.mkdir(exist_ok=True), task, MOUNT_SECONDS)

    def list_folders(self, task: Task) -> None:
        """After which no lookup goes to the MDS."""
        self.crew.share(self._folder_paths(), lambda _, path: list(path.iterdir()), task, MOUNT_SECONDS)

    def remove(self, task: Task) -> None:
        self.crew.share(self._present(), lambda _, path: path.unlink(), task)
        for paths in (self._folder_paths(), [self._top]):
            self.crew.share(paths, lambda _, path: _remove_folder(path), task)

    def write(self, index: int, *, sync: bool) -> Generator[bool, None, None]:
        """Writes a block for each turn, and says whether it was the last. The last includes closing the file."""
        # In place: truncating would leave the old objects for the MDS to remove during the trial.
        file = os.open(self.path(index), os.O_WRONLY | os.O_CREAT, 0o644)
        try:
            for offset, length in self._blocks():
                if offset:
                    yield False
                if os.pwrite(file, self._content.at(index, offset, length), offset) != length:
                    raise StepFailed(f"file {index} took only part of a block")
            if sync:
                os.fsync(file)
        finally:
            os.close(file)
        yield True

    def read(self, stream: int, index: int, *, verify: bool) -> Generator[bool, None, None]:
        """Like `write`."""
        file = os.open(self.path(index), os.O_RDONLY | os.O_DIRECT)
        try:
            for offset, length in self._blocks():
                if offset:
                    yield False
                block = self._buffers[stream][:length]
                if os.preadv(file, [block], offset) != length:
                    self.faults.mismatch(f"file {index} is shorter than {self._data.object_bytes} bytes")
                elif verify and not self._content.matches(index, offset, block):
                    self.faults.mismatch(f"file {index} does not hold what was written")
        finally:
            os.close(file)
        yield True

    def flush(self, index: int) -> None:
        """Returns once the OSDs have all that was written to the file."""
        file = os.open(self.path(index), os.O_WRONLY)
        try:
            os.fdatasync(file)
        finally:
            os.close(file)

    def check(self, stream: int, index: int, length: int) -> None:
        """Reads back the start of a file."""
        with contextlib.closing(self.read(stream, index, verify=True)) as blocks:
            self.crew.drain(zip(range(0, length, self._block_bytes), blocks, strict=False))

    def _blocks(self) -> Iterator[tuple[int, int]]:
        size = self._data.object_bytes
        return ((offset, min(self._block_bytes, size - offset)) for offset in range(0, size, self._block_bytes or 1))

    def _folder_paths(self) -> list[Path]:
        return [self._top / str(number) for number in range(self._folders.count)]

    def _present(self) -> Iterator[Path]:
        for folder in self._folder_paths():
            with contextlib.suppress(FileNotFoundError):
                yield from list(folder.iterdir())

    def _lay_out(self, top: Path) -> None:
        size = self._folders.layout_bytes
        sizes = f"stripe_unit={size} stripe_count=1 object_size={size}"
        names = {"pool": self._data.pool, "pool_namespace": self._data.namespace}
        top.mkdir(exist_ok=True)
        os.setxattr(top, "ceph.dir.layout", sizes.encode())
        # Within a whole layout, Ceph takes no name with a dot.
        for field, name in names.items():
            os.setxattr(top, f"ceph.dir.layout.{field}", name.encode())
        wanted = [*sizes.split(), *map("=".join, names.items())]
        if set(found := os.getxattr(top, "ceph.dir.layout").decode().split()) != set(wanted):
            raise StepFailed(f"CephFS made the layout {found} of {wanted}")


def _remove_folder(path: Path) -> None:
    with contextlib.suppress(FileNotFoundError):
        path.rmdir()
