"""The CephFS engine: streams of whole files, on a FUSE mount."""

import contextlib
import itertools
import os
import threading
import time
from array import array
from collections.abc import Generator, Sequence
from time import monotonic_ns

from cephbench.agent.files import UNCACHED, Files
from cephbench.agent.task import Cluster, Schedule, Task
from cephbench.analysis.files import FileCounter
from cephbench.protocol.data import ClientLoad, DataSet
from cephbench.protocol.samples import Counted, Mark, Sample

_FILL_BLOCK_BYTES = 2**20
_HELPERS = 16
# A stream flushes at the latest after this much, so that its blocks can be counted.
_MOST_UNFLUSHED_BYTES, _MOST_UNFLUSHED_BLOCKS = 256 * 2**20, 65536


def fill(cluster: Cluster, data: DataSet, task: Task) -> None:
    with contextlib.closing(Files(cluster, data, _HELPERS, _FILL_BLOCK_BYTES, {}, task)) as files:
        files.make_folders(task)
        sync = data.object_bytes > 0
        files.crew.share(range(data.objects), lambda _, index: files.crew.drain(files.write(index, sync=sync)), task)


def remove(cluster: Cluster, data: DataSet, task: Task) -> None:
    with contextlib.closing(Files(cluster, data, _HELPERS, 0, {}, task)) as files:
        files.remove(task)


class _Tally:
    """What all streams have done."""

    def __init__(self, schedule: Schedule, file_bytes: int) -> None:
        self.counter, self.files = schedule.counter(), FileCounter(file_bytes)
        self.ops = self._latency = self.longest_unflushed = 0
        self._schedule = schedule
        self._lock = threading.Lock()

    def mark(self) -> Mark:
        at = time.monotonic() + self._schedule.clock_offset
        return Mark(at=at, ops=self.ops, latency_seconds=self._latency / 1e9)

    def done(self, began: int, ended: int, *, cached: bool = False) -> None:
        with self._lock:
            self.ops += 1
            self._latency += ended - began
            if not cached:
                self.counter.add(began, ended)

    def flushed(self, latencies: Sequence[int], since: int, until: int) -> None:
        """Blocks count once the OSDs have them, spread evenly over the time that this took."""
        with self._lock:
            if until > self._schedule.window.opens_at * 1e9:
                self.longest_unflushed = max(self.longest_unflushed, until - since)
            for number, latency in enumerate(latencies, 1):
                ended = since + (until - since) * number // len(latencies)
                self.counter.add(ended - latency, ended)

    def finished(self, opened: int, closed: int) -> None:
        with self._lock:
            self.files.add(self._schedule.window, opened, closed)


