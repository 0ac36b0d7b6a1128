"""Puts in place the data that a trial needs, and takes away what the trial before it wrote."""

import itertools
import logging
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from cephbench.api.operations import EngineName
from cephbench.conductor.ceph import placement, pools
from cephbench.conductor.ceph.pool_layout import Space
from cephbench.conductor.ceph.pools import CephPool
from cephbench.conductor.cluster import PreparedCluster
from cephbench.conductor.data.sizing import fits, is_kept, left
from cephbench.conductor.drivers.data_set import DataSetSpec
from cephbench.conductor.runtime.agent_pool import AgentPool
from cephbench.conductor.runtime.waiting import Wait
from cephbench.protocol import steps
from cephbench.protocol.data import DataSet
from cephbench.protocol.measurement import Point
from cephbench.workloads.registry import KINDS

log = logging.getLogger(__name__)

# OSDs drop a whole pool about ten times as fast as clients remove its objects. Below this many objects
# for each OSD, making the next pool would take longer than that saves.
_SCRATCH_OBJECTS_PER_OSD = 300


def wants_twin(spec: DataSetSpec, osds: int) -> bool:
    """Whether a write set should get a pool of its own."""
    return spec.objects * spec.clients > _SCRATCH_OBJECTS_PER_OSD * osds and KINDS[spec.engine].scratch_pools


def evictions(needed: Space, kept: Mapping[DataSetSpec, Space], room: Space) -> list[DataSetSpec]:
    """The sets that go to make room: as few as will do, from the start of `kept`."""
    staying = list(kept)
    while not fits(needed, left(room, (kept[spec] for spec in staying))):
        staying.pop(0)
    return [spec for spec in kept if spec not in staying]


@dataclass
class PlacedSet:
    spec: DataSetSpec
    # The point's own pool, or a twin of it.
    pool: CephPool
    prefix: str
    # The processes that wrote it.
    writers: tuple[str | None, ...] = ()
    # How often trials have read through it, and whether one did so through the OSDs' caches.
    passes: float = 0
    cached: bool = False


