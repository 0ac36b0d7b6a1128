"""How long it may take to write the data that trials find in place."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from cephbench.analysis.findings.data_use import PoolMedia
from cephbench.api.units import MIB, format_duration
from cephbench.conductor.data.data_sets import DataSetManager
from cephbench.conductor.data.fill_levels import FillLevel
from cephbench.conductor.data.sizing import is_kept, left
from cephbench.conductor.drivers.data_set import DataSetSpec
from cephbench.conductor.runtime.errors import RunFailed
from cephbench.protocol.measurement import Measurement, Point

# These rates set the run's timeout, which is only a last resort.
_SLOWEST_BYTES_PER_SECOND, _SLOWEST_OBJECTS_PER_SECOND = 10 * MIB, 100
# A write waits for the slowest of its copies, and so for a whole turn of some disk.
_SPINDLE_WRITE_SECONDS = 0.01


def _fills(manager: DataSetManager, points: Sequence[Point]) -> Iterator[tuple[DataSetSpec, int]]:
    """Each set that is written beforehand, and at most how often."""
    runs = Counter[DataSetSpec]()
    for index, spec in manager.specs.items():
        if is_kept(points[index]) or spec.prefilled:
            runs[spec] += points[index].runs + (not points[index].key.concurrency)
    footprints = {spec: spec.footprint(manager.prepared.pools[spec.pool].layout) for spec in manager.specs.values()}
    kept = {spec for index, spec in manager.specs.items() if is_kept(points[index])}
    rest = left(manager.prepared.room, (footprints[spec] for spec in kept))
    tightest = [rest, *(left(rest, [footprints[spec]]) for spec in footprints.keys() - kept)]
    take_turns = any(space < 0 for room in tightest for space in room.values())
    return ((spec, count if take_turns or spec.prefilled or spec.used_up else 1) for spec, count in runs.items())


def _all_fills(levels: Sequence[FillLevel], points: Sequence[Point]) -> list[tuple[DataSetSpec, int]]:
    managers = (manager for level in levels for manager in (level.foreground, level.background))
    return [fill for manager in managers for fill in _fills(manager, points)]


def longest_seconds(levels: Sequence[FillLevel], points: Sequence[Point], ageing_bytes: float = 0) -> int:
    def seconds(spec: DataSetSpec) -> float:
        each = spec.object_bytes / _SLOWEST_BYTES_PER_SECOND + 1 / _SLOWEST_OBJECTS_PER_SECOND
        return spec.objects * spec.clients * each

    fills = sum(seconds(spec) * times for spec, times in _all_fills(levels, points))
    return math.ceil(fills + ageing_bytes / _SLOWEST_BYTES_PER_SECOND)


def check_time_limit(levels: Sequence[FillLevel], measurement: Measurement, media: Mapping[str, PoolMedia]) -> None:
    """Spares the spindles of an existing cluster a prefill that its time limit is sure to cut short."""
    if measurement.cluster:
        return
    spinning, limits = {pool for pool, under in media.items() if under.spindles}, measurement.limits
    objects = sum(s.objects * s.clients for s, _ in _all_fills(levels, measurement.points) if s.pool in spinning)
    if (seconds := round(objects * _SPINDLE_WRITE_SECONDS / limits.max_in_flight)) > limits.max_duration:
        raise RunFailed(
            "DataSetTooLarge",
            f"the {objects} objects that keep reads out of the drives' caches take at least {format_duration(seconds)}"
            f" to write, and the policy's maxDuration is {format_duration(limits.max_duration)}: read small blocks"
            " from rbd images, use fewer sizes and counts of clients, or have the admin raise it",
        )
