"""What a benchmark's results are held to: spec.expect and spec.compare."""

import re
from decimal import Decimal
from typing import Annotated, Any, Literal, get_args

from pydantic import Field, PlainValidator, WithJsonSchema
from pydantic.alias_generators import to_camel

from cephbench.api.access import Skew
from cephbench.api.axes import AXES
from cephbench.api.base import Check, Count, Distinct, Flag, Input, Name, at_least_one, words_in
from cephbench.api.baseline import LinkKind
from cephbench.api.flushing import SyncCall, SyncEvery
from cephbench.api.loads.images import ClientCache, ImageFeatures, ImageState
from cephbench.api.operations import EngineName, Operation
from cephbench.api.spec.engines.cephfs import SmallFileSize
from cephbench.api.spec.engines.common import BlockSize, KeyCount
from cephbench.api.spec.engines.omap import ValueSize
from cephbench.api.spec.engines.s3 import S3ObjectSize
from cephbench.api.spec.media import DeviceClass, StorageClassName
from cephbench.api.spec.volume_life import AtOnce
from cephbench.api.spelling.tidying import TidiedBy
from cephbench.api.status.results import Mount, PointKey, SharedPart, Via, VolumeMode
from cephbench.api.status.verdicts import LATENCIES, Axis, Metric
from cephbench.api.status.volume_life import LifeStep
from cephbench.api.units import (
    BINARY_SIZE_HELP,
    BINARY_SIZE_PATTERN,
    MAX_TEXT,
    SIZE_PATTERN,
    Size,
    ambiguity,
    ends_as_a_size,
    fraction_as_text,
    in_bits,
    parse_quantity,
    tidy_duration,
    tidy_size,
)

_NUMBER = "[0-9]+([.][0-9]+)?"
_SIZE_UNIT = "([KMGTP]i|[MGTP])"
_TIME_UNIT = "(us|ms|s)"
_MICROSECONDS = {"us": 1, "ms": 1000, "s": 1_000_000}
_LIMIT = f"^{_NUMBER}({_SIZE_UNIT}|{_TIME_UNIT})?$"
_TYPED_LIMIT = f"^{_NUMBER} ?(([KMGTPkmgtp][iI][Bb]?|[MGTP]|B)(/s)?|us|\u00b5s|ms|s)?$"
_LIMIT_HELP = "must be a number, size or time: write 500, 2.5, 100Mi, 1G, 800us, 10ms or 2s"
_BINARY_AXES = [name for name, axis in AXES.items() if axis.values == "binarySize"]
_SIZE_AXES = [name for name, axis in AXES.items() if axis.is_size]
_COUNT_AXES = [name for name, axis in AXES.items() if axis.values == "count"]
# The metrics of all but results.
_METRICS = {
    "devices": ["bytesPerSecond", "opsPerSecond", *(kind + figure for kind in LATENCIES for figure in ("mean", "p99"))],
    "links": ["bytesPerSecond"],
    "capacity": ["opsPerSecond", "latencyMicroseconds.p99"],
    "volumeLife": [f"latencyMicroseconds.{figure}" for figure in ("mean", "p50", "p99", "max")],
}


def _tidy_limit(value: object) -> object:
    if in_bits(value):
        return value
    size = value.removesuffix("/s") if isinstance(value, str) and re.fullmatch(_TYPED_LIMIT, value) else value
    return tidy_duration(tidy_size(fraction_as_text(size)))


def _read_limit(value: object) -> int | str:
    if type(value) is int and value >= 0:
        return value
    if isinstance(value, str) and len(value) <= MAX_TEXT and re.fullmatch(_LIMIT, value):
        return value
    raise ValueError(in_bits(value) or ambiguity(str(value).removesuffix("/s"), binary=False) or _LIMIT_HELP)


def _read_axis_value(value: object) -> int | str:
    if type(value) is int or (isinstance(value, str) and len(value) <= 63):
        return value
    raise ValueError("must be a name, a size or a count")


Limit = Annotated[
    int | str,
    PlainValidator(_read_limit),
    TidiedBy(_tidy_limit),
    # An int-or-string takes no fraction. With no type, each of these keywords holds for the type that it is meant for.
    WithJsonSchema({"x-kubernetes-preserve-unknown-fields": True, "minimum": 0, "pattern": _TYPED_LIMIT}),
]
_AxisValue = Annotated[
    int | str, PlainValidator(_read_axis_value), WithJsonSchema({"x-kubernetes-int-or-string": True, "maxLength": 63})
]
Metrics = Annotated[list[Metric], Field(min_length=1, max_length=len(get_args(Metric))), Distinct()]
MarginPercent = Annotated[float, Field(strict=True, ge=0, le=100)]


def limit_value(limit: int | str) -> float:
    """The limit in the metric's own unit."""
    if time := re.fullmatch(f"({_NUMBER}){_TIME_UNIT}", str(limit)):
        return float(Decimal(time[1]) * _MICROSECONDS[time[3]])
    return float(parse_quantity(limit))


