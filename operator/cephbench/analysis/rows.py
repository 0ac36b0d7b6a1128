"""From the records of one point to its row."""

import math
import statistics
from collections.abc import Sequence
from fractions import Fraction

from cephbench.analysis.measure import histogram
from cephbench.analysis.measure.latency import latency
from cephbench.analysis.measure.window import total_files, total_of_direction
from cephbench.analysis.row_notes import row_findings, row_notes
from cephbench.api.status.results import Direction, Files, FileSeconds, Result, Spread
from cephbench.protocol.measurement import Point
from cephbench.protocol.records import TrialRecord
from cephbench.protocol.samples import MAX_TALLY, FileTimes

_WANTED_CONFIDENCE = 0.95


def summarize(point: Point, records: Sequence[TrialRecord]) -> Result:
    """The row of a point, from all its attempts so far."""
    trials = [(record, record.work) for record in records if record.work and record.void_reason is None]
    counted = [record for record, _ in trials]
    works = [work for _, work in trials]
    raised = row_findings(records, counted)
    void = any(finding.voids_row for finding in raised) or any(record.voided_by for record in counted)
    row = Result(
        **dict(point.key),
        trials=len(trials),
        void_trials=len(records) - len(trials) or None,
        loops=sorted({loop for record in counted for loop in record.loops or ()}) or None,
        errors=_whole(sum(record.errors for record in counted)),
        valid=bool(trials) and not void,
        findings=[finding.value for finding in raised],
        evidence={finding.value: text for finding, text in raised.items() if text} or None,
    )
    if not any(any(work.ops) for work in works):
        return row

    byte_rates = [work.bytes_per_second for work in works]
    skews = [record.start_skew_seconds for record in counted if record.start_skew_seconds is not None]
    figures = {
        "bytes_per_second": _whole(statistics.median(byte_rates)) if any(byte_rates) else None,
        "ops_per_second": round(statistics.median(work.ops_per_second for work in works), 3),
        "spread": median_interval(byte_rates) if any(byte_rates) else None,
        "latency_microseconds": latency(works),
        "read": _direction(counted, "read"),
        "write": _direction(counted, "write"),
        "files": _files(total_files([record.files for record in counted])),
        "start_skew_milliseconds": round(max(skews) * 1e3, 2) if skews else None,
        "window_seconds": round(min(work.seconds for work in works), 3),
        "data_set_bytes": min((r.data_set_bytes for r in counted if r.data_set_bytes), default=None),
        "counter_ratio": _counter_ratio(counted),
        "write_amplification": _write_amplification(counted),
    }
    return row.model_copy(update=figures | row_notes(point, counted))


def median_interval(values: Sequence[float]) -> Spread | None:
    """The narrowest pair of order statistics that covers the median 95% of the time, else the whole range."""
    count = len(values)
    if count < 2:
        return None
    outcomes: int = 2**count
    trimmed, misses = 0, 2
    while 1 - (wider := misses + 2 * math.comb(count, trimmed + 1)) / outcomes >= _WANTED_CONFIDENCE:
        trimmed, misses = trimmed + 1, wider
    ordered = sorted(values)
    return Spread(
        low=_whole(ordered[trimmed]),
        high=_whole(ordered[-1 - trimmed]),
        confidence=round(1 - misses / outcomes, 4),
    )


def _direction(records: Sequence[TrialRecord], direction: str) -> Direction | None:
    parts = [total_of_direction(record.by_operation, record.key.engine, direction) for record in records]
    works = [part for part in parts if part]
    if not any(any(work.ops) for work in works):
        return None
    return Direction(
        bytes_per_second=_whole(statistics.median(work.bytes_per_second for work in works)),
        ops_per_second=round(statistics.median(work.ops_per_second for work in works), 3),
        latency_microseconds=latency(works),
    )


def _files(times: FileTimes | None) -> Files | None:
    count = sum(times.histogram.values()) if times else 0
    if not (times and times.seconds and count > (times.overdue or 0)):
        return None
    mean = times.seconds / count
    variance = max(times.squared_seconds - count * mean**2, 0) / (count - 1) if count > 1 else None
    p99 = histogram.percentile(times.histogram, Fraction(99, 100))
    seconds = FileSeconds(
        mean=round(mean, 6),
        stddev=None if variance is None else round(math.sqrt(variance), 6),
        p99=None if p99 is None else round(min(p99 / 1e9, times.max_seconds), 6),
        max=round(times.max_seconds, 6),
    )
    return Files(
        count=_whole(count - (times.overdue or 0)),
        bytes_per_second=_whole(times.file_bytes / mean),
        seconds=seconds,
    )


def _counter_ratio(records: Sequence[TrialRecord]) -> float | None:
    ratios = [r.osd_ops / r.client_ops for r in records if r.osd_ops is not None and r.client_ops]
    ratios += [r.osd_bytes / r.client_bytes for r in records if r.osd_bytes is not None and r.client_bytes]
    return round(max(ratios, key=lambda ratio: abs(ratio - 1)), 4) if ratios else None


def _write_amplification(records: Sequence[TrialRecord]) -> float | None:
    metered = [record.device_writes for record in records if record.device_writes]
    if not metered:
        return None
    return round(sum(m.device_bytes for m in metered) / sum(m.client_bytes for m in metered), 3)


def _whole(value: float) -> int:
    """Rounds to what the API server takes for an integer."""
    return min(round(value), MAX_TALLY)
