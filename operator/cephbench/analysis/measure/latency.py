"""The latency figures of the work in one window or in several."""

import math
from collections.abc import Sequence
from fractions import Fraction

from cephbench.analysis.measure import histogram
from cephbench.analysis.measure.window import total_unfinished
from cephbench.api.status.results import Latency
from cephbench.protocol.samples import MAX_TALLY, Work


def latency(works: Sequence[Work]) -> Latency:
    """The latencies of all works together. At least one operation must have ended inside a window."""
    seconds, ops = sum(sum(work.latency_seconds) for work in works), sum(sum(work.ops) for work in works)
    histograms = [work.histogram for work in works if work.histogram is not None]
    merged = histogram.merge(histograms) if len(histograms) == len(works) else {}
    slowest = max((w.max_latency_seconds for w in works if w.max_latency_seconds is not None), default=None)
    ended = _distribution(seconds / ops, merged, slowest)
    if not (rest := total_unfinished(works)):
        return ended
    # The time of some is only a lower bound, so they may make a figure worse and never better.
    mean = (seconds + rest.seconds) / (ops + sum(rest.histogram.values()))
    if not merged:
        return ended.replace(mean=max(ended.mean, whole(mean * 1e6)))
    every = _distribution(mean, histogram.merge([merged, rest.histogram]), max(slowest or 0, rest.max_seconds))
    return every.replace(**{name: max(value, getattr(every, name) or 0) for name, value in ended if value is not None})


def _distribution(mean: float, merged: dict[int, int], slowest: float | None) -> Latency:
    def percentile(per_mille: int) -> int | None:
        nanoseconds = histogram.percentile(merged, Fraction(per_mille, 1000))
        if nanoseconds is None:
            return None
        # A bucket's middle can lie above the slowest operation in it.
        return whole(min(nanoseconds / 1e3, math.inf if slowest is None else slowest * 1e6))

    return Latency(
        mean=whole(mean * 1e6),
        p50=percentile(500),
        p99=percentile(990),
        p999=percentile(999),
        max=None if slowest is None else whole(slowest * 1e6),
    )


def whole(value: float) -> int:
    """Rounds to what the API server takes for an integer."""
    return min(round(value), MAX_TALLY)
