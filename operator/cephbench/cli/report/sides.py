"""A report's comparisons, each with the names of its sides and its load, and the rows that it rests on."""

import contextlib
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from cephbench.analysis.compare.metrics import is_rate, more_is_better
from cephbench.api.base import grouped
from cephbench.api.status.results import PointKey
from cephbench.api.status.verdicts import Comparison, Metric
from cephbench.api.words.figures import METRIC_NAMES, counted
from cephbench.cli.commands.compare import Rules, compared, rules
from cephbench.cli.errors import BadInput
from cephbench.cli.report import words
from cephbench.cli.report.data import NumberedRow, ReportData, SubjectRows, telling
from cephbench.exports.loaded import Benchmark, Campaign

_USUAL_MARGIN_PERCENT = 5


@dataclass(frozen=True, eq=False)
class NamedComparison:
    found: Comparison
    own: str
    other: str
    own_rows: Sequence[NumberedRow]
    other_rows: Sequence[NumberedRow]
    margin_percent: float
    # What the other side's samples are.
    unit: Literal["trial", "build", "round"]
    # The cell or the variant that both sides share.
    setting: str = ""
    # Of two lone builds, the interval that their trials give.
    over_trials: Comparison | None = None
    load: str = ""
    # The subject, in a report of several.
    whose: str = ""

    @property
    def pair(self) -> str:
        return f"{self.own} against {self.other}"

    @property
    def reference_point(self) -> PointKey:
        return self.found.reference_point or self.found.point

    @property
    def place(self) -> object:
        """Comparisons of one place set their sides against the same rows."""
        return self.found.axis, self.other, self.setting, self.reference_point

    @property
    def gain(self) -> float:
        """The logarithm of the ratio, which is below 0 for a loss."""
        return math.log(self.found.ratio or 1) * (1 if more_is_better(self.found.metric) else -1)

    @property
    def lacks(self) -> str:
        text = (
            (self.found.lacks or "").replace("this row", self.own).replace("the reference lacks", f"{self.other} lacks")
        )
        return text.replace(self.found.metric, f"the {METRIC_NAMES[self.found.metric]}")


class ReportComparisons:
    def __init__(self, report: ReportData, asked: Rules | None = None) -> None:
        several = len(report.parts) > 1
        # For each subject, its own.
        self.within = [[replace(each, whose=part.name * several) for each in _within(part)] for part in report.parts]
        # Of two subjects that share a load, the second against the first.
        self.between: list[NamedComparison] = []
        self.differences: list[str] = []
        if len(report.parts) == 2:
            with contextlib.suppress(BadInput):
                old, new = report.parts
                self.between, self.differences = _between(old, new, asked or rules(None, _USUAL_MARGIN_PERCENT))

    @property
    def every(self) -> list[NamedComparison]:
        return [*self.between, *(each for own in self.within for each in own)]


def _by_side(entries: Iterable[NumberedRow]) -> dict[tuple[str, PointKey | None], list[NumberedRow]]:
    return grouped(entries, lambda entry: (entry.run.configuration, entry.row.key))


def _within(part: SubjectRows) -> list[NamedComparison]:
    rows, spec, subject = _by_side(part.entries), part.subject.resource["spec"], part.subject

    def in_benchmark(found: Comparison, benchmark: Benchmark) -> NamedComparison:
        alike = (r for r in benchmark.spec.compare or () if r.axis == found.axis and found.metric in r.metrics)
        margin = next((rule.margin_percent for rule in alike), _USUAL_MARGIN_PERCENT)
        sides = rows.get(("", found.point), []), rows.get(("", found.reference_point), [])
        return NamedComparison(found, *part.sides.sides(found), *sides, margin, "trial")

    def in_campaign(found: Comparison) -> NamedComparison:
        own, other = part.sides.sides(found)
        margin, cell = spec.get("marginPercent", _USUAL_MARGIN_PERCENT), part.sides.of(None, found.cell)
        label = part.sides.of(found.variant, found.cell) or next((run.configuration for run in part.runs), "")
        ours = rows.get((label, found.point), [])
        if found.against == "History":
            setting = part.sides.of(found.variant, found.cell)
            earlier = f"the {counted(found.reference_samples, 'earlier round')}".replace("the 1 ", "the ")
            return NamedComparison(found, "this round", earlier, ours, [], margin, "round", setting)
        # Variants are compared cell by cell.
        in_cell = bool(cell and found.variant and len(spec.get("variants") or ()) > 1)
        reference = part.sides.of(found.reference, found.cell) if in_cell else other
        theirs = rows.get((reference, found.reference_point or found.point), [])
        own = (found.variant or own) if in_cell else own
        return NamedComparison(found, own, other, ours, theirs, margin, "build", cell * in_cell)

    if isinstance(subject, Benchmark):
        metrics = [metric for rule in subject.spec.compare or () for metric in rule.metrics]
        return _in_order([in_benchmark(each, subject) for each in part.comparisons], metrics)
    return _in_order(list(map(in_campaign, part.comparisons)), spec.get("metrics") or [])


def _newest(part: SubjectRows) -> list[NumberedRow]:
    builds = part.subject.newest_builds() if isinstance(part.subject, Campaign) else [part.subject]
    return [entry for entry in part.entries if any(entry.run.benchmark is build for build in builds)]


def _between(old: SubjectRows, new: SubjectRows, asked: Rules) -> tuple[list[NamedComparison], list[str]]:
    entries, differences = compared(old.subject, new.subject, asked)
    if not any(entry.across_builds.ratio for entry in entries):
        return [], []
    ours, theirs = (grouped(_newest(part), lambda entry: entry.row.key) for part in (new, old))

    def named(found: Comparison, over_trials: Comparison | None) -> NamedComparison:
        own, other = (
            [entry for entry in rows if found.variant in (None, entry.run.benchmark.configuration)]
            for rows in (ours.get(found.point, []), theirs.get(found.reference_point or found.point, []))
        )
        setting = new.sides.stored(found.variant or "")
        return NamedComparison(
            found, new.name, old.name, own, other, asked.margin_percent, "build", setting, over_trials
        )

    return _in_order([named(entry.across_builds, entry.over_trials) for entry in entries], []), differences


def _in_order(found: Sequence[NamedComparison], metrics: Sequence[Metric]) -> list[NamedComparison]:
    """They get the names of their loads, and the order of the manifest: by metric, then load, then side."""
    places = grouped(found, lambda each: each.place)
    shared = [_shared_labels(group) for group in places.values()]
    axes = [*telling(shared), "setting", "storageClass"]
    loads = {place: words.load(labels, axes) for place, labels in zip(places, shared, strict=True)}

    def order(each: NamedComparison) -> tuple[object, ...]:
        metric = each.found.metric
        rank = metrics.index(metric) if metric in metrics else len(metrics) + (not is_rate(metric))
        rows = (min((entry.number for entry in side), default=math.inf) for side in (each.other_rows, each.own_rows))
        return rank, each.unit == "round", *rows

    return [replace(each, load=loads[each.place]) for each in sorted(found, key=order)]


def _shared_labels(group: Sequence[NamedComparison]) -> words.RowLabels:
    reference = words.labels(group[0].reference_point)
    others = [words.labels(point) for point in {each.found.point for each in group}]
    shared = {axis: text * all(other[axis] == text for other in others) for axis, text in reference.items()}
    mixes = [entry.mix for each in group for entry in (*each.own_rows[:1], *each.other_rows[:1])]
    shared |= mixes[0] if mixes and all(mix == mixes[0] for mix in mixes) else {}
    return shared | {"setting": group[0].setting}
