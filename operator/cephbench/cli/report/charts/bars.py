"""The charts with a bar or a dot for each row."""

import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from cephbench.analysis.compare.metrics import more_is_better
from cephbench.api.base import grouped
from cephbench.api.baseline import DeviceResult, LinkResult
from cephbench.api.status.ladder import Ladder, LadderStep
from cephbench.api.units import MIB
from cephbench.api.words.figures import METRIC_NAMES, latency
from cephbench.cli.report import words
from cephbench.cli.report.charts.facets import RateUnit, section
from cephbench.cli.report.data import NumberedRow, ReportData, point_names
from cephbench.cli.report.document import Bar, Bars, ChartAxis, Section
from cephbench.cli.report.sides import NamedComparison
from cephbench.cli.report.tables import baseline_tables, comparison_tables, ladder_tables
from cephbench.cli.report.words import TIMES, joined, number
from cephbench.workloads.ladder import WHERE

_MOST_BARS = 12
_STYLES = {"Same": 0, "Worse": 1, "Better": 2, "Inconclusive": 3}
_SCOPES = {"Device": "One medium", "Node": "One node's media", "Cluster": "All media"}
_LINKS = {"ClientToOsd": "clients to OSDs", "OsdToClient": "OSDs to clients", "OsdToOsd": "among OSDs"}


def in_charts(title: str, x: ChartAxis, bars: Sequence[Bar], margin: float | None = None) -> Iterator[Bars]:
    for start in range(0, len(bars), _MOST_BARS):
        part = list(bars[start : start + _MOST_BARS])
        yield Bars(title + ", continued" * bool(start), x, part, margin=margin, continued=bool(start))


def of_rows(
    entries: Sequence[NumberedRow], x: ChartAxis, bar: Callable[[NumberedRow, str], Bar], title: str = ""
) -> Iterator[Bars]:
    """What the rows share goes into the title, after `title` if they share no operation."""
    axes = entries[0].axes
    own = [axis for axis in axes if len({entry.labels[axis] for entry in entries}) > 1]
    shared = entries[0].named(axis for axis in axes if axis not in own)
    bars = []
    for entry in entries:
        label = entry.named(own) or entry.row.workload
        bars.append(bar(entry, label) if entry.row.valid else Bar(label, "VOID", None, row=entry.number))
    return in_charts(joined(title * ("operation" in own), shared) or x.title, x, bars)


def rates(entries: Sequence[NumberedRow]) -> list[Section]:
    def bar(entry: NumberedRow, label: str) -> Bar:
        rate = RateUnit.fitting([entry])
        value = rate.of(entry.row)
        return Bar(label, f"{number(value)} {rate.unit}", value, *rate.spread(entry.row), row=entry.number)

    charts: list[Bars] = []
    for rate, group in grouped(entries, lambda entry: RateUnit.fitting([entry])).items():
        if any(entry.row.valid for entry in group):
            title = "Small operations" if rate.in_ops else "Large operations"
            charts += of_rows(group, ChartAxis(rate.unit), bar, title)
    about = "A bar is a row's rate, and its whisker is the spread of its trials."
    return section("rates", "Rates", about + " Each build has its own." * any(e.run.build for e in entries), charts)


def ceilings(entries: Sequence[NumberedRow]) -> list[Section]:
    def bar(entry: NumberedRow, label: str) -> Bar:
        rate, efficiency = entry.row.bytes_per_second or 0, entry.row.efficiency
        assert efficiency
        text = f"{number(efficiency.ratio * 100)}% of {efficiency.ceiling}"
        return Bar(label, text, rate / MIB, yardstick=efficiency.ceiling_bytes_per_second / MIB, row=entry.number)

    judged = (entry for entry in entries if entry.row.valid and entry.row.efficiency)
    layers = grouped(judged, lambda entry: entry.named(["source", "operation", "pool"])).values()
    best = [max(layer, key=lambda entry: entry.row.bytes_per_second or 0) for layer in layers]
    directions = grouped(best, lambda entry: {0.0: "Writing", 1.0: "Reading"}.get(entry.row.read_share, "Mixed"))
    charts = [chart for title, group in directions.items() for chart in of_rows(group, ChartAxis("MiB/s"), bar, title)]
    about = (
        "The fastest row of each layer, operation and pool. The black stroke is what the baseline says that the disks"
        " or the network could deliver there, after copies and coding."
    )
    return section("ceilings", "Each layer against its ceiling", about, charts)


def amplification(entries: Sequence[NumberedRow]) -> list[Section]:
    def bar(entry: NumberedRow, label: str) -> Bar:
        pools = (pool for pool in entry.run.benchmark.status.pools or () if pool.name == entry.row.pool)
        least = next((1 / pool.usable_ratio for pool in pools if pool.usable_ratio), None)
        value = entry.row.write_amplification
        return Bar(label, number(value) + TIMES, value, yardstick=least, row=entry.number)

    metered = [entry for entry in entries if entry.row.write_amplification is not None]
    sizes = (group for group in grouped(metered, lambda e: e.row.op_bytes).values() if any(e.row.valid for e in group))
    charts = [chart for group in sizes for chart in of_rows(group, ChartAxis("device bytes for each client byte"), bar)]
    about = "The black stroke is what the pool's copies or coding alone would write."
    return section("amplification", "Write amplification", about, charts)


