"""Holds fio to the shared start and window, by asking it for its totals at the edge of every interval."""

import time
from collections.abc import Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import dataclass

from cephbench.agent.engines.base import LoadSchedule
from cephbench.agent.engines.fio.process import Fio
from cephbench.agent.runtime.step import StepContext
from cephbench.analysis.measure.window import merged, total_progress
from cephbench.analysis.parsers.fio import FioReport, FioSeries
from cephbench.protocol.samples import ProgressSample, Work

_GLANCE_SECONDS = 0.25
# No report is asked for this near to an edge, whose own it would delay.
_CLEAR_OF_EDGE_SECONDS = 0.5


@dataclass(frozen=True)
class Measured:
    """What one job did."""

    # When it started, on this process's monotonic clock.
    started_at: float
    reads: Work
    writes: Work
    flushes: Work
    # All that it did, warm-up and drain included.
    totals: FioReport
    cpu_seconds: float

    @property
    def work(self) -> Work:
        return merged([self.reads, self.writes])

    @property
    def depth(self) -> float:
        """The operations that were really in flight, on average."""
        work = self.work
        return (work.busy_seconds + self.flushes.busy_seconds) / work.seconds


def measure(
    jobs: Sequence[Fio], schedule: LoadSchedule, task: StepContext, beside: Sequence[Fio] = (), *, one_size: bool = True
) -> list[Measured]:
    """The jobs come from `process.ready`, and include `process.ENDLESS`. If one fails, none has a figure.

    Those `beside` run as long, and are not counted.
    """
    followers = [_Follower(fio, schedule, one_size=one_size) for fio in (*jobs, *beside)]
    task.progress = lambda: sum(fio.latest.ops for fio in jobs)
    task.mark = lambda: total_progress([follower.mark() for follower in followers[: len(jobs)]])
    shared = StepContext()
    with ThreadPoolExecutor(len(followers)) as threads:
        futures = [threads.submit(follower.follow, shared) for follower in followers]
        try:
            while True:
                done, waiting = wait(futures, _GLANCE_SECONDS, FIRST_EXCEPTION)
                task.check()
                for future in done:
                    future.result()
                if not waiting:
                    return [future.result() for future in futures[: len(jobs)]]
        finally:
            shared.aborted.set()


class _Follower:
    def __init__(self, fio: Fio, schedule: LoadSchedule, *, one_size: bool) -> None:
        self._one_size = one_size
        self._fio = fio
        self._schedule = schedule
        # The newest report, and until when it is known to hold.
        self.seen = (FioReport(), 0.0)
        self._previous = FioReport()

    def mark(self) -> ProgressSample | None:
        report, at = self.seen
        if not at:
            return None
        seconds, at = sum(part.latency for part in report.parts) / 1e9, at + self._schedule.clock_offset
        return ProgressSample(at=at, ops=report.ops, latency_seconds=seconds, bytes=report.bytes)

    def follow(self, task: StepContext) -> Measured:
        fio, schedule = self._fio, self._schedule
        cpu_before = fio.cpu_seconds()
        task.sleep_until(schedule.starts_at)
        fio.release()
        started_at = time.monotonic()
        self.seen = (FioReport(), started_at)
        while (left := schedule.window.opens_at - time.monotonic()) > 2 * _CLEAR_OF_EDGE_SECONDS:
            self._report_at(time.monotonic() + min(left, 2) / 2, task)
        window = schedule.window
        opening, late = self._report_at(window.opens_at, task)
        series = [FioSeries(window, before, fio.depth) for before in self._previous.parts]
        for own, totals in zip(series, opening.parts, strict=True):
            own.open(totals, late)
        interval = 0
        while interval < schedule.window.intervals:
            edge = min(window.opens_at + (interval + 1) * window.interval_seconds, schedule.window.closes_at)
            while edge - time.monotonic() > 1 + _CLEAR_OF_EDGE_SECONDS:
                self._report_at(time.monotonic() + 1, task)
            report, late = self._report_at(edge, task)
            for own, totals in zip(series, report.parts, strict=True):
                own.move(schedule.window)
                own.add(interval, totals, late)
            interval += 1
        cpu_seconds = fio.cpu_seconds() - cpu_before
        fio.stop()
        last = fio.finish(task)
        for own, totals in zip(series, last.parts, strict=True):
            own.drain(totals)
        reads, writes, flushes = (own.work(one_size=self._one_size) for own in series)
        return Measured(started_at, reads, writes, flushes, last, cpu_seconds)

    def _report_at(self, moment: float, task: StepContext) -> tuple[FioReport, float]:
        """A report, and how late it came. fio answers after its next completion, so a late one is still right."""
        if moment > self.seen[1]:
            task.sleep_until(moment)
            self._fio.ask()
            while not (answer := self._fio.answer(_GLANCE_SECONDS)):
                task.check()
                self._fio.check_patience(moment)
            self._previous, self.seen = self.seen[0], answer
        return self.seen[0], self.seen[1] - moment
