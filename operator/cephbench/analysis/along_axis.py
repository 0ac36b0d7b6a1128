"""Comparisons inside one benchmark. The unit is the trial, so they hold for this one build of the cluster."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from cephbench.analysis.contrasts import Contrast, welch, with_means
from cephbench.analysis.figures import applies, field_of, figure, key_of
from cephbench.api.results import PointKey, Result
from cephbench.api.rules import SIZE_AXES, Compare
from cephbench.api.units import parse_quantity
from cephbench.api.verdicts import Comparison, Metric


@dataclass(frozen=True)
class MeasuredPoint:
    row: Result
    # A row for each trial that counts, as if it had been the only one.
    trials: Sequence[Result]

    def samples(self, metric: Metric) -> list[float]:
        return [value for trial in self.trials if (value := figure(trial, metric))] if self.row.valid else []


def contrasts_along(rule: Compare, points: Sequence[MeasuredPoint]) -> Iterator[Contrast]:
    field = field_of(rule.axis)
    wanted = round(parse_quantity(rule.reference)) if rule.axis in SIZE_AXES else rule.reference
    # A workload brings its engine with it.
    varying = (field, "engine") if rule.axis == "workload" else (field,)

    def rest(row: Result) -> tuple[object, ...]:
        return tuple(getattr(row, name) for name in PointKey.model_fields if name not in varying)

    references = {rest(point.row): point for point in points if getattr(point.row, field) == wanted}
    others = [point for point in points if getattr(point.row, field) not in (wanted, None) and not point.row.beside]
    for metric in rule.metrics:
        # With nothing to compare, one row says so: an empty list would look like no difference.
        comparable = [point for point in others if applies(metric, point.row)]
        for point in comparable:
            yield _contrast(rule, metric, point, references.get(rest(point.row)))
        if points and not comparable:
            lacks = f"no row with {metric} has another {rule.axis} than {rule.reference}"
            yield Contrast(_draft(rule, metric, points[0].row).but(lacks=lacks), rule.margin_percent)


def _draft(rule: Compare, metric: Metric, row: Result) -> Comparison:
    return Comparison(
        axis=rule.axis,
        reference=str(rule.reference),
        point=key_of(row),
        metric=metric,
        samples=0,
        reference_samples=0,
        verdict="Inconclusive",
    )


def _contrast(rule: Compare, metric: Metric, point: MeasuredPoint, reference: MeasuredPoint | None) -> Contrast:
    ours, theirs = point.samples(metric), reference.samples(metric) if reference else []
    counted = rule.axis in ("clients", "concurrency")
    growth = getattr(point.row, rule.axis) / int(rule.reference) if counted else None
    draft = _draft(rule, metric, point.row).but(
        reference_point=reference and key_of(reference.row),
        samples=len(ours),
        reference_samples=len(theirs),
        lacks=(reference and _lacks(metric, "this row", point)) or _lacks(metric, "the reference", reference),
    )
    return Contrast(with_means(draft, ours, theirs, growth), rule.margin_percent, welch(metric, ours, theirs))


def _lacks(metric: Metric, side: str, point: MeasuredPoint | None) -> str | None:
    if not point:
        return "no row has the reference and is otherwise the same"
    if not point.row.valid:
        return f"{side} is void"
    if missing := len(point.trials) - len(point.samples(metric)):
        return f"{side} lacks {metric} in {missing} of {len(point.trials)} trials"
    return f"{side} has one trial, and an interval needs two repetitions" if len(point.trials) < 2 else None
