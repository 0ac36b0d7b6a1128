"""Shares out the room among the points that want the OSDs equally full."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from cephbench.analysis.findings.data_use import PoolMedia
from cephbench.conductor.ceph.osds import await_usage, eligible
from cephbench.conductor.ceph.pool_layout import Space
from cephbench.conductor.ceph.pools import CephPool
from cephbench.conductor.cluster import PreparedCluster
from cephbench.conductor.data.media import read_media
from cephbench.conductor.data.sizing import DataSetTooLarge, size_data_sets
from cephbench.conductor.drivers.data_set import DataSetSpec
from cephbench.conductor.runtime.errors import RunFailed, fault_refused
from cephbench.conductor.runtime.waiting import Wait
from cephbench.plan.fault_targets import growth_on_survivors
from cephbench.protocol.measurement import Measurement, Point
from cephbench.scheduling.trials import points_by_level

# The ballast stops this far under the level, and the trials' own data gets this much: shares of an OSD.
UNDER_LEVEL, _ROOM_AT_LEVEL = 0.015, 0.035
# What a survivor may come to hold by recovery.
_FULLEST_SURVIVOR = 0.85


@dataclass(frozen=True)
class LoadGroup:
    """The points of one DataSetManager, by their indices."""

    # Its room is the group's share.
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


async def plan_fill_levels(prepared: PreparedCluster, measurement: Measurement, wait: Wait) -> list[FillLevel]:
    points, groups = measurement.points, points_by_level(measurement)
    if not prepared.ours and any(level for _, level, _ in groups):
        raise RunFailed("ClusterMismatch", "a cluster that is not ours is never filled: remove fillPercent")
    sizes = {osd: df["kb"] * 1024 for osd, df in (await await_usage(prepared.ceph, list(prepared.osds), wait)).items()}
    levels, likes, media = [], dict[str, CephPool](), await read_media(prepared, measurement)
    for (kind, level, tight), indices in groups.items():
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
    """The factor by which the fault grows a survivor's data. Every pool's data is rebuilt, not only its own."""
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
    except DataSetTooLarge as problem:
        if not prepared.ours:
            within = f"within the cluster's maxBytes and before an OSD is {prepared.fill_limit:.0%} full"
            remedy = "lower dataSet, concurrency, clients or the object size, or have the admin raise maxBytes"
            raise DataSetTooLarge(problem.shortfall, within, remedy) from None
        if points[indices[0]].key.fill_percent is None:
            raise
        within = f"in the {_ROOM_AT_LEVEL:.1%} of each OSD that fillPercent leaves for it"
        remedy = "lower dataSet, concurrency, clients or the object size, or use larger OSDs"
        raise DataSetTooLarge(problem.shortfall, within, remedy) from None
    return LoadGroup(prepared, dict(zip(indices, specs, strict=True)))
