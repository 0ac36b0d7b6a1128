"""What the OSDs did over time, beside what the clients wrote."""

import statistics
from collections.abc import Callable, Iterator, Sequence

from cephbench.api.base import grouped
from cephbench.api.units import MIB
from cephbench.cli.report.charts.facets import section
from cephbench.cli.report.data import NumberedRow
from cephbench.cli.report.document import ChartAxis, ChartMark, ChartSeries, Lines, Section
from cephbench.protocol.samples import OsdSeries, Work

_Rows = list[list[int | None]] | None
_MOST_MARKS = 40


def _written(work: Work, start: float, end: float) -> float:
    """Bytes a second in that span, taking each of the clients' intervals to be even."""
    written, step, moved = 0.0, work.interval_seconds, work.moved
    for index in range(int(start // step), len(moved)):
        opens, closes = index * step, min((index + 1) * step, work.seconds)
        if opens >= end or opens >= closes:
            break
        written += moved[index] * (min(closes, end) - max(opens, start)) / (closes - opens)
    return written / (end - start)


def _spans(work: Work, osds: OsdSeries) -> list[tuple[float, float]]:
    step, rows = osds.interval_seconds, osds.written_bytes_per_second or osds.latency_microseconds or []
    starts = (index * step for index in range(max(map(len, rows), default=0)))
    return [(start, min(start + step, work.seconds)) for start in starts if start < work.seconds]


def _charts(entry: NumberedRow) -> Iterator[Lines]:
    work, osds, cluster = entry.trials[0].work, entry.trials[0].osd_series, entry.run.benchmark.status.cluster
    # A part of the OSDs would pass for all.
    if not (work and osds and cluster and len(osds.ids) == cluster.osds and len(spans := _spans(work, osds)) > 2):
        return

    def series(label: str, values: Sequence[float | None]) -> list[ChartSeries]:
        line = [
            ChartMark((start + end) / 2, y, row=entry.number) for (start, end), y in zip(spans, values, strict=False)
        ]
        marks = line[:: 1 if len(line) <= _MOST_MARKS else len(line) // 12]
        return [ChartSeries(label, marks, line)] if any(y is not None for y in values) else []

    def total(rows: _Rows) -> list[float | None]:
        return [None if None in cells else sum(filter(None, cells)) / MIB for cells in zip(*rows or (), strict=False)]

    def latency(of: Callable[[list[int]], float]) -> list[float | None]:
        # An OSD that got no message has none.
        columns = ([c for c in cells if c is not None] for cells in zip(*osds.latency_microseconds or (), strict=False))
        return [of(known) / 1000 if known else None for known in columns]

    title, x = entry.named(axis for axis in entry.axes if axis != "build"), ChartAxis("seconds")
    note = f"Row {entry.number}, first trial." + f" Means of {osds.interval_seconds} s." * (osds.interval_seconds > 1)
    if devices := series("devices wrote", total(osds.written_bytes_per_second)):
        clients = series("clients wrote", [_written(work, *span) / MIB for span in spans])
        network = series("OSDs received", total(osds.rx_bytes_per_second))
        network += series("OSDs sent", total(osds.tx_bytes_per_second))
        yield Lines(f"Bytes: {title}", x, ChartAxis("MiB/s"), clients + devices + network, note)
    if own := series("median OSD", latency(statistics.median)) + series("slowest OSD", latency(max)):
        yield Lines(f"Latency: {title}", x, ChartAxis("ms of an OSD's own time"), own, note)


def at_the_osds(entries: Sequence[NumberedRow]) -> list[Section]:
    # Beside another load, the OSDs' figures would be those of both.
    writing = (
        entry
        for entry in entries
        for workload in entry.run.benchmark.spec.workloads
        if workload.name == entry.row.workload and not (workload.alongside or entry.row.beside)
        if entry.row.valid and entry.row.only_writes and entry.trials
    )
    chosen = [
        max(group, key=lambda entry: (round(entry.row.window_seconds or 0), entry.row.bytes_per_second or 0))
        for group in grouped(writing, lambda entry: (entry.run.source, entry.row.harm and entry.row.fault)).values()
    ]
    about = (
        "The longest row that writes, of each variant and fault. The gap between clients and devices is the write"
        " amplification. An OSD's own time leaves out its wait for other OSDs."
    )
    return section("inside", "At the OSDs over time", about, [chart for entry in chosen for chart in _charts(entry)])
