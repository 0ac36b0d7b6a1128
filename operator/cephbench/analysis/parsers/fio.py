"""Reads fio's json+ reports, and turns a row of them into the work inside a window."""

import errno
import json
from collections import Counter, deque
from dataclasses import dataclass, field

from cephbench.analysis.measure.window import Window, WindowCounter
from cephbench.api.base import Json
from cephbench.protocol.samples import Work

# fio's last bin begins here, and also takes all that is slower.
_LAST_BIN_NANOSECONDS = 2**34 - 2**27
# A report that takes this long was held up by a stall.
_STALL_SECONDS = 1
# One that takes this long may have been.
_DOUBTFUL_SECONDS = 0.1


@dataclass(frozen=True)
class FioTotals:
    """One direction of one job, from its start. Times are nanoseconds, from submission to completion."""

    bins: Counter[int] = field(default_factory=Counter)
    latency: float = 0
    slowest: int = 0
    bytes: int = 0

    @property
    def ops(self) -> int:
        return self.bins.total()


@dataclass(frozen=True)
class FioReport:
    reads: FioTotals = field(default_factory=FioTotals)
    writes: FioTotals = field(default_factory=FioTotals)
    flushes: FioTotals = field(default_factory=FioTotals)
    error: str | None = None
    mismatches: int = 0

    @property
    def parts(self) -> tuple[FioTotals, FioTotals, FioTotals]:
        return self.reads, self.writes, self.flushes

    @property
    def ops(self) -> int:
        return self.reads.ops + self.writes.ops

    @property
    def bytes(self) -> int:
        return self.reads.bytes + self.writes.bytes


def _totals(direction: Json) -> FioTotals:
    latency = direction["lat_ns"]
    bins = Counter({int(middle): int(count) for middle, count in latency.get("bins", {}).items()})
    if (latency["N"] and not bins) or min(bins.values(), default=0) < 0:
        raise KeyError("bins")
    return FioTotals(bins, latency["mean"] * latency["N"], latency["max"], direction.get("io_bytes", 0))


def _report(document: Json) -> FioReport:
    (job,) = document["jobs"]
    code = job["error"]
    mismatched = code == errno.EILSEQ
    return FioReport(
        reads=_totals(job["read"]),
        writes=_totals(job["write"]),
        flushes=_totals(job["sync"]),
        error=f"error {errno.errorcode.get(code, code)}" if code and not mismatched else None,
        mismatches=int(mismatched),
    )


class FioOutput:
    """Takes fio's output line by line. Notes and errors stand before and between the reports."""

    def __init__(self) -> None:
        self.messages: deque[str] = deque(maxlen=3)
        self._document: list[str] = []

    def read(self, line: str) -> FioReport | None:
        line = line.rstrip()
        if line == "{" or self._document:
            self._document.append(line)
        elif line:
            self.messages.append(line[:200])
        if line != "}" or not self._document:
            return None
        text, self._document = "".join(self._document), []
        try:
            return _report(json.loads(text))
        except (ValueError, KeyError, TypeError, AttributeError, ArithmeticError) as error:
            return FioReport(error=f"its report cannot be read ({error!r})")


class FioSeries:
    """One direction's work. Its memory depends on the window's intervals, not on the operations."""

    def __init__(self, window: Window, before: FioTotals, depth: int) -> None:
        """`before` are totals from before the window opened."""
        self._window = window
        self._depth = depth
        self._last = before
        self._counter = WindowCounter(window)
        self._bytes: Counter[int] = Counter()
        # The mean size of the operations between the last two reports.
        self._size = 0.0
        self._bytes_shared_out = before.bytes

    def move(self, window: Window) -> None:
        """The window has the same opening, and may close earlier."""
        self._window = window
        self._counter.move(window)

    def open(self, totals: FioTotals, late_seconds: float) -> None:
        """`totals` were asked for by the opening, and came that long after it."""
        stalled = _slowest_of(self._since_last(totals)[0], late_seconds * 1e9, self._depth)
        if late_seconds >= _STALL_SECONDS:
            self._count(int(late_seconds // self._window.interval_seconds), stalled, _sum(stalled))
        elif late_seconds >= _DOUBTFUL_SECONDS:
            self._count_unfinished(stalled)

    def drain(self, totals: FioTotals) -> None:
        """`totals` are the last, after fio has waited for what was in flight at the close."""
        self._count_unfinished(self._since_last(totals)[0])

    def add(self, interval: int, totals: FioTotals, late_seconds: float = 0) -> None:
        """`totals` were asked for when the interval ended, and came that much later."""
        bins, latency = self._since_last(totals)
        if late_seconds >= _STALL_SECONDS:
            # fio reports only once an operation has ended. Those that waited out the stall ended after it.
            stalled = _slowest_of(bins, late_seconds * 1e9, self._depth)
            waited = _sum(stalled)
            self._count(interval + 1 + int(late_seconds // self._window.interval_seconds), stalled, waited)
            bins, latency = bins - stalled, max(latency - waited, _sum(bins - stalled))
        self._count(interval, bins, latency)

    def _since_last(self, totals: FioTotals) -> tuple[Counter[int], float]:
        before, self._last = self._last, totals
        bins = totals.bins - before.bins
        if bins:
            self._size = max(totals.bytes - self._bytes_shared_out, 0) / bins.total()
            self._bytes_shared_out = totals.bytes
        latency = max(totals.latency - before.latency, 0) if bins else 0
        bins = _beyond_last_bin(bins, latency, totals.slowest)
        if totals.slowest > before.slowest and bins:
            # The slowest is known exactly, and not only by its bin.
            bins = bins - Counter([max(bins)]) + Counter([totals.slowest])
        return bins, latency

    def _count(self, interval: int, bins: Counter[int], latency: float) -> None:
        if interval >= self._window.intervals:
            self._count_unfinished(bins)
        elif bins:
            self._counter.add_batch(interval, bins, round(latency))
            self._bytes[interval] += round(self._size * bins.total())

    def _count_unfinished(self, bins: Counter[int]) -> None:
        for latency, count in bins.items():
            self._counter.add_unfinished(latency, count)

    def work(self, *, one_size: bool = True) -> Work:
        """The work inside the window, which is exact after `drain`.

        While fio runs, it reads its bytes and its operations at different moments, a few operations apart. With
        `one_size`, the bytes that it has counted in the end are therefore shared out by the intervals' operations.
        Otherwise each interval has the bytes by which fio's count grew.
        """
        work = self._counter.work()
        if not one_size:
            return work.with_bytes([self._bytes[interval] for interval in range(len(work.ops))])
        return work.with_bytes([ops and ops * self._last.bytes // self._last.ops for ops in work.ops])


def _sum(bins: Counter[int]) -> int:
    return sum(each * count for each, count in bins.items())


def _beyond_last_bin(bins: Counter[int], latency: float, slowest: int) -> Counter[int]:
    """Moves what is in fio's last bin to its mean, which follows from the sum of all latencies."""
    known = Counter({each: count for each, count in bins.items() if each < _LAST_BIN_NANOSECONDS})
    if beyond := bins.total() - known.total():
        mean = (latency - _sum(known)) / beyond
        known[min(max(round(mean), _LAST_BIN_NANOSECONDS), slowest)] = beyond
    return known


def _slowest_of(bins: Counter[int], at_least: float, most: int) -> Counter[int]:
    found: Counter[int] = Counter()
    for each in sorted(bins, reverse=True):
        # A bin's middle is within 1% of its operations.
        if each * 1.01 >= at_least:
            found[each] = min(bins[each], most - found.total())
    return +found
