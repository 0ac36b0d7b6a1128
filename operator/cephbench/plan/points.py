"""Expands workloads into points."""

import itertools
import math
from collections.abc import Sequence

from cephbench.api.benchmark import BenchmarkSpec
from cephbench.api.refusal import Refusal
from cephbench.api.results import PointKey
from cephbench.api.units import MIB, format_size
from cephbench.api.workloads import Workload
from cephbench.plan.options import Options, osd_size_option
from cephbench.protocol.measurement import Point

MAX_POINTS = 1000
MAX_TRIALS = 5000
PAUSE_SECONDS = 2


def expand(spec: BenchmarkSpec, client_nodes: int, options: Options) -> list[Point]:
    axes: list[tuple[Sequence[object], ...]] = [
        (
            workload.pools or spec.pool_names,
            workload.rados.operations,
            workload.rados.object_sizes,
            workload.clients or [client_nodes],
            workload.concurrency,
        )
        for workload in spec.workloads
    ]
    # Counted before anything is expanded, so that a huge sweep is refused at once.
    counts = [math.prod(map(len, lists)) for lists in axes]
    trials = sum(count * workload.repetitions for count, workload in zip(counts, spec.workloads, strict=True))
    if sum(counts) > MAX_POINTS or trials > MAX_TRIALS:
        problem = (
            f"these come to {sum(counts)} points and {trials} trials, and the limits are {MAX_POINTS} and"
            f" {MAX_TRIALS}: shorten a list, or split the benchmark"
        )
        raise Refusal("TooLarge", "spec.workloads", problem)

    largest_write = osd_size_option(options, "osd_max_write_size", 90, least=4) * MIB
    points = []
    for index, (workload, lists) in enumerate(zip(spec.workloads, axes, strict=True)):
        _check_sizes(workload, f"spec.workloads[{index}]", largest_write)
        points += [_point(workload, *values) for values in itertools.product(*lists)]
    return points


def _point(workload: Workload, *values: object) -> Point:
    axes = dict(zip(("pool", "operation", "object_size_bytes", "clients", "concurrency"), values, strict=True))
    key = PointKey.model_validate({"workload": workload.name, "engine": workload.rados.engine, **axes})
    return point_of(workload, key)


def point_of(workload: Workload, key: PointKey) -> Point:
    return Point(
        key=key,
        data_set_bytes=workload.data_set,
        drop_cache=workload.cache == "Drop",
        verify=workload.verify,
        warmup_seconds=workload.warmup,
        duration_seconds=workload.duration,
        repetitions=workload.repetitions,
    )


def _check_sizes(workload: Workload, path: str, largest_write: int) -> None:
    size, depth = max(workload.rados.object_sizes), max(workload.concurrency)
    if size > largest_write:
        problem = (
            f"OSDs refuse a write of {format_size(size)}: use at most {format_size(largest_write)}, or raise"
            " osd_max_write_size (in MiB) under spec.cluster.config.global"
        )
        raise Refusal("InvalidSpec", f"{path}.rados.objectSizes", problem)
    if workload.data_set and workload.data_set < size * depth:
        problem = (
            f"{format_size(workload.data_set)} cannot hold the {depth} objects of {format_size(size)} that a client"
            f" has in flight: use at least {format_size(size * depth)}"
        )
        raise Refusal("InvalidSpec", f"{path}.dataSet", problem)


def count_trials(points: list[Point]) -> int:
    return sum(point.repetitions for point in points)


def estimate_seconds(points: list[Point]) -> int:
    return math.ceil(sum((p.warmup_seconds + p.duration_seconds + PAUSE_SECONDS) * p.repetitions for p in points))


def default_run_timeout(points: list[Point]) -> float:
    """A backstop, not an estimate: the conductor has its own deadline for each step."""
    slow_prefill_rate = 10 * MIB
    prefills = sum(
        (600 + (point.data_set_bytes or 0) * point.key.clients / slow_prefill_rate) * point.repetitions
        for point in points
        if point.key.operation != "write"
    )
    return 600 + 3 * estimate_seconds(points) + prefills
