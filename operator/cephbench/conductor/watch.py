"""Notices an OSD that went down, restarted or filled up."""

import asyncio

from cephbench.conductor import health
from cephbench.conductor.errors import AttemptVoid, RunFailed
from cephbench.conductor.site import Site
from cephbench.conductor.tasks import each, some_of
from cephbench.conductor.topology import await_usage, used_kb
from cephbench.conductor.waiting import Wait
from cephbench.protocol.findings import Finding

# Other clients may fill a cluster that is not ours. We add nothing once an OSD is this far past our limit.
_OVERSHOOT = 0.05
_USAGE_EVERY_SECONDS = 10


class OsdWatch:
    def __init__(self, site: Site) -> None:
        # Those that a fault has taken down.
        self.excused: set[int] = set()
        self._site = site
        self._epoch = 0
        self._up_from = {osd.id: osd.state["up_from"] for osd in site.osds.values()}

    async def check(self) -> None:
        """Raises if anything has happened since the cluster was last known to be whole."""
        if (await self._site.ceph.mon("osd stat"))["epoch"] == self._epoch:
            return
        dump = await self._site.ceph.mon("osd dump")
        osds = {osd["osd"]: osd for osd in dump["osds"] if osd["osd"] in self._up_from}
        if full := [f"osd.{number}" for number, osd in osds.items() if "full" in osd["state"]]:
            raise RunFailed("OsdFull", f"{some_of(full)} is full")
        for number, up_from in self._up_from.items():
            if number in self.excused:
                continue
            osd = osds.get(number)
            if not (osd and osd["up"] and osd["in"]):
                raise self._lost(f"osd.{number} went down or out")
            if osd["up_from"] != up_from:
                raise self._lost(f"osd.{number} restarted")
        self._epoch = dump["epoch"]

    def _lost(self, what: str) -> RunFailed:
        """Our load may be the cause, so only our own cluster is given it again."""
        if self._site.ours:
            return AttemptVoid("ClusterLost", what, Finding.DAEMON_RESTARTED)
        return health.lost(what)

    async def readmit(self) -> None:
        """Checks as well, and from now on again the OSDs that were excused."""
        if self.excused:
            dump = await self._site.ceph.mon("osd dump")
            self._up_from |= {osd["osd"]: osd["up_from"] for osd in dump["osds"] if osd["osd"] in self.excused}
            self.excused, self._epoch = set(), 0
        await self.check()

    async def keep_checking(self) -> None:
        while True:
            if not self._site.ours:
                await self._check_usage()
            for _ in range(_USAGE_EVERY_SECONDS):
                await asyncio.sleep(1)
                await self.check()

    async def await_whole(self, wait: Wait) -> None:
        if not self._site.ours:
            await self.check()
            await health.await_healthy(self._site.ceph, wait)

        async def missing() -> str | None:
            dump = await self._site.ceph.mon("osd dump")
            serving = {osd["osd"]: osd["up_from"] for osd in dump["osds"] if osd["up"] and osd["in"]}
            if gone := [f"osd.{number}" for number in self._up_from if number not in serving]:
                return f"{some_of(gone)} to be up and in again"
            self._up_from = {number: serving[number] for number in self._up_from}
            self.excused = set()
            return None

        await wait.until("the OSDs to be up and in again", missing)
        pools = [*self._site.pools.values(), *self._site.layers.side_pools.values()]
        await each(self._site.maker.await_clean(pool, wait) for pool in pools)

    async def _check_usage(self) -> None:
        usage = await await_usage(self._site.ceph, list(self._up_from), Wait(120, "ClusterLost"))
        for number, df in usage.items():
            if (fill := used_kb(df) / df["kb"]) > self._site.fill_limit + _OVERSHOOT:
                raise RunFailed("OsdFull", f"osd.{number} is {fill:.0%} full, so the benchmark adds no more")
