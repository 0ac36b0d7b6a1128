"""The window that all clients shared, and the work that they did inside it."""

import math
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from cephbench.analysis.measure import histogram
from cephbench.api.operations import OPERATIONS, EngineName, Operation
from cephbench.protocol.samples import (
    MAX_INTERVALS,
    Counted,
    FileTimes,
    Logged,
    ProgressSample,
    Sample,
    Unfinished,
    Work,
)

# Running totals come once a second, and say little about less.
_SHORTEST_LOGGED_SECONDS = 0.5
SAME_MOMENT_SECONDS = 1e-3


@dataclass(frozen=True)
class Window:
    opens_at: float
    seconds: float

    @property
    def closes_at(self) -> float:
        return self.opens_at + self.seconds

    @property
    def interval_seconds(self) -> int:
        return math.ceil(self.seconds / MAX_INTERVALS)

    @property
    def intervals(self) -> int:
        return math.ceil(self.seconds / self.interval_seconds)

    def parts_from(self, other: "Window") -> float:
        """The first moment at which it matters which of the two holds."""
        if abs(self.opens_at - other.opens_at) > SAME_MOMENT_SECONDS:
            return min(self.opens_at, other.opens_at)
        return min(self.closes_at, other.closes_at)

    def edges(self) -> list[float]:
        """The moments that bound the intervals."""
        return [self.opens_at + n * self.interval_seconds for n in range(self.intervals)] + [self.closes_at]


class WindowCounter:
    """Counts one client's operations by when they ended. Times are nanoseconds; the caller serialises.

    One that is in flight at the close adds nothing to the rate, and is kept for the latencies.
    """

    def __init__(self, window: Window) -> None:
        self.move(window)
        self._unfinished: dict[int, int] = {}
        self._unfinished_latency = self._longest_unfinished = 0
        self._interval = window.interval_seconds * 10**9
        self._ops = [0] * window.intervals
        self._latency = [0] * window.intervals
        self._bytes = [0] * window.intervals
        self._histogram: dict[int, int] = {}
        self._slowest = 0
        # What turns the sum of latencies into time in flight inside the window.
        self._overhang = 0
        self._warmup_ops = self._warmup_latency = self._warmup_bytes = self._drained_bytes = 0

    def move(self, window: Window) -> None:
        """Moves to a window that is no longer and has the same intervals, before the two have parted."""
        self._window = window
        self._opens = round(window.opens_at * 1e9)
        self._closes = self._opens + math.floor(window.seconds * 1e9)

    def add(self, began: int, ended: int, moved: int) -> None:
        if ended < self._opens:
            self._warmup_ops += 1
            self._warmup_latency += ended - began
            self._warmup_bytes += moved
            return
        if ended >= self._closes:
            self._drained_bytes += moved
            self._overhang += max(self._closes - max(began, self._opens), 0)
            if began < self._closes:
                self.add_unfinished(ended - began)
            return
        if began < self._opens:
            self._overhang -= self._opens - began
        latency = ended - began
        interval = (ended - self._opens) // self._interval
        self._ops[interval] += 1
        self._latency[interval] += latency
        self._bytes[interval] += moved
        bucket = histogram.bucket_of(latency)
        self._histogram[bucket] = self._histogram.get(bucket, 0) + 1
        if latency > self._slowest:
            self._slowest = latency

    def add_spread(self, latency: int, counts_at: int, moved: int, *, warming_up: bool) -> None:
        """Adds an operation that began before the close, and counts at another moment than that of its end."""
        began = counts_at - latency
        self.add(began, counts_at, moved)
        if began >= self._closes or (counts_at < self._opens and not warming_up):
            self.add_unfinished(latency)

    def add_batch(self, interval: int, latencies: Mapping[int, int], total: int) -> None:
        """Adds operations that a tool counted together: how many took each time, and the exact sum of those times."""
        self._latency[interval] += total
        for latency, count in latencies.items():
            self._ops[interval] += count
            bucket = histogram.bucket_of(latency)
            self._histogram[bucket] = self._histogram.get(bucket, 0) + count
            self._slowest = max(self._slowest, latency)

    def add_unfinished(self, latency: int, count: int = 1) -> None:
        bucket = histogram.bucket_of(latency)
        self._unfinished[bucket] = self._unfinished.get(bucket, 0) + count
        self._unfinished_latency += latency * count
        self._longest_unfinished = max(self._longest_unfinished, latency)

    @property
    def total_bytes(self) -> int:
        return self._warmup_bytes + sum(self._bytes) + self._drained_bytes

    def mark(self, at: float) -> ProgressSample:
        """The totals so far, warm-up included. Safe beside `add`, but for the one operation that it is counting."""
        ops, latency = self._warmup_ops + sum(self._ops), self._warmup_latency + sum(self._latency)
        return ProgressSample(at=at, ops=ops, latency_seconds=latency / 1e9, bytes=self.total_bytes)

    def work(self) -> Work:
        unfinished = Unfinished(
            seconds=self._unfinished_latency / 1e9,
            max_seconds=self._longest_unfinished / 1e9,
            histogram=self._unfinished,
        )
        intervals = self._window.intervals
        return Work(
            seconds=self._window.seconds,
            interval_seconds=self._window.interval_seconds,
            ops=self._ops[:intervals],
            latency_seconds=[total / 1e9 for total in self._latency[:intervals]],
            busy_seconds=(sum(self._latency) + self._overhang) / 1e9,
            histogram=self._histogram,
            max_latency_seconds=self._slowest / 1e9 if self._histogram else None,
            unfinished=unfinished if self._unfinished else None,
        ).with_bytes(self._bytes[:intervals])


