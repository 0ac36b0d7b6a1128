"""What each of CBT's runs comes to, and how runs fold back into workloads with lists."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from cephbench.api.base import Json, grouped
from cephbench.api.units import format_duration, format_size, parse_size
from cephbench.cli.cbt.keys import as_name
from cephbench.plan.points import MAX_POINTS, MAX_TRIALS

_MAX_VALUES = 32
# In the order in which they are folded.
_AXES = ("objectSizes", "blockSizes", "concurrency", "clients", "readPercent", "streamBytesPerSecond", "pools")
_Box = dict[str, tuple[object, ...]]


@dataclass(frozen=True)
class CbtLoad:
    """One point. Fields are named as in a workload."""

    name: str
    # The part of the plan that it comes from.
    source: str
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
    # The layer's own fields, with one value for each axis.
    fields: Json = field(default_factory=dict)


def size_text(size: int) -> int | str:
    """A size that is exact, and as short as can be."""
    text = format_size(size)
    return text if not text.isdigit() and parse_size(text) == size else size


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
    """Cuts a box into parts of at most so many points, by halving the longest list."""
    if math.prod(map(len, box.values())) <= max(most, 1):
        yield box
        return
    axis, values = max(box.items(), key=lambda item: len(item[1]))
    for half in (values[: len(values) // 2], values[len(values) // 2 :]):
        yield from _cut(box | {axis: half}, most)


def _split(load: CbtLoad, repetitions: int) -> tuple[Json, _Box]:
    axes = {"pools": load.pool, "clients": load.clients, "concurrency": load.concurrency, "operations": load.operation}
    axes |= {key: value for key, value in load.fields.items() if key in _AXES}
    shared = {
        load.layer: {key: value for key, value in load.fields.items() if key not in _AXES},
        "dataSet": load.data_set and size_text(load.data_set),
        "faults": load.fault and [load.fault],
        "warmup": format_duration(load.warmup),
        "duration": format_duration(load.duration),
        "repetitions": repetitions * load.loops,
    }
    return {key: value for key, value in shared.items() if value is not None}, {k: (v,) for k, v in axes.items()}


def fold(loads: Iterable[CbtLoad], repetitions: int) -> list[tuple[str, Json]]:
    """As few workloads as hold exactly these points, each with its source and small enough for one benchmark."""
    groups: dict[str, tuple[CbtLoad, Json, list[_Box]]] = {}
    for load in loads:
        shared, box = _split(load, repetitions)
        groups.setdefault(repr((load.source, shared)), (load, shared, []))[2].append(box)
    workloads = []
    for load, shared, boxes in groups.values():
        for axis in (*_AXES, "operations"):
            boxes = _fold(boxes, axis)
        most = min(MAX_POINTS, MAX_TRIALS // shared["repetitions"])
        for box in (part for whole in boxes for part in _cut(whole, most)):
            lists = {key: list(values) for key, values in box.items()}
            outer = {key: lists.pop(key) for key in ("pools", "clients", "concurrency")}
            rest = {key: value for key, value in shared.items() if key != load.layer}
            workload = {"name": as_name(load.name), load.layer: lists | shared[load.layer], **outer, **rest}
            workloads.append((load.source, workload))
    _number([workload for _, workload in workloads])
    return workloads


def _number(workloads: list[Json]) -> None:
    totals, seen = Counter(workload["name"] for workload in workloads), Counter[str]()
    for workload in workloads:
        if totals[name := workload["name"]] > 1:
            seen[name] += 1
            # as_name leaves no dot, so this cannot meet another name.
            workload["name"] = f"{name}.{seen[name]}"