def _unit_fits(field: str) -> Check:
    name, plain = to_camel(field), f"^{_NUMBER}$"
    size, time = f"^{_NUMBER}{_SIZE_UNIT}$", f"^{_NUMBER}{_TIME_UNIT}$"

    def holds(self: "Expect") -> object:
        limit = str(getattr(self, field) or 0)
        return (
            re.fullmatch(plain, limit)
            or (self.metric == "bytesPerSecond" and not self.relative_to and re.fullmatch(size, limit))
            or (self.metric.startswith(LATENCIES) and re.fullmatch(time, limit))
        )

    return Check(
        name,
        "a size goes only with bytesPerSecond and no relativeTo, and a time only with a latency: write a plain number",
        "",
        holds,
    )


def _is_a_metric_of(subject: str) -> Check:
    metrics = _METRICS[subject]
    return Check(
        "metric",
        f"of {subject} it must be one of: {', '.join(metrics)}",
        f"self.of != '{subject}' || self.metric in {metrics}",
        lambda self: self.of != subject or self.metric in metrics,
    )


def _words_of(axis: str) -> list[str]:
    """The values of an axis that has fixed words."""
    return words_in(PointKey.model_fields[AXES[axis].field].annotation)


def _is_a_word_of(axis: str) -> Check:
    words = _words_of(axis)
    return Check(
        "reference",
        f"on the axis {axis} it must be one of: {', '.join(words)}",
        "",
        lambda self: self.axis != axis or self.reference in words,
    )


class Where(Input):
    """A choice of rows. All given fields must match."""

    workload: Name | None = None
    """A name from spec.workloads."""
    pool: Name | None = None
    """A name from spec.pools."""
    operation: Operation | None = None
    """What the clients did."""
    engine: EngineName | None = None
    """What made the load."""
    object_size: S3ObjectSize | None = None
    """The size of each object."""
    clients: Annotated[Count, Field(ge=1)] | None = None
    """How many clients worked at once."""
    concurrency: Annotated[Count, Field(ge=1)] | None = None
    """Operations in flight, for each client or medium."""
    block_size: BlockSize | None = None
    """The size of each operation on RBD, CephFS, a volume or a medium, or of a ranged get."""
    read_percent: Annotated[Count, Field(ge=1, le=99)] | None = None
    """The share of reads in a mixed load."""
    mount: Mount | None = None
    """The client of CephFS or RBD."""
    via: Via | None = None
    """How clients reached CephFS."""
    stream_bytes_per_second: Annotated[int, Size("1Ki")] | None = None
    """The limit on each CephFS stream."""
    small_file_size: SmallFileSize | None = None
    """What each small file on CephFS holds."""
    shared: SharedPart | None = None
    """What all clients of CephFS shared."""
    offered_ops_per_second: Annotated[Count, Field(ge=1)] | None = None
    """The load that was offered."""
    fill_percent: Annotated[Count, Field(ge=0, le=90)] | None = None
    """How full the OSDs were to be."""
    fault: Name | None = None
    """A name from a workload's faults."""
    background: Flag | None = None
    """Whether the row is that of a load that ran alongside another."""
    value_size: ValueSize | None = None
    """The size of each omap value."""
    keys_per_operation: KeyCount | None = None
    """The omap keys in each operation, or the keys in each S3 listing."""
    storage_class: StorageClassName | None = None
    """The class that the volumes were claimed from."""
    volume_mode: VolumeMode | None = None
    """Whether the volumes had a file system, or were raw devices."""
    sync: SyncCall | None = None
    """The call with which writes were flushed."""
    sync_every: SyncEvery | None = None
    """How many writes each flush followed."""
    object_size_mix: Annotated[str, Field(min_length=1, max_length=200)] | None = None
    """A mix of S3 objects' sizes as its rows give it, such as 4Ki/90:8Mi/10."""
    buckets: Annotated[Count, Field(ge=1)] | None = None
    """A count from the list s3.buckets."""
    gateways: Annotated[Count, Field(ge=1)] | None = None
    """A count from s3.gateways."""
    io: Literal["buffered"] | None = None
    """Whether writes went through the page cache."""
    loads_at_once: Annotated[Count, Field(ge=1)] | None = None
    """With pvc.together, how many loads ran at the same time."""
    block_size_mix: Annotated[str, Field(min_length=1, max_length=200)] | None = None
    """A mix of block sizes as its rows give it, such as 4Ki/70:64Ki/30."""
    skew: Skew | None = None
    """Where random operations landed."""
    image_features: ImageFeatures | None = None
    """The features of the RBD images, as the workload gives them."""
    client_cache: ClientCache | None = None
    """The policy of librbd's cache."""
    image_state: ImageState | None = None
    """Whether the images were plain, clones, or under a snapshot."""
    scope: Literal["Device", "Node", "Cluster", "Pair", "All"] | None = None
    """Of devices and links, what was loaded at once. By default Device, or Pair."""
    node: Annotated[str, Field(min_length=1, max_length=253)] | None = None
    """Of devices, their node. Of links, either end."""
    use: DeviceClass | None = None
    """Of devices, their CRUSH class, data, or metadata."""
    kind: LinkKind | None = None
    """Of links, the roles of their ends."""
    step: LifeStep | None = None
    """Of volumeLife, the step."""
    at_once: AtOnce | None = None
    """Of volumeLife, how many volumes took it together."""


