"""What spec.expect and spec.compare do to a benchmark's status. Both follow the live spec, during the run and after."""

from collections.abc import Sequence

from cephbench.analysis.compare.expectations import unmet
from cephbench.api.base import digest
from cephbench.api.refusal import listing
from cephbench.api.status.benchmark import BenchmarkStatus
from cephbench.api.status.verdicts import Expectation
from cephbench.controller.decide.snapshot import Snapshot
from cephbench.controller.decide.state import Outcome

_FIELDS = ("judged", "expectations", "comparisons", "comparisons_omitted")
_MEASURED_WELL = ("Succeeded", "ExpectationsNotMet", "NotJudged")


def _written(seen: Snapshot, field: str) -> list[dict[str, str]]:
    return list(seen.benchmark["spec"].get(field, ())) if seen.benchmark else []


def has_rules(seen: Snapshot) -> bool:
    return bool(_written(seen, "expect") or _written(seen, "compare"))


def rules_digest(seen: Snapshot) -> str:
    return digest([_written(seen, "expect"), _written(seen, "compare")])


def shown(seen: Snapshot, status: BenchmarkStatus) -> BenchmarkStatus:
    latest = seen.judgement or seen.status
    return status.replace(**{field: getattr(latest, field) for field in _FIELDS})


def final_expectations(seen: Snapshot) -> list[Expectation] | None:
    """Of a run that has ended. What could not be judged is not met: some rows may pass where all would not."""
    latest = seen.judgement or seen.status
    if latest.judged and not latest.judged.problem:
        return latest.expectations
    why = (latest.judged and latest.judged.problem) or "the run ended before it had measured every point"
    return [unmet(rule["name"], why) for rule in _written(seen, "expect")] or None


def missed(expectations: Sequence[Expectation]) -> str | None:
    told = [f"{expectation.name}: {expectation.message}" for expectation in expectations if not expectation.met]
    return f"{len(told)} of {len(expectations)} rules are not met. {listing(told, 4, '. ')}" if told else None


def outcome(seen: Snapshot, own: Outcome) -> Outcome:
    """The run's own outcome, unless that is a success and the rules say otherwise."""
    if not own.succeeded:
        return own
    judged = (seen.judgement or seen.status).judged
    if judged and judged.problem:
        return Outcome(reason="NotJudged", message=judged.problem)
    message = missed(final_expectations(seen) or ())
    return Outcome(reason="ExpectationsNotMet", message=message) if message else own


def success(points: int, trials: int) -> Outcome:
    message = f"measured {points} points in {trials} trials" if points else "measured the baseline"
    return Outcome(reason="Succeeded", message=message)


def own_outcome(finished: BenchmarkStatus) -> Outcome:
    """What a run whose state is gone had come to, before the rules had their say."""
    ended = finished.condition("Finished")
    reason, message = (ended.reason, ended.message) if ended else ("RunStateLost", "status has no outcome")
    if reason in _MEASURED_WELL and finished.plan:
        return success(finished.plan.points, finished.plan.trials)
    # Unchecked, since a newer release may have given a reason that this one does not know.
    return Outcome.model_construct(reason=reason, message=message)  # type: ignore[arg-type]
