"""The series of a campaign's history."""

from collections.abc import Iterator
from statistics import geometric_mean

from cephbench.analysis.history.series import reference
from cephbench.api.base import grouped
from cephbench.api.status.history import FigureSeries, History
from cephbench.controller.metrics.gauge import Gauge, GaugeSample, Labels, bounded
from cephbench.controller.metrics.series.points import point_labels
from cephbench.controller.metrics.series.verdicts import metric_label
from cephbench.results.history.telling import open_regressions

_OF_A_REGRESSION = ("regression", "kind")

OPEN = Gauge("cephbench_history_open_regressions", "The figure's regressions that are neither gone nor accepted.")
RATIO = Gauge("cephbench_history_ratio", "Its newest value over its usual level, which is that before any of them.")
SIZE = Gauge("cephbench_history_regression_ratio", "An open regression's level over that before it.", _OF_A_REGRESSION)
BEGAN = Gauge("cephbench_history_regression_began_timestamp_seconds", "When its first round began.", _OF_A_REGRESSION)
OMITTED = Gauge("cephbench_history_omitted_series", "The campaign's figures for which status has no room.")


def _labels(series: FigureSeries, campaign: Labels) -> Labels:
    texts = {"variant": series.variant, "cell": series.cell, "metric": metric_label(series.metric)}
    return {**campaign, **point_labels(series.point), **{name: bounded(text) for name, text in texts.items() if text}}


def samples(history: History, campaign: Labels) -> Iterator[GaugeSample]:
    yield OMITTED.of(history.omitted_series, campaign)
    # A series that is no longer measured may differ from its successor only in its load, which is no label.
    shown = (each for each in history.series if each.regressions or not each.retired)
    for alike in grouped(shown, lambda each: (each.configuration, each.point, each.metric)).values():
        yield OPEN.of(sum(len(each.regressions) for each in alike), _labels(alike[0], campaign))
    for series in (each for each in history.series if not each.retired):
        labels = _labels(series, campaign)
        usual = [series.values[position] for position in reference(series, history.last_round)]
        level = series.regressions[0].before if series.regressions else usual and geometric_mean(usual)
        if level and series.rounds[-1:] == [history.last_round]:
            yield RATIO.of(series.values[-1] / level, labels)
    for told in open_regressions(history):
        labels, own = _labels(told.series, campaign), {"regression": told.change.name, "kind": told.change.kind}
        yield SIZE.of(told.change.after / told.change.before, labels, **own)
        yield BEGAN.of(told.began.started_at if told.began else None, labels, **own)
