"""What a row says beside its rates: findings, stability, cost, and what its conditions did."""

import statistics
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from cephbench.analysis.measure import stability
from cephbench.api.status.diagnosis import MOST_SLOW_OSDS, Cost, Harm, MdsCost, OsdLatency, Stability, Usage
from cephbench.protocol.findings import Finding
from cephbench.protocol.measurement import Point
from cephbench.protocol.records import TrialRecord

Part = TypeVar("Part", Cost, MdsCost)

_NOISY_SHARE = 0.1
_FEWEST_SAMPLES = 1000
_LASTING = (Finding.DAEMON_RESTARTED, Finding.NEVER_ENDED)


def row_findings(records: Sequence[TrialRecord], counted: Sequence[TrialRecord]) -> dict[Finding, str | None]:
    """Each with the evidence of the first trial that raised it."""
    raised: dict[Finding, str | None] = {}
    for record in records:
        for finding in record.findings:
            # Of an attempt that was thrown away and repeated, only the cause is still of interest.
            if not counted or record.void_reason is None or finding in _LASTING:
                raised.setdefault(finding, (record.evidence or {}).get(finding))
    works = [record.work for record in counted if record.work]
    rates, samples = [work.ops_per_second for work in works], sum(sum(work.ops) for work in works)
    if not all(rates):
        raised.setdefault(Finding.NO_OPERATIONS)
    elif len(rates) > 1 and statistics.stdev(rates) > _NOISY_SHARE * statistics.fmean(rates):
        raised[Finding.NOISY_REPETITIONS] = (
            f"{len(rates)} trials ranged from {min(rates):.0f} to {max(rates):.0f} op/s."
        )
    if 0 < samples < _FEWEST_SAMPLES and all(work.histogram for work in works):
        raised[Finding.TOO_FEW_SAMPLES] = f"The percentiles rest on {samples} operations."
    return {finding: raised[finding] for finding in Finding if finding in raised}


def row_notes(point: Point, counted: Sequence[TrialRecord]) -> dict[str, Any]:
    fills = [record.filled_percent for record in counted if record.filled_percent is not None]
    overwritten = [record.overwritten_percent for record in counted if record.overwritten_percent is not None]
    return {
        "overwritten_percent": round(statistics.fmean(overwritten), 1) if overwritten else None,
        "stability": None
        if any(Finding.COARSE_SERIES in record.findings for record in counted)
        else _stability(counted),
        "usage": _usage([record.usage for record in counted if record.usage]),
        "slowest_osds": _slowest(osd for record in counted for osd in record.slowest_osds or ()),
        "filled_percent": max(fills, key=lambda fill: abs(fill - (point.key.fill_percent or 0)), default=None),
        "harm": _harm([record.harm for record in counted if record.harm]),
    }


def _median(values: Iterable[float | None], digits: int | None) -> float | None:
    known = [value for value in values if value is not None]
    return round(statistics.median(known), digits) if known else None


def _steady(record: TrialRecord) -> bool | None:
    if record.trend is None:
        ratio = stability.last_to_first(record.work) if record.work else None
        return record.settled if ratio is None else not stability.drifted(ratio) and record.settled is not False
    if record.settled is False or record.trend in ("rising", "falling"):
        return False
    # A burst is level too, for as long as it lasts.
    return True if (record.settled or record.trend == "level") and Finding.WRITE_BURST not in record.findings else None


def _all_steady(counted: Sequence[TrialRecord]) -> bool | None:
    verdicts = {verdict for record in counted if (verdict := _steady(record)) is not None or record.trend}
    return False if False in verdicts else True if verdicts == {True} else None


def _stability(counted: Sequence[TrialRecord]) -> Stability:
    works = [record.work for record in counted if record.work]
    ratios = [ratio for work in works if (ratio := stability.last_to_first(work)) is not None]
    warmups = [r.measuring_seconds - r.work.seconds for r in counted if r.work and r.settled is not None]
    return Stability(
        steady=_all_steady(counted),
        last_to_first_ratio=_median(ratios, 3),
        stall_seconds=sum(len(stability.stalls(work)) * work.interval_seconds for work in works),
        warmup_seconds=round(max(warmups), 1) if warmups else None,
    )


def _medians(parts: Iterable[Part | None]) -> Part | None:
    if not (known := [part for part in parts if part]):
        return None
    columns = {name: [getattr(part, name) for part in known] for name in type(known[0]).model_fields}
    digits = {
        name: 3 if any(isinstance(value, float) for value in column) else None for name, column in columns.items()
    }
    return known[0].replace(**{name: _median(column, digits[name]) for name, column in columns.items()})


def _usage(usages: Sequence[Usage]) -> Usage | None:
    if not usages:
        return None
    return Usage(
        osd=_medians(usage.osd for usage in usages),
        client=_medians(usage.client for usage in usages),
        gateway=_medians(usage.gateway for usage in usages),
        client_hosts_busy_ratio=_median((usage.client_hosts_busy_ratio for usage in usages), 3),
        mds=_medians(usage.mds for usage in usages),
    )


def _slowest(named: Iterable[OsdLatency]) -> list[OsdLatency] | None:
    """Each at its worst."""
    worst: dict[int, OsdLatency] = {}
    for osd in sorted(named, key=lambda osd: -osd.ratio_to_peers):
        worst.setdefault(osd.id, osd)
    return list(worst.values())[:MOST_SLOW_OSDS] or None


def _harm(harms: Sequence[Harm]) -> Harm | None:
    if not harms:
        return None
    osds = sorted({osd for harm in harms for osd in harm.osds})
    return Harm(osds=osds[:64], recovery_seconds=_median((harm.recovery_seconds for harm in harms), 2))
