"""Puts in place the data that a trial needs, and takes away what the trial before it wrote."""

import itertools
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from cephbench.analysis.findings.data_use import DRIVE_CACHE_BYTES, DataUse, passes_after, passes_before
from cephbench.api.operations import EngineName
from cephbench.conductor.ceph import pgs, pools
from cephbench.conductor.ceph.pool_layout import Space
from cephbench.conductor.ceph.pool_stats import PoolBytes, SetBytes
from cephbench.conductor.ceph.pools import CephPool
from cephbench.conductor.cluster import PreparedCluster
from cephbench.conductor.data import filler
from cephbench.conductor.data.sizing import fits, is_kept, left
from cephbench.conductor.drivers.data_set import DataSetSpec
from cephbench.conductor.drivers.loads import TrialLoad
from cephbench.conductor.runtime.agent_pool import AgentPool
from cephbench.conductor.runtime.waiting import Wait
from cephbench.protocol import steps
from cephbench.protocol.data import DataSet
from cephbench.protocol.records import TrialRecord
from cephbench.workloads.registry import KINDS

log = logging.getLogger(__name__)

# OSDs drop a whole pool about ten times as fast as clients remove its objects. Below this many objects
# for each OSD, making the next pool would take longer than that saves.
_SCRATCH_OBJECTS_PER_OSD = 300
# No conductor uses a name that one before it has used.
_SERIALS_IN_A_TERM = 10**7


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
class _PlacedSet:
    spec: DataSetSpec
    # The point's own pool, or a twin of it.
    pool: CephPool
    prefix: str
    # The processes that wrote it.
    writers: tuple[str | None, ...] = ()
    # How often trials have read through it, and whether one did so through the OSDs' caches.
    passes: float = 0
    cached: bool = False
    stored: SetBytes = field(default_factory=SetBytes)


