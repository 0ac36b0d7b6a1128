"""What a campaign's round comes to, against its references and the rounds before it, and so how it has ended."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import get_args

from cephbench.analysis.compare import across_builds
from cephbench.analysis.compare.across_builds import Build, ConfigurationResults, Means, RunFacts
from cephbench.analysis.compare.statistics import Contrast, conclude
from cephbench.api.base import grouped
from cephbench.api.refusal import listing
from cephbench.api.status.campaign import Round
from cephbench.api.status.results import describe
from cephbench.api.status.verdicts import Comparison, Differences, Verdict
from cephbench.plan.campaign.configurations import CampaignPlan
from cephbench.scheduling.builds import configurations_of

# Up to a hundred rounds share one status.
MAX_MESSAGE = 800


@dataclass(frozen=True)
class Assessment:
    """What a round's benchmarks come to."""

    number: int
    comparisons: list[Comparison]
    # Benchmark → why it is left out, in whole or in part.
    troubles: dict[str, str]
    missed_expectations: int | None
    differences: list[Differences] = field(default_factory=list)


@dataclass(frozen=True)
class EarlierRound:
    """All that is kept of an earlier round, for each configuration."""

    means: list[Means]
    provenance: list[RunFacts]


def _assemble(plan: CampaignPlan, round_: Round, builds: Sequence[Build]) -> list[ConfigurationResults]:
    indices = configurations_of(plan, round_.seed, (build.configuration for build in builds))
    placed = grouped(zip(indices, builds, strict=True), lambda pair: pair[0])
    return [
        ConfigurationResults(each.variant, each.cell, each.label, [build for _, build in placed.get(index, ())])
        for index, each in enumerate(plan.configurations)
    ]


def summed_up(plan: CampaignPlan, round_: Round, builds: Sequence[Build]) -> EarlierRound:
    results = _assemble(plan, round_, builds)
    means = [across_builds.means(each, plan.spec.metrics) for each in results]
    return EarlierRound(means, [each.typical.provenance for each in results])


def assess(
    plan: CampaignPlan, round_: Round, builds: Sequence[Build], earlier: Sequence[EarlierRound] = ()
) -> Assessment:
    """`builds` has one for each place in the round, in their order. `earlier` is newest first."""
    results, metrics, margin = _assemble(plan, round_, builds), plan.spec.metrics, plan.spec.margin_percent
    met = [
        build.met_expectations
        for configuration, own in zip(plan.configurations, results, strict=True)
        for build in own.made
        if configuration.written.get("expect") and build.met_expectations is not None
    ]
    contrasts: list[Contrast] = []
    differences = []
    for pair in plan.pairs:
        own, reference = results[pair.configuration], results[pair.reference]
        contrasts += across_builds.against_reference(own, reference, metrics, margin, pair.growth)
        differences.append(across_builds.what_differed(own, reference.typical.provenance, reference.label))
    for index, own in enumerate(results if earlier else ()):
        contrasts += across_builds.against_history(own, [before.means[index] for before in earlier], metrics, margin)
        differences.append(across_builds.what_differed(own, earlier[0].provenance[index], "the round before"))
    return Assessment(
        number=round_.number,
        comparisons=conclude(contrasts),
        troubles={name: why for own in results for name, why in own.troubles.items()},
        missed_expectations=met.count(False) if met else None,
        differences=[found for found in differences if found],
    )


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
