"""What a campaign's round comes to, against its references and against the rounds before it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from cephbench.analysis.compare.across_builds import (
    ConfigurationResults,
    Means,
    against_history,
    against_reference,
    means,
    what_differed,
)
from cephbench.analysis.compare.differences import RunFacts
from cephbench.analysis.compare.statistics import conclude
from cephbench.api.status.verdicts import Comparison, Differences
from cephbench.plan.campaign.configurations import CampaignPlan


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
    """All that is kept of it, for each side."""

    means: list[Means]
    provenance: list[RunFacts]


def summed_up(campaign_plan: CampaignPlan, sides: Sequence[ConfigurationResults]) -> EarlierRound:
    return EarlierRound([means(s, campaign_plan.spec.metrics) for s in sides], [s.typical.provenance for s in sides])


def assess(
    campaign_plan: CampaignPlan,
    number: int,
    sides: Sequence[ConfigurationResults],
    met: Sequence[bool],
    earlier: Sequence[EarlierRound] = (),
) -> Assessment:
    """`met` has an entry for each build with expectations. `earlier` is newest first."""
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
        number=number,
        comparisons=conclude(contrasts),
        troubles={name: why for side in sides for name, why in side.troubles.items()},
        missed_expectations=met.count(False) if met else None,
        differences=[
            found
            for configuration, facts, label in others
            if (found := what_differed(sides[configuration], facts, label))
        ],
    )
