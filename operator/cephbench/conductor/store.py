"""Puts in place the data that a trial needs, and takes away what the trial before it wrote."""

import itertools
import logging
import uuid
from collections.abc import Sequence
from dataclasses import dataclass

from cephbench.conductor import filesystem, placement, pools
from cephbench.conductor.capacity import Shape, Space, fits, is_kept, left
from cephbench.conductor.fleet import Fleet
from cephbench.conductor.pools import Pool
from cephbench.conductor.site import Site
from cephbench.conductor.waiting import Wait
from cephbench.protocol import steps
from cephbench.protocol.data import DataSet, Mounting
from cephbench.protocol.measurement import Point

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


class Store:
    def __init__(self, site: Site, fleet: Fleet, agents: Sequence[str], label: str = "") -> None:
        """Stores with different labels keep out of each other's data. Each plans within its own site's room."""
        self._label = label
        self._owner = uuid.uuid4().hex
        self._site = site
        self._fleet = fleet
        self._agents = agents
        self._serials = itertools.count()
        # Read sets, the longest unused first.
        self._kept: dict[Shape, _Placed] = {}
        # What has to go before the next trial. An entry leaves only once it has gone.
        self._spent: list[_Placed] = []
        self._scratch: str | None = None
        # The pool of its own that the last data was placed in, if it got one.
        self.twin: Pool | None = None
        # Whether the last data that was placed had to be written first.
        self.just_filled = False
        # Whether OSDs may still be removing PGs.
        self._purging = False
        # Whether the MDS may still be removing files' objects.
        self._unlinked = False

    def has_room_for(self, shape: Shape) -> bool:
        return shape in self._kept or self._fits(shape, self._site.pools[shape.pool])

    def discard(self, shape: Shape) -> None:
        if placed := self._kept.pop(shape, None):
            self._spent.append(placed)

    def keeps(self, point: Point) -> bool:
        """Whether the point's data is written beforehand, and stays from trial to trial."""
        return is_kept(point)

    async def place(self, point: Point, shape: Shape, wait: Wait) -> list[DataSet]:
        """What each client is to work on."""
        self.just_filled = False
        data = await (self._for_reading if self.keeps(point) else self._for_writing)(shape, wait)
        if not point.cephfs:
            return data
        # Or the MDS would write out the journal of a prefill, or of the last trial, during this one.
        await filesystem.await_idle(self._site.ceph, wait)
        clients, turn = point.key.clients, self.keeps(point) and point.cephfs.read_from == "OtherClient"
        mounting = Mounting(client=point.key.mount or "fuse", options=point.cephfs.options)
        return [
            each.but(folders=each.folders and each.folders.but(fsync=point.cephfs.fsync, mounting=mounting))
            for each in data[turn:clients] + data[:turn]
        ]

    async def clear(self, wait: Wait) -> None:
        """Takes away all of this store's data, and returns once the space is back."""
        for shape in list(self._kept):
            self.discard(shape)
        await self._release(self._agents[: max((placed.shape.clients for placed in self._spent), default=0)])
        await self._await_purged(wait)

    async def _for_reading(self, shape: Shape, wait: Wait) -> list[DataSet]:
        agents = self._agents[: shape.clients]
        writers = tuple(map(self._fleet.incarnation, agents))
        # `rados bench` finds only objects that were written under the reader's own host name.
        if shape in self._kept and shape.engine == "radosBench" and self._kept[shape].writers != writers:
            self.discard(shape)
        if shape not in self._kept:
            self._make_room(shape)
        await self._release(agents)
        await self._await_purged(wait)
        placed = self._kept.pop(shape, None)
        if placed is None:
            placed = _Placed(shape, self._site.pools[shape.pool], f"{self._label}read{next(self._serials)}", writers)
            self._spent.append(placed)
            await self._fill(placed)
            self._spent.remove(placed)
        self._kept[shape] = placed
        return self._data_sets(placed)

    async def _for_writing(self, shape: Shape, wait: Wait) -> list[DataSet]:
        agents, pool = self._agents[: shape.clients], self._site.pools[shape.pool]
        serial = next(self._serials)
        self._make_room(shape)
        await self._release(agents)
        many = shape.objects * shape.clients > _SCRATCH_OBJECTS_PER_OSD * len(pool.layout.shares)
        # A file system and a gateway know only the pools that they were given.
        if many and self._site.swaps_pools and shape.engine in ("native", "radosBench"):
            maker = self._site.maker
            name = maker.names.scratch_pool(pool.index, serial)
            self._scratch, self._purging = name, True
            twin = await maker.create_twin(pool, name, wait)
            if self._fits(shape, twin):
                pool = self.twin = twin
            else:
                await self._release(agents)
        await self._await_purged(wait)
        placed = _Placed(shape, pool, f"{self._label}write{serial}")
        if self._scratch is None:
            self._spent.append(placed)
        if shape.prefilled:
            await self._fill(placed)
        return self._data_sets(placed)

    async def _fill(self, placed: _Placed) -> None:
        shape = placed.shape
        log.info("Filling pool %s with %d objects for each client", shape.pool, shape.objects)
        fills = [steps.Fill(data=data) for data in self._data_sets(placed)]
        await self._fleet.ask(dict(zip(self._agents[: shape.clients], fills, strict=True)), steps.Done)
        self.just_filled = True

    def _data_sets(self, placed: _Placed) -> list[DataSet]:
        sets = self._site.layers.data_sets(placed.shape, placed.pool, placed.prefix, self._owner)
        return [data.but(prefilled=placed.shape.prefilled) for data in sets]

    def _free(self) -> Space:
        return left(self._site.room, (shape.footprint(kept.pool.layout) for shape, kept in self._kept.items()))

    def _fits(self, shape: Shape, pool: Pool) -> bool:
        return fits(shape.footprint(pool.layout), self._free())

    def _make_room(self, shape: Shape) -> None:
        while not self._fits(shape, self._site.pools[shape.pool]):
            self.discard(next(iter(self._kept)))

    async def _release(self, agents: Sequence[str]) -> None:
        if self._scratch:
            await pools.delete(self._site.ceph, self._scratch)
            self._scratch, self.twin, self._purging = None, None, True
        if self._site.layers.metadata_servers:
            await filesystem.evict(self._site.ceph, self._owner)
        while self._spent:
            placed = self._spent[-1]
            self._unlinked |= placed.shape.engine == "cephfs"
            data = self._data_sets(placed)
            removals = {agent: steps.Remove(data=data[turn :: len(agents)]) for turn, agent in enumerate(agents)}
            await self._fleet.ask(removals, steps.Done)
            self._spent.pop()

    async def _await_purged(self, wait: Wait) -> None:
        if self._unlinked:
            await filesystem.evict(self._site.ceph, self._owner)
            await filesystem.await_idle(self._site.ceph, wait)
            self._unlinked = False
        if self._purging:
            await placement.await_no_strays(self._site.ceph, list(self._site.osds), wait)
            self._purging = False
