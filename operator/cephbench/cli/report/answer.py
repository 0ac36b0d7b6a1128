"""The sentences that a report opens with. Each rests on valid rows only."""

from collections import Counter
from collections.abc import Iterator, Sequence

from cephbench.api.base import grouped
from cephbench.api.refusal import listing
from cephbench.api.status.verdicts import Comparison
from cephbench.cli.report import words
from cephbench.cli.report.charts.facets import RateUnit, lines_along
from cephbench.cli.report.data import NumberedRow, SubjectRows, point_names, shown_round, telling_axes
from cephbench.cli.report.document import ReportAnswer
from cephbench.cli.report.findings import cautions
from cephbench.cli.report.flames import networking
from cephbench.cli.report.words import between, counted, number
from cephbench.exports.loaded import Benchmark, Campaign

_MOST = 4
_UNDECIDED = {
    "Same": "the sides are the same, within the margin",
    "Inconclusive": "the samples are too few or too scattered to tell, which does not mean that the sides are equal",
}


def answer(part: SubjectRows) -> ReportAnswer:
    good = [entry for entry in part.entries if entry.row.valid]
    peaks, verdicts = _peaks(good), [*_verdicts(part.comparisons)]
    if isinstance(part.subject, Benchmark):
        facts = [*_losses(part.subject), *_capacities(part.subject), *_in_short(peaks), *_details(good, peaks)]
        facts += [*verdicts, *_limits(part.subject)]
        facts += [*_ratios(good), *_faults(good), *networking(good), *_slowest_steps(part.subject)]
    else:
        facts = [*_outcome(part.comparisons), *verdicts] if verdicts else [*_in_short(peaks), *_details(good, peaks)]
    headline, *facts = [*_trouble(part), *facts] or ["Nothing valid was measured."]
    phase = part.subject.status.phase or "Pending"
    return ReportAnswer(part.name, phase, _setting(part), headline, facts, [*cautions(part)])


def _sentence(text: str) -> str:
    return text.rstrip(".") + "."


def _setting(part: SubjectRows) -> str:
    clusters = [cluster for run in part.runs if (cluster := run.benchmark.status.cluster) and cluster.osds]
    osds = [counted(cluster.osds or 0, f"{cluster.store} OSD".strip()) for cluster in clusters]
    kinds = (f"Ceph {cluster.ceph_version}, {told}" for cluster, told in zip(clusters, osds, strict=True))
    starts = [start for run in part.runs if (start := run.benchmark.status.started_at)]
    subject = part.subject
    number = shown_round(subject) if isinstance(subject, Campaign) else None
    parts = [
        f"Round {number}, {counted(len(part.runs), 'build')}" if number else "",
        listing(dict.fromkeys(kinds), 3, "; ") if clusters else "",
        f"{min(starts):%Y-%m-%d %H:%M %Z}" if starts else "",
    ]
    return " \N{MIDDLE DOT} ".join(filter(None, parts))


def _trouble(part: SubjectRows) -> Iterator[str]:
    status, what = part.subject.status, "campaign" if isinstance(part.subject, Campaign) else "run"
    if status.phase == "Failed":
        why = status.condition("Stalled") or status.condition("Ready")
        yield _sentence(f"The {what} failed ({why.reason}): {why.message}" if why else f"The {what} failed")
    elif status.phase == "Stopped" and (why := status.condition("Ready")):
        yield _sentence(f"The {what} is not complete: {why.message}")
    elif status.phase != "Succeeded":
        progress, steps = status.progress, "trials" if what == "run" else "builds"
        done = f": {progress.done} of {progress.total} {steps} done" if progress else ""
        yield f"The {what} has not finished{done}."


def _slowest_steps(benchmark: Benchmark) -> Iterator[str]:
    for volumes, steps in list(grouped(benchmark.status.volume_life or (), str).items())[:_MOST]:
        medians = {each.step: times.p50 for each in steps if (times := each.latency_microseconds)}
        step = max(medians, key=medians.__getitem__)
        yield f"With {volumes}, the slowest step is {step}, whose median is {number(medians[step], 1e6)} s."


