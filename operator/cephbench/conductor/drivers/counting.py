"""The two ways in which Ceph's own count of a load is taken."""

import math

from cephbench.api.status.results import PointKey
from cephbench.api.units import KIB
from cephbench.conductor.ceph import pool_stats
from cephbench.conductor.drivers.base import Driver
from cephbench.protocol.samples import Served


class CountsOperations(Driver):
    """The driver of a load of which each operation is one operation of an OSD."""

    async def served(self, key: PointKey) -> Served:
        # Idle gateways and metadata servers poll their own pools, and an OSD's counter cannot tell pools apart.
        counters = ("num_read",) if key.read_share == 1 else ("num_read", "num_write")
        if not key.only_writes and (self.measurement.metadata_servers or self.measurement.gateways):
            sums = await pool_sums(self)
            return Served(ops=sum(sums[pool.id][name] for pool in self.pools.values() for name in counters))
        return await self._by_osds(key)

    async def _by_osds(self, key: PointKey) -> Served:
        return await osd_operations(self, "op_w" if key.only_writes else "op_r" if key.read_share == 1 else "op")

    def counts_together(self, key: PointKey, other: PointKey) -> bool | None:
        if key.effect.direction == "mixed":
            return True
        return None if other.effect.direction == "mixed" else key.read_share == other.read_share


class CountsBytes(Driver):
    """The driver of a load above RADOS. Journals, indexes and headers lie in other pools than the one under test."""

    def counted_kib(self, key: PointKey) -> float | None:
        """What Ceph counts for one operation, if that is known. It rounds each up."""
        return math.ceil(key.op_bytes / KIB)

    async def served(self, key: PointKey) -> Served:
        if not (each := self.counted_kib(key)):
            return Served()
        sums = (await pool_sums(self))[self.pools[key.pool].id]
        kib = sums["num_read_kb"] * (key.read_share > 0) + sums["num_write_kb"] * (key.read_share < 1)
        return Served(bytes=round(int(kib) * key.op_bytes / each))

    def counts_together(self, key: PointKey, other: PointKey) -> bool | None:
        if {key.read_share, other.read_share} == {0, 1} or key.pool != other.pool:
            return False
        return True if (key.read_share, key.op_bytes) == (other.read_share, other.op_bytes) else None


async def osd_operations(driver: Driver, counter: str) -> Served:
    counts = await driver.ceph.tell_osds(
        driver.osds, "perf dump", lambda dump: dump.get("osd", {}).get(counter), logger="osd", counter=counter
    )
    return Served(ops=None if None in counts else sum(counts))


async def pool_sums(driver: Driver) -> dict[int, dict[str, int]]:
    """The statistics of each pool's placement groups, by the pool's id."""
    return {pool: entry["stat_sum"] for pool, entry in (await pool_stats.newest(driver.ceph, driver.osds)).items()}
