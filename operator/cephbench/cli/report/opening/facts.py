"""The sentences on what a benchmark measured, apart from its comparisons. Each rests on valid rows only."""

from collections.abc import Iterator, Sequence

from cephbench.api.base import grouped
from cephbench.api.status.verdicts import Metric
from cephbench.api.words.figures import rate_metric, throughput
from cephbench.cli.report import words
from cephbench.cli.report.charts.facets import lines_along
from cephbench.cli.report.data import NumberedRow, point_names, telling, telling_axes
from cephbench.cli.report.opening.choices import Choice
from cephbench.cli.report.words import number, sentence
from cephbench.exports.loaded import Benchmark

_MOST = 4
# Without its limit, a paced rate would pass for the most that can be had.
_SAID = ("operation", "size", "storageClass", "readPercent", "offeredOpsPerSecond", "streamBytesPerSecond", "sync")


def slowest_steps(benchmark: Benchmark) -> Iterator[str]:
    for volumes, steps in list(grouped(benchmark.status.volume_life or (), str).items())[:_MOST]:
        medians = {each.step: times.p50 for each in steps if (times := each.latency_microseconds)}
        if step := max(medians, key=medians.__getitem__, default=None):
            yield f"With {volumes}, the slowest step is {step}, whose median is {number(medians[step], 1e6)} s."


def losses(benchmark: Benchmark) -> Iterator[str]:
    found = (benchmark.status.ladders or [])[:_MOST]
    for ladder, name in zip(found, point_names([each.point for each in found]), strict=True):
        yield f"{name}: {ladder.message}" if len(found) > 1 else ladder.message


def peaks(choices: Sequence[Choice]) -> list[Choice]:
    """The fastest of each operation among the large sizes, and then among the small ones."""
    measured = (each for each in choices if each.rate and not each.point.beside)
    return [
        max(group, key=lambda each: each.rate or 0)
        for alike in grouped(measured, lambda each: each.entries[0].labels["operation"]).values()
        for _, group in sorted(grouped(alike, lambda each: rate_metric(each.point)).items())
    ]


def _tail(choice: Choice) -> str:
    metrics: tuple[Metric, ...] = ("latencyMicroseconds.p99", "syncLatencyMicroseconds.p99")
    own, flush = (words.measure(metric, choice.figure(metric)) for metric in metrics)
    return " and ".join([*[f"{own} for a write"] * bool(own), f"{flush} for a flush"]) if flush else own


def rates(choices: Sequence[Choice]) -> Iterator[str]:
    """One sentence, which for a lone load also has its tail."""

    def told(choice: Choice) -> str:
        within = choice.precision.replace("\N{PLUS-MINUS SIGN}", "give or take ")
        return words.measure(rate_metric(choice.point), choice.rate) + f" ({within})" * bool(within)

    best = [group[0] for group in grouped(peaks(choices), lambda each: each.entries[0].labels["operation"]).values()]
    if not best:
        return
    among_more = len(choices) > len(best)
    loads = [f"{words.load(each.entries[0].labels, _SAID)} reached {told(each)}" for each in best[:2]]
    p99 = len(best) == 1 and _tail(best[0])
    text = ", and ".join([*loads, *[f"the p99 was {p99}"] * bool(p99)])
    yield f"At best, {text}." if among_more else f"{text}."


def capacities(benchmark: Benchmark) -> Iterator[str]:
    """They come before the highest rates, which may be those of loads that missed the target."""
    found = benchmark.status.capacity or []
    labels = [words.labels(each) for each in found]
    axes = set(telling(labels)) - {"offeredOpsPerSecond"}
    for capacity, named in zip(found[:_MOST], labels, strict=False):
        yield sentence(f"For {words.load(named, axes)}, {capacity.message[:1].lower()}{capacity.message[1:]}")


def hardware(benchmark: Benchmark) -> Iterator[str]:
    status = benchmark.status
    if baseline := status.baseline:
        both = {"write": baseline.disk_write_bytes_per_second, "read": baseline.disk_read_bytes_per_second}
        disks = [f"{what} {throughput(rate)}" for what, rate in both.items() if rate is not None]
        told = [f"the disks {' and '.join(disks)}"] * bool(disks)
        if baseline.network_bytes_per_second is not None:
            told.append(f"the network carries {throughput(baseline.network_bytes_per_second)}")
        yield f"With no Ceph in the way, {', and '.join(told) or 'the hardware was measured in part'}."


def efficiency(good: Sequence[NumberedRow]) -> Iterator[str]:
    axes = telling_axes(good)
    if judged := [(entry.row.efficiency, entry) for entry in good if entry.row.efficiency]:
        found, best = max(judged, key=lambda each: each[0].ratio)
        share = f"{number(found.ratio, 0.01)}% of the {found.ceiling} ceiling"
        yield f"Nearest to the hardware's limit, at {share}: {best.named(axes)}."


def savings(good: Sequence[NumberedRow]) -> Iterator[str]:
    axes = telling_axes(good)
    if stored := [(ratio, entry) for entry in good if (ratio := entry.row.stored_ratio) and ratio < 1]:
        ratio, best = min(stored, key=lambda each: each[0])
        yield f"Compression saved most where the data took {number(ratio, 0.01)}% of its size: {best.named(axes)}."


def faults(good: Sequence[NumberedRow]) -> Iterator[str]:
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