class DataSetManager:
    def __init__(
        self, prepared: PreparedCluster, agent_pool: AgentPool, agents: Sequence[str], label: str = ""
    ) -> None:
        """Managers with different labels keep out of each other's data. Each plans within the room of `prepared`."""
        self._label = label
        self._owner = uuid.uuid4().hex
        self._prepared = prepared
        self._agent_pool = agent_pool
        self._agents = agents
        self._serials = itertools.count()
        # Read sets, the longest unused first.
        self._kept: dict[DataSetSpec, PlacedSet] = {}
        # What has to go before the next trial. An entry leaves only once it has gone.
        self._to_delete: list[PlacedSet] = []
        self._scratch: str | None = None
        # Whether OSDs may still be removing PGs.
        self._purging = False
        # The kinds whose data Ceph may still be at work on, since it was filled or removed.
        self._unsettled: set[EngineName] = set()

    def has_room_for(self, spec: DataSetSpec) -> bool:
        return spec in self._kept or self._fits(spec, self._prepared.pools[spec.pool])

    def discard(self, spec: DataSetSpec) -> None:
        if placed := self._kept.pop(spec, None):
            self._to_delete.append(placed)

    async def place(self, point: Point, spec: DataSetSpec, wait: Wait) -> tuple[PlacedSet, list[DataSet]]:
        """Returns the set, and what each client is to work on."""
        placed = await (self._for_reading if is_kept(point) else self._for_writing)(spec, wait)
        await self._await_purged(wait)
        return placed, await self._prepared.drivers[spec.engine].before_trial(point, self._data_sets(placed), wait)

    async def clear(self, wait: Wait) -> None:
        """Takes away all of its data, and returns once the space is back."""
        for spec in list(self._kept):
            self.discard(spec)
        await self._release(self._agents[: max((placed.spec.clients for placed in self._to_delete), default=0)])
        await self._await_purged(wait)

    async def _for_reading(self, spec: DataSetSpec, wait: Wait) -> PlacedSet:
        agents = self._agents[: spec.clients]
        writers = tuple(map(self._agent_pool.incarnation, agents))
        only_own = self._prepared.drivers[spec.engine].reads_only_its_own
        if spec in self._kept and only_own and self._kept[spec].writers != writers:
            self.discard(spec)
        if spec not in self._kept:
            self._make_room(spec)
        await self._release(agents)
        await self._await_purged(wait)
        placed = self._kept.pop(spec, None)
        if placed is None:
            placed = PlacedSet(
                spec, self._prepared.pools[spec.pool], f"{self._label}read{next(self._serials)}", writers
            )
            self._to_delete.append(placed)
            await self._fill(placed)
            self._to_delete.remove(placed)
        self._kept[spec] = placed
        return placed

    async def _for_writing(self, spec: DataSetSpec, wait: Wait) -> PlacedSet:
        agents, pool = self._agents[: spec.clients], self._prepared.pools[spec.pool]
        serial = next(self._serials)
        self._make_room(spec)
        await self._release(agents)
        if self._prepared.swaps_pools and wants_twin(spec, len(pool.layout.shares)):
            pool_factory = self._prepared.pool_factory
            name = pool_factory.names.scratch_pool(pool.index, serial)
            self._scratch, self._purging = name, True
            twin = await pool_factory.create_twin(pool, name, wait)
            if self._fits(spec, twin):
                pool = twin
            else:
                await self._release(agents)
        await self._await_purged(wait)
        placed = PlacedSet(spec, pool, f"{self._label}write{serial}")
        if self._scratch is None:
            self._to_delete.append(placed)
        if spec.prefilled:
            await self._fill(placed)
        return placed

    async def _fill(self, placed: PlacedSet) -> None:
        spec = placed.spec
        log.info("Filling pool %s with %d objects for each client", spec.pool, spec.objects)
        fills = [steps.Fill(data=data) for data in self._data_sets(placed)]
        await self._agent_pool.request_all(dict(zip(self._agents[: spec.clients], fills, strict=True)), steps.Done)
        self._unsettled.add(spec.engine)

    def _data_sets(self, placed: PlacedSet) -> list[DataSet]:
        return self._prepared.drivers[placed.spec.engine].data_sets(
            placed.spec, placed.pool, placed.prefix, self._owner
        )

    def _footprints(self) -> dict[DataSetSpec, Space]:
        return {spec: spec.footprint(kept.pool.layout) for spec, kept in self._kept.items()}

    def _fits(self, spec: DataSetSpec, pool: CephPool) -> bool:
        return fits(spec.footprint(pool.layout), left(self._prepared.room, self._footprints().values()))

    def _make_room(self, spec: DataSetSpec) -> None:
        needed = spec.footprint(self._prepared.pools[spec.pool].layout)
        for evicted in evictions(needed, self._footprints(), self._prepared.room):
            self.discard(evicted)

    async def _release(self, agents: Sequence[str]) -> None:
        if self._scratch:
            await pools.delete(self._prepared.ceph, self._scratch)
            self._scratch, self._purging = None, True
        for driver in self._prepared.drivers.values():
            await driver.let_go(self._owner)
        while self._to_delete:
            placed = self._to_delete[-1]
            self._unsettled.add(placed.spec.engine)
            data = self._data_sets(placed)
            removals = {agent: steps.Remove(data=data[turn :: len(agents)]) for turn, agent in enumerate(agents)}
            await self._agent_pool.request_all(removals, steps.Done)
            self._to_delete.pop()

    async def _await_purged(self, wait: Wait) -> None:
        for engine in list(self._unsettled):
            await self._prepared.drivers[engine].settle(self._owner, wait)
            self._unsettled.remove(engine)
        if self._purging:
            await placement.await_no_strays(self._prepared.ceph, list(self._prepared.osds), wait)
            self._purging = False
