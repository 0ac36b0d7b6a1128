"""The S3 engine: one connection and one thread for each operation in flight."""

import contextlib
import random
import threading
import time
from collections.abc import Callable
from functools import partial
from time import monotonic_ns

from cephbench.agent.engines.base import LoadSchedule, fill_depth
from cephbench.agent.engines.connection import CephConnection
from cephbench.agent.engines.mixing import MixCounter
from cephbench.agent.engines.s3.choice import Chooser, ObjectSizes, Request
from cephbench.agent.engines.s3.objects import Objects
from cephbench.agent.engines.split.multiprocess import Shard, SplitLoad, within_cores
from cephbench.agent.runtime.step import StepContext
from cephbench.protocol.data import ClientLoad, DataSet
from cephbench.protocol.samples import Sample

_REMOVALS_IN_FLIGHT = 32
# In an open loop, the time to remove an old tail before its put falls due. It is under a moved window's notice.
_AHEAD_SECONDS = 0.5
# The pause after an error, so that a gateway that is down is not asked in a tight loop.
_BACK_OFF_SECONDS = 0.05
_GLANCE_SECONDS = 0.1

# Sends a signed request, and returns False if the answer was wrong.
_Send = Callable[[], bool | None]


def fill(cluster: CephConnection, data: DataSet, task: StepContext) -> None:
    with contextlib.closing(Objects(cluster, data, range(fill_depth(data)))) as objects:
        objects.make_buckets(task)
        objects.workers.share(range(objects.sizes.objects), objects.put, task)


def remove(cluster: CephConnection, data: DataSet, task: StepContext) -> None:
    with contextlib.closing(Objects(cluster, data, range(data.depth(_REMOVALS_IN_FLIGHT)))) as objects:
        objects.remove(task)


