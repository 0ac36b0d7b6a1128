"""How long a run takes: at the least, at the most, and before it is given up."""

import math
from collections.abc import Sequence

from cephbench.analysis.findings.cache_rules import SMALLEST_READ_BYTES, TIMES_THE_CACHES
from cephbench.analysis.findings.data_use import DRIVE_CACHE_BYTES, fetched_object_bytes
from cephbench.api.units import MIB
from cephbench.plan.lengths import search_lengths
from cephbench.plan.memory import FULL_OSD
from cephbench.plan.run import RunPlan
from cephbench.protocol.measurement import AGED_SHARE, FILL_LIMIT, Point
from cephbench.protocol.profiles import FOLDING_SECONDS
from cephbench.protocol.volumes import PIECE_BYTES
from cephbench.workloads.registry import KINDS, claims_of

PAUSE_SECONDS, _LONGEST_PAUSE_ON_MEDIA = 2, 30
_FEWEST_SEARCH_LOADS, _USUAL_SEARCH_LOADS = 4, 8
# What a slow OSD takes in a second while all of them are being written to.
SLOW_OSD_BYTES, _SLOW_OSD_OBJECTS = 100 * MIB, 200
_SLOW_CLIENT_BYTES, _SLOW_MDS_FILES = 500 * MIB, 1000
_BACKSTOP_BYTES_PER_SECOND = 10 * MIB


def _most_search_loads(point: Point) -> int:
    """Each doubling, and each but the last once more."""
    return 0 if point.key.concurrency else 2 * math.ceil(math.log2(point.most_concurrency)) + 1


def usual_search_seconds(point: Point, *, in_ram: bool) -> float:
    return min(_USUAL_SEARCH_LOADS, _most_search_loads(point)) * (sum(search_lengths(in_ram=in_ram)) + PAUSE_SECONDS)


def least_trial_seconds(points: Sequence[Point], *, in_ram: bool) -> int:
    def seconds(point: Point) -> float:
        search = min(_FEWEST_SEARCH_LOADS, _most_search_loads(point)) * sum(search_lengths(in_ram=in_ram))
        trials = point.least_seconds + point.repetitions * PAUSE_SECONDS
        return search + trials * (1 + (point.profile is not None) / point.repetitions)

    return math.ceil(sum(seconds(point) for point in points if not point.key.beside))


def most_trial_seconds(points: Sequence[Point], *, in_ram: bool) -> int:
    pause = PAUSE_SECONDS if in_ram else _LONGEST_PAUSE_ON_MEDIA

    def seconds(point: Point) -> float:
        search = _most_search_loads(point) * (sum(search_lengths(in_ram=in_ram)) + PAUSE_SECONDS)
        profile = point.most_seconds / point.repetitions if point.profile else 0
        return search + point.most_seconds + profile + point.runs * pause

    return math.ceil(sum(seconds(point) for point in points if not point.key.beside))


def ages_devices(plan: RunPlan) -> bool:
    return plan.spec.builds_cluster and any(point.needs_ageing for point in plan.points)


def _kept_objects(plan: RunPlan, point: Point, size: int, osds: int) -> float:
    """About how many objects or files of this size all clients together write beforehand."""
    if point.data_set_bytes and plan.layout.osds:
        return point.data_set_bytes * point.key.clients / size
    usual = KINDS[point.key.engine].usual_objects(point, osds)
    if plan.spec.in_ram or not (point.drop_cache and point.key.read_share and fetched_object_bytes(point)):
        return usual
    most_small = TIMES_THE_CACHES * DRIVE_CACHE_BYTES // SMALLEST_READ_BYTES
    return max(usual, osds * min(TIMES_THE_CACHES * (DRIVE_CACHE_BYTES + FULL_OSD) // size, most_small))


def most_writing_seconds(plan: RunPlan) -> int:
    """The ageing, the ballast, and the data sets that are written beforehand. Sizes that are not known add nothing."""
    largest = max((osd.size for osd in plan.layout.osds), default=0)
    copies = {pool.name: pool.size / (pool.erasure_code.k if pool.erasure_code else 1) for pool in plan.pools}
    share = AGED_SHARE * ages_devices(plan) + max((p.key.fill_percent or 0 for p in plan.points), default=0) / 100
    osds, sets = len(plan.layout.osds) or 1, {}
    in_pools = (point for point in plan.points if not point.key.on_volumes)
    for point in (point for point in in_pools if KINDS[point.key.engine].keeps_data(point.key)):
        key, kind = point.key, KINDS[point.key.engine]
        size = max(fetched_object_bytes(point), SMALLEST_READ_BYTES)
        copied = copies.get(key.pool, 3)
        stored = min(_kept_objects(plan, point, size, osds) * copied / osds, (FILL_LIMIT * largest or math.inf) / size)
        in_osds = stored * max(size / SLOW_OSD_BYTES, 1 / _SLOW_OSD_OBJECTS)
        # More OSDs do not make an MDS create files any faster.
        in_mds = stored * osds / copied / _SLOW_MDS_FILES if kind.daemon == "mds" else 0
        sets[key.pool, key.engine, size, key.clients, key if key.read_share < 1 else None] = max(in_osds, in_mds)
    # Few clients cannot keep many OSDs busy.
    from_each = (
        sum(osd.size for osd in plan.layout.osds) / min(copies.values(), default=1) / max(plan.placement.agents, 1)
    )
    in_volumes = sum(claim.pieces_for_each(clients) * clients for claim, clients in claims_of(plan.points).items())
    writing = sum(sets.values()) + in_volumes * PIECE_BYTES / SLOW_OSD_BYTES
    return math.ceil(share * max(largest / SLOW_OSD_BYTES, from_each / _SLOW_CLIENT_BYTES) + writing)


def default_run_timeout(points: Sequence[Point], raw_bytes: int = 0, prefill_seconds: float = 0) -> float:
    """A backstop, not an estimate: the conductor has its own deadline for each step."""
    slow_rate = _BACKSTOP_BYTES_PER_SECOND

    def around(point: Point) -> float:
        seconds = 0.0
        if not (point.key.only_writes and KINDS[point.key.engine].scratch_pools):
            seconds += 600 + (point.data_set_bytes or 0) * point.key.clients / slow_rate
        if point.fault and point.fault.harms:
            seconds += 600 + raw_bytes / slow_rate
        return seconds

    folding = FOLDING_SECONDS * sum(point.profile is not None for point in points)
    filling = raw_bytes / slow_rate if any(point.key.fill_percent for point in points) else 0
    trials = 3 * most_trial_seconds(points, in_ram=False) + sum(around(p) * p.runs for p in points)
    return 600 + trials + filling + folding + prefill_seconds
