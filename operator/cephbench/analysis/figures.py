"""The metrics of a row, and what each is like."""

from pydantic.alias_generators import to_snake

from cephbench.api.results import PointKey, Result
from cephbench.api.verdicts import Metric

_PERCENTILES = ("latencyMicroseconds.p50", "latencyMicroseconds.p99", "latencyMicroseconds.p999")
_HISTOGRAM_STEP = 1 / 64


def figure(row: Result, metric: Metric) -> float | None:
    whole, _, part = metric.partition(".")
    value = getattr(row, to_snake(whole))
    found: float | None = getattr(value, part) if part and value else value
    return found


def is_rate(metric: Metric) -> bool:
    """More is better for a rate, and less for any other metric."""
    return metric in ("bytesPerSecond", "opsPerSecond")


def applies(metric: Metric, point: PointKey) -> bool:
    if metric == "bytesPerSecond":
        return point.op_bytes > 0
    return metric != "writeAmplification" or point.only_writes


def needs_histogram(metric: Metric) -> bool:
    return metric in _PERCENTILES


def resolution(metric: Metric, value: float) -> float:
    """The step from this figure to the next that a row could show, as a share of it."""
    step = 0.001 if metric in ("opsPerSecond", "writeAmplification") else 1
    return max(step / value, _HISTOGRAM_STEP if needs_histogram(metric) else 0)


def key_of(row: PointKey) -> PointKey:
    return PointKey(**{name: getattr(row, name) for name in PointKey.model_fields})