class S3Load:
    def __init__(self, cluster: CephConnection, load: ClientLoad, share: Shard) -> None:
        self._load, self._operations = load, list(load.mix or [load.operation])
        self._objects, self._chooser = Objects(cluster, load.data, share.of(load.concurrency)), Chooser(load, share)
        self._processes = share.shards
        self._random = random.Random(f"{load.seed}/{share.number}")
        # It is notified when an object is given back.
        self._lock = threading.Condition()
        self._started = self._served = self._moved = self._removals = 0
        self._started_at = float("inf")
        self._ran_out_at: float | None = None
        try:
            if "put" in self._operations:
                self._objects.make_buckets(StepContext())
            self._objects.connect(StepContext())
        except Exception:
            self.close()
            raise

    def close(self) -> None:
        self._objects.close()

    def run(self, schedule: LoadSchedule, task: StepContext) -> Sample:
        load, objects, counter = self._load, self._objects, MixCounter(schedule, self._operations)
        task.progress = lambda: objects.workers.steps
        task.mark = lambda: counter.mark(time.monotonic() + schedule.clock_offset)
        cpu_before = time.process_time()
        objects.workers.run(lambda stream: self._stream(stream, schedule, counter), task)
        cpu_seconds = time.process_time() - cpu_before
        if self._ran_out_at is None:
            schedule.abandon_from(self._started, counter.backlog)
        if load.mix:
            # The next trial counts on finding every object.
            objects.workers.share(self._chooser.deleted, self._put_back, task)
        elif load.operation == "put" and load.verify and not objects.faults.failed:
            objects.workers.share(self._chooser.used(), partial(objects.get, verify=True), task)
        counted = counter.counted()
        return Sample(
            started_at=self._started_at + schedule.clock_offset,
            progress=counted if load.mix else counted.replace(by_operation={}),
            loops=["threads"],
            total_ops=self._served,
            total_bytes=self._moved,
            failed_ops=objects.faults.failed,
            mismatches=objects.faults.mismatches,
            first_error=objects.faults.first,
            rereads_cache=self._rereads(),
            removals=self._removals,
            ran_out_at=self._ran_out_at and self._ran_out_at + schedule.clock_offset,
            cpu_seconds=cpu_seconds,
            processes=1,
        )

    def _rereads(self) -> bool:
        load = self._load
        if load.operation == "list":
            return self._served * (load.keys_per_operation or 1) * self._processes > load.data.objects
        return load.operation != "put" and self._chooser.went_round

    def _stream(self, stream: int, schedule: LoadSchedule, counter: MixCounter) -> None:
        workers = self._objects.workers
        workers.pause_until(schedule.starts_at)
        with self._lock:
            self._started_at = min(self._started_at, time.monotonic())
        while not workers.halted.is_set():
            with self._lock:
                if time.monotonic() >= schedule.window.closes_at or self._ran_out_at:
                    return
                due = schedule.due(self._started)
                self._started += 1
            # The window can move forward meanwhile.
            ready_at = due - _AHEAD_SECONDS if due else 0
            while time.monotonic() < min(ready_at, schedule.window.closes_at) and not workers.halted.is_set():
                workers.pause_until(min(ready_at, schedule.window.closes_at, time.monotonic() + 1))
            if not (due and due >= schedule.window.closes_at) and (request := self._next_request(due)):
                self._operate(stream, request, due, schedule, counter)

    def _next_request(self, due: float | None) -> Request | None:
        with self._lock:
            operation, size = self._chooser.draw()
            while not (request := self._chooser.take(operation, size)):
                if self._load.operation == "delete":
                    self._ran_out_at = self._ran_out_at or max(time.monotonic(), due or 0)
                if self._ran_out_at or self._objects.workers.halted.is_set():
                    return None
                self._lock.wait(_GLANCE_SECONDS)
            return request

    def _operate(
        self, stream: int, request: Request, due: float | None, schedule: LoadSchedule, counter: MixCounter
    ) -> None:
        objects = self._objects
        try:
            self._clear_away(stream, request, schedule)
            send, moved = self._signed(stream, request)
            if due:
                objects.workers.pause_until(due)
            began = round(due * 1e9) if due else monotonic_ns()
            good = send() is not False
            ended = monotonic_ns()
        except OSError as error:
            with self._lock:
                self._chooser.give_back(request, failed=True)
                objects.faults.failed_with(f"{request.operation} object {request.index}: {error}")
            objects.workers.pause_until(time.monotonic() + _BACK_OFF_SECONDS)
            return
        with self._lock:
            self._chooser.give_back(request, failed=False)
            self._lock.notify_all()
            self._served += 1
            self._moved += moved
            objects.workers.steps += 1
            if good:
                counter.of[request.operation].add(began, ended, moved)

    def _clear_away(self, stream: int, request: Request, schedule: LoadSchedule) -> None:
        """Removes the tail that the request would leave as garbage."""
        if request.operation not in ("put", "delete") or not self._objects.has_tail(request.index):
            return
        if self._load.mix:
            # A service that deletes pays for its garbage collector too.
            self._objects.drop_tail(stream, request.index)
        elif request.passes or self._load.data.prefilled:
            self._objects.drop_tail(stream, request.index)
            # Multipart uploads soon fill any pool, and then go on only as a service does.
            if not self._objects.in_parts(request.index):
                with self._lock:
                    self._removals += time.monotonic() >= schedule.window.opens_at

    def _signed(self, stream: int, request: Request) -> tuple[_Send, int]:
        """What makes the request, and the bytes of data that it moves."""
        objects, index, size = self._objects, request.index, self._objects.sizes.of(request.index)
        match request.operation:
            case "put":
                return partial(objects.put, stream, index, objects.head(stream, "PUT", index)), size
            case "get":
                span = None
                if length := self._load.block_bytes:
                    start = (index + request.passes) % (size // length) * length
                    span = range(start, start + length)
                head = objects.head(stream, "GET", index, span)
                return partial(objects.get, stream, index, head, span, verify=self._load.verify), length or size
            case "stat":
                return partial(objects.stat, stream, index, objects.head(stream, "HEAD", index)), 0
            case "delete":
                return partial(objects.delete, stream, index, objects.head(stream, "DELETE", index)), 0
        return self._listing(stream), 0

    def _listing(self, stream: int) -> _Send:
        objects, count, buckets = self._objects, self._load.keys_per_operation or 1, self._load.data.parts
        first = self._random.randrange(max(objects.sizes.objects - (count - 1) * buckets, 1))
        head = objects.listing_head(stream, objects.bucket(first), first, count)

        def send() -> bool:
            found = objects.listed(stream, objects.bucket(first), first, count, head)
            # In a mix, objects come and go meanwhile.
            if self._load.mix or found == list(range(first, first + count * buckets, buckets)):
                return True
            return objects.faults.mismatch(
                f"a listing of {count} keys from object {first} gave {len(found)}, or others"
            )

        return send

    def _put_back(self, stream: int, index: int) -> None:
        try:
            self._objects.put(stream, index)
        except OSError as error:
            self._objects.faults.failed_with(f"put object {index} back: {error}")
            return
        with self._lock:
            self._moved += self._objects.sizes.of(index)


def prepare(cluster: CephConnection, load: ClientLoad) -> S3Load | SplitLoad:
    children = within_cores(min(load.processes, load.concurrency, ObjectSizes(load.data).rounds))
    return SplitLoad(cluster, load, children, S3Load) if children > 1 else S3Load(cluster, load, Shard())
