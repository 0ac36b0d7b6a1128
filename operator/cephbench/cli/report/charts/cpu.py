"""The CPU that OSDs or clients used, where a comparison asks about it. The tables always have it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from cephbench.cli.report.charts.bars import of_rows
from cephbench.cli.report.charts.curves import sweeps_along, swept_chart
from cephbench.cli.report.charts.facets import panels, section
from cephbench.cli.report.data import NumberedRow, ReportData
from cephbench.cli.report.document import Bar, Chart, ChartAxis, ChartMark, Section
from cephbench.cli.report.words import joined, number

_SIDES = {"osd": "OSDs", "client": "Clients"}
_FIGURES = {
    "user_cores": "cores in user space",
    "system_cores": "cores in the kernel",
    "cpu_microseconds_per_op": "CPU \N{MICRO SIGN}s for each operation",
}


def _figure(entry: NumberedRow, side: str, name: str) -> float | None:
    return getattr(getattr(entry.row.usage, side, None), name, None) if entry.row.valid else None


def _along(entries: Sequence[NumberedRow], side: str, axis: str) -> Iterator[Chart]:
    for panel in panels(sweeps_along(entries, axis), (axis, "build"), ["operation", "size"]):
        for name, unit in _FIGURES.items():

            def mark(x: int, entry: NumberedRow, name: str = name) -> ChartMark:
                return ChartMark(x, _figure(entry, side, name), row=entry.number)

            chart = swept_chart(panel, axis, ChartAxis(unit), mark)
            yield replace(chart, title=joined(f"{_SIDES[side]}: {unit}", chart.title))


def _alone(entries: Sequence[NumberedRow], side: str) -> Iterator[Chart]:
    name = "cpu_microseconds_per_op"

    def bar(entry: NumberedRow, label: str) -> Bar:
        value = _figure(entry, side, name)
        return Bar(label, f"{number(value)} \N{MICRO SIGN}s", value, row=entry.number)

    for chart in of_rows(entries, ChartAxis(_FIGURES[name]), bar):
        yield replace(chart, title=f"{_SIDES[side]}: {chart.title}")


def cost(material: ReportData) -> list[Section]:
    charts: list[Chart] = []
    for side in _SIDES:
        asking = (p for p in material.parts if any(c.metric.startswith(f"usage.{side}.") for c in p.comparisons))
        left = [entry for part in asking for entry in part.entries if _figure(entry, side, "cpu_microseconds_per_op")]
        for axis in ("concurrency", "clients"):
            charts += _along(left, side, axis)
            drawn = {entry for line in sweeps_along(left, axis) for entry in line}
            left = [entry for entry in left if entry not in drawn]
        charts += _alone(left, side) if left else ()
    return section("cpu", "CPU", "What all OSDs, or all clients, used together during the window.", charts)
