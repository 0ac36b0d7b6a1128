"""The CPU that OSDs or clients used, where a comparison asks about it. The tables always have it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from cephbench.cli.report.charts.bars import of_rows
from cephbench.cli.report.charts.curves import sweep_panels, swept_chart, unswept
from cephbench.cli.report.charts.facets import section
from cephbench.cli.report.data import NumberedRow, ReportData
from cephbench.cli.report.document import Bar, Chart, ChartAxis, ChartMark, Section
from cephbench.cli.report.words import joined, number

_ROLES = {"osd": "OSDs", "client": "Clients"}
_FIGURES = {
    "user_cores": "cores in user space",
    "system_cores": "cores in the kernel",
    "cpu_microseconds_per_op": "CPU \N{MICRO SIGN}s for each operation",
}


def _figure(entry: NumberedRow, role: str, name: str) -> float | None:
    return getattr(getattr(entry.row.usage, role, None), name, None) if entry.row.valid else None


def _along(entries: Sequence[NumberedRow], role: str, axis: str) -> Iterator[Chart]:
    for panel in sweep_panels(entries, axis):
        for name, unit in _FIGURES.items():

            def mark(x: int, entry: NumberedRow, name: str = name) -> ChartMark:
                return ChartMark(x, _figure(entry, role, name), row=entry.number)

            chart = swept_chart(panel, axis, ChartAxis(unit), mark)
            yield replace(chart, title=joined(f"{_ROLES[role]}: {unit}", chart.title))


def _alone(entries: Sequence[NumberedRow], role: str) -> Iterator[Chart]:
    name = "cpu_microseconds_per_op"

    def bar(entry: NumberedRow, label: str) -> Bar:
        value = _figure(entry, role, name)
        return Bar(label, f"{number(value)} \N{MICRO SIGN}s", value, row=entry.number)

    for chart in of_rows(entries, ChartAxis(_FIGURES[name]), bar):
        yield replace(chart, title=f"{_ROLES[role]}: {chart.title}")


def cost(report: ReportData) -> list[Section]:
    charts: list[Chart] = []
    for role in _ROLES:
        asking = (p for p in report.parts if any(c.metric.startswith(f"usage.{role}.") for c in p.comparisons))
        left = [entry for part in asking for entry in part.entries if _figure(entry, role, "cpu_microseconds_per_op")]
        for axis in ("concurrency", "clients"):
            charts += _along(left, role, axis)
            left = unswept(left, [axis])
        charts += _alone(left, role) if left else ()
    return section("cpu", "CPU", "What all OSDs, or all clients, used together during the window.", charts)