def shared_window(planned: Window, samples: Sequence[Sample]) -> Window | None:
    """The planned window, moved and cut to where every logging tool was under full load."""
    if ends := [sample.ran_out_at for sample in samples if sample.ran_out_at]:
        # Only the intervals before the first client ran out of data count.
        intervals = math.floor((min(ends) - planned.opens_at) / planned.interval_seconds)
        seconds = min(intervals * planned.interval_seconds, planned.seconds)
        return Window(planned.opens_at, seconds) if intervals > 0 else None
    logs = [sample.progress.totals for sample in samples if isinstance(sample.progress, Logged)]
    if not logs:
        return planned
    if not all(logs):
        return None
    opens_at = max(planned.opens_at, *(log[0].at for log in logs))
    seconds = min(planned.seconds, *(log[-1].at - opens_at for log in logs))
    return Window(opens_at, seconds) if seconds >= min(_SHORTEST_LOGGED_SECONDS, planned.seconds) else None


def total_work(window: Window, samples: Sequence[Sample]) -> Work:
    parts = [sample.progress for sample in samples]
    whole = merged([part.work if isinstance(part, Counted) else _cut(part, window) for part in parts])
    return _first_of(whole, window.seconds) if any(sample.ran_out_at for sample in samples) else whole


def _first_of(work: Work, seconds: float) -> Work:
    """The histogram cannot be cut, and keeps the later operations."""
    if seconds >= work.seconds:
        return work
    kept = round(seconds / work.interval_seconds)
    latencies, moved = work.latency_seconds[:kept], work.bytes and work.bytes[:kept]
    return work.replace(
        seconds=seconds, ops=work.ops[:kept], bytes=moved, latency_seconds=latencies, busy_seconds=sum(latencies)
    )


def total_by_operation(samples: Sequence[Sample]) -> dict[Operation, Work]:
    """The work of each operation of a mix. It is empty for any other load."""
    mixes = [sample.progress.by_operation for sample in samples if isinstance(sample.progress, Counted)]
    names = dict.fromkeys(name for mix in mixes for name in mix)
    return {name: merged([mix[name] for mix in mixes if name in mix]) for name in names}


def total_flushes(samples: Sequence[Sample]) -> Work | None:
    flushes = [
        each.progress.flushes for each in samples if isinstance(each.progress, Counted) and each.progress.flushes
    ]
    return merged(flushes) if flushes else None


def total_of_direction(mix: Mapping[Operation, Work] | None, engine: EngineName, direction: str) -> Work | None:
    """The operations of a mix that read data, or those that write it, together."""
    effects = ((OPERATIONS[engine][name], work) for name, work in (mix or {}).items())
    works = [work for effect, work in effects if effect.direction == direction and effect.moves != "nothing"]
    return merged(works) if works else None


