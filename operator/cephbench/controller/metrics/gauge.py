"""A gauge's description, its samples, and their text."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime

from prometheus_client import Metric, generate_latest

from cephbench.api.base import grouped

Labels = Mapping[str, str]
# The longest name of a resource.
_MAX_LABEL = 253


def bounded(text: str) -> str:
    """A long text keeps its start, and a digest to tell it from others."""
    if len(text) <= _MAX_LABEL:
        return text
    return f"{text[: _MAX_LABEL - 13]}~{hashlib.sha256(text.encode()).hexdigest()[:12]}"


@dataclass(frozen=True, eq=False)
class Gauge:
    name: str
    about: str
    # These are the labels beside those that name the resource and the point.
    labels: tuple[str, ...] = ()

    def of(self, value: float | datetime | None, labels: Labels, **own: str | None) -> "GaugeSample":
        number = value.timestamp() if isinstance(value, datetime) else value
        return GaugeSample(self, {**labels, **{name: text for name, text in own.items() if text}}, number)


@dataclass(frozen=True)
class GaugeSample:
    gauge: Gauge
    labels: Labels
    # The value is None for what was not measured, which gets no series.
    value: float | None


@dataclass(frozen=True)
class _Collector:
    samples: Iterable[GaugeSample]

    def collect(self) -> Iterator[Metric]:
        """Samples with the same labels are all dropped, since any could be the wrong one."""
        measured = (sample for sample in self.samples if sample.value is not None)
        for gauge, own in grouped(measured, lambda sample: sample.gauge).items():
            metric = Metric(gauge.name, gauge.about, "gauge")
            for first, *others in grouped(own, lambda sample: frozenset(sample.labels.items())).values():
                if not others:
                    metric.add_sample(gauge.name, dict(first.labels), first.value or 0)
            yield metric


def render(samples: Iterable[GaugeSample]) -> bytes:
    return generate_latest(_Collector(samples))
