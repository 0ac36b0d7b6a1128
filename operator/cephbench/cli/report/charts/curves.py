"""The charts with lines: sweeps, latency, and rate over time."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from cephbench.api.axes import AXES
from cephbench.api.base import grouped
from cephbench.api.units import MIB, format_size
from cephbench.cli.report.charts.facets import Panel, RateUnit, lines_along, panels, section, through
from cephbench.cli.report.data import NumberedRow
from cephbench.cli.report.document import ChartAxis, ChartMark, Lines, Section

_Marks = tuple[list[ChartMark], list[ChartMark]]
_TITLES = {
    "size": "bytes in each operation",
    "layout": "bytes in each object of the layout",
    "clients": "clients",
    "concurrency": "operations in flight, for each client",
    "fillPercent": "percent full",
}
_PERCENTILES = {"p50": "p50", "p99": "p99", "p999": "p99.9", "max": "max"}
_MOST_TRIALS, _MOST_STEPS = 6, 600
_EVENTFUL = {"Stalled", "NotSteady", "SlowOsd"}


def steps_along(entries: Sequence[NumberedRow], axis: str) -> list[tuple[int, list[NumberedRow]]]:
    field = AXES["objectSize" if axis in ("size", "layout") else axis].field
    return sorted(grouped(entries, lambda e: e.row.op_bytes if axis == "size" else getattr(e.row, field) or 0).items())


def sweeps_along(entries: Sequence[NumberedRow], axis: str) -> list[list[NumberedRow]]:
    placed = [entry for entry in entries if entry.labels[axis]]
    return [line for line in lines_along(placed, (axis, "build")) if len(steps_along(line, axis)) > 1]


def swept(entries: Sequence[NumberedRow]) -> set[NumberedRow]:
    """The rows that some sweep draws."""
    return {entry for axis in _TITLES for line in sweeps_along(entries, axis) for entry in line}


def _rate_by(entries: Sequence[NumberedRow], axis: str) -> Iterator[Lines]:
    apart = ["operation"] if axis == "size" else ["operation", "size"]
    for panel in panels(sweeps_along(entries, axis), (axis, "build"), apart):
        # Small sizes would lie flat on the axis of bytes, so a sweep of sizes is drawn in both units.
        groups = [[entry] for entry in panel.entries] if axis == "size" else [panel.entries]
        for rate in sorted(set(map(RateUnit.fitting, groups)), key=lambda rate: rate.in_ops):
            chart = swept_chart(panel, axis, ChartAxis(rate.unit), rate.mark)
            yield replace(chart, title=f"{chart.title} ({rate.unit})") if axis == "size" else chart


def swept_chart(panel: Panel, axis: str, y: ChartAxis, mark: Callable[[int, NumberedRow], ChartMark]) -> Lines:
    sizes = axis in ("size", "layout")
    ticks = {float(x): format_size(x) if sizes else str(x) for x, _ in steps_along(panel.entries, axis)}
    return panel.chart(
        ChartAxis(_TITLES[axis], sizes or axis == "concurrency", ticks),
        y,
        lambda line: through([[mark(x, entry) for entry in at] for x, at in steps_along(line, axis)]),
    )


def sweeps(entries: Sequence[NumberedRow]) -> Iterator[Section]:
    about = "A mark is the median of a row's trials, and the pale bar behind it is their spread."
    if any(entry.run.build for entry in entries):
        about += " Each build has its own mark, and the line follows their geometric mean."
    yield from section("size", "Rate by object size", about, [*_rate_by(entries, "size"), *_rate_by(entries, "layout")])
    for axis, title in (("clients", "clients"), ("concurrency", "depth"), ("fillPercent", "fullness")):
        yield from section(axis.removesuffix("Percent"), f"Rate by {title}", about, list(_rate_by(entries, axis)))


def _knee(panel: Panel, axis: str) -> Lines:
    rate = RateUnit.fitting(panel.entries)
    latencies = [e.row.latency_microseconds for e in panel.entries if e.row.valid]
    figure = "p99" if all(each and each.p99 for each in latencies) else "mean"

    def mark(entry: NumberedRow) -> ChartMark:
        x, latency = rate.of(entry.row), entry.row.latency_microseconds
        return ChartMark(x or 0, getattr(latency, figure) / 1000 if x and latency else None, row=entry.number)

    chart = panel.chart(
        ChartAxis(rate.unit),
        ChartAxis(f"{figure} latency, ms"),
        lambda line: through([list(map(mark, at)) for _, at in steps_along(line, axis)]),
    )
    steps = steps_along(panel.entries, axis)
    ends = " to ".join(steps[end][1][0].labels[axis] for end in (0, -1))
    return replace(chart, note=f"Along each line: {ends}. {chart.note}".strip())


def latency_against_rate(entries: Sequence[NumberedRow]) -> list[Section]:
    charts, left = [], list(entries)
    for axis in ("offeredOpsPerSecond", "concurrency", "clients"):
        lines = sweeps_along(left, axis)
        charts += [_knee(panel, axis) for panel in panels(lines, (axis, "build"), ["operation", "size"])]
        drawn = {entry for line in lines for entry in line}
        left = [entry for entry in left if entry not in drawn]
    about = "Each line follows a growing load. Where it turns upward, more load only adds waiting."
    return section("knee", "Latency against throughput", about, charts)


def _latency(entry: NumberedRow, name: str) -> float | None:
    microseconds = getattr(entry.row.latency_microseconds, name, None)
    return microseconds / 1000 if microseconds and entry.row.valid else None


def _percentiles(panel: Panel) -> Lines:
    names = [name for name in _PERCENTILES if any(_latency(entry, name) for entry in panel.entries)]
    return panel.chart(
        ChartAxis("percentile", ticks={x: _PERCENTILES[name] for x, name in enumerate(names)}),
        ChartAxis("ms, log scale", log=True),
        lambda line: through([[ChartMark(x, _latency(e, n), row=e.number) for e in line] for x, n in enumerate(names)]),
    )


def percentiles(entries: Sequence[NumberedRow]) -> list[Section]:
    timed = [entry for entry in entries if getattr(entry.row.latency_microseconds, "p50", None)]
    charts = list(map(_percentiles, panels(lines_along(timed, ["build"]), ["build"], ["operation", "size"])))
    about = "Over all clients and trials. A percentile is left out where too few operations ended to give it."
    return section("percentiles", "Latency percentiles", about, charts)


def _over_time(panel: Panel) -> Lines:
    rate = RateUnit.fitting(panel.entries)
    works = {entry: [t.work for t in entry.trials[:_MOST_TRIALS] if t.work] for entry in panel.entries}
    window = math.ceil(max(work.seconds for each in works.values() for work in each))
    trials = max(map(len, works.values()))
    step = math.ceil(window * trials / _MOST_STEPS)

    def marks(line: list[NumberedRow]) -> _Marks:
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

    chart = panel.chart(
        ChartAxis("seconds" if trials == 1 else "seconds, trial after trial"), ChartAxis(rate.unit), marks
    )
    notes = [f"Means of {step} s." * (step > 1), *dict.fromkeys(map(_fault_note, panel.entries)), chart.note]
    if any(len(entry.trials) > _MOST_TRIALS for entry in panel.entries):
        notes.append(f"The first {_MOST_TRIALS} trials.")
    return replace(chart, dividers=[window * n for n in range(1, trials)], note=" ".join(filter(None, notes)))


def _fault_note(entry: NumberedRow) -> str:
    workloads = (each for each in entry.run.benchmark.spec.workloads if each.name == entry.row.workload)
    faults = (fault for workload in workloads for fault in workload.faults or () if fault.name == entry.row.fault)
    return next(
        (f"The fault {fault.name} strikes {fault.after:g} s into each trial." for fault in faults if fault.after), ""
    )


def over_time(entries: Sequence[NumberedRow]) -> list[Section]:
    lines = [[e] for e in entries if any(trial.work and len(trial.work.ops) > 1 for trial in e.trials)]
    found = list(panels(lines, (), ["operation", "size", "workload"]))
    found.sort(key=lambda p: not any(e.row.fault or _EVENTFUL & set(e.row.findings) for e in p.entries))
    about = "All clients together, inside the measured windows. Stalls and decay show here, and not in a median."
    return section("time", "Rate over time", about, list(map(_over_time, found)))
