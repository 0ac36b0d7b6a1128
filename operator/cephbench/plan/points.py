"""Expands workloads into points."""

import itertools
import math
from collections.abc import Mapping, Sequence

from cephbench.api.refusal import Refusal, for_each
from cephbench.api.spec.benchmark import BenchmarkSpec
from cephbench.api.spec.engines.common import Axes
from cephbench.api.spec.workloads import Workload
from cephbench.api.status.results import PointKey, describe
from cephbench.api.units import format_duration, format_size
from cephbench.plan import lengths
from cephbench.plan.checks.workloads import check_workload
from cephbench.plan.options.allowed import ResolvedOptions
from cephbench.protocol.measurement import Point
from cephbench.workloads import ladder
from cephbench.workloads.registry import KINDS, kinds_in

MAX_POINTS = 1000
MAX_TRIALS = 5000


def _axes(spec: BenchmarkSpec, workload: Workload, operation: str, client_nodes: int) -> Axes:
    in_background = any(other.alongside == workload.name for other in spec.workloads)
    return {
        "engine": [workload.engine],
        **workload.layer.axes(operation),
        "clients": workload.clients or [client_nodes],
        "concurrency": lengths.depths(
            workload, in_ram=spec.in_ram, in_background=in_background, shared=spec.joins_cluster
        ),
        "offered_ops_per_second": workload.offered_ops_per_second or [None],
        "fill_percent": workload.fill_percent or [None],
        "fault": [fault.name for fault in workload.faults or ()] or [None],
    }


def _count(spec: BenchmarkSpec, workload: Workload) -> int:
    sweeps = (_axes(spec, workload, operation, 1) for operation in workload.layer.operations)
    return len(spec.pools_of(workload)) * sum(math.prod(map(len, axes.values())) for axes in sweeps)


def _keys(spec: BenchmarkSpec, workload: Workload, client_nodes: int) -> list[PointKey]:
    return [
        PointKey.model_validate(
            {"workload": workload.name, "pool": pool, "operation": operation, **dict(zip(axes, values, strict=True))}
        )
        for pool in spec.pools_of(workload)
        for operation in workload.layer.operations
        for axes in [_axes(spec, workload, operation, client_nodes)]
        for values in itertools.product(*axes.values())
    ]


def expand(spec: BenchmarkSpec, client_nodes: int, options: ResolvedOptions) -> list[Point]:
    # The points are counted before any is expanded, so that a huge sweep is refused at once.
    counts = [_count(spec, workload) * (2 if workload.alongside else 1) for workload in spec.workloads]
    trials = sum(
        count * (workload.repetitions or lengths.REPETITIONS)
        for count, workload in zip(counts, spec.workloads, strict=True)
    )
    if sum(counts) > MAX_POINTS or trials > MAX_TRIALS:
        problem = (
            f"these come to {sum(counts)} points and {trials} trials, and the limits are {MAX_POINTS} and"
            f" {MAX_TRIALS}: shorten a list, or split the benchmark"
        )
        raise Refusal("TooLarge", "spec.workloads", problem)

    points: list[Point] = []

    def add(path: str, workload: Workload) -> None:
        check_workload(spec, workload, path, options)
        background = _background(spec, workload, path, client_nodes)
        for key in _keys(spec, workload, client_nodes):
            point = lengths.with_usual_depth(point_of(workload, key, in_ram=spec.in_ram), workload)
            _check_data_set(point, path)
            _check_lengths(workload, point, path)
            if background:
                beside = background.key.replace(
                    beside=describe(point.key), fill_percent=key.fill_percent, fault=key.fault
                )
                pair = point.replace(alongside=len(points) + 1), _in_step(background.replace(key=beside), point)
                points.extend(pair)
            else:
                points.append(point)

    for_each(kinds_in(spec), lambda each: add(*each[:2]))
    return points


def least_data(point: Point) -> int:
    """What one client has in flight, and so the least that it can work within."""
    return KINDS[point.key.engine].least_data(point.for_sizing)


def _check_lengths(workload: Workload, point: Point, path: str) -> None:
    if not point.stopping and (workload.precision_percent or workload.max_duration):
        field = "maxDuration" if workload.max_duration else "precisionPercent"
        raise Refusal("InvalidSpec", f"{path}.{field}", "no length of this workload is left to the run: remove it")
    if point.least_seconds > point.most_seconds:
        least = format_duration(math.ceil(point.least_seconds))
        problem = f"a point's trials take at least {least}: raise it, or state shorter or fewer ones"
        raise Refusal("InvalidSpec", f"{path}.maxDuration", problem)


