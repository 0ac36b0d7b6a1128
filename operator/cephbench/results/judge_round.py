"""What a campaign's round comes to, against its references and against the rounds before it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from cephbench.analysis.compare.across_builds import (
    Build,
    ConfigurationResults,
    Means,
    against_history,
    against_reference,
    means,
    what_differed,
)
from cephbench.analysis.compare.differences import RunFacts
from cephbench.analysis.compare.statistics import conclude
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


def _assemble(campaign_plan: CampaignPlan, round_: Round, builds: Sequence[Build]) -> list[ConfigurationResults]:
    indices = configurations_of(campaign_plan, round_.seed, (build.configuration for build in builds))
    placed = grouped(zip(indices, builds, strict=True), lambda pair: pair[0])
    return [
        ConfigurationResults(each.variant, each.cell, each.label, [build for _, build in placed.get(index, ())])
        for index, each in enumerate(campaign_plan.configurations)
    ]


def summed_up(campaign_plan: CampaignPlan, round_: Round, builds: Sequence[Build]) -> EarlierRound:
    sides = _assemble(campaign_plan, round_, builds)
    return EarlierRound([means(s, campaign_plan.spec.metrics) for s in sides], [s.typical.provenance for s in sides])


def assess(
    campaign_plan: CampaignPlan, round_: Round, builds: Sequence[Build], earlier: Sequence[EarlierRound] = ()
) -> Assessment:
    """`builds` has one for each place in the round, in their order. `earlier` is newest first."""
    sides = _assemble(campaign_plan, round_, builds)
    met = [
        build.met_expectations
        for configuration, side in zip(campaign_plan.configurations, sides, strict=True)
        for build in side.made
        if configuration.written.get("expect") and build.met_expectations is not None
    ]
    metrics, margin = campaign_plan.spec.metrics, campaign_plan.spec.margin_percent
    contrasts = [
        contrast
        for pair in campaign_plan.pairs
        for contrast in against_reference(
            sides[pair.configuration], sides[pair.reference], metrics, margin, pair.growth
        )
    ]
    others = [
        (pair.configuration, sides[pair.reference].typical.provenance, sides[pair.reference].label)
        for pair in campaign_plan.pairs
    ]
    for configuration, side in enumerate(sides if earlier else ()):
        contrasts += against_history(side, [before.means[configuration] for before in earlier], metrics, margin)
        others.append((configuration, earlier[0].provenance[configuration], "the round before"))
    return Assessment(
        number=round_.number,
        comparisons=conclude(contrasts),
        troubles={name: why for side in sides for name, why in side.troubles.items()},
        missed_expectations=met.count(False) if met else None,
        differences=[
            found
            for configuration, facts, label in others
            if (found := what_differed(sides[configuration], facts, label))
        ],
    )
