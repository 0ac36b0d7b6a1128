"""A whole measurement: from waiting for Ceph to the last trial."""

import asyncio
import logging
import random
from collections.abc import Iterator, Sequence

from cephbench.conductor.capacity import Shape, size_data_sets
from cephbench.conductor.ceph import connect
from cephbench.conductor.errors import AttemptVoid, RunFailed
from cephbench.conductor.fleet import Fleet
from cephbench.conductor.metering import Meters, metered_devices
from cephbench.conductor.publishing import Publisher, now, sentence
from cephbench.conductor.site import Site, establish
from cephbench.conductor.store import Store
from cephbench.conductor.tasks import guarded
from cephbench.conductor.trial import Attempt
from cephbench.conductor.waiting import Notices, Wait
from cephbench.conductor.watch import OsdWatch
from cephbench.librados.binding import RadosError
from cephbench.librados.client import Credentials
from cephbench.protocol import steps
from cephbench.protocol.measurement import Measurement, Point
from cephbench.protocol.records import TrialRecord, WaitingRecord

log = logging.getLogger(__name__)

MOST_ATTEMPTS = 3
# Removing a trial's data may take as long as writing it did, and on slow disks longer.
_RECLAIM_FACTOR = 4


def trial_order(points: Sequence[Point], seed: int) -> Iterator[tuple[int, int]]:
    """Point and repetition. Shuffled, so that a drift of the cluster does not pass for a difference."""
    for repetition in range(max((point.repetitions for point in points), default=0)):
        due = [index for index, point in enumerate(points) if repetition < point.repetitions]
        random.Random(f"{seed}/{repetition}").shuffle(due)
        yield from ((index, repetition) for index in due)


async def measure(
    measurement: Measurement, credentials: Credentials, fleet: Fleet, publisher: Publisher, connected: asyncio.Event
) -> None:
    """Raises RunFailed unless every trial was measured."""
    notices = Notices(lambda what: publisher.publish(WaitingRecord(at=now(), waiting_for=sentence(what))))
    wait = Wait(measurement.ready_timeout_seconds, "ClusterNotReady", notices)
    ceph = await connect(credentials, wait)
    connected.set()
    site = await establish(ceph, measurement, wait)
    layouts = {name: pool.layout for name, pool in site.pools.items()}
    shapes = size_data_sets(measurement.points, layouts, site.room)
    await _await_agents(fleet, list(metered_devices(measurement)), steps.Idle(), wait)
    await _await_agents(fleet, measurement.agents, steps.Connect(), wait)
    publisher.publish(await site.describe())
    await _Sweep(measurement, site, shapes, fleet, publisher, notices).run()


async def _await_agents(fleet: Fleet, agents: Sequence[str], step: steps.Step, wait: Wait) -> None:
    async def missing() -> str | None:
        if absent := fleet.absent(agents):
            return absent
        try:
            await fleet.ask(dict.fromkeys(agents, step), steps.Done)
        except AttemptVoid as problem:
            return f"the agents to be ready ({problem})"
        return None

    await wait.until("the agents to be ready", missing, "ClientsLost")


class _Sweep:
    def __init__(
        self,
        measurement: Measurement,
        site: Site,
        shapes: Sequence[Shape],
        fleet: Fleet,
        publisher: Publisher,
        notices: Notices,
    ) -> None:
        self._measurement = measurement
        self._site = site
        self._shapes = shapes
        self._fleet = fleet
        self._publisher = publisher
        self._notices = notices
        self._store = Store(site, fleet, measurement.agents)
        self._meters = Meters(fleet, metered_devices(measurement))
        self._watch = OsdWatch(site)
        # Read sets that a trial has read through the OSDs' caches.
        self._cached: set[Shape] = set()

    async def run(self) -> None:
        order = list(trial_order(self._measurement.points, self._measurement.seed))
        await self._prefill([index for index, _ in order])
        unmeasured = []
        for index, repetition in order:
            record = await self._trial(index, repetition)
            if not (record.work and any(record.work.ops)):
                reason = record.void_reason or record.first_error or "no operation ended inside the window"
                unmeasured.append(f"workload {record.key.workload}: {reason}")
        if unmeasured:
            raise RunFailed("TrialFailed", f"{len(unmeasured)} of {len(order)} trials have no figure; {unmeasured[0]}")

    def _wait(self) -> Wait:
        longest = max(point.warmup_seconds + point.duration_seconds for point in self._measurement.points)
        return Wait(self._measurement.ready_timeout_seconds + _RECLAIM_FACTOR * longest, "ClusterLost")

    async def _prefill(self, indices: Sequence[int]) -> None:
        points = self._measurement.points
        for shape, point in {self._shapes[n]: points[n] for n in indices if self._store.keeps(points[n])}.items():
            if self._store.has_room_for(shape):
                try:
                    await guarded(self._store.place(point, shape, self._wait()), self._watch.keep_checking())
                except (AttemptVoid, RadosError) as problem:
                    log.warning("A prefill is left to the trial that needs it: %s", problem)
                    await self._recover(self._measurement.agents[: shape.clients])
                    return

    async def _trial(self, index: int, repetition: int) -> TrialRecord:
        number = 0
        while True:
            self._fleet.attempt += 1
            attempt = Attempt(self._site, self._fleet, self._meters, self._measurement, index, repetition, number)
            try:
                record = await self._attempt(attempt)
            except RunFailed as problem:
                log.warning("Point %d, repetition %d is void: %s", index, repetition, problem)
                self._publisher.publish(attempt.void(problem))
                number += 1
                if not isinstance(problem, AttemptVoid):
                    raise
                if number == MOST_ATTEMPTS:
                    raise RunFailed(problem.reason, f"a trial failed {number} times; at last, {problem}") from None
                self._store.discard(self._shapes[index])
                await self._recover(self._measurement.agents[: self._shapes[index].clients])
            else:
                self._publisher.publish(record)
                return record

    async def _attempt(self, attempt: Attempt) -> TrialRecord:
        try:
            await self._watch.check()
            try:
                record = await guarded(self._place_and_measure(attempt), self._watch.keep_checking())
            except (AttemptVoid, RadosError):
                # Trouble with an OSD is the likelier cause, and the better message.
                await self._watch.check()
                raise
            await self._watch.check()
            return record
        except RadosError as error:
            raise AttemptVoid("ClusterLost", f"Ceph did not answer {error}") from None

    async def _place_and_measure(self, attempt: Attempt) -> TrialRecord:
        point, shape = attempt.point, self._shapes[attempt.point_index]
        data = await self._store.place(point, shape, self._wait())
        cached_before = shape in self._cached
        if not point.drop_cache or point.key.engine == "radosBench":
            self._cached.add(shape)
        return await attempt.measure(data, cached_before=cached_before)

    async def _recover(self, agents: Sequence[str]) -> None:
        wait = Wait(self._measurement.ready_timeout_seconds, "ClusterLost", self._notices)
        await self._watch.await_whole(wait)
        await _await_agents(self._fleet, agents, steps.Connect(), wait)