def _check_data_set(point: Point, path: str) -> None:
    if point.depth < (fewest := KINDS[point.key.engine].least_concurrency(point)):
        problem = f"{point.depth} in flight cannot keep all parts of a client's data busy: give {fewest} or more"
        raise Refusal("InvalidSpec", f"{path}.concurrency", problem)
    if point.data_set_bytes and point.data_set_bytes < (least := least_data(point)):
        problem = (
            f"{format_size(point.data_set_bytes)} cannot hold what a client has in flight at {describe(point.key)}:"
            f" use at least {format_size(least)}"
        )
        raise Refusal("InvalidSpec", f"{path}.dataSet", problem)


def _background(spec: BenchmarkSpec, workload: Workload, path: str, client_nodes: int) -> Point | None:
    if not workload.alongside:
        return None
    other = next((each for each in spec.workloads if each.name == workload.alongside), None)
    if other is None or other is workload:
        problem = "it must name another workload in spec.workloads"
    elif (count := _count(spec, other)) != 1:
        problem = f"workload {other.name} has {count} points: give each of its lists, and its pools, one value"
    elif other.alongside or other.faults or other.fill_percent or other.steady_state:
        remedy = f"remove alongside, faults, fillPercent and steadyState from {other.name}"
        problem = f"this one sets the conditions: {remedy}"
    elif tools := [kind for each in (workload, other) if not (kind := KINDS[each.engine]).times_operations]:
        problem = f"{tools[0].title} cannot be held to another load's window: use the default engine in both"
    else:
        return point_of(other, _keys(spec, other, client_nodes)[0], in_ram=spec.in_ram)
    raise Refusal("InvalidSpec", f"{path}.alongside", problem)


def _in_step(background: Point, point: Point) -> Point:
    shared = ("warmup_seconds", "duration_seconds", "length_stated", "repetitions", "stopping", "fault", "steady_state")
    return background.replace(profile=None, **{name: getattr(point, name) for name in shared})


def points_of_keys(spec: BenchmarkSpec, keys: Mapping[int, PointKey]) -> list[Point]:
    """The points of a run that has ended, by their indices: no plan outlives its run."""
    below = (each for own in spec.workloads if own.ladder for each in ladder.workloads_below(own).values())
    workloads = {workload.name: workload for workload in (*below, *spec.workloads)}
    points: list[Point] = []
    for index in range(min(max(keys, default=-1) + 1, MAX_POINTS)):
        # A point that had no trial only holds its place.
        key = keys.get(index) or keys[max(keys)]
        if key.workload not in workloads:
            raise ValueError("the records are not those of its spec")
        point = point_of(workloads[key.workload], key, in_ram=spec.in_ram)
        points.append(_in_step(point, points[-1]) if key.beside and points else point)
    return points


def point_of(workload: Workload, key: PointKey, *, in_ram: bool) -> Point:
    point = Point(
        key=key,
        data_set_bytes=workload.data_set,
        drop_cache=workload.cache == "Drop",
        verify=workload.verify,
        compressible_percent=workload.compressible_percent,
        warmup_seconds=0,
        duration_seconds=0,
        length_stated=bool(workload.duration or workload.steady_state),
        repetitions=0,
        layer=workload.layer,
        fault=next((fault for fault in workload.faults or () if fault.name == key.fault), None),
        steady_state=workload.steady_state,
        profile=workload.profile,
    )
    point = lengths.with_lengths(point, workload, in_ram=in_ram)
    return point if key.concurrency else lengths.with_most_concurrency(point)


def longest_trial_seconds(workload: Workload, *, in_ram: bool) -> float:
    axes = ((operation, workload.layer.axes(operation)) for operation in workload.layer.operations)
    common = {"workload": workload.name, "pool": "", "engine": workload.engine, "clients": 1, "concurrency": 1}
    keys = (
        PointKey.model_validate(common | {"operation": operation} | {name: values[0] for name, values in own.items()})
        for operation, own in axes
    )
    return max(point_of(workload, key, in_ram=in_ram).longest_trial_seconds for key in keys)


def count_trials(points: Sequence[Point]) -> int:
    return sum(point.repetitions for point in points)
