"""The CPU that OSDs or clients used, where a comparison asks about it. The tables always have it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from cephbench.analysis.compare.metrics import valid_figure
from cephbench.cli.report.charts.bars import of_rows
from cephbench.cli.report.charts.curves import sweep_panels, swept_chart, unswept
from cephbench.cli.report.charts.facets import section
from cephbench.cli.report.data import NumberedRow, ReportData
from cephbench.cli.report.document import Bar, Chart, ChartAxis, ChartMark, Section
from cephbench.cli.report.words import joined, number

_ROLES = {"osd": "OSDs", "client": "Clients"}
_PER_OP = "cpuMicrosecondsPerOp"
_FIGURES = {
    "userCores": "cores in user space",
    "systemCores": "cores in the kernel",
    _PER_OP: "CPU \N{MICRO SIGN}s for each operation",
}


def _along(entries: Sequence[NumberedRow], role: str, axis: str) -> Iterator[Chart]:
    for panel in sweep_panels(entries, axis):
        for name, unit in _FIGURES.items():

            def mark(x: int, entry: NumberedRow, name: str = name) -> ChartMark:
                return ChartMark(x, valid_figure(entry.row, f"usage.{role}.{name}"), row=entry.number)

            chart = swept_chart(panel, axis, ChartAxis(unit), mark)
            yield replace(chart, title=joined(f"{_ROLES[role]}: {unit}", chart.title))


def _alone(entries: Sequence[NumberedRow], role: str) -> Iterator[Chart]:
    def bar(entry: NumberedRow, label: str) -> Bar:
        value = valid_figure(entry.row, f"usage.{role}.{_PER_OP}")
        return Bar(label, f"{number(value)} \N{MICRO SIGN}s", value, row=entry.number)

    for chart in of_rows(entries, ChartAxis(_FIGURES[_PER_OP]), bar):
        yield replace(chart, title=f"{_ROLES[role]}: {chart.title}")


def cost(report: ReportData) -> list[Section]:
    charts: list[Chart] = []
    for role in _ROLES:
        asking = (p for p in report.parts if any(c.metric.startswith(f"usage.{role}.") for c in p.comparisons))
        left = [e for part in asking for e in part.entries if valid_figure(e.row, f"usage.{role}.{_PER_OP}")]
        for axis in ("concurrency", "clients"):
            charts += _along(left, role, axis)
            left = unswept(left, [axis])
        charts += _alone(left, role) if left else ()
    return section("cpu", "CPU", "What all OSDs, or all clients, used together during the window.", charts)
