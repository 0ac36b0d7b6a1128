"""What a campaign's round comes to, against its references and against the rounds before it."""

from collections.abc import Sequence
from dataclasses import dataclass

from cephbench.analysis.across_builds import Means, Side, against_history, against_reference, means, what_differed
from cephbench.analysis.contrasts import conclude
from cephbench.analysis.differences import Facts
from cephbench.controller.decide.campaign.snapshot import Assessment
from cephbench.plan.campaign import Outline


@dataclass(frozen=True)
class EarlierRound:
    """All that is kept of it, for each side."""

    means: list[Means]
    provenance: list[Facts]


def summed_up(outline: Outline, sides: Sequence[Side]) -> EarlierRound:
    return EarlierRound([means(s, outline.spec.metrics) for s in sides], [s.typical.provenance for s in sides])


def assess(
    outline: Outline, number: int, sides: Sequence[Side], met: Sequence[bool], earlier: Sequence[EarlierRound] = ()
) -> Assessment:
    """`met` has an entry for each build with expectations. `earlier` is newest first."""
    metrics, margin = outline.spec.metrics, outline.spec.margin_percent
    contrasts = [
        contrast
        for pair in outline.pairs
        for contrast in against_reference(sides[pair.arm], sides[pair.reference], metrics, margin, pair.growth)
    ]
    others = [
        (pair.arm, sides[pair.reference].typical.provenance, sides[pair.reference].label) for pair in outline.pairs
    ]
    for arm, side in enumerate(sides if earlier else ()):
        contrasts += against_history(side, [before.means[arm] for before in earlier], metrics, margin)
        others.append((arm, earlier[0].provenance[arm], "the round before"))
    return Assessment(
        number=number,
        comparisons=conclude(contrasts),
        troubles={name: why for side in sides for name, why in side.troubles.items()},
        missed_expectations=met.count(False) if met else None,
        differences=[found for arm, facts, label in others if (found := what_differed(sides[arm], facts, label))],
    )
