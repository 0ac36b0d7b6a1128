"""How even a rate was: inside a window, and during a warm-up that waits for it to settle."""

import statistics
from collections.abc import Sequence
from itertools import pairwise

from cephbench.protocol.samples import Work

_STALL_SHARE = 0.05
_FEWEST_INTERVALS, _FEWEST_OPS = 4, 100
_DRIFT = 0.2
# Clients report their totals every two seconds.
_SHORTEST_PART_SECONDS, _MOST_PARTS = 2, 5


def _whole_intervals(work: Work) -> list[int]:
    return work.ops[: int(work.seconds // work.interval_seconds)]


def stalls(work: Work) -> list[int]:
    """The seconds, from the window's opening, at which an interval with next to no operations began."""
    counts = _whole_intervals(work)
    if not any(work.ops):
        return []
    usual = sum(work.ops) / work.seconds * work.interval_seconds
    return [number * work.interval_seconds for number, ops in enumerate(counts) if ops <= _STALL_SHARE * usual]


def last_to_first(work: Work) -> float | None:
    """The last third's operations over the first third's, if there are enough to tell."""
    counts = _whole_intervals(work)
    third = len(counts) // 3
    if len(counts) < _FEWEST_INTERVALS or sum(counts) < _FEWEST_OPS or not any(counts[:third]):
        return None
    return sum(counts[-third:]) / sum(counts[:third])


def drifted(ratio: float | None) -> bool:
    return ratio is not None and abs(ratio - 1) > _DRIFT


def has_settled(totals: Sequence[float], seconds: float, tolerance_percent: float) -> bool:
    """`totals` has all clients' operations so far at each second. The last `seconds` are cut into equal parts."""
    span = round(seconds)
    if len(totals) <= span:
        return False
    parts = max(min(span // _SHORTEST_PART_SECONDS, _MOST_PARTS), 2)
    edges = [len(totals) - 1 - span + round(span * part / parts) for part in range(parts + 1)]
    rates = [(totals[end] - totals[start]) / (end - start) for start, end in pairwise(edges)]
    mean = statistics.fmean(rates)
    return mean > 0 and all(abs(rate - mean) <= mean * tolerance_percent / 100 for rate in rates)
