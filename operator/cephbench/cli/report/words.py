"""The report's own words for points and intervals. Figures with their units come from `api.words`."""

from collections.abc import Collection

from cephbench.api.axes import DETAILS, PointAxis
from cephbench.api.baseline import DeviceResult
from cephbench.api.operations import BLOCK_OPERATIONS
from cephbench.api.status.results import PointKey
from cephbench.api.status.verdicts import Metric
from cephbench.api.words import figures
from cephbench.api.words.figures import counted, figure, size
from cephbench.workloads.registry import KINDS

TIMES = "\N{MULTIPLICATION SIGN}"
# The ends of an interval that lie further apart than this factor tell a reader nothing.
_WIDEST = 1000
# A point's coordinates in words, by axis.
RowLabels = dict[str, str]


def number(value: float | None, per: float = 1) -> str:
    """What was not measured is empty."""
    return "" if value is None else figure(value, per)


def between(low: float | None, high: float | None, per: float = 1) -> str:
    return "" if low is None or high is None else f"{number(low, per)} to {number(high, per)}"


def measure(metric: Metric, value: float | None) -> str:
    if value is not None and metric.startswith("usage."):
        # One unit, so that a column of them can be compared at a glance.
        return f"{figure(value)} \N{MICRO SIGN}s"
    return "" if value is None else figures.measure(metric, value)


def span(metric: Metric, low: float, high: float) -> str:
    (first, _, unit), last = measure(metric, low).partition(" "), measure(metric, high)
    return f"{first if last.endswith(unit) else f'{first} {unit}'} to {last}"


def is_too_wide(low: float | None, high: float | None) -> bool:
    return low is not None and high is not None and high > low * _WIDEST


def interval(low: float | None, high: float | None) -> str:
    """That of a ratio, for a table."""
    return "too wide" if is_too_wide(low, high) else between(low, high)


def changes(metric: Metric, low: float, high: float) -> str:
    """The ends of a ratio's interval: "49% to 66% slower", or "3% slower to 8% faster"."""
    first, last = (figures.change(metric, end) for end in ((high, low) if high < 1 else (low, high)))
    if first == last and "%" in first:
        near, far = sorted(100 * abs(end - 1) for end in (low, high))
        return f"{near:.1f}% to {far:.1f}% {first.partition(' ')[2]}"
    (amount, _, direction), other = first.partition(" "), last.partition(" ")[2]
    return f"{amount if direction == other else first} to {last}"


def capital(text: str) -> str:
    """A percentile keeps its small letter."""
    return text if text.startswith("p9") else text[:1].upper() + text[1:]


def sentence(text: str) -> str:
    return text.rstrip(".") + "."


def device_test(test: DeviceResult) -> str:
    load = joined(BLOCK_OPERATIONS[test.operation].plural, size(test.block_size_bytes), f"depth {test.concurrency}")
    return joined(load, test.sync and f"with {test.sync}")


def _phrase(axis: PointAxis, value: int | str | None) -> str:
    if value is None or value == axis.usual == 1:
        return ""
    return axis.phrase.format(f"{value:,}" if axis.values == "count" else axis.text(value, size))


def labels(point: PointKey) -> RowLabels:
    """Every axis of the point. One that it lacks is empty."""
    # The mean of a mix is no size that was used.
    is_mean = point.block_size_mix or (point.object_size_mix and not point.block_size_bytes)
    found = {
        "operation": f"{KINDS[point.engine].title} {point.effect.plural}",
        # A mix is said right after its operation.
        "readPercent": "",
        "size": "several sizes" if is_mean else point.op_bytes and size(point.op_bytes),
        "layout": point.block_size_bytes and point.object_size_bytes and f"objects of {size(point.object_size_bytes)}",
        "workload": point.workload,
        "pool": point.pool,
        "clients": counted(point.clients, "client"),
        "concurrency": f"depth {point.concurrency}" if point.concurrency else "at the knee",
    } | {name: _phrase(axis, point.shown(axis)) for name, axis in DETAILS.items()}
    return {axis: str(text or "") for axis, text in found.items()}


def joined(*parts: str | None) -> str:
    return ", ".join(filter(None, parts))


def load(named: RowLabels, axes: Collection[str]) -> str:
    """A point for use inside a sentence: "RBD mixed I/O of 4 KiB (70% reads, depth 8)"."""
    said = {axis: text for axis, text in named.items() if axis in axes and text}
    what = " of ".join(filter(None, (said.pop("operation", "operations"), said.pop("size", ""))))
    return f"{what} ({joined(*said.values())})" if said else what
