"""Rates from running totals that were read at the edges of a window's intervals."""

import math
from collections.abc import Sequence
from itertools import pairwise

from cephbench.analysis.measure.window import Window
from cephbench.protocol.samples import MAX_OSD_CELLS
from cephbench.protocol.usage import Counter, CounterSeries, UsageTotals

# The last reading is taken this early, while the load is still whole.
_EARLY_SECONDS = 0.05
_SLACK_SECONDS, _SLACK_SHARE = 0.05, 0.01
_MOST_READINGS_PER_SECOND = 100


def osd_interval(osds: int, seconds: float) -> int:
    """One second, unless the record would grow too large, or the reading cost too much."""
    return max(math.ceil(seconds / max(MAX_OSD_CELLS // max(osds, 1), 1)), math.ceil(osds / _MOST_READINGS_PER_SECOND))


def reading_moments(window: Window, interval_seconds: int) -> list[float]:
    starts = [window.opens_at + n * interval_seconds for n in range(math.ceil(window.seconds / interval_seconds))]
    return [*starts, max(window.closes_at - _EARLY_SECONDS, starts[-1])]


def within(track: CounterSeries, opens: float, seconds: float) -> CounterSeries:
    """The readings of that span, or none if they cover less than half of it. A late one would take in idle time."""
    slack = _SLACK_SECONDS + _SLACK_SHARE * seconds
    inside = [totals for totals in track if opens - slack <= totals.at <= opens + seconds + slack]
    return inside if inside and inside[-1].at - inside[0].at >= seconds / 2 else []


def growth(track: Sequence[UsageTotals], counter: Counter) -> float | None:
    """Returns None unless both ends have the counter, and it did not start over."""
    if len(track) < 2 or counter not in track[0].values or counter not in track[-1].values:
        return None
    grown = track[-1].values[counter] - track[0].values[counter]
    return grown if grown >= 0 else None


def rate(track: Sequence[UsageTotals], counter: Counter) -> float | None:
    grown = growth(track, counter)
    return None if grown is None or track[-1].at <= track[0].at else grown / (track[-1].at - track[0].at)


def cores(track: Sequence[UsageTotals]) -> float | None:
    user, system = rate(track, "userSeconds"), rate(track, "systemSeconds")
    return None if user is None or system is None else user + system


def total_rate(tracks: Sequence[CounterSeries], counter: Counter) -> float | None:
    """Returns None unless every track has it, since a part would pass for the whole."""
    rates = [found for track in tracks if (found := rate(track, counter)) is not None]
    return sum(rates) if rates and len(rates) == len(tracks) else None


def by_interval(track: CounterSeries, seconds: float, interval_seconds: int) -> list[CounterSeries]:
    """The readings at the two edges of each interval, or none if one of them was missed."""
    moments = reading_moments(Window(0, seconds), interval_seconds)
    found: dict[int, UsageTotals] = {}
    for totals in track:
        number = min(max(int(totals.at // interval_seconds), 0), len(moments) - 2)
        number += abs(totals.at - moments[number + 1]) < abs(totals.at - moments[number])
        if abs(totals.at - moments[number]) <= interval_seconds / 4:
            found[number] = totals
    return [[found[a], found[b]] if a in found and b in found else [] for a, b in pairwise(range(len(moments)))]
