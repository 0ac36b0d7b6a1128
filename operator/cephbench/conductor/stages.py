"""Groups the points by how full they want the OSDs, and shares out the room within each group."""

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from cephbench.analysis.data_use import Media
from cephbench.analysis.victims import growth_on_survivors
from cephbench.conductor.capacity import Shape, Space, size_data_sets
from cephbench.conductor.errors import RunFailed
from cephbench.conductor.faults import refused
from cephbench.conductor.media import read_media
from cephbench.conductor.pools import Pool
from cephbench.conductor.site import Site
from cephbench.conductor.topology import await_usage, eligible
from cephbench.conductor.waiting import Wait
from cephbench.protocol.measurement import Measurement, Point

# The ballast stops this far under the level, and the trials' own data gets this much: shares of an OSD.
UNDER_LEVEL, _ROOM_AT_LEVEL = 0.015, 0.035
# What a survivor may come to hold by recovery.
_FULLEST_SURVIVOR = 0.85


@dataclass(frozen=True)
class Part:
    """The points of one Store, by their indices."""

    # With the room that is theirs.
    site: Site
    shapes: dict[int, Shape]


@dataclass(frozen=True)
class Stage:
    fill_percent: int
    # The pool whose rule the ballast gets.
    ballast_like: Pool | None
    foreground: Part
    background: Part
    # By pool. Empty in RAM.
    media: Mapping[str, Media]


def trial_order(points: Sequence[Point], seed: int) -> Iterator[tuple[int, int]]:
    """Point and repetition. Shuffled, so that a drift of the cluster does not pass for a difference."""
    for repetition in range(max((point.repetitions for point in points), default=0)):
        due = [index for index, point in enumerate(points) if repetition < point.repetitions and not point.key.beside]
        random.Random(f"{seed}/{repetition}").shuffle(due)
        yield from ((index, repetition) for index in due)


async def plan_stages(site: Site, measurement: Measurement, wait: Wait) -> list[Stage]:
    """Those without ballast first, and then for each device class the levels in ascending order."""
    points, groups = measurement.points, dict[tuple[str, int, bool], list[int]]()
    for index, point in enumerate(points):
        if not point.key.beside:
            level, kind = point.key.fill_percent or 0, site.pools[point.key.pool].plan.device_class
            # A level of 0 has no ballast, but as little data as the levels that it is compared with.
            groups.setdefault((kind or "" if level else "", level, point.key.fill_percent is not None), []).append(
                index
            )
    if not site.ours and any(level for _, level, _ in groups):
        raise RunFailed("ClusterMismatch", "a cluster that is not ours is never filled: remove fillPercent")
    sizes = {osd: df["kb"] * 1024 for osd, df in (await await_usage(site.ceph, list(site.osds), wait)).items()}
    stages, likes, media = [], dict[str, Pool](), await read_media(site, measurement)
    for (kind, level, tight), indices in sorted(groups.items()):
        like = likes.setdefault(kind, site.pools[points[indices[0]].key.pool]) if level else None
        behind = [other for index in indices if (other := points[index].alongside) is not None]
        room = _room(site, [points[index] for index in indices + behind], sizes, tight=tight)
        shared = replace(site, room={osd: space / (2 if behind else 1) for osd, space in room.items()})
        # The two would give their pools the same names.
        parts = _part(shared, points, indices, media), _part(replace(shared, swaps_pools=False), points, behind, media)
        stages.append(Stage(level, like, *parts, media))
    return stages


def _room(site: Site, points: Sequence[Point], sizes: Space, *, tight: bool) -> Space:
    growth = max(_growth(site, point) for point in points)
    if tight:
        return {osd: size * _ROOM_AT_LEVEL for osd, size in sizes.items()}
    cut = max(site.fill_limit - _FULLEST_SURVIVOR / growth, 0)
    return {osd: room - cut * sizes[osd] for osd, room in site.room.items()}


def _growth(site: Site, point: Point) -> float:
    """Of the data on a survivor, by the point's fault. Every pool's data is rebuilt, not only its own."""
    fault = point.fault
    if not (fault and fault.osd_down and fault.osd_down.recover):
        return 1
    growths = {}
    for name, pool in site.pools.items():
        hosts = {osd.id: osd.host for osd in eligible(site.maker.osds, site.maker.root, pool.plan.device_class)}
        growths[name] = growth_on_survivors(pool.plan, hosts, fault.osd_down.count)
    if growths[point.key.pool] is None:
        raise refused(
            fault, f"pool {point.key.pool} has no spare OSD to recover to: add OSDs or hosts, or drop recover"
        )
    growth = max(filter(None, growths.values()))
    if (fill := (point.key.fill_percent or 0) * growth) > 100 * _FULLEST_SURVIVOR:
        raise refused(fault, f"recovery would leave OSDs {fill:.0f}% full: lower fillPercent, or add OSDs")
    return growth


def _part(site: Site, points: Sequence[Point], indices: Sequence[int], media: Mapping[str, Media]) -> Part:
    layouts = {name: pool.layout for name, pool in site.pools.items()}
    try:
        shapes = size_data_sets([points[index] for index in indices], layouts, site.room, media) if indices else []
    except RunFailed as problem:
        needs = str(problem).partition(" before an OSD")[0]
        if not site.ours:
            within = f"within the cluster's maxBytes and before an OSD is {site.fill_limit:.0%} full"
            mend = "lower dataSet, concurrency, clients or the object size, or have the admin raise maxBytes"
            raise RunFailed(problem.reason, f"{needs} {within}: {mend}") from None
        if points[indices[0]].key.fill_percent is None:
            raise
        within = f"in the {_ROOM_AT_LEVEL:.1%} of each OSD that fillPercent leaves for it"
        mend = "lower dataSet, concurrency, clients or the object size, or use larger OSDs"
        raise RunFailed(problem.reason, f"{needs} {within}: {mend}") from None
    return Part(site, dict(zip(indices, shapes, strict=True)))
