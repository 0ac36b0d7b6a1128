"""Causes a fault through Ceph alone, and undoes it. Only on a cluster that was built for the run."""

import asyncio
import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

from cephbench.analysis import victims
from cephbench.analysis.victims import PoolMap
from cephbench.analysis.window import Window
from cephbench.api.base import Json
from cephbench.api.conditions import Fault
from cephbench.api.diagnosis import Harm
from cephbench.conductor import pgs, placement
from cephbench.conductor.errors import RunFailed
from cephbench.conductor.site import Site
from cephbench.conductor.tasks import each, some_of
from cephbench.conductor.waiting import Wait

log = logging.getLogger(__name__)

_DELAY = "osd_debug_inject_dispatch_delay"


def refused(fault: Fault, problem: object) -> RunFailed:
    return RunFailed("FaultRefused", f"fault {fault.name}: {problem}")


@dataclass
class Strike:
    """One fault in one attempt."""

    site: Site
    fault: Fault
    osds: list[int]
    # As they were before, by their names in Ceph.
    pools: dict[str, PoolMap]
    loaded_pools: Sequence[str]
    upmaps: list[Json]
    struck: bool = False
    recovery_seconds: float | None = None
    recovered_in_window: bool | None = None
    _lifted: bool = field(default=False, init=False)

    @classmethod
    async def plan(cls, site: Site, fault: Fault, seed: int, loaded_pools: Sequence[str]) -> Self:
        """Changes nothing. The victims hold the first of `loaded_pools`."""
        if not site.ours:
            raise refused(fault, "a cluster that is not ours is never harmed")
        dump = await site.ceph.mon("osd dump")
        labels = {pool.name: name for name, pool in (site.pools | site.layers.side_pools).items()}
        pools = {
            pool["pool_name"]: await pgs.read_map(site.ceph, pool, labels.get(pool["pool_name"], ""))
            for pool in dump["pools"]
        }
        holders = {osd for osds in pools[loaded_pools[0]].pgs.values() for osd in osds}
        try:
            chosen = victims.choose(fault, seed, holders, list(pools.values()))
        except victims.Unsafe as problem:
            raise refused(fault, problem) from None
        return cls(site, fault, chosen, pools, loaded_pools, dump["pg_upmap_items"])

    @property
    def harm(self) -> Harm:
        return Harm(osds=self.osds, recovery_seconds=self.recovery_seconds)

    @property
    def _names(self) -> list[str]:
        return [f"osd.{osd}" for osd in self.osds]

    @property
    def _ids(self) -> list[str]:
        return [str(osd) for osd in self.osds]

    @property
    def _survivors(self) -> list[int]:
        return [number for number, osd in self.site.maker.osds.items() if osd.serving and number not in self.osds]

    @property
    def _flags(self) -> str:
        # A slow OSD's heartbeats are slow too.
        return "noup,noout" if self.fault.osd_down else "nodown"

    def _held(self, pools: Sequence[str]) -> list[str]:
        return [pg for name in pools for pg, osds in self.pools[name].pgs.items() if set(osds) & set(self.osds)]

    async def before_load(self, wait: Wait) -> None:
        self.struck = True
        await self.site.ceph.mon("osd set-group", flags=self._flags, who=self._names)
        if self.fault.slow_osd:
            await self._set(f"{_DELAY}_duration", self.fault.slow_osd.delay)
            # A slow OSD is slow to take a map in, too.
            await placement.hand_out_map(self.site.ceph, [*self.osds, *self._survivors])
        else:
            # Or the OSD would end itself once it had been marked down five times in ten minutes.
            await self._set("osd_max_markdown_count", 10**6)
        if not self.fault.after:
            await self._hit()
            if self.fault.osd_down:
                what = "the pools to serve without " + some_of(self._names)
                held = self._held(list(self.pools))
                await pgs.await_each(self.site.ceph, held, pgs.is_active, what, self._survivors, wait)

    async def during(self, window: Window, wait: Wait) -> None:
        """Returns when the window has closed and any recovery has ended."""
        await asyncio.sleep(window.opens_at + self.fault.after - time.monotonic())
        if self.fault.after:
            await self._hit()
        if self.fault.osd_down and self.fault.osd_down.recover:
            await self.site.ceph.mon("osd out", ids=self._ids)
            began, what = time.monotonic(), "the pool to recover from the loss of " + some_of(self._names)
            loaded = [pg for name in self.loaded_pools for pg in self.pools[name].pgs]
            await pgs.await_each(self.site.ceph, loaded, pgs.is_clean, what, self._survivors, wait)
            self.recovery_seconds = round(time.monotonic() - began, 2)
            self.recovered_in_window = time.monotonic() <= window.closes_at
        await asyncio.sleep(window.closes_at - time.monotonic())
        if self.fault.slow_osd:
            # So that the drain is quick.
            await self.lift(wait)

    async def lift(self, wait: Wait) -> None:
        """Undoes the cause, and does not wait for the cluster to heal."""
        ceph = self.site.ceph

        async def missing() -> str | None:
            if self.fault.slow_osd:
                await self._set(f"{_DELAY}_probability", 0)
            await ceph.mon("osd unset-group", flags=self._flags, who=self._names)
            if self.fault.osd_down:
                await ceph.mon("osd in", ids=self._ids)
            return None

        if self.struck and not self._lifted:
            await wait.until(f"fault {self.fault.name} to be undone", missing)
            self._lifted = True

    async def heal(self, wait: Wait) -> None:
        """Returns once every PG is where it was, and clean."""
        await self.lift(wait)
        if not (self.struck and self.fault.osd_down):
            return
        ceph, what = self.site.ceph, f"{some_of(self._names)} to be up again"

        async def missing() -> str | None:
            dump = await ceph.mon("osd dump")
            if not all(osd["up"] and osd["in"] for osd in dump["osds"] if osd["osd"] in self.osds):
                # A command that was under way as the attempt was cut short may have come after its undoing.
                await ceph.mon("osd in", ids=self._ids)
                return what
            # Ceph drops an upmap that names an OSD that is out.
            kept = {upmap["pgid"]: upmap for upmap in dump["pg_upmap_items"]}
            lost = [upmap for upmap in self.upmaps if kept.get(upmap["pgid"]) != upmap]
            for upmap in lost:
                pairs = [osd for pair in upmap["mappings"] for osd in (pair["from"], pair["to"])]
                await ceph.mon("osd pg-upmap-items", pgid=upmap["pgid"], id=pairs)
            return None

        await wait.until(what, missing)
        everyone = [*self.osds, *self._survivors]
        # A pool with too few OSDs for its copies was never clean.
        whole = [pg for pool in self.pools.values() for pg, osds in pool.pgs.items() if len(osds) == pool.size]
        await pgs.await_each(ceph, whole, pgs.is_clean, "the cluster to be whole again", everyone, wait)
        await placement.await_no_strays(ceph, everyone, wait)

    async def _hit(self) -> None:
        log.info("Fault %s strikes %s", self.fault.name, some_of(self._names))
        if self.fault.slow_osd:
            await self._set(f"{_DELAY}_probability", 1)
        else:
            await self.site.ceph.mon("osd down", ids=self._ids, definitely_dead=True)

    async def _set(self, option: str, value: float) -> None:
        await each(self.site.ceph.tell_osd(osd, "config set", var=option, val=[str(value)]) for osd in self.osds)
