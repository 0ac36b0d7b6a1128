"""Deals rows into charts, and within a chart into lines."""

import statistics
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from cephbench.api.base import grouped
from cephbench.api.refusal import listing
from cephbench.api.status.results import Result
from cephbench.api.units import MIB
from cephbench.api.words.figures import counted, is_small
from cephbench.cli.report.data import NumberedRow, varying
from cephbench.cli.report.document import Chart, ChartAxis, ChartMark, ChartSeries, Lines, Section, Table

# A series' marks, and the points of its line.
Marks = tuple[list[ChartMark], list[ChartMark]]
MAX_LINES = 6
MAX_CHARTS = 12
# What gets charts of its own when there are too many lines for one. What is most often compared comes last.
_SPLIT_ORDER = (
    "workload",
    "readPercent",
    "layout",
    "streamBytesPerSecond",
    "offeredOpsPerSecond",
    "concurrency",
    "clients",
    "fillPercent",
    "fault",
    "mount",
    "via",
    "volumeMode",
    "storageClass",
    "pool",
)


@dataclass(frozen=True)
class RateUnit:
    """Small operations are counted, and large ones weighed."""

    in_ops: bool

    @classmethod
    def fitting(cls, entries: Sequence[NumberedRow]) -> "RateUnit":
        return cls(all(is_small(entry.row) for entry in entries))

    @property
    def unit(self) -> str:
        return "op/s" if self.in_ops else "MiB/s"

    def of(self, row: Result) -> float | None:
        if not row.valid:
            return None
        if self.in_ops:
            return row.ops_per_second
        return None if row.bytes_per_second is None else row.bytes_per_second / MIB

    def spread(self, row: Result) -> tuple[float | None, float | None]:
        if not (row.valid and row.spread and row.bytes_per_second and row.ops_per_second) or (
            self.in_ops and row.is_mix
        ):
            return None, None
        per = row.bytes_per_second / row.ops_per_second if self.in_ops else MIB
        return row.spread.low / per, row.spread.high / per

    def mark(self, x: float, entry: NumberedRow) -> ChartMark:
        return ChartMark(x, self.of(entry.row), *self.spread(entry.row), entry.number)


@dataclass(frozen=True)
class Panel:
    title: str
    lines: list[tuple[str, list[NumberedRow]]]

    @property
    def entries(self) -> list[NumberedRow]:
        return [entry for _, entries in self.lines for entry in entries]

    def chart(self, x: ChartAxis, y: ChartAxis, marks: Callable[[list[NumberedRow]], Marks]) -> Lines:
        series = [
            ChartSeries(label + " (void)" * (not any(entry.row.valid for entry in entries)), *marks(entries))
            for label, entries in self.lines
        ]
        void = [entry.number for entry in self.entries if not entry.row.valid]
        return Lines(self.title, x, y, series, f"Void, and not drawn: row {listing(void)}." if void else "")


def lines_along(entries: Sequence[NumberedRow], along: Collection[str]) -> list[list[NumberedRow]]:
    """Rows that differ only on these axes."""
    return list(grouped(entries, lambda e: tuple(v for axis, v in e.labels.items() if axis not in along)).values())


def panels(lines: list[list[NumberedRow]], along: Collection[str], apart: Sequence[str]) -> Iterator[Panel]:
    """Lines that differ on an axis of `apart` never share a chart."""
    for group in grouped(lines, lambda line: line[0].named(apart)).values():
        for part in _split(group, [axis for axis in _SPLIT_ORDER if axis not in along]):
            if any(entry.row.valid for line in part for entry in line):
                differing = [axis for axis in varying([line[0].labels for line in part]) if axis not in along]
                title = part[0][0].named(axis for axis in part[0][0].axes if axis not in (*differing, *along))
                yield Panel(title, [(line[0].named(differing), line) for line in part])


def _split(lines: list[list[NumberedRow]], axes: list[str]) -> Iterator[list[list[NumberedRow]]]:
    if len(lines) <= MAX_LINES or not axes:
        yield from (lines[start : start + MAX_LINES] for start in range(0, len(lines), MAX_LINES))
        return
    groups = list(grouped(lines, lambda line: line[0].labels[axes[0]]).values())
    # A chart for each line would compare nothing.
    for group in groups if len(groups) < len(lines) else [lines]:
        yield from _split(group, axes[1:])


def through(steps: Iterable[tuple[int, list[NumberedRow]]], mark: Callable[[int, NumberedRow], ChartMark]) -> Marks:
    """The marks of each step, one for each build, and a line through their geometric means."""
    marks, line = [], []
    for step, entries in steps:
        marks += (own := [mark(step, entry) for entry in entries])
        xs, ys = [each.x for each in own if each.y is not None], [each.y for each in own if each.y is not None]
        line.append(ChartMark(_mean(xs), _mean(ys)) if ys else own[0])
    return marks, line


def _mean(values: Sequence[float]) -> float:
    return statistics.geometric_mean(values) if all(values) else 0


def section(key: str, title: str, about: str, charts: Sequence[Chart], tables: Sequence[Table] = ()) -> list[Section]:
    """An empty section is left out. A label keeps its style from chart to chart, unless another line has it."""
    if not charts and not tables:
        return []
    styles: dict[str, int] = {}
    shown = [_styled(chart, styles) if isinstance(chart, Lines) else chart for chart in charts[:MAX_CHARTS]]
    if more := len(charts) - len(shown):
        about += f" This section leaves out {counted(more, 'further chart')}; the tables have every row."
    return [Section(key, title, [about], shown, list(tables))]


def _styled(chart: Lines, styles: dict[str, int]) -> Lines:
    free, series = list(range(MAX_LINES)), []
    for each in chart.series:
        wanted = styles.setdefault(each.label, free[0])
        style = wanted if wanted in free else free[0]
        free.remove(style)
        series.append(replace(each, style=style))
    return replace(chart, series=series)
