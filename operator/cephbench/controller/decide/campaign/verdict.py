"""From a round's comparisons to how it ended."""

from collections import Counter
from datetime import datetime
from typing import get_args

from cephbench.api.refusal import listing
from cephbench.api.status.campaign import Round
from cephbench.api.status.results import describe
from cephbench.api.status.verdicts import Comparison, Verdict
from cephbench.plan.campaign.configurations import CampaignPlan
from cephbench.results.judge_round import Assessment

# Up to a hundred rounds share one status.
MAX_MESSAGE = 800


def judged(round_: Round, plan: CampaignPlan, found: Assessment, now: datetime) -> Round:
    counts = Counter(comparison.verdict for comparison in found.comparisons)
    verdicts = {verdict: counts[verdict] for verdict in get_args(Verdict) if counts[verdict]}
    tally = listing(f"{count} {verdict}" for verdict, count in verdicts.items())
    failures = _failures(plan, found)
    told = [*failures.values(), f"{round_.builds} builds; comparisons: {tally}"]
    return round_.replace(
        finished_at=round_.finished_at or now.replace(microsecond=0),
        reason=next(iter(failures), "Succeeded"),
        message=". ".join(told)[:MAX_MESSAGE],
        failed_builds=len(found.troubles),
        missed_expectations=found.missed_expectations,
        verdict=next(iter(verdicts), "Inconclusive" if plan.pairs else None),
        verdicts=verdicts or None,
        judged_by=plan.rules,
    )


def _failures(plan: CampaignPlan, found: Assessment) -> dict[str, str]:
    """Reason → message, the most telling first."""
    gate, failures = plan.spec.fail_on or [], {}
    if caught := [comparison for comparison in found.comparisons if comparison.verdict in gate]:
        failures["GateFailed"] = f"spec.failOn catches {len(caught)} comparisons. The worst: {_tell(caught[0])}"
    if found.troubles:
        names = listing((f"{name} ({reason})" for name, reason in sorted(found.troubles.items())), 3)
        failures["BuildsFailed"] = f"{len(found.troubles)} builds are left out, in whole or in part: {names}"
    if found.missed_expectations:
        failures["ExpectationsNotMet"] = f"{found.missed_expectations} builds do not meet the template's expect"
    # A young history is no fault, but a figure that this round should have had is.
    unjudged = (c for c in found.comparisons if c.low is None)
    blind = [c for c in unjudged if c.against == "Reference" or not c.samples or c.reference_samples > 1]
    if gate and blind:
        failures["ComparisonsIncomplete"] = f"spec.failOn cannot judge {len(blind)} comparisons: {_tell(blind[0])}"
    return failures


def _tell(comparison: Comparison) -> str:
    cell = (f"{path}={value}" for path, value in (comparison.cell or {}).items())
    where = ", ".join(filter(None, [comparison.variant, *cell, describe(comparison.point)]))
    if comparison.low is None:
        return f"{comparison.metric} at {where}, where {comparison.lacks}"
    return (
        f"{comparison.metric} at {where} is {comparison.verdict}, at {comparison.ratio:.3g} times"
        f" ({comparison.low:.3g} to {comparison.high:.3g}) that of {comparison.reference or 'the earlier rounds'}"
    )
