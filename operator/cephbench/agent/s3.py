"""The S3 engine: whole objects, over one connection for each operation in flight."""

import contextlib
import threading
import time
from functools import partial
from time import monotonic_ns

from cephbench.agent.native import fill_depth
from cephbench.agent.s3_objects import Objects, has_tails
from cephbench.agent.s3_turns import Turns
from cephbench.agent.task import Cluster, Schedule, Task
from cephbench.analysis.window import WindowCounter
from cephbench.protocol.data import ClientLoad, DataSet
from cephbench.protocol.samples import Counted, Sample

_REMOVALS_IN_FLIGHT = 32
# For each put in flight: the threads that remove old tails, and the objects that they keep ready.
_REMOVERS, _LEAD = 2, 3
_MOST_REMOVERS = 256
# After an error, so that a gateway that is down is not asked in a tight loop.
_BACK_OFF_SECONDS = 0.05


def fill(cluster: Cluster, data: DataSet, task: Task) -> None:
    with contextlib.closing(Objects(cluster, data, fill_depth(data))) as objects:
        objects.make_buckets(task)
        objects.crew.share(range(data.objects), objects.put, task)


def remove(cluster: Cluster, data: DataSet, task: Task) -> None:
    with contextlib.closing(Objects(cluster, data, _REMOVALS_IN_FLIGHT)) as objects:
        objects.remove(task)


class S3Load:
    def __init__(self, cluster: Cluster, load: ClientLoad) -> None:
        self._load, self._putting = load, load.operation == "put"
        # Threads of their own remove the tails of objects that will be replaced, so that no put waits for that.
        removes = self._putting and has_tails(cluster, load.data)
        self._removers = min(_REMOVERS * load.concurrency, _MOST_REMOVERS) * removes
        self._turns = Turns(load.data.objects, _LEAD * load.concurrency * removes)
        self._skipped = int(load.start_share * load.data.objects)
        self._waited = 0.0
        self._objects = Objects(cluster, load.data, load.concurrency + self._removers)
        self._lock = threading.Lock()
        self._started = self._served = 0
        self._started_at = float("inf")
        try:
            if self._putting:
                self._objects.make_buckets(Task())
            self._objects.connect(load.concurrency, Task())
        except Exception:
            self.close()
            raise

    def close(self) -> None:
        self._objects.close()

    def run(self, schedule: Schedule, task: Task) -> Sample:
        load, objects, counter = self._load, self._objects, schedule.counter()
        task.progress = lambda: objects.crew.steps
        task.mark = lambda: counter.mark(time.monotonic() + schedule.clock_offset)
        cpu_before = time.process_time()
        objects.crew.run(lambda member: self._work(member, schedule, counter), task)
        cpu_seconds = time.process_time() - cpu_before
        schedule.abandon_from(self._started, counter)
        if self._putting and load.verify and not objects.faults.failed:
            written = self._turns.whole
            objects.crew.share(written, lambda stream, index: objects.get(stream, index, verify=True), task)
        return Sample(
            started_at=self._started_at + schedule.clock_offset,
            progress=Counted(work=counter.work()),
            op_bytes=load.data.object_bytes,
            total_ops=self._served,
            failed_ops=objects.faults.failed,
            mismatches=objects.faults.mismatches,
            first_error=objects.faults.first,
            rereads_cache=not self._putting and self._turns.dealt > load.data.objects,
            removal_wait_seconds=self._waited,
            cpu_seconds=cpu_seconds,
        )

    def _goes_on(self, schedule: Schedule) -> bool:
        return time.monotonic() < schedule.window.closes_at and not self._objects.crew.halted.is_set()

    def _work(self, member: int, schedule: Schedule, counter: WindowCounter) -> None:
        self._objects.crew.pause_until(schedule.starts_at)
        if member < self._load.concurrency:
            self._stream(member, schedule, counter)
        else:
            self._turns.clear_ahead(partial(self._objects.drop_tail, member), partial(self._goes_on, schedule))

    def _stream(self, stream: int, schedule: Schedule, counter: WindowCounter) -> None:
        crew = self._objects.crew
        with self._lock:
            self._started_at = min(self._started_at, time.monotonic())
        while not crew.halted.is_set():
            with self._lock:
                if time.monotonic() >= schedule.window.closes_at:
                    return
                due = schedule.due(self._started)
                self._started += 1
            # The window can move forward meanwhile.
            while due and time.monotonic() < due and self._goes_on(schedule):
                crew.pause_until(min(due, schedule.window.closes_at, time.monotonic() + 1))
            if due and due >= schedule.window.closes_at:
                return
            if (index := self._next_object(schedule)) is not None:
                self._operate(stream, index, due, counter)
            elif due:
                with self._lock:
                    counter.add_unfinished(max(monotonic_ns() - round(due * 1e9), 0))

    def _next_object(self, schedule: Schedule) -> int | None:
        asked_at = time.monotonic()
        index = self._turns.take(partial(self._goes_on, schedule))
        if self._removers:
            waited = min(time.monotonic(), schedule.window.closes_at) - max(asked_at, schedule.window.opens_at)
            with self._lock:
                self._waited += max(waited, 0)
        return index

    def _operate(self, stream: int, index: int, due: float | None, counter: WindowCounter) -> None:
        objects = self._objects
        try:
            began = round(due * 1e9) if due else monotonic_ns()
            if self._putting:
                objects.put(stream, index)
            onward = (index + self._skipped) % self._load.data.objects
            good = self._putting or objects.get(stream, onward, verify=self._load.verify)
            ended = monotonic_ns()
        except OSError as error:
            with self._lock:
                objects.faults.failed_with(f"{self._load.operation} object {index}: {error}")
            objects.crew.pause_until(time.monotonic() + _BACK_OFF_SECONDS)
            return
        finally:
            self._turns.give_back(index)
        with self._lock:
            self._served += 1
            if good:
                counter.add(began, ended)


def prepare(cluster: Cluster, load: ClientLoad) -> S3Load:
    return S3Load(cluster, load)
