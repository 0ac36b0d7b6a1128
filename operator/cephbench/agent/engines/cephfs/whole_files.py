"""Streams that each go through whole files, on a mount or through XRootD gateways."""

import contextlib
import itertools
from array import array
from collections import deque
from collections.abc import Generator
from time import monotonic_ns

from cephbench.agent.engines.base import LoadSchedule
from cephbench.agent.engines.cephfs.files import ClientFiles, MountedFiles
from cephbench.agent.engines.cephfs.streams import StreamFlusher, StreamLoad, StreamTally
from cephbench.agent.engines.cephfs.xrootd_files import ServedFiles
from cephbench.agent.engines.connection import CephConnection
from cephbench.agent.runtime.step import StepContext
from cephbench.protocol.data import ClientLoad, Folders

# A stream flushes at the latest after this much, so that its blocks can be counted.
_MOST_UNFLUSHED_BYTES, _MOST_UNFLUSHED_BLOCKS = 256 * 2**20, 65536
# What is read ahead and never asked for is up to twice rasize. After this many times that, it is under 1%.
_READ_AHEADS = 200


def _reach(cluster: CephConnection, load: ClientLoad) -> ClientFiles:
    data, streams, block_bytes, task = load.data, load.concurrency, load.block_bytes or 0, StepContext()
    folders = data.address_as(Folders)
    if folders.gateways:
        if load.operation == "write":
            # XRootD cannot give a folder a layout.
            with contextlib.closing(MountedFiles.for_upkeep(cluster, data, 0, task)) as own:
                own.make_folders(task)
        return ServedFiles(cluster, data, streams, block_bytes, task)
    reading = load.operation == "seqRead"
    files = MountedFiles(cluster, data, streams, block_bytes, task, mounting=folders.mounting, reading=reading)
    try:
        (files.list_folders if reading else files.make_folders)(task)
    except Exception:
        files.close()
        raise
    return files


class WholeFilesLoad(StreamLoad):
    def __init__(self, cluster: CephConnection, load: ClientLoad) -> None:
        super().__init__(cluster, load)
        read_ahead = self._folders.mounting.options.rasize if load.operation == "seqRead" else None
        # A stream that has moved less finishes its file, so that Ceph's count can be held against the client's.
        self._least_moved = _READ_AHEADS * (read_ahead or 0)
        # No two streams read one file at once, or one would find the other's pages. The flag says if it was read.
        self._unread = deque((index, False) for index in range(load.data.objects if load.operation == "seqRead" else 0))
        self._unread.rotate(-int(load.start_share * load.data.objects))
        self._turns = itertools.count()
        self.files = _reach(cluster, load)

    def _stream(self, stream: int, schedule: LoadSchedule, tally: StreamTally) -> None:
        (self._write if self._load.operation == "write" else self._read)(stream, schedule, tally)

    def _rereads(self) -> bool:
        return next(self._turns) > self._load.data.objects

    def _drains(self, stream: int) -> bool:
        return self._moved[stream] < self._least_moved and not self.files.workers.halted.is_set()

    def _timed(
        self, stream: int, blocks: Generator[bool, None, None], schedule: LoadSchedule, tally: StreamTally
    ) -> Generator[tuple[int, int, bool], None, None]:
        """When each block of one file began and ended, and whether it was the last."""
        opened = began = monotonic_ns()
        with contextlib.closing(blocks):
            for last in blocks:
                ended = monotonic_ns()
                self._moved[stream] += self._block_bytes
                if last:
                    tally.left_file(opened, ended)
                yield began, ended, last
                if last:
                    return
                if not (self._goes_on(stream, schedule) or self._drains(stream)):
                    tally.left_file(opened, monotonic_ns())
                    return
                began = monotonic_ns()

    def _read(self, stream: int, schedule: LoadSchedule, tally: StreamTally) -> None:
        while self._goes_on(stream, schedule):
            next(self._turns)
            index, again = self._unread.popleft()
            if again and isinstance(self.files, MountedFiles):
                self.files.forget(index)
            blocks = self.files.read(stream, index, verify=self._load.verify)
            for began, ended, _ in self._timed(stream, blocks, schedule, tally):
                tally.done(began, ended)
            self._unread.append((index, True))

    def _write(self, stream: int, schedule: LoadSchedule, tally: StreamTally) -> None:
        sync, own = self._folders.fsync, self._own(stream)
        most = min(_MOST_UNFLUSHED_BYTES // self._block_bytes, _MOST_UNFLUSHED_BLOCKS)
        latencies, unflushed, since = array("q"), set[int](), monotonic_ns()
        early, flusher = 0, StreamFlusher(self._load.flush, tally) if self._load.flush else None

        def flush() -> None:
            nonlocal since, early
            began = monotonic_ns()
            while unflushed:
                self.files.flush(stream, unflushed.pop())
            now = monotonic_ns()
            if latencies:
                latencies[-1] += now - began
                tally.flushed(latencies, early, since, now)
            del latencies[:]
            since, early = now, 0

        for index in itertools.chain.from_iterable(itertools.repeat(own)):
            if not self._goes_on(stream, schedule):
                break
            blocks = self.files.write(stream, index, sync=sync, after_block=flusher)
            for began, ended, last in self._timed(stream, blocks, schedule, tally):
                tally.done(began, ended, cached=True)
                latencies.append(ended - began)
                early += ended < schedule.window.opens_at * 1e9
                is_flushed = (last and sync) or (flusher and flusher.has_just_flushed)
                (unflushed.discard if is_flushed else unflushed.add)(index)
                opened = not sync and since < schedule.window.opens_at * 1e9 <= ended
                # Also before starting over: a block that is overwritten in the cache never reaches an OSD.
                if opened or len(latencies) >= most or is_flushed or (last and index == own[-1]):
                    flush()
        flush()

    def _read_back(self, task: StepContext) -> None:
        size = self._load.data.object_bytes
        written = [
            (index, min(size, moved - offset))
            for stream, moved in enumerate(self._moved)
            for index, offset in zip(self._own(stream), range(0, moved, size), strict=False)
        ]
        with contextlib.ExitStack() as undo:
            files = self.files
            if isinstance(files, ServedFiles):
                # A gateway would answer from its cache.
                files = MountedFiles.for_upkeep(self._cluster, self._load.data, self._block_bytes, task, reading=True)
                undo.callback(files.close)
                files.faults = self.files.faults
            files.workers.share(written, lambda stream, file: files.check(stream, *file), task)
