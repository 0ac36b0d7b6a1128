"""A gauge's description, its samples, and their text."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime

from prometheus_client import Metric, generate_latest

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
    # Those beside the labels that name the resource and the point.
    labels: tuple[str, ...] = ()

    def of(self, value: float | datetime | None, labels: Labels, **own: str | None) -> "GaugeSample":
        number = value.timestamp() if isinstance(value, datetime) else value
        return GaugeSample(self, {**labels, **{name: text for name, text in own.items() if text}}, number)

    @property
    def header(self) -> bytes:
        return _text(Metric(self.name, self.about, "gauge"))


@dataclass(frozen=True)
class GaugeSample:
    gauge: Gauge
    labels: Labels
    # None for what was not measured, which gets no series.
    value: float | None


@dataclass(frozen=True)
class _Collected:
    metric: Metric

    def collect(self) -> Iterable[Metric]:
        return [self.metric]


def _text(metric: Metric) -> bytes:
    return generate_latest(_Collected(metric))


def render(samples: Iterable[GaugeSample]) -> Iterator[tuple[Gauge, bytes]]:
    """Each gauge's lines, with no header. Samples with the same labels are all dropped: any could be wrong."""
    by_gauge: defaultdict[Gauge, list[tuple[Labels, float]]] = defaultdict(list)
    for sample in samples:
        if sample.value is not None:
            by_gauge[sample.gauge].append((sample.labels, sample.value))
    for gauge, own in by_gauge.items():
        uses = Counter(frozenset(labels.items()) for labels, _ in own)
        metric = Metric(gauge.name, "", "gauge")
        for labels, value in own:
            if len(uses) == len(own) or uses[frozenset(labels.items())] == 1:
                metric.add_sample(gauge.name, dict(labels), value)
        yield gauge, _text(metric).split(b"\n", 2)[2]