@dataclass(eq=False)
class DataSetManager:
    """It holds the data of a group of points, and is asked by their indices."""

    # Its room is the group's share.
    prepared: PreparedCluster
    specs: dict[int, DataSetSpec]
    agent_pool: AgentPool
    agents: Sequence[str]
    # Managers with different labels keep out of each other's data.
    label: str

    def __post_init__(self) -> None:
        self._serials = itertools.count()
        # The sets that stay from trial to trial, the longest unused first.
        self._kept: dict[DataSetSpec, _PlacedSet] = {}
        # What has to go before the next trial. An entry leaves only once it has gone.
        self._to_delete: list[_PlacedSet] = []
        self._written: _PlacedSet | None = None
        self._scratch: str | None = None
        # Whether OSDs may still be removing PGs.
        self._purging = False
        # The kinds whose data Ceph may still be at work on, since it was filled or removed.
        self._unsettled: set[EngineName] = set()

    @property
    def _owner(self) -> str:
        """It is the same for each conductor of the run, so that one can evict the mounts of another."""
        return f"{self.prepared.measurement.run_id}-{self.label}0"

    def can_prefill(self, index: int) -> bool:
        """Whether the point keeps data that is not yet there, and that would displace no other."""
        spec, point = self.specs[index], self.prepared.measurement.points[index]
        return is_kept(point) and spec not in self._kept and self._fits(spec, self.prepared.pools[spec.pool])

    def discard(self, spec: DataSetSpec) -> None:
        self._written = None
        if placed := self._kept.pop(spec, None):
            self._to_delete.append(placed)

    async def prefill(self, index: int, wait: Wait) -> None:
        await self._for_reading(self.specs[index], wait)
        await self._await_purged(wait)

    async def place(self, index: int, agents: Sequence[str], wait: Wait, *, again: bool = False) -> TrialLoad:
        """Returns the point's load for the first of these agents, with its data in place.

        With `again`, it may write over the objects of the load before it, which saves making a pool.
        """
        spec, point = self.specs[index], self.prepared.measurement.points[index]
        # A set that is only overwritten is as good after a trial as before it, and on real media slow to write.
        if is_kept(point) or (spec.prefilled and spec.pool in self.prepared.media):
            placed = await self._for_reading(spec, wait)
        elif again and self._written and self._written.spec == spec and KINDS[spec.engine].scratch_pools:
            placed = self._written
        else:
            placed = self._written = await self._for_writing(spec, wait)
        await self._await_purged(wait)
        data = await self.prepared.drivers[spec.engine].before_trial(point, self._data_sets(placed), wait)
        placed.passes = passes_before(placed.passes, point.key)
        idle = KINDS[spec.engine].idle_objects(point, spec.objects)
        use = DataUse(
            set_bytes=(spec.objects - idle) * spec.object_bytes,
            idle_bytes=idle * spec.object_bytes,
            objects=spec.objects,
            media=self.prepared.media.get(spec.pool),
            earlier_passes=placed.passes,
            prefilled=spec.prefilled,
        )
        load = TrialLoad(
            index, point, agents[: point.key.clients], data, use, placed.cached, placed.pool, placed.stored
        )
        placed.cached |= not (point.drop_cache and KINDS[spec.engine].bypasses_cache)
        if spec.used_up:
            self.discard(spec)
        return load

    def count_passes(self, record: TrialRecord) -> None:
        if placed := self._kept.get(self.specs[record.point]):
            placed.passes = passes_after(placed.passes, self.prepared.measurement.points[record.point], record)

    async def clear(self, wait: Wait) -> None:
        """Takes away all of its data, and returns once the space is back."""
        for spec in list(self._kept):
            self.discard(spec)
        await self._release(self.agents[: max((placed.spec.clients for placed in self._to_delete), default=0)])
        await self._await_purged(wait)
        await self._note_sets()

    async def clear_inherited(self, wait: Wait) -> None:
        """Takes away the sets of the conductors before, whether they are whole, half written or half removed."""
        if noted := await self.prepared.notes.inherited(f"sets.{self.label}", wait):
            sets = ((self.specs[index], prefix) for index, prefix in noted)
            self._to_delete = [_PlacedSet(spec, self.prepared.pools[spec.pool], prefix) for spec, prefix in sets]
            await self.clear(wait)

    async def _note_sets(self) -> None:
        """A set is noted before its first object is written. Those in a twin pool need no note."""
        points = {spec: index for index, spec in self.specs.items()}
        sets = [(points[placed.spec], placed.prefix) for placed in (*self._kept.values(), *self._to_delete)]
        await self.prepared.notes.write(f"sets.{self.label}", sets)

    def _next_serial(self) -> int:
        return self.prepared.notes.term * _SERIALS_IN_A_TERM + next(self._serials)

    async def _for_reading(self, spec: DataSetSpec, wait: Wait) -> _PlacedSet:
        agents = self.agents[: spec.clients]
        writers = tuple(map(self.agent_pool.incarnation, agents))
        only_own = self.prepared.drivers[spec.engine].reads_only_its_own
        if spec in self._kept and only_own and self._kept[spec].writers != writers:
            self.discard(spec)
        if spec not in self._kept:
            self._make_room(spec)
        await self._release(agents)
        await self._await_purged(wait)
        placed = self._kept.pop(spec, None)
        if placed is None:
            prefix = f"{self.label}read{self._next_serial()}"
            placed = _PlacedSet(spec, self.prepared.pools[spec.pool], prefix, writers)
            self._to_delete.append(placed)
            await self._note_sets()
            await self._fill(placed)
            await self._flush_drives(placed, agents)
            self._to_delete.remove(placed)
        self._kept[spec] = placed
        return placed

    async def _for_writing(self, spec: DataSetSpec, wait: Wait) -> _PlacedSet:
        agents, pool = self.agents[: spec.clients], self.prepared.pools[spec.pool]
        serial = self._next_serial()
        self._make_room(spec)
        await self._release(agents)
        if self.prepared.swaps_pools and wants_twin(spec, len(pool.layout.shares)):
            pool_factory = self.prepared.pool_factory
            name = pool_factory.names.scratch_pool(pool.index, serial)
            self._scratch, self._purging = name, True
            twin = await pool_factory.create_twin(pool, name, wait)
            if self._fits(spec, twin):
                pool = twin
            else:
                await self._release(agents)
        await self._await_purged(wait)
        placed = _PlacedSet(spec, pool, f"{self.label}write{serial}")
        if self._scratch is None:
            self._to_delete.append(placed)
            await self._note_sets()
        if spec.prefilled:
            await self._fill(placed)
        return placed

    async def _fill(self, placed: _PlacedSet) -> None:
        spec = placed.spec
        log.info("Filling pool %s with %d objects for each client", spec.pool, spec.objects)
        fills = [steps.Fill(data=data) for data in self._data_sets(placed)]
        before = await self._pool_bytes(placed.pool)
        await self.agent_pool.request_all(dict(zip(self.agents[: spec.clients], fills, strict=True)), steps.Done)
        self._unsettled.add(spec.engine)
        placed.stored.add(before, await self._pool_bytes(placed.pool))

    async def _pool_bytes(self, pool: CephPool) -> PoolBytes:
        prepared = self.prepared
        return (
            await PoolBytes.of(prepared.ceph, prepared.osds, pool)
            if prepared.measurement.counts_stored
            else PoolBytes()
        )

    async def _flush_drives(self, placed: _PlacedSet, agents: Sequence[str]) -> None:
        """A spindle's cache still holds the end of what was written, and only other writes put it out."""
        spec, layout, media = placed.spec, placed.pool.layout, self.prepared.media.get(placed.spec.pool)
        if not (media and media.spindles and self.prepared.built_for_run) or spec.prefilled or spec.writer is not None:
            return
        own = spec.footprint(layout)
        free = left(self.prepared.room, [own, *self._footprints().values()])
        size = min(2 * DRIVE_CACHE_BYTES, *(free[osd] for osd in own)) * len(own) / layout.copies
        if size > 0:
            await filler.write_and_remove(self.prepared, self.agent_pool, spec.pool, size, agents)

    def _data_sets(self, placed: _PlacedSet) -> list[DataSet]:
        driver = self.prepared.drivers[placed.spec.engine]
        return driver.data_sets(placed.spec, placed.pool, placed.prefix, self._owner)

    def _footprints(self) -> dict[DataSetSpec, Space]:
        """In the order in which the sets give way. There is room for all that are read, and one that is not."""
        in_order = sorted(self._kept.values(), key=lambda kept: not kept.spec.prefilled)
        return {kept.spec: kept.spec.footprint(kept.pool.layout) for kept in in_order}

    def _fits(self, spec: DataSetSpec, pool: CephPool) -> bool:
        return fits(spec.footprint(pool.layout), left(self.prepared.room, self._footprints().values()))

    def _make_room(self, spec: DataSetSpec) -> None:
        needed = spec.footprint(self.prepared.pools[spec.pool].layout)
        for evicted in evictions(needed, self._footprints(), self.prepared.room):
            self.discard(evicted)

    async def _release(self, agents: Sequence[str]) -> None:
        self._written = None
        if self._scratch:
            await pools.delete(self.prepared.ceph, self._scratch)
            self._scratch, self._purging = None, True
        for driver in self.prepared.drivers.values():
            await driver.let_go(self._owner)
        while self._to_delete:
            placed = self._to_delete[-1]
            self._unsettled.add(placed.spec.engine)
            data = self._data_sets(placed)
            removals = {agent: steps.Remove(data=data[turn :: len(agents)]) for turn, agent in enumerate(agents)}
            await self.agent_pool.request_all(removals, steps.Done)
            self._to_delete.pop()

    async def _await_purged(self, wait: Wait) -> None:
        for engine in list(self._unsettled):
            await self.prepared.drivers[engine].settle(self._owner, wait)
            self._unsettled.remove(engine)
        if self._purging:
            await pgs.await_no_strays(self.prepared.ceph, list(self.prepared.osds), wait)
            self._purging = False
