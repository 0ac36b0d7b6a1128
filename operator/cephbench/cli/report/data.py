"""The subjects of a report, as one list of runs and one of numbered rows."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from cephbench.api.axes import AXES
from cephbench.api.base import grouped
from cephbench.api.loads.mixes import Mixing
from cephbench.api.spec.workloads import Workload
from cephbench.api.status.results import PointKey, Result
from cephbench.api.status.verdicts import Comparison
from cephbench.cli.report import words
from cephbench.cli.report.builds import ReportLabels, labelled_builds, side_labels
from cephbench.cli.report.implied import implied_comparisons
from cephbench.exports.loaded import Benchmark, Subject, benchmarks_of
from cephbench.protocol.records import TrialRecord


def varying(labels: Sequence[words.RowLabels]) -> list[str]:
    """The axes that tell these apart. One that only follows from the operation does not."""
    optional = [name for name, axis in AXES.items() if axis.optional]
    axes = labels[0] if labels else ()
    return [axis for axis in axes if len({each[axis] for each in labels if each[axis] or axis in optional}) > 1]


@dataclass(frozen=True, eq=False)
class Run:
    # The subject, and in a campaign the variant. Builds of one variant share it.
    source: str
    benchmark: Benchmark
    # Its number among the builds of its variant, in a campaign.
    build: int | None = None
    # What tells its variant and cell from the others.
    configuration: str = ""

    @property
    def build_name(self) -> str:
        return f"build {self.build}" if self.build else ""

    @cached_property
    def trials(self) -> dict[PointKey, list[TrialRecord]]:
        counted = (r for r in self.benchmark.records if isinstance(r, TrialRecord) and r.void_reason is None)
        return grouped(sorted(counted, key=lambda record: record.repetition), lambda record: record.key)


@dataclass(frozen=True, eq=False)
class NumberedRow:
    number: int
    run: Run
    row: Result
    # The axes that name a row in this report.
    axes: Sequence[str] = ()

    @cached_property
    def labels(self) -> words.RowLabels:
        return {"source": self.run.source, "build": self.run.build_name, **words.labels(self.row), **self.mix}

    @property
    def mix(self) -> words.RowLabels:
        """The shares of a mix that no share of reads describes. Only the spec has them."""
        is_untold = self.row.operation == "mixed" and self.row.shown(AXES["readPercent"]) is None
        if not (is_untold and self.workload and isinstance(layer := self.workload.layer, Mixing)):
            return {}
        shares = sorted(layer.shares.items(), key=lambda each: -each[1])
        return {"readPercent": ", ".join(f"{percent}% {operation}" for operation, percent in shares)}

    @property
    def trials(self) -> list[TrialRecord]:
        return self.run.trials.get(self.row.key, [])

    @property
    def workload(self) -> Workload | None:
        return next((each for each in self.run.benchmark.spec.workloads if each.name == self.row.workload), None)

    def named(self, axes: Iterable[str]) -> str:
        wanted = set(axes)
        return words.joined(*(text for axis, text in self.labels.items() if axis in wanted))


@dataclass(frozen=True)
class SubjectRows:
    """The runs and rows of one subject."""

    name: str
    subject: Subject
    runs: list[Run]
    entries: list[NumberedRow]

    @cached_property
    def sides(self) -> ReportLabels:
        return side_labels(self.subject)

    @cached_property
    def comparisons(self) -> list[Comparison]:
        """Those of the status, or else the ones that a benchmark with several pools, classes or gateways implies."""
        if isinstance(self.subject, Benchmark) and not self.subject.spec.compare:
            return implied_comparisons(self.subject)
        return self.subject.status.comparisons or []


class ReportData:
    def __init__(self, subjects: Sequence[Subject]) -> None:
        names = _names(subjects)
        runs = [_runs(subject, name, alone=len(names) == 1) for subject, name in zip(subjects, names, strict=True)]
        self.runs = [run for own in runs for run in own]
        rows = [(run, row) for run in self.runs for row in run.benchmark.status.results or ()]
        self.axes = telling_axes([NumberedRow(0, *each) for each in rows])
        self.entries = [NumberedRow(number, *each, self.axes) for number, each in enumerate(rows, 1)]
        self.parts = [
            SubjectRows(name, subject, own, [entry for entry in self.entries if entry.run in own])
            for name, subject, own in zip(names, subjects, runs, strict=True)
        ]

    def whose(self, run: Run) -> str:
        """The run's name, which need be said only in a report of several runs."""
        return words.joined(run.source, run.build_name) if len(self.runs) > 1 else ""


def _day(subject: Subject) -> str:
    starts = [start for each in benchmarks_of(subject) if (start := each.status.started_at)]
    return f"{max(starts):%Y-%m-%d}" if starts else ""


def _names(subjects: Sequence[Subject]) -> list[str]:
    """Subjects of one name are told apart by their days, or else by their order."""
    names: dict[int, str] = {}
    for name, alike in grouped(range(len(subjects)), lambda index: subjects[index].name).items():
        days = [_day(subjects[index]) for index in alike]
        marks = days if all(days) and len(set(days)) == len(days) else map(str, range(1, len(alike) + 1))
        names |= {index: name + f" ({mark})" * (len(alike) > 1) for index, mark in zip(alike, marks, strict=True)}
    return [names[index] for index in range(len(subjects))]


def telling_axes(entries: Sequence[NumberedRow]) -> list[str]:
    """What a point is called by: what it did, and whatever else sets it apart."""
    return telling([entry.labels for entry in entries])


def telling(labels: Sequence[words.RowLabels]) -> list[str]:
    # A lone mix of sizes needs no more than to be called one.
    lone = [axis for axis in ("objectSizeMix", "blockSizeMix") if len({each[axis] for each in labels} - {""}) < 2]
    axes = ["operation", "readPercent", "size", "offeredOpsPerSecond", "fillPercent", "fault"]
    axes += [axis for axis in varying(labels) if axis not in lone]
    others = [axis for axis in axes if axis != "workload"]
    if len({tuple(each[axis] for axis in others) for each in labels}) == len({tuple(e.values()) for e in labels}):
        return others
    return axes


def point_names(points: Sequence[PointKey], without: Collection[str] = ()) -> list[str]:
    labels = [words.labels(point) for point in points]
    axes = set(telling(labels)) - set(without)
    return [words.joined(*(text for axis, text in each.items() if axis in axes)) for each in labels]


def _numbers_by_size(text: str) -> str:
    return re.sub("[0-9]+", lambda number: number[0].zfill(20), text)


def _runs(subject: Subject, name: str, *, alone: bool) -> list[Run]:
    if isinstance(subject, Benchmark):
        return [Run(name, subject)]
    named = grouped(labelled_builds(subject), lambda each: each[0])
    # The entries of a bisection keep the order of its list.
    listed = (
        [side_labels(subject).shortened(e.name) for e in subject.status.bisect.entries] if subject.status.bisect else []
    )
    order = sorted(named, key=lambda label: (listed.index(label) if label in listed else 0, _numbers_by_size(label)))
    return [
        Run((label or name) if alone else f"{name}: {label or name}", build, number, label)
        for label in order
        for number, (_, build) in enumerate(named[label], 1)
    ]
