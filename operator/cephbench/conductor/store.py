"""Puts in place the data that a trial needs, and takes away what the trial before it wrote."""

import asyncio
import itertools
import logging
from collections.abc import Sequence
from dataclasses import dataclass

from cephbench.conductor import pools
from cephbench.conductor.capacity import Shape, Space, fits, left
from cephbench.conductor.fleet import Fleet
from cephbench.conductor.pools import Pool
from cephbench.conductor.site import Site
from cephbench.conductor.waiting import Wait
from cephbench.protocol import steps

log = logging.getLogger(__name__)

# OSDs drop a whole pool about ten times as fast as clients remove its objects. Below this many objects
# for each OSD, making the next pool would take longer than that saves.
_SCRATCH_OBJECTS_PER_OSD = 300


@dataclass(frozen=True)
class _Placed:
    shape: Shape
    pool: Pool
    prefix: str
    # The processes that wrote it.
    writers: tuple[str | None, ...] = ()

    def data_sets(self) -> list[steps.DataSet]:
        return [
            steps.DataSet(
                pool=self.pool.name,
                namespace=f"{self.prefix}.{client}",
                engine=self.shape.engine,
                object_bytes=self.shape.object_bytes,
                objects=self.shape.objects,
            )
            for client in range(self.shape.clients)
        ]


class Store:
    def __init__(self, site: Site, fleet: Fleet, agents: Sequence[str]) -> None:
        self._site = site
        self._fleet = fleet
        self._agents = agents
        self._serials = itertools.count()
        # Read sets, the longest unused first.
        self._kept: dict[Shape, _Placed] = {}
        # What has to go before the next trial. An entry leaves only once it has gone.
        self._spent: list[_Placed] = []

    def has_room_for(self, shape: Shape) -> bool:
        return shape in self._kept or self._fits(shape, self._site.pools[shape.pool])

    def discard(self, shape: Shape) -> None:
        if placed := self._kept.pop(shape, None):
            self._spent.append(placed)

    async def for_reading(self, shape: Shape, wait: Wait) -> list[steps.DataSet]:
        agents = self._agents[: shape.clients]
        writers = tuple(map(self._fleet.incarnation, agents))
        # `rados bench` finds only objects that were written under the reader's own host name.
        if shape in self._kept and shape.engine == "radosBench" and self._kept[shape].writers != writers:
            self.discard(shape)
        if shape not in self._kept:
            self._make_room(shape)
        await self._reclaim(agents, wait)
        placed = self._kept.pop(shape, None)
        if placed is None:
            placed = _Placed(shape, self._site.pools[shape.pool], f"read{next(self._serials)}", writers)
            log.info("Filling pool %s with %d objects for each client", shape.pool, shape.objects)
            self._spent.append(placed)
            fills = {
                agent: steps.Fill(data=data) for agent, data in zip(agents, placed.data_sets(), strict=True)
            }
            await self._fleet.ask(fills, steps.Done)
            self._spent.remove(placed)
        self._kept[shape] = placed
        return placed.data_sets()

    async def for_writing(self, shape: Shape, wait: Wait) -> list[steps.DataSet]:
        agents, pool = self._agents[: shape.clients], self._site.pools[shape.pool]
        serial = next(self._serials)
        self._make_room(shape)
        many = shape.objects * shape.clients > _SCRATCH_OBJECTS_PER_OSD * len(pool.layout.shares)
        if many and self._site.swaps_pools:
            pool = await self._swap_in_twin(shape, pool, serial, wait)
        else:
            await self._reclaim(agents, wait)
        self._spent.append(placed := _Placed(shape, pool, f"write{serial}"))
        return placed.data_sets()

    async def _swap_in_twin(self, shape: Shape, pool: Pool, serial: int, wait: Wait) -> Pool:
        maker, agents = self._site.maker, self._agents[: shape.clients]
        making = asyncio.ensure_future(
            maker.create_twin(pool, maker.names.scratch_pool(pool.index, serial), wait)
        )
        try:
            await self._reclaim(agents, wait)
        except BaseException:
            making.cancel()
            raise
        twin = await making
        if self._fits(shape, twin):
            return twin
        self._spent.append(_Placed(shape, twin, ""))
        await self._reclaim(agents, wait)
        return pool

    def _free(self) -> Space:
        return left(
            self._site.room, (shape.footprint(kept.pool.layout) for shape, kept in self._kept.items())
        )

    def _fits(self, shape: Shape, pool: Pool) -> bool:
        return fits(shape.footprint(pool.layout), self._free())

    def _make_room(self, shape: Shape) -> None:
        while not self._fits(shape, self._site.pools[shape.pool]):
            self.discard(next(iter(self._kept)))

    async def _reclaim(self, agents: Sequence[str], wait: Wait) -> None:
        while self._spent:
            placed = self._spent[-1]
            if placed.pool is self._site.pools[placed.shape.pool]:
                names = [data.namespace for data in placed.data_sets()]
                removals = {
                    agent: steps.Remove(pool=placed.pool.name, namespaces=names[turn :: len(agents)])
                    for turn, agent in enumerate(agents)
                }
                await self._fleet.ask(removals, steps.Done)
            else:
                await pools.delete(self._site.ceph, placed.pool.name)
                await pools.await_purged(self._site.ceph, placed.pool, list(self._site.osds), wait)
            self._spent.pop()
