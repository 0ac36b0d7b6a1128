"""What each of CBT's runs comes to, and how runs fold back into workloads with lists."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from cephbench.api.base import Json, grouped
from cephbench.api.units import format_duration, size_text
from cephbench.cli.importing.output import as_name
from cephbench.plan.points import MAX_POINTS

_MAX_VALUES = 32
# The axes, in the order in which they are folded.
_AXES: tuple[str, ...] = (
    "concurrency",
    "objectSizes",
    "blockSizes",
    "clients",
    "readPercent",
    "skews",
    "streamBytesPerSecond",
)
_AXES += ("offeredOpsPerSecond", "pools")
_OF_WORKLOAD = ("pools", "clients", "concurrency", "offeredOpsPerSecond")
_Box = dict[str, tuple[object, ...]]


@dataclass(frozen=True)
class CbtLoad:
    """One point. Fields are named as in a workload."""

    layer: str
    operation: str
    pool: str
    clients: int
    concurrency: int
    duration: int
    warmup: int = 0
    data_set: int | None = None
    # This is multiplied by the plan's iterations.
    loops: int = 1
    fault: Json | None = None
    # The layer's own fields and any offered load, with one value for each axis.
    fields: Json = field(default_factory=dict)


def _fold(boxes: list[_Box], axis: str) -> list[_Box]:
    """Joins those that differ on this axis alone, so that no combination is gained or lost."""
    groups = grouped(boxes, lambda box: (repr({key: box[key] for key in box if key != axis}), axis in box))
    folded = []
    for group in groups.values():
        values = tuple(dict.fromkeys(value for box in group for value in box.get(axis, ())))
        parts = [values[start : start + _MAX_VALUES] for start in range(0, len(values), _MAX_VALUES)]
        folded += [group[0] | {axis: part} for part in parts] or group[:1]
    return folded


def _cut(box: _Box, most: int) -> Iterator[_Box]:
    """Cuts a box into parts of at most so many points, by halving the longest list. A curve of depths is cut last."""
    if math.prod(map(len, box.values())) <= max(most, 1):
        yield box
        return
    axis, values = max(
        box.items(), key=lambda item: len(item[1]) if item[0] != "concurrency" else min(len(item[1]), 1.5)
    )
    for half in (values[: len(values) // 2], values[len(values) // 2 :]):
        yield from _cut(box | {axis: half}, most)


def _box(load: CbtLoad) -> _Box:
    axes = {"pools": load.pool, "clients": load.clients, "concurrency": load.concurrency, "operations": load.operation}
    axes |= {key: value for key, value in load.fields.items() if key in _AXES}
    return {axis: (value,) for axis, value in axes.items()}


def _shared(load: CbtLoad, repetitions: int) -> Json:
    """The fields that are no axis, and so are the same for all points of a workload."""
    shared = {
        load.layer: {key: value for key, value in load.fields.items() if key not in _AXES},
        "dataSet": load.data_set and size_text(load.data_set),
        "faults": load.fault and [load.fault],
        "warmup": format_duration(load.warmup),
        "duration": format_duration(load.duration),
        "repetitions": repetitions * load.loops,
    }
    return {key: value for key, value in shared.items() if value is not None}


def _workloads(alike: list[CbtLoad], repetitions: int, most_trials: int) -> Iterator[Json]:
    layer, shared, boxes = alike[0].layer, _shared(alike[0], repetitions), list(map(_box, alike))
    of_layer, most = shared.pop(layer), min(MAX_POINTS, most_trials // shared["repetitions"])
    for axis in (*_AXES, "operations"):
        boxes = _fold(boxes, axis)
    for box in (part for whole in boxes for part in _cut(whole, most)):
        lists = {key: list(values) for key, values in box.items()}
        outer = {key: lists.pop(key) for key in _OF_WORKLOAD if key in lists}
        yield {layer: lists | of_layer, **outer, **shared}


def with_whole_curves(loads: list[CbtLoad]) -> list[CbtLoad]:
    """Where the data grows with the depth, all depths get that of the deepest, and so fit into one workload."""
    found = []
    for curve in grouped(loads, lambda load: repr(replace(load, concurrency=0, data_set=None))).values():
        if len({load.concurrency for load in curve}) == len(curve) and all(load.data_set for load in curve):
            largest = max(load.data_set or 0 for load in curve)
            found += [replace(load, data_set=largest) for load in curve]
        else:
            found += curve
    return found


def fold(parts: Iterable[tuple[str, str, list[CbtLoad]]], repetitions: int, most_trials: int) -> list[tuple[str, Json]]:
    """The fewest workloads that hold exactly the points of each named part of the plan, and fit into a benchmark."""
    workloads = [
        (path, {"name": as_name(name), **workload})
        for name, path, loads in parts
        for alike in grouped(loads, lambda load: repr(_shared(load, repetitions))).values()
        for workload in _workloads(alike, repetitions, most_trials)
    ]
    for name, namesakes in grouped((workload for _, workload in workloads), lambda each: each["name"]).items():
        if len(namesakes) > 1:
            for number, workload in enumerate(namesakes, 1):
                # as_name leaves no dot, so this cannot meet another name.
                workload["name"] = f"{name}.{number}"
    return workloads