class CephFsLoad:
    def __init__(self, cluster: Cluster, load: ClientLoad) -> None:
        self._load, self._block_bytes = load, load.block_bytes or 0
        options = UNCACHED if load.operation == "seqRead" else {}
        self.files = Files(cluster, load.data, load.concurrency, self._block_bytes, options, Task())
        # For each stream, when it began and how many bytes it has moved.
        self._starts, self._moved = [0.0] * load.concurrency, [0] * load.concurrency
        # What a stream's limit counts from.
        self._paced_from = [0.0] * load.concurrency
        self._turns = itertools.count()
        try:
            (self.files.make_folders if load.operation in ("write", "create") else self.files.list_folders)(Task())
        except Exception:
            self.close()
            raise

    def close(self) -> None:
        self.files.close()

    def run(self, schedule: Schedule, task: Task) -> Sample:
        load, files, tally = self._load, self.files, _Tally(schedule, self._load.data.object_bytes)
        loop = {"write": self._write, "seqRead": self._read, "create": self._create, "stat": self._stat}[load.operation]

        def stream(number: int) -> None:
            files.crew.pause_until(schedule.starts_at)
            self._starts[number] = self._paced_from[number] = time.monotonic()
            loop(number, schedule, tally)

        task.progress, task.mark = lambda: tally.ops, tally.mark
        cpu_before = time.process_time() + files.mount.cpu_seconds()
        files.crew.run(stream, task)
        cpu_seconds = time.process_time() + files.mount.cpu_seconds() - cpu_before
        if load.verify and load.operation == "write":
            self._read_back(task)
        return Sample(
            started_at=min(self._starts) + schedule.clock_offset,
            progress=Counted(work=tally.counter.work(), files=tally.files.times()),
            op_bytes=self._block_bytes,
            total_ops=tally.ops,
            mismatches=files.faults.mismatches,
            first_error=files.faults.first,
            rereads_cache=load.operation == "seqRead" and next(self._turns) > load.data.objects,
            blur_seconds=tally.longest_unflushed / 1e9,
            cpu_seconds=cpu_seconds,
        )

    def _goes_on(self, stream: int, schedule: Schedule) -> bool:
        """First waits, if the stream is ahead of its limit."""
        if limit := self._load.stream_bytes_per_second:
            due = self._paced_from[stream] + self._moved[stream] / limit
            # Time that was lost is not made up for by going faster.
            self._paced_from[stream] += max(time.monotonic() - due - self._block_bytes / limit, 0)
            self.files.crew.pause_until(min(due, schedule.window.closes_at))
        return time.monotonic() < schedule.window.closes_at and not self.files.crew.halted.is_set()

    def _own(self, stream: int) -> range:
        return range(stream, self._load.data.objects, self._load.concurrency)

    def _timed(
        self, stream: int, blocks: Generator[bool, None, None], schedule: Schedule, tally: _Tally
    ) -> Generator[tuple[int, int, bool], None, None]:
        """When each block of one file began and ended, and whether it was the last."""
        opened = began = monotonic_ns()
        with contextlib.closing(blocks):
            for last in blocks:
                ended = monotonic_ns()
                self._moved[stream] += self._block_bytes
                if last:
                    tally.finished(opened, ended)
                yield began, ended, last
                if last or not self._goes_on(stream, schedule):
                    return
                began = monotonic_ns()

    def _read(self, stream: int, schedule: Schedule, tally: _Tally) -> None:
        while self._goes_on(stream, schedule):
            blocks = self.files.read(stream, next(self._turns) % self._load.data.objects, verify=self._load.verify)
            for began, ended, _ in self._timed(stream, blocks, schedule, tally):
                tally.done(began, ended)

    def _write(self, stream: int, schedule: Schedule, tally: _Tally) -> None:
        assert self._load.data.folders
        sync, own = self._load.data.folders.fsync, self._own(stream)
        most = min(_MOST_UNFLUSHED_BYTES // self._block_bytes, _MOST_UNFLUSHED_BLOCKS)
        latencies, unflushed, since = array("q"), set[int](), monotonic_ns()

        def flush() -> None:
            nonlocal since
            began = monotonic_ns()
            while unflushed:
                self.files.flush(unflushed.pop())
            now = monotonic_ns()
            if latencies:
                latencies[-1] += now - began
                tally.flushed(latencies, since, now)
            del latencies[:]
            since = now

        for index in itertools.chain.from_iterable(itertools.repeat(own)):
            if not self._goes_on(stream, schedule):
                break
            for began, ended, last in self._timed(stream, self.files.write(index, sync=sync), schedule, tally):
                tally.done(began, ended, cached=True)
                latencies.append(ended - began)
                (unflushed.discard if last and sync else unflushed.add)(index)
                opened = not sync and since < schedule.window.opens_at * 1e9 <= ended
                # Also before starting over: a block that is overwritten in the cache never reaches an OSD.
                if opened or len(latencies) >= most or (last and (sync or index == own[-1])):
                    flush()
        flush()

    def _create(self, stream: int, schedule: Schedule, tally: _Tally) -> None:
        own = self._own(stream)
        for turn in itertools.count():
            if not self._goes_on(stream, schedule):
                return
            path = self.files.path(own[turn % len(own)])
            if turn >= len(own):
                os.unlink(path)  # noqa: PTH108
            began = monotonic_ns()
            os.close(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o644))
            tally.done(began, monotonic_ns())

    def _stat(self, stream: int, schedule: Schedule, tally: _Tally) -> None:
        while self._goes_on(stream, schedule):
            path = self.files.path(next(self._turns) % self._load.data.objects)
            began = monotonic_ns()
            # The client answers stat(2) from its caps. For this it always sends the MDS a getattr.
            os.getxattr(path, "ceph.file.layout.object_size")
            tally.done(began, monotonic_ns())

    def _read_back(self, task: Task) -> None:
        size = self._load.data.object_bytes
        written = [
            (index, min(size, moved - offset))
            for stream, moved in enumerate(self._moved)
            for index, offset in zip(self._own(stream), range(0, moved, size), strict=False)
        ]
        self.files.crew.share(written, lambda stream, file: self.files.check(stream, *file), task)


def prepare(cluster: Cluster, load: ClientLoad) -> CephFsLoad:
    return CephFsLoad(cluster, load)
