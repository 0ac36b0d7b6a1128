"""Figures with their units."""

import re
from collections.abc import Iterable

from cephbench.api.baseline import DeviceResult
from cephbench.api.status.results import PointKey, Result
from cephbench.api.status.verdicts import LATENCIES, Comparison, Metric
from cephbench.api.units import GIB, KIB, MIB

ABSENT = "-"
RATES = ("bytesPerSecond", "opsPerSecond")
_LEAST_LARGE_BYTES = 64 * KIB
METRIC_NAMES: dict[Metric, str] = {
    "bytesPerSecond": "throughput",
    "opsPerSecond": "rate of operations",
    "latencyMicroseconds.mean": "mean latency",
    "latencyMicroseconds.p50": "median latency",
    "latencyMicroseconds.p99": "p99 latency",
    "latencyMicroseconds.p999": "p99.9 latency",
    "latencyMicroseconds.max": "longest latency",
    "syncLatencyMicroseconds.mean": "mean time for a flush",
    "syncLatencyMicroseconds.p50": "median time for a flush",
    "syncLatencyMicroseconds.p99": "p99 time for a flush",
    "syncLatencyMicroseconds.p999": "p99.9 time for a flush",
    "syncLatencyMicroseconds.max": "longest time for a flush",
    "writeAmplification": "write amplification",
    "storedRatio": "room for each byte",
    "efficiency.ratio": "efficiency",
    "usage.osd.cpuMicrosecondsPerOp": "OSD CPU for each operation",
    "usage.client.cpuMicrosecondsPerOp": "client CPU for each operation",
    "files.seconds.mean": "mean time for a file",
    "files.seconds.p99": "p99 time for a file",
    "files.seconds.max": "longest time for a file",
}
_SHORT_NAMES: dict[Metric, str] = {
    "opsPerSecond": "rate",
    "latencyMicroseconds.p99": "p99",
    "latencyMicroseconds.p999": "p99.9",
    "syncLatencyMicroseconds.mean": "mean flush",
    "syncLatencyMicroseconds.p50": "median flush",
    "syncLatencyMicroseconds.p99": "flush p99",
    "syncLatencyMicroseconds.p999": "flush p99.9",
    "syncLatencyMicroseconds.max": "longest flush",
    "usage.osd.cpuMicrosecondsPerOp": "OSD CPU/op",
    "usage.client.cpuMicrosecondsPerOp": "client CPU/op",
}


def short_name(metric: Metric) -> str:
    return _SHORT_NAMES.get(metric, METRIC_NAMES[metric])


def figure(value: float | None, per: float = 1) -> str:
    """Three significant digits, and never an exponent."""
    if value is None:
        return ABSENT
    value /= per
    if abs(value) < 100:
        # Rounding may add a digit in front, as it does to 0.9996.
        value = float(f"{value:.3g}")
    if 0 < value < 1:
        return f"{value:.{min(2 - int(f'{value:e}'.partition('e')[2]), 9)}f}"
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def counted(count: int, thing: str, plural: str = "") -> str:
    return f"{count:,} {thing if count == 1 else plural or f'{thing}s'}"


def share(count: int, total: int, thing: str) -> str:
    """As in "2 of 3 rows", but never "1 of 1 rows"."""
    return f"the only {thing}" if count == total == 1 else f"{count:,} of {counted(total, thing)}"


def agreeing(count: int, singular: str, plural: str) -> str:
    """The verb for so many things."""
    return singular if count == 1 else plural


def listed(parts: Iterable[str]) -> str:
    *others, last = parts
    return f"{', '.join(others)} and {last}" if others else last


def size(count: int) -> str:
    """The text is exact, since it tells points apart."""
    for unit, per in (("GiB", GIB), ("MiB", MIB), ("MB", 10**6), ("KiB", KIB), ("kB", 1000)):
        if count % per == 0:
            return f"{count // per} {unit}"
    return f"{count} B"


def rough_time(seconds: float) -> str:
    """An estimate, which would look too sure with its seconds."""
    if seconds < 90:
        return f"{max(round(seconds), 1)} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return " ".join(f"{count} {unit}" for count, unit in ((hours, "h"), (minutes, "min")) if count)


