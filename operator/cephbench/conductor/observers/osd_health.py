"""Notices an OSD that went down, restarted or filled up."""

import asyncio

from cephbench.api.refusal import listing
from cephbench.conductor.ceph import health
from cephbench.conductor.ceph.osds import await_usage, used_kb
from cephbench.conductor.cluster import PreparedCluster
from cephbench.conductor.runtime.errors import AttemptVoid, RunFailed
from cephbench.conductor.runtime.waiting import Wait, gather_or_cancel
from cephbench.protocol.findings import Finding

# Other clients may fill a cluster that is not ours. We add nothing once an OSD is this far past our limit.
_OVERSHOOT = 0.05
_USAGE_EVERY_SECONDS = 10


class OsdWatch:
    def __init__(self, prepared: PreparedCluster) -> None:
        # The OSDs that a fault has taken down.
        self.expected_down: set[int] = set()
        self._prepared = prepared
        self._epoch = 0
        self._up_from = {osd.id: osd.state["up_from"] for osd in prepared.osds.values()}

    async def check(self) -> None:
        """Raises if anything has happened since the cluster was last known to be whole."""
        if (await self._prepared.ceph.mon("osd stat"))["epoch"] == self._epoch:
            return
        dump = await self._prepared.ceph.mon("osd dump")
        osds = {osd["osd"]: osd for osd in dump["osds"] if osd["osd"] in self._up_from}
        if full := [f"osd.{number}" for number, osd in osds.items() if "full" in osd["state"]]:
            raise RunFailed("OsdFull", f"{listing(full)} is full")
        for number, up_from in self._up_from.items():
            if number in self.expected_down:
                continue
            osd = osds.get(number)
            if not (osd and osd["up"] and osd["in"]):
                raise self._lost(f"osd.{number} went down or out")
            if osd["up_from"] != up_from:
                raise self._lost(f"osd.{number} restarted")
        self._epoch = dump["epoch"]

    def _lost(self, what: str) -> RunFailed:
        """Our load may be the cause, so only a cluster that was built for the run is given it again."""
        if self._prepared.built_for_run:
            return AttemptVoid("ClusterLost", what, Finding.DAEMON_RESTARTED)
        return health.lost(what)

    async def readmit(self) -> None:
        """Checks as well, and from now on again the OSDs that were excused."""
        if self.expected_down:
            dump = await self._prepared.ceph.mon("osd dump")
            self._up_from |= {osd["osd"]: osd["up_from"] for osd in dump["osds"] if osd["osd"] in self.expected_down}
            self.expected_down, self._epoch = set(), 0
        await self.check()

    async def keep_checking(self) -> None:
        while True:
            if not self._prepared.built_for_run:
                await self._check_usage()
            for _ in range(_USAGE_EVERY_SECONDS):
                await asyncio.sleep(1)
                await self.check()

    async def await_whole(self, wait: Wait) -> None:
        if not self._prepared.built_for_run:
            await self.check()
            await health.await_healthy(self._prepared.ceph, wait)

        async def pending_reason() -> str | None:
            dump = await self._prepared.ceph.mon("osd dump")
            serving = {osd["osd"]: osd["up_from"] for osd in dump["osds"] if osd["up"] and osd["in"]}
            if gone := [f"osd.{number}" for number in self._up_from if number not in serving]:
                return f"{listing(gone)} to be up and in again"
            self._up_from = {number: serving[number] for number in self._up_from}
            self.expected_down = set()
            return None

        await wait.until("the OSDs to be up and in again", pending_reason)
        factory = self._prepared.pool_factory
        pools = [*self._prepared.pools.values(), *self._prepared.side_pools.values()]
        await gather_or_cancel(factory.await_clean(pool.name, pool.plan, wait) for pool in pools)

    async def _check_usage(self) -> None:
        usage = await await_usage(self._prepared.ceph, list(self._up_from), Wait(120, "ClusterLost"))
        for number, df in usage.items():
            if (fill := used_kb(df) / df["kb"]) > self._prepared.fill_limit + _OVERSHOOT:
                raise RunFailed("OsdFull", f"osd.{number} is {fill:.0%} full, so the benchmark adds no more")
