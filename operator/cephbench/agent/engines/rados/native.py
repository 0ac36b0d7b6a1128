"""The native engine: our own loop over librados."""

import contextlib
import itertools
import random
import time
from collections.abc import Iterator
from typing import Any

from cephbench.agent.engines.base import ErrorCounts, LoadSchedule, PreparedLoad, fill_depth, scattering_leap
from cephbench.agent.engines.connection import CephConnection
from cephbench.agent.engines.pipelined import Drive, PipelinedLoad, closes_at_ns, remove_all, work_through, write_all
from cephbench.agent.engines.rados.mixed import MixedObjects
from cephbench.agent.engines.rados.operations import ObjectReader, ObjectWriter
from cephbench.agent.engines.split.multiprocess import Shard, SplitLoad, processes_for
from cephbench.agent.runtime.step import StepContext
from cephbench.analysis.measure.window import WindowCounter
from cephbench.api.status.results import LoadLoop
from cephbench.librados.closed_loop import ClosedLoop, compiled
from cephbench.librados.pipeline import Pipeline
from cephbench.librados.sources import COPIED_BYTES
from cephbench.protocol.data import ClientLoad, DataSet
from cephbench.protocol.samples import Sample

# A few clients have to keep dozens of spindles busy with small objects.
_DEEPEST_FILL = 256


def fill(cluster: CephConnection, data: DataSet, task: StepContext) -> None:
    faults = ErrorCounts()
    with (
        cluster.client.open(data.pool, data.namespace) as namespace,
        contextlib.closing(ObjectWriter(namespace, data, faults)) as writer,
    ):
        write_all(Pipeline(namespace, writer, fill_depth(data, _DEEPEST_FILL)), range(data.objects), faults, task)


remove = remove_all


class NativeLoad(PipelinedLoad[int]):
    def __init__(self, cluster: CephConnection, load: ClientLoad, share: Shard) -> None:
        super().__init__(cluster, load)
        self._seed = load.seed + share.number
        self._depth = len(share.of(load.concurrency))
        # Drawn at random, an object could come again while a drive's cache still holds it.
        self._drawn = load.operation == "randRead" and not load.bypass_cache
        # Chance needs no turns, and tied to their own objects processes would favour those of the quickest.
        self._objects = (Shard() if self._drawn else share).of(load.data.objects)
        self._leap = scattering_leap(len(self._objects)) if load.operation == "randRead" else 1
        self._skipped = int(load.start_share * len(self._objects))
        self._operation = ObjectWriter(self._namespace, load.data, self._faults) if self._writing else self._reader()
        if isinstance(self._operation, ObjectWriter) and self._operation.shared:
            self._loop = "pythonZeroCopy"
        # Beside a larger operation Python costs nothing, and only it can write without a copy.
        is_small = load.data.object_bytes <= COPIED_BYTES
        # The loop in C knows only contents that are slices of one block.
        is_plain = load.data.compressible_percent is None or not (self._writing or load.verify)
        self._closed_loop = ClosedLoop(self._job()) if is_small and is_plain and compiled() else None

    def close(self) -> None:
        if isinstance(self._operation, ObjectWriter):
            self._operation.close()
        super().close()

    def run(self, schedule: LoadSchedule, task: StepContext) -> Sample:
        return super().run(schedule, task).replace(processes=1)

    def _drive(self, schedule: LoadSchedule, counter: WindowCounter, task: StepContext) -> tuple[LoadLoop, Drive]:
        if schedule.interval or not (loop := self._closed_loop):
            return super()._drive(schedule, counter, task)

        def mark(moment: float) -> None:
            latest = counter.mark(moment + schedule.clock_offset)
            task.mark = lambda: latest

        def drive() -> int:
            loop.run(task.aborted, until=lambda: closes_at_ns(schedule), timed=counter.add, timed_up_to=mark)
            faults, tally = self._faults, loop.tally
            faults.failed, faults.mismatches = tally.failed, tally.mismatches
            if tally.failed or tally.mismatches:
                faults.first = self._operation.problem(tally.faulty_object, tally.faulty_result)
            return loop.successes

        task.progress = lambda: loop.successes
        mark(time.monotonic())
        return "c", drive

    def _pipeline(self) -> Pipeline[int]:
        return Pipeline(self._namespace, self._operation, self._depth)

    def _read_back(self, writes: int, task: StepContext) -> None:
        work_through(Pipeline(self._namespace, self._reader(), self._depth), self._objects[:writes], task)

    def _items(self) -> Iterator[int]:
        objects, count = self._objects, len(self._objects)
        if self._drawn:
            draw = random.Random(self._seed).random
            return (objects[int(draw() * count)] for _ in itertools.count())
        return (objects[turn * self._leap % count] for turn in itertools.count(self._skipped))

    def _job(self) -> dict[str, Any]:
        return self._operation.job() | {
            "pool": self._namespace.handle,
            "depth": self._depth,
            "bytes": self._load.data.object_bytes,
            "first": self._objects.start,
            "step": self._objects.step,
            "objects": len(self._objects),
            "skipped": self._skipped,
            "leap": self._leap,
            "at_random": self._drawn,
            "seed": self._seed,
        }

    def _reader(self) -> ObjectReader:
        return ObjectReader(self._namespace, self._load, self._faults, self._depth)


def prepare(cluster: CephConnection, load: ClientLoad) -> PreparedLoad:
    children, whole = processes_for(cluster, load), MixedObjects if load.mix else NativeLoad
    return SplitLoad(cluster, load, children, whole) if children > 1 else whole(cluster, load, Shard())
