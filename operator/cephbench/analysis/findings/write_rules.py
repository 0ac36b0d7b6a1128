"""What a load's writes were: new objects or overwrites, and a burst or the rate that lasts."""

import statistics
from collections.abc import Iterable

from cephbench.analysis.findings.image_rules import first_write_share
from cephbench.analysis.findings.inputs import FindingInputs
from cephbench.analysis.measure import stability
from cephbench.api.status.results import Result
from cephbench.api.units import format_size
from cephbench.protocol.measurement import Point
from cephbench.protocol.samples import Counted
from cephbench.workloads.registry import KINDS

# At first, flash takes writes into its cache, and an OSD neither trims its logs nor compacts its database.
BURST_SECONDS = 60
# The burst may be this much of a window.
_MOST_BURST_SHARE = 0.1
_NOTICEABLE_PERCENT = 1
_COMPARABLE_POINTS = 10


def _lies_in_burst(warmup: float, window: float) -> bool:
    return BURST_SECONDS - warmup > _MOST_BURST_SHARE * window


def is_too_short(point: Point) -> bool:
    """Whether its row is sure to be void on real media."""
    writes = point.key.op_bytes > 0 and point.key.read_share < 1
    in_burst = not point.open_warmup and _lies_in_burst(point.warmup_seconds, point.duration_seconds)
    return writes and not point.length_stated and in_burst


def burst(trial: FindingInputs) -> str | None:
    key, warmup, window = trial.point.key, trial.data.warmup_seconds, trial.work.seconds
    on_media = trial.data.media or key.on_volumes
    if trial.point.open_warmup or not (on_media and key.op_bytes and key.read_share < 1 and any(trial.work.ops)):
        return None
    if _lies_in_burst(warmup, window):
        return f"The window began {warmup:.0f} s after the first write, and lasted {window:g} s."
    if not trial.point.length_stated and stability.trend(trial.work) == "falling":
        return f"After {warmup:.0f} s of warm-up, the rate was still falling."
    return None


def overwritten_percent(trial: FindingInputs) -> float | None:
    """The share of the window's writes. None for loads that make no new data: those that read, and plain images'."""
    if first := first_write_share(trial):
        return round(100 * (1 - first), 1)
    key, total = trial.point.key, sum(trial.work.ops)
    only_overwrites = KINDS[key.engine].keeps_data(key) and not trial.data.new_file
    if not (key.only_writes and total and trial.data.set_bytes) or only_overwrites:
        return None
    if trial.data.prefilled:
        return 100
    again = 0
    for sample in trial.samples:
        # rados bench, which is not counted, stops at the end of its data.
        if isinstance(sample.progress, Counted):
            new = trial.data.set_bytes * sample.total_ops // max(sample.total_bytes, 1)
            # Up to `concurrency` of all its operations ended after the window.
            beyond = sample.total_ops - trial.point.depth - new
            again += min(max(beyond, 0), sum(sample.progress.work.ops))
    return round(100 * again / total, 1)


def overwrote(trial: FindingInputs) -> str | None:
    percent, size = overwritten_percent(trial) or 0, format_size(trial.data.set_bytes)
    if trial.data.prefilled:
        return f"A client's {size} would not last a trial, so it was written beforehand and every write replaced data."
    if percent < _NOTICEABLE_PERCENT or trial.point.key.copies_on_write:
        return None
    return f"Clients used up their {size}, and {percent:.0f}% of the writes in the window replaced data."


def mean_overwritten(rows: Iterable[Result | None]) -> float | None:
    known = [row.overwritten_percent for row in rows if row and row.valid and row.overwritten_percent is not None]
    return statistics.fmean(known) if known else None


def unlike_overwrites(ours: float | None, theirs: float | None) -> str | None:
    """Why two sides that overwrote these percentages cannot be compared, if they cannot."""
    if ours is None or theirs is None or abs(ours - theirs) <= _COMPARABLE_POINTS:
        return None
    return f"{ours:.0f}% of the writes replaced data, against {theirs:.0f}%: give both a small dataSet, or more room"
