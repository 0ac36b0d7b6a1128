"""The charts with lines: sweeps, latency, streams of files, and rate over time."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from cephbench.analysis.compare.metrics import valid_figure
from cephbench.api.axes import AXES
from cephbench.api.base import grouped
from cephbench.api.units import MIB, format_size
from cephbench.cli.report.charts.facets import Marks, Panel, RateUnit, lines_along, panels, section, through
from cephbench.cli.report.data import NumberedRow
from cephbench.cli.report.document import ChartAxis, ChartMark, Lines, Section

_TITLES = {
    "size": "bytes in each operation",
    "layout": "bytes in each object of the layout",
    "clients": "clients",
    "concurrency": "operations in flight, for each client",
    "fillPercent": "percent full",
    "gateways": "gateways",
}
_PERCENTILES = {"p50": "p50", "p99": "p99", "p999": "p99.9", "max": "max"}
_FILE_TIMES = {"mean": "mean", "p99": "p99", "max": "max"}
_MOST_TRIALS, _MOST_STEPS = 6, 600
_EVENTFUL = {"Stalled", "NotSteady", "SlowOsd"}


def steps_along(entries: Sequence[NumberedRow], axis: str) -> list[tuple[int, list[NumberedRow]]]:
    field = AXES["objectSize" if axis in ("size", "layout") else axis].field
    return sorted(grouped(entries, lambda e: e.row.op_bytes if axis == "size" else getattr(e.row, field) or 0).items())


def sweeps_along(entries: Sequence[NumberedRow], axis: str) -> list[list[NumberedRow]]:
    placed = [entry for entry in entries if entry.labels[axis]]
    return [line for line in lines_along(placed, (axis, "build")) if len(steps_along(line, axis)) > 1]


def sweep_panels(entries: Sequence[NumberedRow], axis: str) -> Iterator[Panel]:
    apart = ["operation"] if axis == "size" else ["operation", "size"]
    return panels(sweeps_along(entries, axis), (axis, "build"), apart)


def unswept(entries: Sequence[NumberedRow], axes: Iterable[str] = _TITLES) -> list[NumberedRow]:
    """The rows that no sweep along these axes draws."""
    drawn = {entry for axis in axes for line in sweeps_along(entries, axis) for entry in line}
    return [entry for entry in entries if entry not in drawn]


def _rate_by(entries: Sequence[NumberedRow], axis: str) -> Iterator[Lines]:
    for panel in sweep_panels(entries, axis):
        # Small sizes would lie flat on the axis of bytes, so a sweep of sizes is drawn in both units.
        groups = [[entry] for entry in panel.entries] if axis == "size" else [panel.entries]
        for rate in sorted(set(map(RateUnit.fitting, groups)), key=lambda rate: rate.in_ops):
            chart = swept_chart(panel, axis, ChartAxis(rate.unit), rate.mark)
            yield replace(chart, title=f"{chart.title} ({rate.unit})") if axis == "size" else chart


def swept_chart(panel: Panel, axis: str, y: ChartAxis, mark: Callable[[int, NumberedRow], ChartMark]) -> Lines:
    sizes = axis in ("size", "layout")
    ticks = {float(x): format_size(x) if sizes else str(x) for x, _ in steps_along(panel.entries, axis)}
    x = ChartAxis(_TITLES[axis], sizes or axis == "concurrency", ticks)
    return panel.chart(x, y, lambda line: through(steps_along(line, axis), mark))


def sweeps(entries: Sequence[NumberedRow]) -> Iterator[Section]:
    about = "A mark is a row's rate, and the pale bar behind it is the spread of its trials."
    if any(entry.run.build for entry in entries):
        about += " Each build has its own mark, and the line follows their geometric mean."
    swept = [entry.row for line in sweeps_along(entries, "size") for entry in line]
    kinds = {"block" if row.block_size_bytes else "object" for row in swept}
    size = " and ".join(sorted(kinds | ({"object"} if sweeps_along(entries, "layout") else set())))
    yield from section(
        "size", f"Rate by {size} size", about, [*_rate_by(entries, "size"), *_rate_by(entries, "layout")]
    )
    titles = {"clients": "clients", "concurrency": "depth", "fillPercent": "fullness", "gateways": "gateways"}
    for axis, title in titles.items():
        yield from section(axis.removesuffix("Percent"), f"Rate by {title}", about, list(_rate_by(entries, axis)))


def _knee(panel: Panel, axis: str) -> Lines:
    rate = RateUnit.fitting(panel.entries)
    latencies = [e.row.latency_microseconds for e in panel.entries if e.row.valid]
    figure = "p99" if all(each and each.p99 for each in latencies) else "mean"

    def mark(_: int, entry: NumberedRow) -> ChartMark:
        x, latency = rate.of(entry.row), entry.row.latency_microseconds
        return ChartMark(x or 0, getattr(latency, figure) / 1000 if x and latency else None, row=entry.number)

    y = ChartAxis(f"{figure} latency, ms")
    chart = panel.chart(ChartAxis(rate.unit), y, lambda line: through(steps_along(line, axis), mark))
    steps = steps_along(panel.entries, axis)
    ends = " to ".join(steps[end][1][0].labels[axis] for end in (0, -1))
    return replace(chart, note=f"Along each line: {ends}. {chart.note}".strip())


def latency_against_rate(entries: Sequence[NumberedRow]) -> list[Section]:
    charts: list[Lines] = []
    for axis in ("offeredOpsPerSecond", "concurrency", "clients"):
        charts += [_knee(panel, axis) for panel in sweep_panels(entries, axis)]
        entries = unswept(entries, [axis])
    about = "Each line follows a growing load. Where it turns upward, more load only adds waiting."
    return section("knee", "Latency against throughput", about, charts)


def _distribution(panel: Panel, title: str, y: ChartAxis, of: str, ticks: dict[str, str], per: int = 1) -> Lines:
    """A line for each row, through the figures in its field `of` that some row has. `ticks` has names and texts."""
    names = [name for name in ticks if any(valid_figure(entry.row, f"{of}.{name}") for entry in panel.entries)]

    def mark(x: int, entry: NumberedRow) -> ChartMark:
        value = valid_figure(entry.row, f"{of}.{names[x]}")
        return ChartMark(x, value / per if value else None, row=entry.number)

    x = ChartAxis(title, ticks={x: ticks[name] for x, name in enumerate(names)})
    return panel.chart(x, y, lambda line: through(((x, line) for x in range(len(names))), mark))


def percentiles(entries: Sequence[NumberedRow]) -> list[Section]:
    timed = [entry for entry in entries if getattr(entry.row.latency_microseconds, "p50", None)]
    found = panels(lines_along(timed, ["build"]), ["build"], ["operation", "size"])
    y = ChartAxis("ms, log scale", log=True)
    charts = [_distribution(panel, "percentile", y, "latencyMicroseconds", _PERCENTILES, per=1000) for panel in found]
    about = "Over all clients and trials. A percentile is left out where too few operations ended to give it."
    return section("percentiles", "Latency percentiles", about, charts)


def stream_rates(entries: Sequence[NumberedRow]) -> list[Section]:
    def mark(x: int, entry: NumberedRow) -> ChartMark:
        rate = valid_figure(entry.row, "files.bytesPerSecond")
        return ChartMark(x, rate and rate / MIB, row=entry.number)

    streams = [entry for entry in entries if entry.row.files and entry.row.op_bytes]
    found = panels(sweeps_along(streams, "layout"), ["layout", "build"], ["operation"])
    charts = [swept_chart(panel, "layout", ChartAxis("MiB/s of one stream"), mark) for panel in found]
    return section("streams", "Rate of one stream", "A file's size over the mean time for it.", charts)


def file_times(entries: Sequence[NumberedRow]) -> list[Section]:
    timed = [entry for entry in entries if entry.row.op_bytes and entry.row.files and entry.row.files.seconds.mean]
    # Sweeps of the layout come first, since a section has room for only so many charts.
    by_layout = {entry for line in sweeps_along(timed, "layout") for entry in line}
    timed.sort(key=lambda entry: entry not in by_layout)
    found = panels(lines_along(timed, ["build"]), ["build"], ["operation", "workload"])
    charts = [_distribution(each, "of all files", ChartAxis("seconds"), "files.seconds", _FILE_TIMES) for each in found]
    about = "From opening a file to the end of its close. A steep line is a long tail. p99 needs 100 files."
    return section("files", "Time for a file", about, charts)


def _over_time(panel: Panel) -> Lines:
    rate = RateUnit.fitting(panel.entries)
    works = {entry: [t.work for t in entry.trials[:_MOST_TRIALS] if t.work] for entry in panel.entries}
    window = math.ceil(max(work.seconds for each in works.values() for work in each))
    trials = max(map(len, works.values()))
    step = math.ceil(window * trials / _MOST_STEPS)

    def marks(line: list[NumberedRow]) -> Marks:
        (entry,) = line
        found = []
        for trial, work in enumerate(works[entry] if entry.row.valid else ()):
            amounts = work.ops if rate.in_ops else [moved / MIB for moved in work.moved]
            joined = math.ceil(step / work.interval_seconds)
            for first in range(0, len(work.ops), joined):
                start = first * work.interval_seconds
                end = min(start + joined * work.interval_seconds, work.seconds)
                # A sliver at the end would be all noise.
                if end - start >= min(work.interval_seconds, work.seconds) / 2:
                    y = sum(amounts[first : first + joined]) / (end - start)
                    found.append(ChartMark(trial * window + (start + end) / 2, y, row=entry.number))
            found.append(ChartMark(0, None))
        return found[:: 1 if len(found) <= 40 else len(found) // 12], found

    x = ChartAxis("seconds" if trials == 1 else "seconds, trial after trial")
    chart = panel.chart(x, ChartAxis(rate.unit), marks)
    notes = [f"Means of {step} s." * (step > 1), *dict.fromkeys(map(_fault_note, panel.entries)), chart.note]
    if any(len(entry.trials) > _MOST_TRIALS for entry in panel.entries):
        notes.append(f"The first {_MOST_TRIALS} trials.")
    return replace(chart, dividers=[window * n for n in range(1, trials)], note=" ".join(filter(None, notes)))


def _fault_note(entry: NumberedRow) -> str:
    faults = entry.workload.faults if entry.workload else None
    fault = next((fault for fault in faults or () if fault.name == entry.row.fault and fault.after), None)
    return f"The fault {fault.name} strikes {fault.after:g} s into each trial." if fault else ""


def over_time(entries: Sequence[NumberedRow]) -> list[Section]:
    lines = [[e] for e in entries if any(trial.work and len(trial.work.ops) > 1 for trial in e.trials)]
    found = list(panels(lines, (), ["operation", "size", "workload"]))
    found.sort(key=lambda p: not any(e.row.fault or _EVENTFUL & set(e.row.findings) for e in p.entries))
    about = "All clients together, inside the measured windows. Stalls and decay show here, and not in a median."
    return section("time", "Rate over time", about, list(map(_over_time, found)))
