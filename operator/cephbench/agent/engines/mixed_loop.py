"""Keeps asynchronous operations of several kinds in flight, and counts each kind apart."""

import time
from collections.abc import Iterator
from typing import Generic, TypeVar

from cephbench.agent.engines.base import ErrorCounts, LoadSchedule
from cephbench.agent.engines.mixing import MixCounter
from cephbench.agent.engines.pipelined import closes_at_ns, pace_of
from cephbench.agent.runtime.step import StepContext
from cephbench.api.operations import Operation
from cephbench.librados.pipeline import Completions, Pipeline, SlotOperation
from cephbench.protocol.samples import Sample

Place = TypeVar("Place")


class MixedLoop(Generic[Place]):
    def __init__(
        self, completions: Completions, kinds: dict[Operation, SlotOperation[Place]], depth: int, faults: ErrorCounts
    ) -> None:
        """The operations note their failures in `faults`."""
        self._kinds, self._faults = kinds, faults
        self._pipeline = Pipeline[tuple[Operation, Place]](completions, self, depth)
        # A pipeline times an operation right after it has finished it, under one lock.
        self._finished = next(iter(kinds))

    def submit(self, slot: int, item: tuple[Operation, Place], completion: int) -> int:
        return self._kinds[item[0]].submit(slot, item[1], completion)

    def finish(self, slot: int, item: tuple[Operation, Place], result: int) -> int | None:
        self._finished = item[0]
        return self._kinds[item[0]].finish(slot, item[1], result)

    def run(self, items: Iterator[tuple[Operation, Place]], schedule: LoadSchedule, task: StepContext) -> Sample:
        pipeline, faults, pace = self._pipeline, self._faults, pace_of(schedule)
        counter = MixCounter(schedule, self._kinds)

        def timed(began: int, ended: int, moved: int) -> None:
            counter.of[self._finished].add(began, ended, moved)

        task.progress = lambda: pipeline.successes
        task.mark = lambda: counter.mark(time.monotonic() + schedule.clock_offset)
        task.sleep_until(schedule.starts_at)
        started_at, cpu_before = time.monotonic(), time.process_time()
        pipeline.run(items, task.aborted, until=lambda: closes_at_ns(schedule), timed=timed, pace=pace)
        schedule.abandon_from(pace.started if pace else 0, counter.backlog)
        cpu_seconds = time.process_time() - cpu_before
        task.check()
        counted = counter.counted()
        return Sample(
            started_at=started_at + schedule.clock_offset,
            progress=counted if len(self._kinds) > 1 else counted.replace(by_operation={}),
            loops=["python"],
            # A read that brought wrong data was still served, and counted, by an OSD.
            total_ops=pipeline.successes + faults.mismatches,
            total_bytes=sum(each.total_bytes for each in counter.of.values()),
            failed_ops=faults.failed,
            mismatches=faults.mismatches,
            first_error=faults.first,
            cpu_seconds=cpu_seconds,
        )
