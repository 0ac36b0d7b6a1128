"""What the engines share that keep librados' asynchronous operations in flight: filling, loading and removing."""

import errno
import itertools
import os
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Generic

from cephbench.agent.engines.base import ErrorCounts, LoadSchedule
from cephbench.agent.engines.connection import CephConnection
from cephbench.agent.runtime.step import StepContext, StepFailed
from cephbench.analysis.measure.window import WindowCounter
from cephbench.api.operations import OPERATIONS
from cephbench.api.status.results import LoadLoop
from cephbench.librados.binding import librados
from cephbench.librados.client import RadosNamespace
from cephbench.librados.pipeline import Item, Pace, Pipeline
from cephbench.protocol.data import ClientLoad, DataSet
from cephbench.protocol.samples import Counted, Sample

# It makes the load until the window has closed and nothing is in flight, and returns the successes.
Drive = Callable[[], int]

_REMOVALS_IN_FLIGHT = 64


def closes_at_ns(schedule: LoadSchedule) -> int:
    return round(schedule.window.closes_at * 1e9)


def pace_of(schedule: LoadSchedule) -> Pace | None:
    return Pace((schedule.starts_at + schedule.phase) * 1e9, schedule.interval * 1e9) if schedule.interval else None


class PipelinedLoad(ABC, Generic[Item]):
    _loop: LoadLoop = "python"

    def __init__(self, cluster: CephConnection, load: ClientLoad) -> None:
        self._load, self._faults = load, ErrorCounts()
        self._writing = OPERATIONS[load.data.engine][load.operation].direction == "write"
        self._namespace = cluster.client.open(load.data.pool, load.data.namespace)

    @abstractmethod
    def _pipeline(self) -> Pipeline[Item]: ...

    @abstractmethod
    def _items(self) -> Iterator[Item]:
        """What the load works on, in order and without end."""

    @abstractmethod
    def _read_back(self, writes: int, task: StepContext) -> None:
        """Checks what that many writes have reached."""

    def close(self) -> None:
        self._namespace.close()

    def run(self, schedule: LoadSchedule, task: StepContext) -> Sample:
        counter, faults = schedule.counter(), self._faults
        loop, drive = self._drive(schedule, counter, task)
        task.sleep_until(schedule.starts_at)
        started_at, cpu_before = time.monotonic(), time.process_time()
        successes = drive()
        cpu_seconds = time.process_time() - cpu_before
        # A read that brought wrong data was still served, and counted, by an OSD.
        total_ops = successes + faults.mismatches
        if self._writing and self._load.verify and not faults.failed:
            self._read_back(total_ops, task)
        task.check()
        return Sample(
            started_at=started_at + schedule.clock_offset,
            progress=Counted(work=counter.work()),
            loops=[loop],
            total_ops=total_ops,
            total_bytes=counter.total_bytes,
            failed_ops=faults.failed,
            mismatches=faults.mismatches,
            first_error=faults.first,
            cpu_seconds=cpu_seconds,
        )

    def _drive(self, schedule: LoadSchedule, counter: WindowCounter, task: StepContext) -> tuple[LoadLoop, Drive]:
        pipeline, items = self._pipeline(), self._items()
        task.progress = lambda: pipeline.successes
        task.mark = lambda: counter.mark(time.monotonic() + schedule.clock_offset)
        pace = pace_of(schedule)

        def drive() -> int:
            pipeline.run(items, task.aborted, until=lambda: closes_at_ns(schedule), timed=counter.add, pace=pace)
            schedule.abandon_from(pace.started if pace else 0, counter)
            return pipeline.successes

        return self._loop, drive


def work_through(pipeline: Pipeline[Item], items: Iterable[Item], task: StepContext) -> None:
    task.progress = lambda: pipeline.successes
    pipeline.run(iter(items), task.aborted)
    task.check()


def write_all(pipeline: Pipeline[Item], items: Iterable[Item], faults: ErrorCounts, task: StepContext) -> None:
    """Stops at the first failure, which the pipeline's operation notes in `faults`."""
    work_through(pipeline, itertools.takewhile(lambda _: not faults.failed, items), task)
    if faults.first:
        raise StepFailed(faults.first)


@dataclass
class _Remover:
    namespace: RadosNamespace
    faults: ErrorCounts

    def submit(self, slot: int, name: bytes, completion: int) -> int:
        return int(librados().rados_aio_remove(self.namespace.handle, name, completion))

    def finish(self, slot: int, name: bytes, result: int) -> int | None:
        if result in (0, -errno.ENOENT):
            return 0
        self.faults.failed_with(f"remove {name!r}: {os.strerror(-result)}")
        return None


def remove_all(cluster: CephConnection, data: DataSet, task: StepContext) -> None:
    """Removes a client's data by removing every object of its RADOS namespace."""
    faults, found = ErrorCounts(), list[bytes]()
    with cluster.client.open(data.pool, data.namespace) as namespace:
        pipeline = Pipeline(namespace, _Remover(namespace, faults), data.depth(_REMOVALS_IN_FLIGHT))
        task.progress = lambda: len(found) + pipeline.successes
        # Listing blocks, which a completion callback must not.
        for object_name in namespace.names():
            found.append(object_name)
            task.check()
        pipeline.run(iter(found), task.aborted)
    task.check()
    if faults.first:
        raise StepFailed(faults.first)