class Expect(Input):
    """Limits that every chosen row must keep. A rule that matches nothing, or only void rows, fails."""

    name: Name
    """What status.expectations calls it."""
    of: Literal["results", "devices", "links", "capacity", "volumeLife"] = "results"
    """What it is about. devices and links are those of the baseline."""
    where: Where | None = None
    metric: Metric
    """The figure. writeAmplification applies to writes only."""
    part: Operation | None = None
    """Holds one operation of mixed loads to the limits, by its rates or its latency. By default the whole row."""
    relative_to: Literal["Peers"] | None = None
    """For devices and links: the limits are shares of the median of the others, as in 0.9."""
    at_least: Limit | None = None
    """The lower limit. bytesPerSecond takes a size, as in 100Mi; a latency takes microseconds or a time, as in 10ms."""
    at_most: Limit | None = None
    """The upper limit, written alike."""

    checks = (
        at_least_one("give atLeast, atMost or both", "at_least", "at_most"),
        *map(_is_a_metric_of, _METRICS),
        Check(
            "relativeTo",
            "only the bytesPerSecond of devices and links have peers: set of and metric so, or remove it",
            "!has(self.relativeTo) || (self.of in ['devices', 'links'] && self.metric == 'bytesPerSecond')",
            lambda self: not self.relative_to or (self.of in ("devices", "links") and self.metric == "bytesPerSecond"),
        ),
        Check(
            "part",
            "an operation of a mix has only the rates and the latency of results: set of and metric so, or remove it",
            "!has(self.part) || (self.of == 'results'"
            " && (self.metric.endsWith('PerSecond') || self.metric.startsWith('latency')))",
            lambda self: (
                not self.part
                or (self.of == "results" and (self.metric.endswith("PerSecond") or self.metric.startswith("latency")))
            ),
        ),
        _unit_fits("at_least"),
        _unit_fits("at_most"),
    )


class Compare(Input):
    """Sets each row against the row that differs from it only in having the reference on this axis."""

    axis: Axis
    """The axis."""
    reference: _AxisValue
    """One of its values: a name, an operation, a size or a count."""
    metrics: Metrics = ["bytesPerSecond"]
    """What to compare. Each one more makes all the intervals wider."""
    margin_percent: MarginPercent = 5
    """A difference up to this counts as Same."""

    checks = (
        Check(
            "reference",
            f"on the axes {', '.join(_COUNT_AXES[:-1])} and {_COUNT_AXES[-1]} it must be a count, with no quotes",
            f"!(self.axis in {_COUNT_AXES})"
            " || (type(self.reference) == int && self.reference >= (self.axis == 'fillPercent' ? 0 : 1))",
            lambda self: (
                self.axis not in _COUNT_AXES
                or (isinstance(self.reference, int) and self.reference >= (self.axis != "fillPercent"))
            ),
        ),
        Check(
            "reference",
            f"on the axes {', '.join(_SIZE_AXES)} it must be a size, as in 4096, 4Ki or 4Mi",
            f"!(self.axis in {_SIZE_AXES})"
            " || (type(self.reference) == int ? self.reference >= 0"
            f" : {ends_as_a_size('self.reference', binary=False)})",
            lambda self: self.axis not in _SIZE_AXES or re.fullmatch(SIZE_PATTERN, str(self.reference)),
        ),
        Check(
            "reference",
            f"on the axes {' and '.join(_BINARY_AXES)}, {BINARY_SIZE_HELP}",
            f"!(self.axis in {_BINARY_AXES})"
            f" || type(self.reference) == int || {ends_as_a_size('self.reference', binary=True)}",
            lambda self: self.axis not in _BINARY_AXES or re.fullmatch(BINARY_SIZE_PATTERN, str(self.reference)),
            only_if_new=True,
        ),
        *(_is_a_word_of(name) for name, axis in AXES.items() if axis.compared and _words_of(name)),
    )

    @classmethod
    def tidied(cls, written: Any) -> Any:
        """The reference is spelt like the values of its axis."""
        rule = super().tidied(written)
        if not (isinstance(rule, dict) and "reference" in rule and (axis := str(rule.get("axis"))) in AXES):
            return rule
        return rule | {"reference": Where.tidied({axis: rule["reference"]})[axis]}

    @property
    def reference_value(self) -> int | str:
        """The reference as a point's key holds it."""
        return round(parse_quantity(self.reference)) if self.axis in _SIZE_AXES else self.reference
