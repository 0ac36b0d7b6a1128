"""The lengths and the depth of a point: those that its workload states, and by the medium those that it leaves out."""

import math
from typing import NamedTuple

from cephbench.api.spec.workloads import Workload
from cephbench.api.units import MIB
from cephbench.protocol.measurement import USUAL_CONCURRENCY, Point, Stopping
from cephbench.workloads.registry import KINDS

_PRECISION_PERCENT = 5
REPETITIONS = 3
_MOST_BYTES_IN_FLIGHT = 256 * MIB


class _Defaults(NamedTuple):
    """Seconds. The first three are the least, where the run goes on as needed."""

    write_warmup: float
    read_warmup: float
    window: float
    fixed_window: float
    # The default of maxDuration is the larger of these.
    most: float
    most_for_a_trial: float
    # One load in the search for the knee.
    search_warmup: float
    search_window: float


# RAM has no burst to leave. On real media, flash takes the first writes into a cache, and an OSD's logs start empty.
_IN_RAM, _ON_MEDIA = _Defaults(2, 2, 6, 10, 0, 12, 1, 3), _Defaults(60, 30, 20, 60, 1800, 600, 1.5, 6)
# The warm-up and the window of a load that uses up its data, which has to be written for each second of them.
_USING_UP = 1, 10


def _is_in_ram(workload: Workload, osds_in_ram: bool) -> bool:
    """Volumes count as real media, whatever the run's own OSDs are on."""
    return osds_in_ram and not workload.on_volumes


def fixed_window(workload: Workload, *, in_ram: bool) -> float:
    """The window where it cannot be open, as under a fault, which changes the rate on purpose."""
    return workload.duration or (_IN_RAM if _is_in_ram(workload, in_ram) else _ON_MEDIA).fixed_window


def search_lengths(*, in_ram: bool) -> tuple[float, float]:
    usual = _IN_RAM if in_ram else _ON_MEDIA
    return usual.search_warmup, usual.search_window


def why_no_search(workload: Workload, *, in_background: bool) -> str | None:
    """Why the workload's concurrency cannot be Auto."""
    kind = KINDS[workload.engine]
    limits = (workload.layer.axes(each).get("stream_bytes_per_second", ()) for each in workload.layer.operations)
    if workload.offered_ops_per_second or any(map(any, limits)):
        return "a load with a limited rate has no knee"
    if kind.wears_off(workload):
        return "the cost of its copies passes during a load"
    if workload.faults or workload.alongside or in_background:
        return "rows under faults or beside another load are compared at one depth"
    return None if kind.times_operations else f"{kind.title} cannot be held to a short window"


def depths(workload: Workload, *, in_ram: bool, in_background: bool, shared: bool) -> list[int] | list[None]:
    """None stands for Auto. `shared` says whether the cluster has other users."""
    if isinstance(workload.concurrency, list):
        return workload.concurrency
    if workload.flushes and not workload.concurrency:
        return [KINDS[workload.engine].fewest_writers(workload)]
    is_fixed = _is_in_ram(workload, in_ram) or why_no_search(workload, in_background=in_background)
    usual = USUAL_CONCURRENCY if shared else KINDS[workload.engine].usual_concurrency(workload)
    return [None] if workload.concurrency or not is_fixed else [usual]


def with_usual_depth(point: Point, workload: Workload) -> Point:
    """The depth of a point for which that of its workload would not do, unless the spec states it."""
    form = KINDS[point.key.engine].data_form(point)
    if form.used_up and not point.key.concurrency:
        # A search for the knee would use the data up.
        return point.at_depth(USUAL_CONCURRENCY).replace(most_concurrency=1)
    if workload.concurrency or not point.key.concurrency:
        return point
    # Objects that are sent in parts are large, and the usual depth of them would not fit into OSDs in RAM.
    most = max(_MOST_BYTES_IN_FLIGHT // form.object_bytes, 2) if form.upload_part_bytes else point.depth
    return point.at_depth(min(point.depth, most))


def with_most_concurrency(point: Point) -> Point:
    """The deepest that the engine, the client's memory and a stated dataSet allow."""
    kind = KINDS[point.key.engine]
    most = min(kind.most_concurrency, max(_MOST_BYTES_IN_FLIGHT // max(point.largest_op_bytes, 1), 2))
    while most > 1 and kind.least_data(point.at_depth(most)) > (point.data_set_bytes or math.inf):
        most //= 2
    return point.replace(most_concurrency=most)


def with_lengths(point: Point, workload: Workload, *, in_ram: bool) -> Point:
    in_ram = _is_in_ram(workload, in_ram)
    kind = KINDS[workload.engine]
    usual, steerable = _IN_RAM if in_ram else _ON_MEDIA, kind.times_operations
    if kind.uses_up_data(point.key):
        usual, steerable = usual._replace(write_warmup=_USING_UP[0], fixed_window=_USING_UP[1]), False
    warmup = usual.write_warmup if point.key.read_share < 1 else usual.read_warmup
    if kind.wears_off(workload) and point.key.read_share < 1:
        workload = workload.replace(warmup=workload.warmup or 0, duration=fixed_window(workload, in_ram=in_ram))
        point = point.replace(length_stated=True)
    open_window = workload.duration is None and steerable and not workload.faults and not workload.profile
    stopping = Stopping(
        open_warmup=workload.warmup is None and steerable and not (in_ram or workload.steady_state),
        open_window=open_window,
        open_repetitions=workload.repetitions is None and not workload.faults,
        precision_percent=workload.precision_percent or _PRECISION_PERCENT,
        most_seconds=0,
    )
    fixed = point.replace(
        warmup_seconds=(_IN_RAM.write_warmup if workload.steady_state else warmup)
        if workload.warmup is None
        else workload.warmup,
        duration_seconds=usual.window if open_window else workload.duration or usual.fixed_window,
        repetitions=workload.repetitions or REPETITIONS,
    )
    if not (stopping.open_warmup or stopping.open_window or stopping.open_repetitions):
        return fixed
    point = fixed.replace(stopping=stopping)
    if workload.max_duration:
        return within(point, workload.max_duration)
    default = max(usual.most, usual.most_for_a_trial * point.repetitions)
    if point.open_warmup and not point.open_window:
        # Long windows must not take the time in which the rate is to settle.
        default += point.repetitions * point.duration_seconds
    least = fixed.most_seconds if workload.steady_state else point.least_seconds
    return point.replace(stopping=stopping.replace(most_seconds=max(default, least)))


def within(point: Point, most_seconds: float) -> Point:
    """Under a short maxDuration the least lengths shrink, so that they still leave half of it to spare."""
    assert point.stopping
    point = point.replace(stopping=point.stopping.replace(most_seconds=most_seconds))
    stated = point.replace(
        warmup_seconds=0 if point.open_warmup else point.warmup_seconds,
        duration_seconds=0 if point.open_window else point.duration_seconds,
    ).least_seconds
    if point.least_seconds == stated:
        return point
    share = min(max(most_seconds - stated, 0) / 2 / (point.least_seconds - stated), 1)
    return point.replace(
        warmup_seconds=max(math.floor(point.warmup_seconds * share), 5) if point.open_warmup else point.warmup_seconds,
        duration_seconds=max(math.floor(point.duration_seconds * share), 2)
        if point.open_window
        else point.duration_seconds,
    )
