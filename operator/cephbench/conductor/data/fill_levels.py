"""Groups the points by how full they want the OSDs, and shares out the room within each group."""

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from cephbench.analysis.findings.data_use import PoolMedia
from cephbench.conductor.ceph.osds import await_usage, eligible
from cephbench.conductor.ceph.pool_layout import Space
from cephbench.conductor.ceph.pools import CephPool
from cephbench.conductor.cluster import PreparedCluster
from cephbench.conductor.data.media import read_media
from cephbench.conductor.data.sizing import size_data_sets
from cephbench.conductor.drivers.data_set import DataSetSpec
from cephbench.conductor.runtime.errors import RunFailed, fault_refused
from cephbench.conductor.runtime.waiting import Wait
from cephbench.plan.fault_targets import growth_on_survivors
from cephbench.protocol.measurement import Measurement, Point

# The ballast stops this far under the level, and the trials' own data gets this much: shares of an OSD.
UNDER_LEVEL, _ROOM_AT_LEVEL = 0.015, 0.035
# What a survivor may come to hold by recovery.
_FULLEST_SURVIVOR = 0.85


@dataclass(frozen=True)
class LoadGroup:
    """The points of one Store, by their indices."""

    # With the room that is theirs.
    prepared: PreparedCluster
    specs: dict[int, DataSetSpec]


@dataclass(frozen=True)
class FillLevel:
    fill_percent: int
    # The pool whose rule the ballast gets.
    ballast_like: CephPool | None
    foreground: LoadGroup
    background: LoadGroup
    # By pool. Empty in RAM.
    media: Mapping[str, PoolMedia]


def trial_order(points: Sequence[Point], seed: int) -> Iterator[tuple[int, int]]:
    """Point and repetition. Shuffled, so that a drift of the cluster does not pass for a difference."""
    for repetition in range(max((point.repetitions for point in points), default=0)):
        due = [index for index, point in enumerate(points) if repetition < point.repetitions and not point.key.beside]
        random.Random(f"{seed}/{repetition}").shuffle(due)
        yield from ((index, repetition) for index in due)


async def plan_fill_levels(prepared: PreparedCluster, measurement: Measurement, wait: Wait) -> list[FillLevel]:
    """Those without ballast first, and then for each device class the levels in ascending order."""
    points, groups = measurement.points, dict[tuple[str, int, bool], list[int]]()
    for index, point in enumerate(points):
        if not point.key.beside:
            level, kind = point.key.fill_percent or 0, prepared.pools[point.key.pool].plan.device_class
            # A level of 0 has no ballast, but as little data as the levels that it is compared with.
            groups.setdefault((kind or "" if level else "", level, point.key.fill_percent is not None), []).append(
                index
            )
    if not prepared.ours and any(level for _, level, _ in groups):
        raise RunFailed("ClusterMismatch", "a cluster that is not ours is never filled: remove fillPercent")
    sizes = {osd: df["kb"] * 1024 for osd, df in (await await_usage(prepared.ceph, list(prepared.osds), wait)).items()}
    levels, likes, media = [], dict[str, CephPool](), await read_media(prepared, measurement)
    for (kind, level, tight), indices in sorted(groups.items()):
        like = likes.setdefault(kind, prepared.pools[points[indices[0]].key.pool]) if level else None
        behind = [other for index in indices if (other := points[index].alongside) is not None]
        room = _room(prepared, [points[index] for index in indices + behind], sizes, tight=tight)
        shared = replace(prepared, room={osd: space / (2 if behind else 1) for osd, space in room.items()})
        # The two would give their pools the same names.
        parts = _part(shared, points, indices, media), _part(replace(shared, swaps_pools=False), points, behind, media)
        levels.append(FillLevel(level, like, *parts, media))
    return levels


def _room(prepared: PreparedCluster, points: Sequence[Point], sizes: Space, *, tight: bool) -> Space:
    growth = max(_growth(prepared, point) for point in points)
    if tight:
        return {osd: size * _ROOM_AT_LEVEL for osd, size in sizes.items()}
    cut = max(prepared.fill_limit - _FULLEST_SURVIVOR / growth, 0)
    return {osd: room - cut * sizes[osd] for osd, room in prepared.room.items()}


def _growth(prepared: PreparedCluster, point: Point) -> float:
    """Of the data on a survivor, by the point's fault. Every pool's data is rebuilt, not only its own."""
    fault = point.fault
    if not (fault and fault.osd_down and fault.osd_down.recover):
        return 1
    growths = {}
    for name, pool in prepared.pools.items():
        hosts = {
            osd.id: osd.host
            for osd in eligible(prepared.pool_factory.osds, prepared.pool_factory.root, pool.plan.device_class)
        }
        growths[name] = growth_on_survivors(pool.plan, hosts, fault.osd_down.count)
    if growths[point.key.pool] is None:
        raise fault_refused(
            fault, f"pool {point.key.pool} has no spare OSD to recover to: add OSDs or hosts, or drop recover"
        )
    growth = max(filter(None, growths.values()))
    if (fill := (point.key.fill_percent or 0) * growth) > 100 * _FULLEST_SURVIVOR:
        raise fault_refused(fault, f"recovery would leave OSDs {fill:.0f}% full: lower fillPercent, or add OSDs")
    return growth


def _part(
    prepared: PreparedCluster, points: Sequence[Point], indices: Sequence[int], media: Mapping[str, PoolMedia]
) -> LoadGroup:
    layouts = {name: pool.layout for name, pool in prepared.pools.items()}
    try:
        specs = size_data_sets([points[index] for index in indices], layouts, prepared.room, media) if indices else []
    except RunFailed as problem:
        needs = str(problem).partition(" before an OSD")[0]
        if not prepared.ours:
            within = f"within the cluster's maxBytes and before an OSD is {prepared.fill_limit:.0%} full"
            remedy = "lower dataSet, concurrency, clients or the object size, or have the admin raise maxBytes"
            raise RunFailed(problem.reason, f"{needs} {within}: {remedy}") from None
        if points[indices[0]].key.fill_percent is None:
            raise
        within = f"in the {_ROOM_AT_LEVEL:.1%} of each OSD that fillPercent leaves for it"
        remedy = "lower dataSet, concurrency, clients or the object size, or use larger OSDs"
        raise RunFailed(problem.reason, f"{needs} {within}: {remedy}") from None
    return LoadGroup(prepared, dict(zip(indices, specs, strict=True)))
