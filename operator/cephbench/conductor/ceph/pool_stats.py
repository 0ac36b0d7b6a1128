"""What Ceph has counted for each pool."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

from cephbench.api.base import Json
from cephbench.conductor.ceph.commands import Ceph
from cephbench.conductor.ceph.pools import CephPool
from cephbench.conductor.runtime.waiting import Wait

_PATIENCE_SECONDS = 60


async def newest(ceph: Ceph, osds: Collection[int]) -> dict[int, Json]:
    """Each pool's entry in `pg dump`, by the pool's id, once these OSDs have reported all that they have done."""
    what = "the manager to hold the OSDs' newest statistics"
    up = [osd["osd"] for osd in (await ceph.mon("osd dump"))["osds"] if osd["up"] and osd["osd"] in osds]
    sent = dict(zip(up, await ceph.tell_osds(up, "flush_pg_stats"), strict=True))

    async def pending_reason() -> str | None:
        held = {osd["osd"]: osd["seq"] for osd in (await ceph.mon("pg dump", dumpcontents=["osds"]))["osd_stats"]}
        return what if any(held.get(osd, 0) < sequence for osd, sequence in sent.items()) else None

    await Wait(_PATIENCE_SECONDS, "ClusterLost").until(what, pending_reason)
    return {entry["poolid"]: entry for entry in (await ceph.mon("pg dump", dumpcontents=["pools"]))["pool_stats"]}


@dataclass(frozen=True)
class PoolBytes:
    """The data of a pool, with all its copies or coding chunks."""

    # What it takes on the devices, in whole allocation units.
    allocated: float = 0
    # What was written, by the stores. This counts the padding of stripes, and twice what snapshots share.
    in_stores: float = 0
    # What was written, by the sizes of the objects. This counts their holes.
    in_objects: float = 0

    @classmethod
    async def of(cls, ceph: Ceph, osds: Collection[int], pool: CephPool) -> Self:
        entry = (await newest(ceph, osds)).get(pool.id)
        if not entry:
            return cls()
        store = entry["store_stats"]
        return cls(store["allocated"], store["data_stored"], entry["stat_sum"]["num_bytes"] * pool.layout.copies)


class SetBytes:
    """One data set's part of a pool. Ceph counts only whole pools, so it is the sum of what its own writes changed."""

    def __init__(self) -> None:
        self._sum: PoolBytes | None = PoolBytes()

    def add(self, before: PoolBytes, after: PoolBytes) -> None:
        self._sum = self._sum and PoolBytes(
            self._sum.allocated + after.allocated - before.allocated,
            self._sum.in_stores + after.in_stores - before.in_stores,
            self._sum.in_objects + after.in_objects - before.in_objects,
        )

    def give_up(self) -> None:
        """Something else changed the pool while the set was written."""
        self._sum = None

    @property
    def stored_ratio(self) -> float | None:
        if not self._sum or min(self._sum.allocated, self._sum.in_stores, self._sum.in_objects) <= 0:
            return None
        return round(self._sum.allocated / min(self._sum.in_stores, self._sum.in_objects), 3)
