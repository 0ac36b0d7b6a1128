"""Tells clients where their images are, and gives trials their snapshots and clones."""

import asyncio
import math
import time

from cephbench.api.loads.images import NO_CACHE, USUAL_FEATURES
from cephbench.api.status.results import PointKey
from cephbench.api.units import KIB
from cephbench.conductor.ceph.pools import CephPool
from cephbench.conductor.drivers.base import MeasureLoad, T
from cephbench.conductor.drivers.counting import CountsBytes, pool_sums
from cephbench.conductor.drivers.data_set import DataSetSpec
from cephbench.conductor.drivers.loads import TrialLoad
from cephbench.conductor.runtime.agent_pool import AgentPool
from cephbench.conductor.runtime.errors import RunFailed
from cephbench.conductor.runtime.waiting import Wait
from cephbench.protocol import steps
from cephbench.protocol.data import DataSet, Images
from cephbench.protocol.measurement import Point
from cephbench.protocol.samples import Served
from cephbench.workloads.rbd import HEADERS

_TRIM_POLL_SECONDS = 1


class RbdDriver(CountsBytes):
    def address(self, spec: DataSetSpec, pool: CephPool, prefix: str, client: int, owner: str) -> Images:
        headers = self.side_pools[HEADERS] if pool.plan.erasure_code else pool
        features = spec.features or USUAL_FEATURES
        return Images(header_pool=headers.name, stamped=spec.stamped, features=features, has_snapshots=self._snapshots)

    @property
    def _snapshots(self) -> bool:
        return any(point.key.image_state in ("clone", "snapshot") for point in self.measurement.points)

    async def before_trial(self, point: Point, data: list[DataSet], wait: Wait) -> list[DataSet]:
        key = point.key
        way = {
            "through_kernel": key.runs_in_kernel,
            "cache": key.client_cache or "none",
            "open_loop": bool(key.offered_ops_per_second),
            "state": key.image_state or "plain",
        }
        return [each.replace(address=each.address_as(Images).replace(**way)) for each in data]

    async def around_trial(self, agents: AgentPool, load: TrialLoad, measure: MeasureLoad[T]) -> T:
        """Gives the trial snapshots or clones of its own. Those of an attempt that fails go with its images."""
        if load.point.key.image_state in (None, "plain"):
            return await measure(load)
        data = dict(zip(load.agents, load.data, strict=False))
        await agents.request_all({agent: steps.Fill(data=own) for agent, own in data.items()}, steps.Done)
        measured = await measure(load)
        await agents.request_all({agent: steps.Remove(data=[own]) for agent, own in data.items()}, steps.Done)
        await self._await_trimmed()
        return measured

    async def settle(self, owner: str, wait: Wait) -> None:
        if self._snapshots:
            await self._await_trimmed()

    async def _await_trimmed(self) -> None:
        """OSDs drop what a snapshot held in the background, which would slow the next trial."""
        fewest, since = math.inf, time.monotonic()
        while left := await self._untrimmed():
            if left < fewest:
                fewest, since = left, time.monotonic()
            if time.monotonic() - since > self.measurement.ready_timeout_seconds:
                raise RunFailed("ClusterLost", f"the OSDs stopped trimming snapshots with {left} objects left")
            await asyncio.sleep(_TRIM_POLL_SECONDS)

    async def _untrimmed(self) -> int:
        ours = {pool.id for pool in self.pools.values()}
        trimming = ours & {entry["pool"] for entry in (await self.ceph.mon("osd dump"))["removed_snaps_queue"]}
        sums = await pool_sums(self) if trimming else {}
        return sum(sums[pool]["num_object_clones"] for pool in trimming)

    async def served(self, key: PointKey) -> Served:
        served = await super().served(key)
        if not key.copies_on_write:
            return served
        sums = (await pool_sums(self))[self.pools[key.pool].id]
        return served.replace(copies=sums["num_objects" if key.image_state == "clone" else "num_object_clones"])

    def counts_together(self, key: PointKey, other: PointKey) -> bool | None:
        is_exact = not any(each.client_absorbs or each.copies_on_write for each in (key, other))
        return super().counts_together(key, other) if is_exact or key.pool != other.pool else None

    def counted_kib(self, key: PointKey) -> float | None:
        if key.block_size_mix:
            sizes = self.measurement.point_like(key).block_mix
            return None if any(size % KIB for size in sizes or ()) else key.op_bytes / KIB
        # librbd joins some neighbouring writes, and the kernel reads too, so how many Ceph rounds up is not known.
        may_join = key.operation == "seqWrite" or key.runs_in_kernel or key.client_cache not in (None, NO_CACHE)
        return None if may_join and key.op_bytes % KIB else super().counted_kib(key)
