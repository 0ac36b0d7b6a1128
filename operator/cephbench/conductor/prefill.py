"""How long it may take to write the data that trials find in place."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

from cephbench.api.units import MIB, format_duration
from cephbench.conductor.capacity import Shape, is_kept, left
from cephbench.conductor.errors import RunFailed
from cephbench.conductor.stages import Part, Stage
from cephbench.protocol.measurement import Measurement, Point

# For the run's timeout, which is a backstop.
_SLOWEST_BYTES_PER_SECOND, _SLOWEST_OBJECTS_PER_SECOND = 10 * MIB, 100
# A write waits for the slowest of its copies, and so for a whole turn of some disk.
_SPINDLE_WRITE_SECONDS = 0.01


def _fills(part: Part, points: Sequence[Point]) -> Iterator[tuple[Shape, int]]:
    """Each set that is written beforehand, and at most how often."""
    runs = Counter[Shape]()
    for index, shape in part.shapes.items():
        if is_kept(points[index]) or shape.prefilled:
            runs[shape] += points[index].runs
    footprints = {shape: shape.footprint(part.site.pools[shape.pool].layout) for shape in part.shapes.values()}
    kept = {shape for index, shape in part.shapes.items() if is_kept(points[index])}
    rest = left(part.site.room, (footprints[shape] for shape in kept))
    tightest = [rest, *(left(rest, [footprints[shape]]) for shape in footprints.keys() - kept)]
    take_turns = any(space < 0 for room in tightest for space in room.values())
    return ((shape, count if take_turns or shape.prefilled else 1) for shape, count in runs.items())


def _all_fills(stages: Sequence[Stage], points: Sequence[Point]) -> list[tuple[Shape, int]]:
    return [fill for stage in stages for part in (stage.foreground, stage.background) for fill in _fills(part, points)]


def longest_seconds(stages: Sequence[Stage], points: Sequence[Point]) -> int:
    def seconds(shape: Shape) -> float:
        each = shape.object_bytes / _SLOWEST_BYTES_PER_SECOND + 1 / _SLOWEST_OBJECTS_PER_SECOND
        return shape.objects * shape.clients * each

    return math.ceil(sum(seconds(shape) * times for shape, times in _all_fills(stages, points)))


def check_time_limit(stages: Sequence[Stage], measurement: Measurement) -> None:
    """Spares the spindles of an existing cluster a prefill that its time limit is sure to cut short."""
    if measurement.cluster:
        return
    spinning, limits = {pool for stage in stages for pool, m in stage.media.items() if m.spindles}, measurement.limits
    objects = sum(s.objects * s.clients for s, _ in _all_fills(stages, measurement.points) if s.pool in spinning)
    if (seconds := round(objects * _SPINDLE_WRITE_SECONDS / limits.max_in_flight)) > limits.max_duration:
        raise RunFailed(
            "DataSetTooLarge",
            f"the {objects} objects that keep reads out of the drives' caches take at least {format_duration(seconds)}"
            f" to write, and the policy's maxDuration is {format_duration(limits.max_duration)}: read small blocks"
            " from rbd images, use fewer sizes and counts of clients, or have the admin raise it",
        )
