"""Enters rounds into a campaign's history. A figure is entered once, however often its round is judged."""

from collections.abc import Sequence
from dataclasses import dataclass

from cephbench.analysis.history.series import Look, accepted, advanced
from cephbench.api.base import digest
from cephbench.api.status.history import FigureSeries, History, SeriesKey
from cephbench.plan.campaign.configurations import CampaignPlan
from cephbench.results.history.figures import RoundFigures, entry_of
from cephbench.results.history.renaming import renamed


@dataclass(frozen=True)
class Past:
    """What a campaign has stored, and the figures of earlier rounds whose builds remain, oldest first."""

    history: History
    earlier: Sequence[RoundFigures] = ()
    campaign_uid: str = ""


def remembered(past: Past, plan: CampaignPlan, newest: RoundFigures | None = None) -> History:
    """It has every series, also those for which status has no room."""
    history, rounds = past.history, [*past.earlier, *filter(None, [newest])]
    for position, own in enumerate(rounds):
        if own.number > history.last_round:
            history = history.replace(rounds=[*history.rounds, entry_of(own, rounds[:position], history.last_round)])
    series = _with_figures(history, rounds, plan, past.campaign_uid)
    # Only the newest round that was entered can say what is still measured.
    last = rounds[-1] if rounds and rounds[-1].number == history.last_round else None
    labels, names = {each.label for each in plan.configurations}, plan.spec.accept_regressions or ()
    series = [accepted(each, names, history.last_round) for each in series]
    series = [each.replace(retired=_is_retired(each, labels, plan, last) or None) for each in series]
    read = dict.fromkeys(plan.spec.metrics, history.last_round) if last else {}
    omitted = None if last else history.omitted_series
    return history.replace(series=series, read_through=history.read_through | read, omitted_series=omitted)


def _with_figures(history: History, rounds: Sequence[RoundFigures], plan: CampaignPlan, uid: str) -> list[FigureSeries]:
    """A stored series takes the rounds that it has not seen. One that is new, or had no room, takes them all."""
    stored = {each.key: each for each in history.series}
    series, edited = dict(stored), {each.number for each in history.rounds if each.differed}
    wanted = rounds[-1].figures.keys() if rounds else set()
    labels = {each.label for each in plan.configurations}
    for position, own in enumerate(rounds):
        unread = {metric for metric in plan.spec.metrics if own.number > history.read_through.get(metric, 0)}
        for old, new in renamed(rounds[:position], own, labels).items() if unread else ():
            if old[3] in unread and old in series and not (new in stored and new in series):
                label, point, *_ = new
                series[new] = series.pop(old).replace(
                    configuration=label, variant=own.sides[label].variant, point=point
                )
        count = len(wanted | {key for key, each in stored.items() if key in series and not each.retired})
        # No name can be known before its round has begun, so no manifest can accept a regression in advance.
        group = f"round{own.number}-{digest([uid, own.number, own.started_at.timestamp()])[:6]}"
        look = Look(own.number, group, plan.spec.margin_percent, max(count, len(own.figures)), edited)
        for key, figure in own.figures.items():
            if figure and (key[3] in unread or (key in wanted and key not in stored)):
                series[key] = advanced(series.get(key) or _empty(key, own), figure, look)
    return list(series.values())


def _empty(key: SeriesKey, own: RoundFigures) -> FigureSeries:
    label, point, load, metric = key
    return FigureSeries(configuration=label, variant=own.sides[label].variant, point=point, load=load, metric=metric)


def _is_retired(series: FigureSeries, labels: set[str], plan: CampaignPlan, last: RoundFigures | None) -> bool:
    """A side whose builds all failed says nothing of its points."""
    if series.metric not in plan.spec.metrics or series.configuration not in labels:
        return True
    if not (last and series.configuration in last.sides):
        return bool(series.retired)
    return series.key not in last.figures