def _losses(benchmark: Benchmark) -> Iterator[str]:
    found = (benchmark.status.ladders or [])[:_MOST]
    for ladder, name in zip(found, point_names([each.point for each in found]), strict=True):
        yield f"{name}: {ladder.message}" if len(found) > 1 else ladder.message


def _rate(entry: NumberedRow) -> str:
    row, in_ops = entry.row, RateUnit.fitting([entry]).in_ops
    return f"{number(row.ops_per_second)} op/s" if in_ops else words.throughput(row.bytes_per_second or 0)


def _peaks(good: Sequence[NumberedRow]) -> dict[str, list[NumberedRow]]:
    """The fastest row of each operation among the large sizes, and then among the small ones."""
    measured = (entry for entry in good if entry.row.ops_per_second and not entry.row.beside)
    return {
        operation: [
            max(group, key=lambda entry: RateUnit.fitting([entry]).of(entry.row) or 0)
            for _, group in sorted(grouped(entries, lambda entry: RateUnit.fitting([entry]).in_ops).items())
        ]
        for operation, entries in grouped(measured, lambda entry: entry.labels["operation"]).items()
    }


def _in_short(peaks: dict[str, list[NumberedRow]]) -> Iterator[str]:
    if peaks:
        first, *others = [(operation, _rate(best[0])) for operation, best in peaks.items()][:3]
        yield words.listed([" reached ".join(first), *map(" ".join, others)]) + "."


def _details(good: Sequence[NumberedRow], peaks: dict[str, list[NumberedRow]]) -> Iterator[str]:
    axes = [axis for axis in telling_axes(good) if axis != "operation"]

    def told(entry: NumberedRow) -> str:
        latency, point = entry.row.latency_microseconds, entry.named(axes)
        tail = f" with a p99 of {words.latency(latency.p99)}" if latency and latency.p99 else ""
        if (flush := entry.row.sync_latency_microseconds) and flush.p99:
            tail += f"{' for a write and' if tail else ' with a p99 of'} {words.latency(flush.p99)} for a flush"
        return _rate(entry) + tail + f" ({point})" * bool(point)

    for operation, best in peaks.items():
        among_more = sum(entry.labels["operation"] == operation for entry in good) > len(best)
        yield f"{operation}{', at best' * among_more}: {', and '.join(map(told, best))}."


def _outcome(comparisons: Sequence[Comparison]) -> Iterator[str]:
    clear = grouped((c for c in comparisons if c.verdict in ("Worse", "Better")), words.compared)
    for (own, other), group in list(clear.items())[:1]:
        told = [
            f"{verdict.lower()} in {words.listed(dict.fromkeys(words.METRICS[c.metric] for c in alike))}"
            for verdict, alike in grouped(group, lambda c: c.verdict).items()
        ]
        points = {c.point for c in comparisons if words.compared(c) == (own, other)}
        where = f", at {len({c.point for c in group})} of {len(points)} points" * (len(points) > 1)
        yield f"Against {other}, {own} is {', and '.join(told)}{where}."
    if not clear:
        same = all(c.verdict == "Same" for c in comparisons)
        yield "Every comparison came out the same." if same else "No difference could be shown."


