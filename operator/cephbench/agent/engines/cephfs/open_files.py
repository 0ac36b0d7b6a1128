"""Loads on files that stay open: random blocks, and the blocks of one file that all clients share.

Each call goes to the OSDs before it returns, so it is counted as it ends.
"""

import contextlib
import errno
import itertools
import os
import random
import threading
from collections import deque
from collections.abc import Iterator
from time import monotonic_ns

from cephbench.agent.engines.base import LoadSchedule
from cephbench.agent.engines.cephfs.files import MountedFiles
from cephbench.agent.engines.cephfs.streams import StreamFlusher, StreamLoad, StreamTally
from cephbench.agent.engines.connection import CephConnection
from cephbench.agent.engines.mixing import turns
from cephbench.agent.runtime.step import StepContext, StepFailed
from cephbench.api.operations import Operation
from cephbench.protocol.data import ClientLoad, DataSet, Folders

# With verify, each stream reads back so many of its last writes.
_CHECKED_BLOCKS = 1024
_CLOSE_SECONDS = 20
# A file's index, and an offset in it.
_Block = tuple[int, int]


def fill_share(files: MountedFiles, data: DataSet, block_bytes: int, task: StepContext) -> None:
    """Writes one client's stretch of the shared file."""
    sharing, size = data.address_as(Folders).sharing, data.objects * data.object_bytes
    assert sharing
    start, end = sharing.place * size, (sharing.place + 1) * size

    def write(_: int, first: int) -> None:
        with files.opened(0, os.O_WRONLY | os.O_CREAT | os.O_DIRECT) as file:
            for offset in range(first, min(first + stretch, end), block_bytes):
                files.write_block(file, 0, offset, min(block_bytes, end - offset))
                files.workers.steps += 1
            os.fsync(file)

    stretch = 16 * block_bytes
    files.workers.share(range(start, end, stretch), write, task)


class OpenFilesLoad(StreamLoad):
    files: MountedFiles

    def __init__(self, cluster: CephConnection, load: ClientLoad) -> None:
        super().__init__(cluster, load)
        data, sharing, task = load.data, self._folders.sharing, StepContext()
        self._blocks_in_file = data.object_bytes // self._block_bytes
        if sharing:
            self._blocks_in_file *= data.objects * sharing.clients
        self._written = [deque[_Block](maxlen=_CHECKED_BLOCKS) for _ in range(load.concurrency)]
        # A stream's descriptors, by the index of the file.
        self._open: list[dict[int, int]] = [{} for _ in range(load.concurrency)]
        mounting = self._folders.mounting
        self.files = MountedFiles(
            cluster, data, load.concurrency, self._block_bytes, task, mounting=mounting, reading=True
        )

    def set_up(self, task: StepContext) -> None:
        (self.files.make_folders if self._load.operation == "write" else self.files.list_folders)(task)
        self.files.workers.run(self._open_own, task)

    def close(self) -> None:
        # The step's own thread must not wait for a mount, which may have stopped.
        closing = threading.Thread(target=self._close_files, daemon=True)
        closing.start()
        closing.join(_CLOSE_SECONDS)
        super().close()

    def _close_files(self) -> None:
        for own in self._open:
            while own:
                with contextlib.suppress(OSError):
                    os.close(own.popitem()[1])

    def _open_own(self, stream: int) -> None:
        operation, sharing = self._load.operation, self._folders.sharing
        flags = (os.O_RDONLY if operation.endswith("Read") else os.O_RDWR) | (os.O_CREAT if operation == "write" else 0)
        # Once two clients write to a file, CephFS itself lets neither cache it.
        if not (operation == "write" and sharing and sharing.clients > 1):
            flags |= os.O_DIRECT
        for index in [0] if sharing else self._own(stream):
            try:
                self._open[stream][index] = os.open(self.files.path(index), flags, 0o644)
            except OSError as error:
                if error.errno != errno.EMFILE:
                    raise
                raise StepFailed(f"a client cannot hold {self._load.data.objects} files open: raise fileSize") from None
            self.files.workers.steps += 1

    def _at_random(self, stream: int) -> Iterator[_Block]:
        own, dice = list(self._open[stream]), random.Random(f"{self._load.seed}/{stream}")
        while True:
            file, block = divmod(dice.randrange(len(own) * self._blocks_in_file), self._blocks_in_file)
            yield own[file], block * self._block_bytes

    def _in_turn(self, stream: int) -> Iterator[_Block]:
        """The streams of all clients take the file's blocks in turn, as IOR's ranks do its segments."""
        load, sharing = self._load, self._folders.sharing
        assert sharing
        streams = sharing.clients * load.concurrency
        own = range(sharing.place * load.concurrency + stream, self._blocks_in_file, streams)
        for turn in itertools.count(int(load.start_share * len(own))):
            yield 0, own[turn % len(own)] * self._block_bytes

    def _stream(self, stream: int, schedule: LoadSchedule, tally: StreamTally) -> None:
        load, files, size = self._load, self.files, self._block_bytes
        blocks = self._at_random(stream) if load.operation.startswith("rand") else self._in_turn(stream)
        flusher = StreamFlusher(load.flush, tally) if load.flush else None
        reads = load.read_percent or 0
        shares: dict[Operation, int] = {"randRead": reads, "randWrite": 100 - reads} if reads else {load.operation: 1}
        for operation, (index, offset) in zip(turns(shares, f"{load.seed}/{stream}"), blocks, strict=False):
            if not self._goes_on(stream, schedule):
                return
            file, began = self._open[stream][index], monotonic_ns()
            if operation.endswith("Read"):
                files.read_block(stream, file, index, offset, size, verify=load.verify)
            else:
                files.write_block(file, index, offset, size)
                self._written[stream].append((index, offset))
            tally.done(began, monotonic_ns(), part=operation if reads else None)
            self._moved[stream] += size
            if flusher:
                flusher(file)

    def _rereads(self) -> bool:
        data = self._load.data
        return self._load.operation == "seqRead" and sum(self._moved) > data.objects * data.object_bytes

    def _read_back(self, task: StepContext) -> None:
        def check(stream: int) -> None:
            for index, offset in self._written[stream]:
                with self.files.opened(index, os.O_RDONLY | os.O_DIRECT) as file:
                    self.files.read_block(stream, file, index, offset, self._block_bytes, verify=True)
                self.files.workers.steps += 1

        task.progress = lambda: self.files.workers.steps
        self.files.workers.run(check, task)
