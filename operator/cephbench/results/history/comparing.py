"""A round's comparisons against History. Their figures are the round's own, and Worse follows from the whole series."""

from collections.abc import Iterator, Sequence

from cephbench.analysis.compare.across_builds import ConfigurationResults, RoundFigure, against_history
from cephbench.analysis.compare.statistics import Contrast, worst_first
from cephbench.analysis.history.series import reference
from cephbench.api.base import grouped
from cephbench.api.status.history import FigureSeries, History
from cephbench.api.status.verdicts import Comparison
from cephbench.api.words.labels import full_label
from cephbench.plan.campaign.configurations import CampaignPlan

_MOST_REFERENCE_ROUNDS = 30


def _before(series: FigureSeries, number: int) -> list[RoundFigure]:
    shares = series.overwritten_percent or [0] * len(series.rounds)
    positions = reference(series, number)[-_MOST_REFERENCE_ROUNDS:]
    return [RoundFigure(series.values[at], series.builds[at], shares[at]) for at in positions]


def contrasts(
    history: History, number: int, sides: Sequence[ConfigurationResults], plan: CampaignPlan
) -> Iterator[Contrast]:
    if not any(each.number < number for each in history.rounds):
        return
    series = grouped((each for each in history.series if not each.retired), lambda each: each.configuration)
    for side in sides:
        earlier = {(each.point, each.metric): _before(each, number) for each in series.get(side.label, ())}
        yield from against_history(side, earlier, plan.spec.metrics, plan.spec.margin_percent)


def settled(comparisons: Sequence[Comparison], history: History) -> list[Comparison]:
    """An interval is made for one look. Taken at its word every night, it would soon call a flat series Worse."""
    measured = (each for each in history.series if each.regressions and not each.retired)
    regressed = {(each.configuration, each.point, each.metric): each.regressions[0] for each in measured}

    def settle(each: Comparison) -> Comparison:
        if each.against != "History":
            return each
        if regressed and (found := regressed.get((full_label(each.variant, each.cell), each.point, each.metric))):
            why = f"the regression that began in round {found.began_in} is open"
            return each.replace(verdict="Worse", lacks="; ".join(filter(None, [each.lacks, why])))
        if each.verdict == "Worse":
            why = "this round alone does not prove a regression"
            return each.replace(verdict="Inconclusive", lacks="; ".join(filter(None, [each.lacks, why])))
        return each

    return worst_first(map(settle, comparisons))
