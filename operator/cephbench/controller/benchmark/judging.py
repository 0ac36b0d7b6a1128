"""Judges spec.expect and spec.compare: from the run's records while it has them, and later from their copies."""

from dataclasses import replace
from typing import NamedTuple

from cephbench.analysis.baseline import Hardware
from cephbench.analysis.compare.along_axis import MeasuredPoint, contrasts_along
from cephbench.analysis.compare.expectations import judge
from cephbench.analysis.compare.statistics import conclude
from cephbench.analysis.load_capacity import capacities
from cephbench.api.base import Json
from cephbench.api.reference import Ref
from cephbench.api.refusal import parse
from cephbench.api.spec.benchmark import BenchmarkSpec
from cephbench.api.status.benchmark import BenchmarkStatus, Judged
from cephbench.api.status.verdicts import MAX_COMPARISONS
from cephbench.controller.decide import judgement
from cephbench.controller.decide.record_copies import copy_name
from cephbench.controller.decide.snapshot import Snapshot
from cephbench.kube.client import ApiError, Kube
from cephbench.plan.run import Owner
from cephbench.protocol.records import RECORD_KEY, TrialRecord, parse_record
from cephbench.results.record_log import RecordLog, fingerprint, seal


class RecordsLost(Exception):
    def __init__(self) -> None:
        super().__init__(
            "a ConfigMap with one of its records was deleted or replaced: restore it, or run the benchmark anew"
        )


class Copies(NamedTuple):
    points: list[MeasuredPoint]
    hardware: Hardware


async def with_judgement(kube: Kube | None, seen: Snapshot) -> Snapshot:
    """With no `kube`, only from the run's own log."""
    log = seen.log if seen.log and seen.log.is_complete else None
    rules, before = judgement.rules_digest(seen), seen.status.judged
    records = seal(log.fingerprints) if log else before and before.records
    if not seen.benchmark or seen.deleted or not records or (before and before.rules == rules and not before.problem):
        return seen
    judged = Judged(records=records, rules=rules)
    if not judgement.has_rules(seen):
        return replace(seen, judgement=BenchmarkStatus(judged=judged))
    try:
        spec = parse(BenchmarkSpec, seen.benchmark["spec"])
        points, hardware = Copies(log.measured(), log.baseline) if log else await read_copies(kube, seen.benchmark)
        comparisons = conclude([found for rule in spec.compare or () for found in contrasts_along(rule, points)])
    except ApiError:
        raise
    except Exception as error:
        # Not raised: a pass that fails here would never get to the teardown. The next one tries again.
        problem = f"spec.expect and spec.compare cannot be judged, since {str(error) or type(error).__name__}"
        return replace(seen, judgement=BenchmarkStatus(judged=judged.replace(problem=problem)))
    rows = [point.row for point in points]
    reached = capacities(spec.workloads, rows)
    found = BenchmarkStatus(
        judged=judged,
        expectations=[judge(rule, rows, hardware, reached) for rule in spec.expect or ()] or None,
        comparisons=comparisons[:MAX_COMPARISONS] or None,
        comparisons_omitted=len(comparisons[MAX_COMPARISONS:]) or None,
    )
    return replace(seen, judgement=found)


async def read_copies(kube: Kube | None, benchmark: Json) -> Copies:
    """Every point of a benchmark that measured them all. Raises RecordsLost unless the copies are whole and true."""
    owner, status = Owner.model_validate(benchmark["metadata"]), BenchmarkStatus.model_validate(benchmark["status"])

    async def read(number: int) -> str:
        found = kube and await kube.get(Ref("v1", "ConfigMap", owner.namespace, copy_name(owner, number)))
        return str((found or {}).get("data", {}).get(RECORD_KEY, ""))

    # Twice over, so that nothing is parsed or held in memory before it is known to be ours.
    numbers = range(status.progress.records if status.progress else 0)
    fingerprints = {number: fingerprint(text) for number in numbers if (text := await read(number))}
    if not status.judged or seal(fingerprints.values()) != status.judged.records:
        raise RecordsLost
    records = []
    for number, expected in fingerprints.items():
        if fingerprint(text := await read(number)) != expected:
            raise RecordsLost
        record = parse_record(text)
        # No row needs the series, which are most of a large cluster's record.
        records.append(record.replace(osd_series=None) if isinstance(record, TrialRecord) else record)
    log = RecordLog.replayed(parse(BenchmarkSpec, benchmark["spec"]), records)
    return Copies(log.measured(), log.baseline)
