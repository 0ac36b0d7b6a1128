"""CephFS as one stream sees it: its rate, and its time for a whole file."""

from collections.abc import Sequence

from cephbench.api.units import MIB
from cephbench.cli.report.charts.curves import sweeps_along, swept_chart
from cephbench.cli.report.charts.facets import Panel, lines_along, panels, section, through
from cephbench.cli.report.data import NumberedRow
from cephbench.cli.report.document import ChartAxis, ChartMark, Lines, Section

_FIGURES = ("mean", "p99", "max")


def _with_files(entries: Sequence[NumberedRow]) -> list[NumberedRow]:
    return [entry for entry in entries if entry.row.files and entry.row.op_bytes]


def rates(entries: Sequence[NumberedRow]) -> list[Section]:
    def mark(x: int, entry: NumberedRow) -> ChartMark:
        files = entry.row.files
        return ChartMark(x, files.bytes_per_second / MIB if files and entry.row.valid else None, row=entry.number)

    found = panels(sweeps_along(_with_files(entries), "layout"), ["layout", "build"], ["operation"])
    charts = [swept_chart(panel, "layout", ChartAxis("MiB/s of one stream"), mark) for panel in found]
    return section("streams", "Rate of one stream", "A file's size over the mean time for it.", charts)


def _seconds(entry: NumberedRow, figure: str) -> float | None:
    return getattr(entry.row.files.seconds, figure) or None if entry.row.files and entry.row.valid else None


def _times(panel: Panel) -> Lines:
    names = [name for name in _FIGURES if any(_seconds(entry, name) for entry in panel.entries)]
    return panel.chart(
        ChartAxis("of all files", ticks=dict(enumerate(names))),
        ChartAxis("seconds"),
        lambda line: through([[ChartMark(x, _seconds(e, n), row=e.number) for e in line] for x, n in enumerate(names)]),
    )


def file_times(entries: Sequence[NumberedRow]) -> list[Section]:
    timed = [entry for entry in _with_files(entries) if entry.row.files and entry.row.files.seconds.mean]
    # First, since a section has room for only so many.
    by_layout = {entry for line in sweeps_along(timed, "layout") for entry in line}
    timed.sort(key=lambda entry: entry not in by_layout)
    found = panels(lines_along(timed, ["build"]), ["build"], ["operation", "workload"])
    about = "From opening a file to the end of its close. A steep line is a long tail. p99 needs 100 files."
    return section("files", "Time for a file", about, list(map(_times, found)))
