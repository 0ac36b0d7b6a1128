"""Shares out the room among the points that want the OSDs equally full."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from cephbench.conductor.ceph.osds import await_usage
from cephbench.conductor.ceph.pool_layout import Space
from cephbench.conductor.cluster import PreparedCluster
from cephbench.conductor.data.ballast import Ballast
from cephbench.conductor.data.data_sets import DataSetManager
from cephbench.conductor.data.sizing import DataSetTooLarge, size_data_sets
from cephbench.conductor.drivers.data_set import DataSetSpec
from cephbench.conductor.runtime.agent_pool import AgentPool
from cephbench.conductor.runtime.errors import RunFailed, fault_refused
from cephbench.conductor.runtime.waiting import Wait
from cephbench.plan.fault_targets import growth_on_survivors
from cephbench.protocol.measurement import Point
from cephbench.scheduling.trials import points_by_level

# The ballast stops this far under the level, and the trials' own data gets this much: shares of an OSD.
UNDER_LEVEL, _ROOM_AT_LEVEL = 0.015, 0.035
# What a survivor may come to hold by recovery.
_FULLEST_SURVIVOR = 0.85


@dataclass(frozen=True)
class FillLevel:
    fill_percent: int
    # The levels of one device class share theirs.
    ballast: Ballast | None
    foreground: DataSetManager
    background: DataSetManager
    osd_bytes: Space

    def manager_of(self, index: int) -> DataSetManager:
        return self.foreground if index in self.foreground.specs else self.background


async def plan_fill_levels(prepared: PreparedCluster, agent_pool: AgentPool, wait: Wait) -> list[FillLevel]:
    measurement = prepared.measurement
    points, agents, groups = measurement.points, measurement.agents, points_by_level(measurement)
    if not prepared.built_for_run and any(fullness.percent for fullness in groups):
        raise RunFailed("ClusterMismatch", "a cluster that is not ours is never filled: remove fillPercent")
    sizes = {osd: df["kb"] * 1024 for osd, df in (await await_usage(prepared.ceph, list(prepared.osds), wait)).items()}
    levels, ballasts = list[FillLevel](), dict[str, Ballast]()
    for (device_class, percent, stated), of_level in groups.items():
        if not (indices := [index for index in of_level if not points[index].key.on_volumes]):
            continue
        like = prepared.pools[points[indices[0]].key.pool]
        ballast = ballasts.setdefault(device_class, Ballast(prepared, agent_pool, like)) if percent else None
        behind = [other for index in indices if (other := points[index].alongside) is not None]
        ahead = min((points[index].key.clients for index in indices if points[index].alongside is not None), default=0)
        room = _room(prepared, [points[index] for index in indices + behind], sizes, tight=stated)
        shared = replace(prepared, room={osd: space / (2 if behind else 1) for osd, space in room.items()})
        label = f"s{len(levels)}" if levels else ""
        foreground = DataSetManager(shared, _sized(shared, indices), agent_pool, agents, label)
        # Only one of the two may swap pools, since they would give them the same names.
        shared = replace(shared, swaps_pools=False)
        background = DataSetManager(shared, _sized(shared, behind), agent_pool, agents[ahead:], f"{label}b")
        levels.append(FillLevel(percent, ballast, foreground, background, sizes))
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
        hosts = {osd.id: osd.place_in(pool.plan.failure_domain) for osd in prepared.pool_factory.usable(pool.plan)}
        growths[name] = growth_on_survivors(pool.plan, hosts, fault.osd_down.count)
    if growths[point.key.pool] is None:
        remedy = "add OSDs or hosts, or drop recover"
        raise fault_refused(fault, f"pool {point.key.pool} has no spare OSD to recover to: {remedy}")
    growth = max(filter(None, growths.values()))
    if (fill := (point.key.fill_percent or 0) * growth) > 100 * _FULLEST_SURVIVOR:
        raise fault_refused(fault, f"recovery would leave OSDs {fill:.0f}% full: lower fillPercent, or add OSDs")
    return growth


def _sized(prepared: PreparedCluster, indices: Sequence[int]) -> dict[int, DataSetSpec]:
    points = [prepared.measurement.points[index] for index in indices]
    layouts = {name: pool.layout for name, pool in prepared.pools.items()}
    try:
        specs = size_data_sets(points, layouts, prepared.room, prepared.media) if points else []
    except DataSetTooLarge as problem:
        if not prepared.built_for_run:
            within = f"within the cluster's maxBytes and before an OSD is {prepared.fill_limit:.0%} full"
            remedy = "lower dataSet, concurrency, clients or the object size, or have the admin raise maxBytes"
            raise DataSetTooLarge(problem.shortfall, within, remedy) from None
        if points[0].key.fill_percent is None:
            raise
        within = f"in the {_ROOM_AT_LEVEL:.1%} of each OSD that fillPercent leaves for it"
        remedy = "lower dataSet, concurrency, clients or the object size, or use larger OSDs"
        raise DataSetTooLarge(problem.shortfall, within, remedy) from None
    return dict(zip(indices, specs, strict=True))
