"""What a campaign's round comes to, against its references and against the rounds before it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from cephbench.analysis.compare import across_builds
from cephbench.analysis.compare.across_builds import Build, ConfigurationResults, Means, RunFacts
from cephbench.analysis.compare.statistics import Contrast, conclude
from cephbench.api.base import grouped
from cephbench.api.status.campaign import Round
from cephbench.api.status.verdicts import Comparison, Differences
from cephbench.plan.campaign.configurations import CampaignPlan
from cephbench.scheduling.builds import configurations_of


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
