"""The metrics of a row, and what each is like."""

import re
from typing import Any

from cephbench.api.base import Model
from cephbench.api.status.results import PointKey, Result
from cephbench.api.status.verdicts import LATENCIES, Metric
from cephbench.workloads.registry import has_stored_ratio

_PERCENTILES = [kind + name for kind in LATENCIES for name in ("p50", "p99", "p999")]
_HISTOGRAM_STEP = 1 / 64
# What a row rounds to, by the first part of a metric's name. The others are whole numbers.
_STEPS = {"opsPerSecond": 0.001, "writeAmplification": 0.001, "storedRatio": 0.001, "usage": 0.1, "files": 1e-6}


def field_of(name: str) -> str:
    """The attribute for a part of a metric's name. pydantic's own function would part p99."""
    return re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", name)


def figure(row: Model, metric: str) -> float | None:
    value: Any = row
    for name in metric.split("."):
        value = value and getattr(value, field_of(name))
    found: float | None = value
    return found


def valid_figure(row: Result | None, metric: str) -> float | None:
    return figure(row, metric) if row and row.valid else None


def is_rate(metric: Metric) -> bool:
    return metric in ("bytesPerSecond", "opsPerSecond")


def more_is_better(metric: Metric) -> bool:
    return is_rate(metric) or metric == "efficiency.ratio"


def applies(metric: Metric, point: PointKey) -> bool:
    if metric.startswith("sync"):
        return point.sync is not None
    if metric.startswith("latency"):
        return point.io != "buffered"
    if metric.startswith("files."):
        return point.effect.moves == "files" and not point.shared
    if metric in ("bytesPerSecond", "efficiency.ratio"):
        return point.op_bytes > 0
    if metric == "storedRatio":
        return has_stored_ratio(point)
    return metric != "writeAmplification" or point.only_writes


def needs_histogram(metric: Metric) -> bool:
    return metric in _PERCENTILES


def resolution(metric: Metric, value: float) -> float:
    """The step from this figure to the next that a row could show, as a share of it."""
    part = metric.partition(".")[0]
    step = value / 1000 if part == "efficiency" else _STEPS.get(part, 1)
    return max(step / value, _HISTOGRAM_STEP if needs_histogram(metric) else 0)