def unit_of(metric: Metric, value: float) -> tuple[float, str]:
    """What to divide the figure by, and the text that then follows it."""
    if metric == "bytesPerSecond":
        return (GIB, " GiB/s") if value >= 10 * GIB else (MIB, " MiB/s") if value >= MIB / 10 else (KIB, " KiB/s")
    if metric.startswith(LATENCIES):
        return (1e6, " s") if value >= 1e6 else (1e3, " ms")
    if metric.startswith("usage."):
        return (1e3, " ms") if value >= 1e4 else (1, " us")
    return 1, {"opsPerSecond": " op/s", "files": " s"}.get(metric.partition(".")[0], "")


def measure(metric: Metric, value: float | None) -> str:
    if value is None:
        return ABSENT
    per, unit = unit_of(metric, value)
    return figure(value, per) + unit


def limit(metric: Metric, value: float, digits: int = 6) -> str:
    """A figure that someone has stated: it is not rounded to three digits, nor padded to them."""
    per, unit = unit_of(metric, value)
    return re.sub(r"\.?0*$", "", f"{float(f'{value / per:.{digits}g}'):,.9f}", count=1) + unit


def beside_limit(metric: Metric, value: float, stated: float) -> str:
    """A figure with as many digits as tell it from the limit, so that a miss never reads like the limit."""
    if value == stated or abs(value - stated) > 0.01 * stated:
        return measure(metric, value)
    digits = next((n for n in range(3, 12) if limit(metric, value, n) != limit(metric, stated, n)), 12)
    return limit(metric, value, max(digits, 6))


def throughput(bytes_per_second: float) -> str:
    return measure("bytesPerSecond", bytes_per_second)


def latency(microseconds: float) -> str:
    return measure("latencyMicroseconds.mean", microseconds)


def change(metric: Metric, ratio: float) -> str:
    """What a ratio to the reference says: "64% slower", "12% higher", "3.20 times as fast"."""
    is_rate = metric in RATES
    if ratio >= 2:
        return f"{figure(ratio)} times as {'fast' if is_rate else 'high'}"
    percent = abs(ratio - 1) * 100
    words = ("slower", "faster") if is_rate else ("lower", "higher")
    if 0 < ratio < 0.001:
        return f"over 99.9% {words[0]}"
    return f"{percent:.{1 if percent < 1 or 99 < percent < 100 else 0}f}% {words[ratio >= 1]}"


def change_from(metric: Metric, ratio: float) -> str:
    """The same before the reference's name: "64% slower than", "3.20 times as fast as"."""
    return f"{change(metric, ratio)} {'as' if ratio >= 2 else 'than'}"


def is_small(load: PointKey | DeviceResult) -> bool:
    """Small operations are read in op/s and p99, and large ones in MiB/s."""
    return (load.op_bytes if isinstance(load, PointKey) else load.block_size_bytes) < _LEAST_LARGE_BYTES


def rate_metric(point: PointKey | DeviceResult) -> Metric:
    return "opsPerSecond" if is_small(point) else "bytesPerSecond"


def latency_metric(point: PointKey) -> Metric:
    """A load that flushes waits for its flushes, and rados bench gives no percentiles."""
    if point.sync:
        return "syncLatencyMicroseconds.p99"
    return "latencyMicroseconds.mean" if point.engine == "radosBench" else "latencyMicroseconds.p99"


def usual_metrics(point: PointKey) -> list[Metric]:
    """A rate that the spec sets shows no loss until the cluster fails to keep up, and the latency does."""
    if is_small(point):
        return ["opsPerSecond", latency_metric(point)]
    # Large operations may be too few for a p99.
    is_paced = point.offered_ops_per_second or point.stream_bytes_per_second
    return ["bytesPerSecond", "latencyMicroseconds.mean"] if is_paced else ["bytesPerSecond"]


def in_usual_unit(found: Comparison) -> Comparison:
    """A comparison of throughput as one of op/s, if all operations on both sides are small and of one size."""
    points = (found.point, found.reference_point or found.point)
    is_even = not any(p.operation == "mixed" or p.block_size_mix or p.object_size_mix for p in points)
    each = found.point.op_bytes
    if found.metric != "bytesPerSecond" or not (is_even and is_small(found.point) and each == points[1].op_bytes > 0):
        return found
    value, reference = (None if rate is None else rate / each for rate in (found.value, found.reference_value))
    return found.replace(metric="opsPerSecond", value=value, reference_value=reference)


def rate(row: Result | DeviceResult) -> str:
    return measure(rate_metric(row), row.ops_per_second if is_small(row) else row.bytes_per_second)