def total_progress(parts: Sequence[ProgressSample | None]) -> ProgressSample | None:
    """The sum of running totals of nearly one moment. None if one is missing, since a part would pass for the whole."""
    known = [part for part in parts if part]
    if not known or len(known) < len(parts):
        return None
    return ProgressSample(
        at=sum(part.at for part in known) / len(known),
        ops=sum(part.ops for part in known),
        latency_seconds=sum(part.latency_seconds for part in known),
        bytes=sum(part.bytes for part in known),
    )


def total_files(parts: Sequence[FileTimes | None]) -> FileTimes | None:
    if not (times := [part for part in parts if part and part.histogram]):
        return None
    return FileTimes(
        file_bytes=times[0].file_bytes,
        seconds=sum(part.seconds for part in times),
        squared_seconds=sum(part.squared_seconds for part in times),
        max_seconds=max(part.max_seconds for part in times),
        histogram=histogram.merge(part.histogram for part in times),
        overdue=sum(part.overdue or 0 for part in times) or None,
    )


def merged(works: Sequence[Work]) -> Work:
    """The sum of works that share a window."""
    histograms = [work.histogram for work in works if work.histogram is not None]
    slowest = [work.max_latency_seconds for work in works if work.max_latency_seconds is not None]
    return Work(
        seconds=works[0].seconds,
        interval_seconds=works[0].interval_seconds,
        ops=[sum(each) for each in zip(*(work.ops for work in works), strict=True)],
        latency_seconds=[round(sum(each), 6) for each in zip(*(work.latency_seconds for work in works), strict=True)],
        busy_seconds=sum(work.busy_seconds for work in works),
        histogram=histogram.merge(histograms) if len(histograms) == len(works) else None,
        max_latency_seconds=max(slowest, default=None),
        unfinished=total_unfinished(works),
    ).with_bytes([sum(each) for each in zip(*(work.moved for work in works), strict=True)])


def total_unfinished(works: Sequence[Work]) -> Unfinished | None:
    if not (parts := [work.unfinished for work in works if work.unfinished]):
        return None
    return Unfinished.model_construct(
        seconds=sum(part.seconds for part in parts),
        max_seconds=max(part.max_seconds for part in parts),
        histogram=histogram.merge(part.histogram for part in parts),
    )


def _cut(log: Logged, window: Window) -> Work:
    totals = [totals_at(log.totals, edge)[:2] for edge in window.edges()]
    # A tool prints its mean with few digits, so the sum that it implies can dip.
    latencies = [max(after - before, 0) for (_, before), (_, after) in pairwise(totals)]
    return Work(
        seconds=window.seconds,
        interval_seconds=window.interval_seconds,
        ops=[round(after) - round(before) for (before, _), (after, _) in pairwise(totals)],
        op_bytes=log.op_bytes,
        latency_seconds=latencies,
        busy_seconds=sum(latencies),
        unfinished=log.final and _rest(log.final, *totals[-1]),
    )


def _rest(final: ProgressSample, ops: float, latency_seconds: float) -> Unfinished | None:
    """All that ended after the close, each at their mean. Totals cannot tell which of them had begun before it."""
    count, seconds = final.ops - round(ops), final.latency_seconds - latency_seconds
    if count <= 0 or seconds <= 0:
        return None
    mean = seconds / count
    return Unfinished(seconds=seconds, max_seconds=mean, histogram={histogram.bucket_of(round(mean * 1e9)): count})


def totals_at(log: Sequence[ProgressSample], moment: float) -> tuple[float, float, float]:
    """Operations, summed latency and bytes, on the straight line between the totals before and after."""
    following = min(max(bisect_right(log, moment, key=lambda totals: totals.at), 1), len(log) - 1)
    before, after = log[following - 1], log[following]
    share = (moment - before.at) / (after.at - before.at)
    return (
        before.ops + share * (after.ops - before.ops),
        before.latency_seconds + share * (after.latency_seconds - before.latency_seconds),
        before.bytes + share * (after.bytes - before.bytes),
    )