def _verdicts(comparisons: Sequence[Comparison]) -> Iterator[str]:
    named = list(zip(comparisons, point_names([c.point for c in comparisons]), strict=True))
    clear = [(c, point) for c, point in named if c.verdict in ("Worse", "Better")]
    for c, point in clear[:_MOST]:
        own, other = words.compared(c)
        values = f"{words.measure(c.metric, c.value)} against {words.measure(c.metric, c.reference_value)}"
        ratio = f"{number(c.ratio)} times that of {other} (between {number(c.low)} and {number(c.high)})"
        yield f"For {point}, the {words.METRICS[c.metric]} of {own} is {ratio}, which is {c.verdict.lower()}: {values}."
    if more := Counter(c.verdict.lower() for c, _ in clear[_MOST:]):
        yield f"Of the other comparisons, {' and '.join(f'{count} came out {v}' for v, count in more.items())}."
    for verdict, outcome in _UNDECIDED.items():
        if alike := [c for c in comparisons if c.verdict == verdict]:
            metrics = listing(dict.fromkeys(words.METRICS[c.metric] for c in alike))
            yield f"In {len(alike)} of {counted(len(comparisons), 'comparison')} ({metrics}) {outcome}."


def _capacities(benchmark: Benchmark) -> Iterator[str]:
    """They come before the highest rates, which may be those of loads that missed the target."""
    found = benchmark.status.capacity or []
    for capacity, name in zip(found[:_MOST], point_names(found, ["offeredOpsPerSecond"]), strict=False):
        yield _sentence(f"Against the latency target, for {name}: {capacity.message}")


def _limits(benchmark: Benchmark) -> Iterator[str]:
    status = benchmark.status
    if rules := status.expectations:
        missed = listing(rule.name for rule in rules if not rule.met)
        yield "Every expectation was met." if all(rule.met for rule in rules) else f"Expectations missed: {missed}."
    if baseline := status.baseline:
        rates = {"write": baseline.disk_write_bytes_per_second, "read": baseline.disk_read_bytes_per_second}
        disks = [f"{what} {words.throughput(rate)}" for what, rate in rates.items() if rate is not None]
        told = [f"the disks {' and '.join(disks)}"] * bool(disks)
        if baseline.network_bytes_per_second is not None:
            told.append(f"the network carries {words.throughput(baseline.network_bytes_per_second)}")
        yield f"With no Ceph in the way, {', and '.join(told) or 'the hardware was measured in part'}."


def _ratios(good: Sequence[NumberedRow]) -> Iterator[str]:
    axes = telling_axes(good)
    if judged := [(entry.row.efficiency, entry) for entry in good if entry.row.efficiency]:
        efficiency, best = max(judged, key=lambda each: each[0].ratio)
        share = f"{number(efficiency.ratio, 0.01)}% of the {efficiency.ceiling} ceiling"
        yield f"Nearest to the hardware's limit, at {share}: {best.named(axes)}."
    if amplified := sorted({number(v): v for e in good if (v := e.row.write_amplification) is not None}.values()):
        told = between(amplified[0], amplified[-1]) if len(amplified) > 1 else number(amplified[0])
        yield f"For each byte that clients wrote, the devices wrote {told}."
    if stored := [(ratio, entry) for entry in good if (ratio := entry.row.stored_ratio) and ratio < 1]:
        ratio, best = min(stored, key=lambda each: each[0])
        yield f"Compression saved most where the data took {number(ratio, 0.01)}% of its size: {best.named(axes)}."


def _faults(good: Sequence[NumberedRow]) -> Iterator[str]:
    shares = [
        ((entry.row.ops_per_second or 0) / healthy.row.ops_per_second, entry)
        for line in lines_along([entry for entry in good if entry.row.fault and not entry.row.beside], ["fault"])
        for healthy in [each for each in line if not each.row.harm][:1]
        for entry in line
        if entry.row.harm and healthy.row.ops_per_second
    ]
    axes = [axis for axis in telling_axes(good) if axis != "fault"]
    for fault, group in list(grouped(shares, lambda each: each[1].row.fault).items())[:_MOST]:
        share, worst = min(group, key=lambda each: each[0])
        seconds = worst.row.harm and worst.row.harm.recovery_seconds
        recovery = f" Recovery took {number(seconds)} s." if seconds else ""
        yield f"Under the fault {fault}, the rate was {share:.0%} of the healthy one ({worst.named(axes)}).{recovery}"
