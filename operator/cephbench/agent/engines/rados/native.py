"""The native engine: our own loop over librados."""

import contextlib
import itertools
import random
import time
from collections.abc import Callable, Iterator
from typing import Any

from cephbench.agent.engines.base import LoadSchedule, fill_depth
from cephbench.agent.engines.connection import CephConnection
from cephbench.agent.engines.errors import ErrorCounts
from cephbench.agent.engines.rados.multiprocess import Shard, SplitLoad, processes_for
from cephbench.agent.engines.rados.operations import ObjectReader, ObjectWriter
from cephbench.agent.engines.removal import remove_all
from cephbench.agent.runtime.step import StepContext, StepFailed
from cephbench.analysis.measure.window import WindowCounter
from cephbench.api.status.results import LoadLoop
from cephbench.librados.closed_loop import ClosedLoop, compiled
from cephbench.librados.pipeline import Pace, Pipeline
from cephbench.librados.sources import COPIED_BYTES
from cephbench.protocol.data import ClientLoad, DataSet
from cephbench.protocol.samples import Counted, Sample

# A few clients have to keep dozens of spindles busy with small objects.
_DEEPEST_FILL = 256


def fill(cluster: CephConnection, data: DataSet, task: StepContext) -> None:
    faults = ErrorCounts()
    with (
        cluster.client.open(data.pool, data.namespace) as namespace,
        contextlib.closing(ObjectWriter(namespace, data, faults)) as writer,
    ):
        pipeline = Pipeline(namespace, writer, fill_depth(data, _DEEPEST_FILL))
        task.progress = lambda: pipeline.successes
        pipeline.run(itertools.takewhile(lambda _: not faults.failed, range(data.objects)), task.aborted)
    task.check()
    if faults.first:
        raise StepFailed(faults.first)


remove = remove_all


def _closing(schedule: LoadSchedule) -> int:
    return round(schedule.window.closes_at * 1e9)


class NativeLoad:
    def __init__(self, cluster: CephConnection, load: ClientLoad, share: Shard) -> None:
        self._load = load
        self._seed = load.seed + share.child
        self._depth = len(share.of(load.concurrency))
        # Chance needs no turns, and tied to their own objects processes would favour those of the quickest.
        self._objects = (Shard() if load.operation == "randRead" else share).of(load.data.objects)
        self._skipped = int(load.start_share * len(self._objects))
        self._faults = ErrorCounts()
        self._namespace = cluster.client.open(load.data.pool, load.data.namespace)
        self._operation = (
            ObjectWriter(self._namespace, load.data, self._faults) if load.operation == "write" else self._reader()
        )
        # Beside a larger operation Python costs nothing, and only it can write without a copy.
        is_small = load.data.object_bytes <= COPIED_BYTES
        self._closed_loop = ClosedLoop(self._job()) if is_small and compiled() else None

    def close(self) -> None:
        if isinstance(self._operation, ObjectWriter):
            self._operation.close()
        self._namespace.close()

    def run(self, schedule: LoadSchedule, task: StepContext) -> Sample:
        counter = schedule.counter()
        if self._closed_loop and not schedule.interval:
            loop: LoadLoop = "c"
            drive = self._in_c(self._closed_loop, schedule, counter, task)
        else:
            loop = (
                "pythonZeroCopy"
                if isinstance(self._operation, ObjectWriter) and self._operation.zero_copy
                else "python"
            )
            drive = self._in_python(schedule, counter, task)
        task.sleep_until(schedule.starts_at)
        started_at, cpu_before = time.monotonic(), time.process_time()
        successes = drive()
        cpu_seconds = time.process_time() - cpu_before
        # A read that brought wrong data was still served, and counted, by an OSD.
        total_ops = successes + self._faults.mismatches
        if self._load.operation == "write" and self._load.verify and not self._faults.failed:
            self._read_back(self._objects[:total_ops], task)
        task.check()
        return Sample(
            started_at=started_at + schedule.clock_offset,
            progress=Counted(work=counter.work()),
            loops=[loop],
            total_ops=total_ops,
            total_bytes=counter.total_bytes,
            failed_ops=self._faults.failed,
            mismatches=self._faults.mismatches,
            first_error=self._faults.first,
            cpu_seconds=cpu_seconds,
            processes=1,
        )

    def _in_python(self, schedule: LoadSchedule, counter: WindowCounter, task: StepContext) -> Callable[[], int]:
        pipeline, indices = Pipeline[int](self._namespace, self._operation, self._depth), self._indices()
        task.progress = lambda: pipeline.successes
        task.mark = lambda: counter.mark(time.monotonic() + schedule.clock_offset)
        pace = Pace((schedule.starts_at + schedule.phase) * 1e9, schedule.interval * 1e9) if schedule.interval else None

        def drive() -> int:
            pipeline.run(indices, task.aborted, until=lambda: _closing(schedule), timed=counter.add, pace=pace)
            schedule.abandon_from(pace.started if pace else 0, counter)
            return pipeline.successes

        return drive

    def _in_c(
        self, loop: ClosedLoop, schedule: LoadSchedule, counter: WindowCounter, task: StepContext
    ) -> Callable[[], int]:
        def mark(moment: float) -> None:
            latest = counter.mark(moment + schedule.clock_offset)
            task.mark = lambda: latest

        def drive() -> int:
            loop.run(task.aborted, until=lambda: _closing(schedule), timed=counter.add, timed_up_to=mark)
            faults, tally = self._faults, loop.tally
            faults.failed, faults.mismatches = tally.failed, tally.mismatches
            if tally.failed or tally.mismatches:
                faults.first = self._operation.problem(tally.faulty_object, tally.faulty_result)
            return loop.successes

        task.progress = lambda: loop.successes
        mark(time.monotonic())
        return drive

    def _indices(self) -> Iterator[int]:
        objects = self._objects
        if self._load.operation == "randRead":
            draw, count = random.Random(self._seed).random, len(objects)
            return (objects[int(draw() * count)] for _ in itertools.count())
        return itertools.chain(objects[self._skipped :], itertools.chain.from_iterable(itertools.repeat(objects)))

    def _job(self) -> dict[str, Any]:
        return self._operation.job() | {
            "pool": self._namespace.handle,
            "depth": self._depth,
            "bytes": self._load.data.object_bytes,
            "first": self._objects.start,
            "step": self._objects.step,
            "objects": len(self._objects),
            "skipped": self._skipped,
            "at_random": self._load.operation == "randRead",
            "seed": self._seed,
        }

    def _reader(self) -> ObjectReader:
        load = self._load
        return ObjectReader(
            self._namespace,
            load.data,
            self._faults,
            depth=self._depth,
            verify=load.verify,
            bypass_cache=load.bypass_cache,
        )

    def _read_back(self, objects: range, task: StepContext) -> None:
        pipeline = Pipeline(self._namespace, self._reader(), self._depth)
        task.progress = lambda: pipeline.successes
        pipeline.run(iter(objects), task.aborted)


def prepare(cluster: CephConnection, load: ClientLoad) -> NativeLoad | SplitLoad:
    children = processes_for(cluster, load)
    return SplitLoad(cluster, load, children) if children > 1 else NativeLoad(cluster, load, Shard())
