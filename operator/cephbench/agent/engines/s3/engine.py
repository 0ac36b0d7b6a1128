"""The S3 engine: whole objects, over one connection for each operation in flight."""

import contextlib
import threading
import time
from time import monotonic_ns

from cephbench.agent.engines.base import LoadSchedule, fill_depth
from cephbench.agent.engines.connection import CephConnection
from cephbench.agent.engines.s3.objects import Objects
from cephbench.agent.runtime.step import StepContext
from cephbench.analysis.measure.window import WindowCounter
from cephbench.protocol.data import ClientLoad, DataSet
from cephbench.protocol.samples import Counted, Sample

_REMOVALS_IN_FLIGHT = 32
# In an open loop, the time to remove an old tail before its put falls due. It is under a moved window's notice.
_AHEAD_SECONDS = 0.5
# The pause after an error, so that a gateway that is down is not asked in a tight loop.
_BACK_OFF_SECONDS = 0.05


def fill(cluster: CephConnection, data: DataSet, task: StepContext) -> None:
    with contextlib.closing(Objects(cluster, data, fill_depth(data))) as objects:
        objects.make_buckets(task)
        objects.workers.share(range(data.objects), objects.put, task)


def remove(cluster: CephConnection, data: DataSet, task: StepContext) -> None:
    with contextlib.closing(Objects(cluster, data, _REMOVALS_IN_FLIGHT)) as objects:
        objects.remove(task)


class S3Load:
    def __init__(self, cluster: CephConnection, load: ClientLoad) -> None:
        self._load, self._putting = load, load.operation == "put"
        self._objects = Objects(cluster, load.data, load.concurrency)
        self._lock = threading.Lock()
        self._started = self._served = 0
        self._started_at = float("inf")
        # Two puts of one object at once would leave a tail behind.
        self._in_flight: set[int] = set()
        self._turn = self._removals = 0
        self._skipped = int(load.start_share * load.data.objects)
        try:
            if self._putting:
                self._objects.make_buckets(StepContext())
            self._objects.connect(StepContext())
        except Exception:
            self.close()
            raise

    def close(self) -> None:
        self._objects.close()

    def run(self, schedule: LoadSchedule, task: StepContext) -> Sample:
        load, objects, counter = self._load, self._objects, schedule.counter()
        task.progress = lambda: objects.workers.steps
        task.mark = lambda: counter.mark(time.monotonic() + schedule.clock_offset)
        cpu_before = time.process_time()
        objects.workers.run(lambda stream: self._stream(stream, schedule, counter), task)
        cpu_seconds = time.process_time() - cpu_before
        schedule.abandon_from(self._started, counter)
        if self._putting and load.verify and not objects.faults.failed:
            written = range(min(self._turn, load.data.objects))
            objects.workers.share(written, lambda stream, index: objects.get(stream, index, verify=True), task)
        return Sample(
            started_at=self._started_at + schedule.clock_offset,
            progress=Counted(work=counter.work()),
            loops=["threads"],
            total_ops=self._served,
            total_bytes=self._served * load.data.object_bytes,
            failed_ops=objects.faults.failed,
            mismatches=objects.faults.mismatches,
            first_error=objects.faults.first,
            rereads_cache=not self._putting and self._turn > load.data.objects,
            removals=self._removals,
            cpu_seconds=cpu_seconds,
        )

    def _stream(self, stream: int, schedule: LoadSchedule, counter: WindowCounter) -> None:
        workers = self._objects.workers
        workers.pause_until(schedule.starts_at)
        with self._lock:
            self._started_at = min(self._started_at, time.monotonic())
        while not workers.halted.is_set():
            with self._lock:
                if time.monotonic() >= schedule.window.closes_at:
                    return
                due = schedule.due(self._started)
                self._started += 1
            # The window can move forward meanwhile.
            ready_at = due - _AHEAD_SECONDS if due else 0
            while time.monotonic() < min(ready_at, schedule.window.closes_at) and not workers.halted.is_set():
                workers.pause_until(min(ready_at, schedule.window.closes_at, time.monotonic() + 1))
            if not (due and due >= schedule.window.closes_at):
                self._operate(stream, due, schedule, counter)

    def _next_object(self) -> tuple[int, bool]:
        """The next object that is not in flight, and whether it has been used before."""
        with self._lock:
            while (index := self._turn % self._load.data.objects) in self._in_flight:
                self._turn += 1
            self._turn += 1
            self._in_flight.add(index)
            return index, self._turn > self._load.data.objects

    def _operate(self, stream: int, due: float | None, schedule: LoadSchedule, counter: WindowCounter) -> None:
        objects, (index, again) = self._objects, self._next_object()
        try:
            if self._putting and again and objects.has_tails:
                objects.drop_tail(stream, index)
                with self._lock:
                    self._removals += time.monotonic() >= schedule.window.opens_at
            onward = (index + self._skipped) % self._load.data.objects
            head = objects.head(stream, "PUT", index) if self._putting else objects.head(stream, "GET", onward)
            if due:
                objects.workers.pause_until(due)
            began = round(due * 1e9) if due else monotonic_ns()
            if self._putting:
                objects.put(stream, index, head)
            good = self._putting or objects.get(stream, onward, head, verify=self._load.verify)
            ended = monotonic_ns()
        except OSError as error:
            with self._lock:
                self._in_flight.remove(index)
                objects.faults.failed_with(f"{self._load.operation} object {index}: {error}")
            objects.workers.pause_until(time.monotonic() + _BACK_OFF_SECONDS)
            return
        with self._lock:
            self._in_flight.remove(index)
            self._served += 1
            # A get of another length is not good.
            if good:
                counter.add(began, ended, self._load.data.object_bytes)


prepare = S3Load
