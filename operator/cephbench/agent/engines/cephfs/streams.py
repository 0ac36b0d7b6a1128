"""What all loads on CephFS share: streams that start together, keep their pace, and are counted."""

import math
import os
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from time import monotonic_ns

from cephbench.agent.engines.base import LoadSchedule
from cephbench.agent.engines.cephfs.files import ClientFiles
from cephbench.agent.engines.connection import CephConnection
from cephbench.agent.runtime.step import StepContext
from cephbench.analysis.measure.file_times import FileCounter
from cephbench.api.operations import Operation
from cephbench.protocol.data import ClientLoad, Flush, Folders
from cephbench.protocol.samples import Counted, ProgressSample, Sample


class StreamTally:
    """What all streams have done."""

    def __init__(
        self, schedule: LoadSchedule, file_bytes: int, block_bytes: int, mix: Iterable[Operation] = ()
    ) -> None:
        self.by_operation = {operation: schedule.counter() for operation in mix}
        self.counter, self.files = schedule.counter(), FileCounter(file_bytes)
        self.flushes = schedule.counter()
        self.ops = self._latency = self.longest_unflushed = 0
        self.starved_seconds = 0.0
        self._schedule, self._block_bytes = schedule, block_bytes
        self._lock = threading.Lock()

    @property
    def bytes(self) -> int:
        """A file is whole blocks, and a call that moves less than one is an error."""
        return self.ops * self._block_bytes

    def mark(self) -> ProgressSample:
        at = time.monotonic() + self._schedule.clock_offset
        return ProgressSample(at=at, ops=self.ops, latency_seconds=self._latency / 1e9, bytes=self.bytes)

    def done(self, began: int, ended: int, *, cached: bool = False, part: Operation | None = None) -> None:
        with self._lock:
            self.ops += 1
            self._latency += ended - began
            if not cached:
                self.counter.add(began, ended, self._block_bytes)
            if part:
                self.by_operation[part].add(began, ended, self._block_bytes)

    def starved(self, since: float, until: float) -> None:
        """A stream had no file to work on for this time."""
        window = self._schedule.window
        with self._lock:
            self.starved_seconds += max(min(until, window.closes_at) - max(since, window.opens_at), 0)

    def flushed(self, latencies: Sequence[int], early: int, since: int, until: int) -> None:
        """Blocks count once the OSDs have them, spread evenly over the time that this took.

        The calls of the first `early` had returned before the window opened.
        """
        with self._lock:
            if until > self._schedule.window.opens_at * 1e9:
                self.longest_unflushed = max(self.longest_unflushed, until - since)
            for number, latency in enumerate(latencies, 1):
                ended = since + (until - since) * number // len(latencies)
                self.counter.add_spread(latency, ended, self._block_bytes, warming_up=number <= early)

    def synced(self, began: int, ended: int) -> None:
        with self._lock:
            self.flushes.add(began, ended, 0)

    def left_file(self, opened: int, left: int) -> None:
        with self._lock:
            self.files.add(self._schedule.window, opened, left)


class StreamFlusher:
    """Flushes one stream's open file after so many of its blocks."""

    def __init__(self, flush: Flush, tally: StreamTally) -> None:
        self._call, self._every, self._tally = getattr(os, flush.call), flush.every, tally
        self._blocks = 0

    @property
    def has_just_flushed(self) -> bool:
        return self._blocks % self._every == 0

    def __call__(self, file: int) -> None:
        self._blocks += 1
        if self.has_just_flushed:
            began = monotonic_ns()
            self._call(file)
            self._tally.synced(began, monotonic_ns())


class StreamLoad(ABC):
    """Each stream is a thread with one call in flight. A subclass opens `files`."""

    files: ClientFiles

    def __init__(self, cluster: CephConnection, load: ClientLoad) -> None:
        self._folders = load.data.address_as(Folders)
        self._cluster, self._load, self._block_bytes = cluster, load, load.block_bytes or 0
        # For each stream, when it began and how many bytes it has moved.
        self._starts, self._moved = [0.0] * load.concurrency, [0] * load.concurrency
        # What a stream's limit counts from.
        self._paced_from = [0.0] * load.concurrency
        # When the first stream had used up its files.
        self._ran_out_at = math.inf

    @abstractmethod
    def _stream(self, stream: int, schedule: LoadSchedule, tally: StreamTally) -> None: ...

    @abstractmethod
    def _read_back(self, task: StepContext) -> None:
        """Checks what a load that only writes has written."""

    def _rereads(self) -> bool:
        return False

    def _own_requests(self) -> int:
        """What the load has asked for beside its operations, and that Ceph counts among them."""
        return 0

    def _cpu_seconds(self) -> float:
        return time.process_time() + self.files.cpu_seconds()

    def close(self) -> None:
        self.files.close()

    def run(self, schedule: LoadSchedule, task: StepContext) -> Sample:
        load, files = self._load, self.files
        mix: list[Operation] = ["randRead", "randWrite"] if load.read_percent else []
        tally = StreamTally(schedule, load.data.object_bytes, self._block_bytes, mix)

        def stream(number: int) -> None:
            files.workers.pause_until(schedule.starts_at)
            self._starts[number] = self._paced_from[number] = time.monotonic()
            self._stream(number, schedule, tally)

        task.progress, task.mark = lambda: tally.ops, tally.mark
        cpu_before = self._cpu_seconds()
        files.workers.run(stream, task)
        cpu_seconds = self._cpu_seconds() - cpu_before
        if load.verify and load.operation in ("write", "randWrite", "create"):
            self._read_back(task)
        ran_out = self._ran_out_at < schedule.window.closes_at
        progress = Counted(
            work=tally.counter.work(),
            by_operation={operation: counter.work() for operation, counter in tally.by_operation.items()},
            files=tally.files.times(),
            flushes=tally.flushes.work() if load.flush else None,
        )
        return Sample(
            started_at=min(self._starts) + schedule.clock_offset,
            progress=progress,
            loops=["threads"],
            total_ops=tally.ops,
            total_bytes=tally.bytes,
            bookkeeping_ops=self._own_requests(),
            mismatches=files.faults.mismatches,
            first_error=files.faults.first,
            rereads_cache=self._rereads(),
            blur_seconds=tally.longest_unflushed / 1e9,
            starved_seconds=tally.starved_seconds,
            ran_out_at=self._ran_out_at + schedule.clock_offset if ran_out else None,
            cpu_seconds=cpu_seconds,
        )

    def _goes_on(self, stream: int, schedule: LoadSchedule) -> bool:
        """Whether the stream goes on. It first waits, if it is ahead of its limit."""
        if limit := self._load.stream_bytes_per_second:
            due = self._paced_from[stream] + self._moved[stream] / limit
            # Time that was lost is not made up for by going faster.
            self._paced_from[stream] += max(time.monotonic() - due - self._block_bytes / limit, 0)
            self.files.workers.pause_until(min(due, schedule.window.closes_at))
        return time.monotonic() < schedule.window.closes_at and not self.files.workers.halted.is_set()

    def _own(self, stream: int) -> range:
        return range(stream, self._load.data.objects, self._load.concurrency)
