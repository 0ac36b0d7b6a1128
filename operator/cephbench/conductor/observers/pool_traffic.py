"""What the pools under test have served, by their placement groups' statistics.

Journals, indexes and headers lie in other pools, so these count only data, and only if it went where it should.
"""

import math

from cephbench.api.status.results import PointKey
from cephbench.api.units import KIB
from cephbench.conductor.cluster import PreparedCluster
from cephbench.conductor.runtime.waiting import Wait

_PATIENCE_SECONDS = 60
# With each object, a gateway reads its attributes: 1 or 2 KiB, which is too much to guess beside a small object.
_ATTRIBUTE_KIB, _SMALLEST_GET_BYTES = 1, 64 * KIB


def can_count(key: PointKey) -> bool:
    if key.operation == "get":
        return key.op_bytes >= _SMALLEST_GET_BYTES
    # librbd joins some neighbouring writes, so how many of these Ceph rounds up is not known.
    return bool(key.op_bytes) and not (key.operation == "seqWrite" and key.op_bytes % KIB)


async def moved(prepared: PreparedCluster, key: PointKey) -> int:
    """A running total, of the directions that the point uses."""
    sums = (await _sums(prepared))[prepared.pools[key.pool].id]
    kib = sums["num_read_kb"] * (key.read_share > 0) + sums["num_write_kb"] * (key.read_share < 1)
    return round(int(kib) * key.op_bytes / _counted_kib(key))


async def reads(prepared: PreparedCluster) -> int:
    """A running total, of the reads of all pools under test."""
    sums = await _sums(prepared)
    return sum(sums[pool.id]["num_read"] for pool in prepared.pools.values())


async def _sums(prepared: PreparedCluster) -> dict[int, dict[str, int]]:
    await _await_fresh(prepared)
    stats = (await prepared.ceph.mon("pg dump", dumpcontents=["pools"]))["pool_stats"]
    return {entry["poolid"]: entry["stat_sum"] for entry in stats}


def _counted_kib(key: PointKey) -> float:
    """What Ceph counts for one operation. It rounds each up, unless the client has joined them."""
    if key.engine == "cephfs" and key.only_writes:
        return key.op_bytes / KIB
    return math.ceil(key.op_bytes / KIB) + _ATTRIBUTE_KIB * (key.operation == "get")


async def _await_fresh(prepared: PreparedCluster) -> None:
    ceph, what = prepared.ceph, "the manager to hold the OSDs' newest statistics"
    up = [osd["osd"] for osd in (await ceph.mon("osd dump"))["osds"] if osd["up"] and osd["osd"] in prepared.osds]
    sent = dict(zip(up, await ceph.tell_osds(up, "flush_pg_stats"), strict=True))

    async def pending_reason() -> str | None:
        held = {osd["osd"]: osd["seq"] for osd in (await ceph.mon("pg dump", dumpcontents=["osds"]))["osd_stats"]}
        return what if any(held.get(osd, 0) < sequence for osd, sequence in sent.items()) else None

    await Wait(_PATIENCE_SECONDS, "ClusterLost").until(what, pending_reason)