def _ratio(each: NamedComparison, label: str) -> Bar:
    found = each.over_trials or each.found
    ratio, low, high, verdict = each.found.ratio, found.low, found.high, each.found.verdict
    told = "too wide to tell" if verdict == "Inconclusive" and words.is_too_wide(low, high) else verdict
    text = joined(f"{number(ratio)}{TIMES}", told, "no interval" * (low is None))
    return Bar(label, text, ratio, low, high, style=_STYLES[verdict])


def _forests(found: Sequence[NamedComparison]) -> Iterator[Bars]:
    with_ratio = (each for each in found if each.found.ratio)
    charts = grouped(with_ratio, lambda each: (each.whose, each.found.metric, each.margin_percent, each.unit))
    for (whose, metric, margin, _), group in charts.items():
        # What all share stands once, in the title.
        loads, others, pairs = ({getattr(each, name) for each in group} for name in ("load", "other", "pair"))
        against = group[0].pair if len(pairs) == 1 else f"against {group[0].other}" * (len(others) == 1)
        sides = [(each.own if len(others) == 1 else each.pair) * (len(pairs) > 1) for each in group]
        one_load = group[0].load * (len(loads) == 1 and len(pairs) > 1)
        labels = [joined(side, each.load * (not one_load)) for side, each in zip(sides, group, strict=True)]
        x = ChartAxis(f"ratio, log scale; {'right' if more_is_better(metric) else 'left'} of 1 is better", log=True)
        title = joined(words.capital(METRIC_NAMES[metric]), whose, against, one_load)
        note = "These intervals are over the trials, and hold for the two builds alone."
        for chart in in_charts(title, x, list(map(_ratio, group, labels)), 1 + margin / 100):
            yield replace(chart, note=note * any(each.over_trials for each in group))


def comparisons(found: Sequence[NamedComparison]) -> list[Section]:
    about = (
        "Each ratio with its interval; all the intervals together hold at least 95% of the time. The grey band is the"
        " margin within which two sides count as the same. An arrow marks an interval that runs off the chart."
    )
    if any(each.unit == "round" for each in found):
        about += " Against earlier rounds, the ratio is that of the newest round alone."
    return section("comparisons", "Comparisons", about, list(_forests(found)), comparison_tables(found))


def _ladder(title: str, ladder: Ladder) -> Iterator[Bars]:
    def bar(step: LadderStep) -> Bar:
        added, margin = step.added_microseconds, step.added_margin_microseconds
        low, high = (None, None) if margin is None else (max(added - margin, 0) / 1000, (added + margin) / 1000)
        text = joined(f"adds {latency(added)}", "the most" * (step.layer == ladder.largest_loss))
        return Bar(WHERE[step.layer], text, added / 1000, low, high, style=step.layer == ladder.largest_loss)

    return in_charts(title, ChartAxis("ms added to one operation"), list(map(bar, reversed(ladder.steps))))


def ladders(report: ReportData) -> list[Section]:
    charts = [
        chart
        for run in report.runs
        for found in [run.benchmark.status.ladders or []]
        for ladder, name in zip(found, point_names([each.point for each in found]), strict=True)
        for chart in _ladder(joined(report.whose(run), name), ladder)
    ]
    about = "Each layer got the same load. Its cost is what it adds to the time of the layer below."
    return section("ladders", "What each layer costs", about, charts, ladder_tables(report))


def _medium(device: DeviceResult) -> str:
    whole = {"Cluster": f"all {device.use} media at once", "Node": f"all {device.use} media of {device.node}"}
    return whole.get(device.scope, f"{device.node} {device.device}")


def _raw(label: str, result: DeviceResult | LinkResult) -> Bar:
    rate = result.bytes_per_second
    return Bar(label, joined(*result.findings or (), f"{number(rate, MIB)} MiB/s"), rate / MIB)


def _media_side_by_side(report: ReportData) -> Iterator[Bars]:
    """A chart for each test that several variants or subjects ran."""
    found = [(run, each) for run in report.runs if (b := run.benchmark.status.baseline) for each in b.devices or ()]
    tests = grouped(found, lambda pair: (pair[1].scope, words.device_test(pair[1])))
    for (scope, test), group in tests.items():
        if len({run.source for run, _ in group}) > 1:
            bars = []
            for (source, use), alike in grouped(group, lambda pair: (pair[0].source, pair[1].use)).items():
                rates = [device.bytes_per_second / MIB for _, device in alike]
                middle, ends = statistics.median(rates), (min(rates), max(rates)) if rates[1:] else (None, None)
                bars.append(Bar(joined(source, use * (use != "data")), f"{number(middle)} MiB/s", middle, *ends))
            for chart in in_charts(joined(_SCOPES[scope], test), ChartAxis("MiB/s"), bars):
                yield replace(chart, note="The median of all such tests, with the lowest and the highest.")


def baseline(report: ReportData) -> list[Section]:
    charts = list(_media_side_by_side(report))
    for run in report.runs:
        if (found := run.benchmark.status.baseline) and run.build in (None, 1):
            whose = report.whose(run)
            for test, devices in grouped(found.devices or (), words.device_test).items():
                title = joined(whose, f"Disks: {test}")
                charts += in_charts(title, ChartAxis("MiB/s"), [_raw(_medium(device), device) for device in devices])
            for kind, links in grouped(found.links or (), lambda link: link.kind).items():
                bars = [_raw("all links at once" if link.scope == "All" else link.ends, link) for link in links]
                charts += in_charts(joined(whose, f"Network: {_LINKS[kind]}"), ChartAxis("MiB/s"), bars)
    charts.sort(key=lambda chart: chart.continued)
    about = "What the disks and links do with no Ceph on them."
    return section("baseline", "The hardware alone", about, charts, baseline_tables(report))
