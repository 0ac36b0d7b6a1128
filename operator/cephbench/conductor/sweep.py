"""Walks through the trials, and repeats an attempt that was spoiled."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial

from cephbench.analysis.data_use import DataUse, Media, passes_after, passes_before
from cephbench.api.results import describe
from cephbench.conductor.ballast import Ballast
from cephbench.conductor.capacity import Shape
from cephbench.conductor.errors import AttemptVoid, RunFailed
from cephbench.conductor.faults import Strike
from cephbench.conductor.fleet import Fleet
from cephbench.conductor.loads import Load
from cephbench.conductor.pools import Pool
from cephbench.conductor.profiling import Profiling
from cephbench.conductor.publishing import Publisher
from cephbench.conductor.rig import Rig
from cephbench.conductor.stages import UNDER_LEVEL, Stage
from cephbench.conductor.store import Store
from cephbench.conductor.tasks import guarded
from cephbench.conductor.trial import Attempt
from cephbench.conductor.waiting import Notices, Wait
from cephbench.conductor.watch import OsdWatch
from cephbench.conductor.xrootd import through_gateways
from cephbench.librados.binding import RadosError
from cephbench.protocol import steps
from cephbench.protocol.findings import Finding
from cephbench.protocol.records import TrialRecord

log = logging.getLogger(__name__)

MOST_ATTEMPTS = 3
# Removing a trial's data may take as long as writing it did, and on slow disks longer.
_RECLAIM_FACTOR = 4
_SLOWEST_RECOVERY_BYTES_PER_SECOND = 10 * 2**20
_LIFT_SECONDS = 20


async def await_agents(fleet: Fleet, agents: Sequence[str], login: steps.Login | None, wait: Wait) -> None:
    async def missing() -> str | None:
        if absent := fleet.absent(agents):
            return absent
        try:
            await fleet.ask(dict.fromkeys(agents, steps.Connect(login=login)), steps.Done)
        except AttemptVoid as problem:
            return f"the agents to be ready ({problem})"
        return None

    await wait.until("the agents to be ready", missing, "ClientsLost")


def _void_if_data_moved(records: Sequence[TrialRecord]) -> None:
    """An existing cluster's balancer and autoscaler go on, and one move would void the whole row."""
    for record in records:
        for finding in (Finding.PGS_CHANGED, Finding.RECOVERY):
            if finding in record.findings:
                raise AttemptVoid("TrialFailed", (record.evidence or {}).get(finding, finding.meaning), finding)


class Sweep:
    def __init__(self, rig: Rig, publisher: Publisher, notices: Notices) -> None:
        self._rig = rig
        self._measurement = rig.measurement
        self._publisher = publisher
        self._notices = notices
        self._watch = OsdWatch(rig.site)
        self._ballast: tuple[Pool, Ballast] | None = None
        # Of the present stage, by the index of the point.
        self._homes: dict[int, tuple[Store, Shape]] = {}
        # Read sets that a trial has read through the OSDs' caches.
        self._cached: set[tuple[Store, Shape]] = set()
        # How often the trials have read through each set.
        self._passes: dict[tuple[Store, Shape], float] = {}
        self._media: Mapping[str, Media] = {}

    async def run(self, stages: Sequence[Stage], order: Sequence[tuple[int, int]]) -> None:
        unmeasured = []
        for number, stage in enumerate(stages):
            await self._enter(stage, number)
            due = [(index, repetition) for index, repetition in order if index in self._homes]
            await self._prefill([index for index, _ in due] + list(stage.background.shapes))
            for index, repetition in due:
                records = await self._trial(index, repetition)
                if empty := next((each for each in records if not (each.work and any(each.work.ops))), None):
                    reason = empty.void_reason or empty.first_error or "no operation ended inside the window"
                    unmeasured.append(f"workload {empty.key.workload}: {reason}")
            # Last, so that no trial that counts comes after perf.
            for index in sorted({index for index, _ in due if self._measurement.points[index].profile}):
                await self._profile(index)
        if unmeasured:
            raise RunFailed("TrialFailed", f"{len(unmeasured)} of {len(order)} trials have no figure; {unmeasured[0]}")

    def _wait(self, moved_bytes: float = 0) -> Wait:
        longest = max(
            point.duration_seconds + (point.steady_state.give_up_after if point.steady_state else point.warmup_seconds)
            for point in self._measurement.points
        )
        seconds = _RECLAIM_FACTOR * longest + moved_bytes / _SLOWEST_RECOVERY_BYTES_PER_SECOND
        return Wait(round(self._measurement.ready_timeout_seconds + seconds), "ClusterLost")

    def _healing_wait(self) -> Wait:
        return self._wait(2 * sum(self._rig.site.room.values()) / self._rig.site.fill_limit)

    async def _enter(self, stage: Stage, number: int) -> None:
        rig, agents, points = self._rig, self._measurement.agents, self._measurement.points
        for store in {store for store, _ in self._homes.values()}:
            await self._persist(partial(store.clear, self._healing_wait()))
        if like := stage.ballast_like:
            if self._ballast and self._ballast[0] is not like:
                await self._ballast[1].remove(self._healing_wait())
                self._ballast = None
            _, ballast = self._ballast = self._ballast or (like, Ballast(rig.site, rig.fleet, agents, like))
            self._notices.waiting_for(f"the OSDs to be {stage.fill_percent}% full")
            await self._persist(lambda: ballast.fill_to(stage.fill_percent / 100 - UNDER_LEVEL, self._wait()))
        ahead = min((points[n].key.clients for n in stage.foreground.shapes if points[n].alongside), default=0)
        label = f"s{number}" if number else ""
        self._homes, self._media = {}, stage.media
        for part, its_agents, name in (
            (stage.foreground, agents, label),
            (stage.background, agents[ahead:], f"{label}b"),
        ):
            store = Store(part.site, rig.fleet, its_agents, name)
            self._homes |= {index: (store, shape) for index, shape in part.shapes.items()}

    async def _persist(self, chore: Callable[[], Awaitable[None]]) -> None:
        for attempts in range(1, MOST_ATTEMPTS + 1):
            try:
                await guarded(chore(), self._watch.keep_checking())
                return
            except (AttemptVoid, RadosError) as problem:
                if attempts == MOST_ATTEMPTS:
                    raise
                log.warning("Trying again to set the fill: %s", problem)
                await self._recover(self._measurement.agents)

    async def _prefill(self, indices: Sequence[int]) -> None:
        points, homes = self._measurement.points, self._homes
        for (store, shape), point in {homes[n]: points[n] for n in indices if homes[n][0].keeps(points[n])}.items():
            if store.has_room_for(shape):
                self._notices.waiting_for(f"the data of {describe(point.key)} to be written")
                try:
                    await guarded(store.place(point, shape, self._wait()), self._watch.keep_checking())
                except (AttemptVoid, RadosError) as problem:
                    log.warning("A prefill is left to the trial that needs it: %s", problem)
                    await self._recover(self._measurement.agents)
                    return

    async def _profile(self, index: int) -> None:
        point, profiling = self._measurement.points[index], Profiling(self._rig, index)
        self._notices.waiting_for(f"the profile of {describe(point.key)}")
        self._publisher.publish(await profiling.record(await self._trial(index, point.repetitions, profiling)))

    async def _trial(self, index: int, repetition: int, profiling: Profiling | None = None) -> list[TrialRecord]:
        publish = partial(self._publish, counted=profiling is None)
        beside = self._measurement.points[index].alongside
        indices, number = [index] if beside is None else [index, beside], 0
        while True:
            self._rig.fleet.attempt += 1
            attempt = Attempt(self._rig, indices, repetition, number, profiling)
            try:
                return await publish(await self._attempt(attempt))
            except RunFailed as problem:
                log.warning("Point %d, repetition %d is void: %s", index, repetition, problem)
                await publish(attempt.void(problem, problem.finding))
                number += 1
                if not isinstance(problem, AttemptVoid):
                    raise
                if number == MOST_ATTEMPTS:
                    raise RunFailed(problem.reason, f"a trial failed {number} times; at last, {problem}") from None
                homes = [self._homes[each] for each in indices]
                for store, shape in homes:
                    store.discard(shape)
                if attempt.strike:
                    await attempt.strike.heal(self._healing_wait())
                await self._recover(self._measurement.agents[: sum(shape.clients for _, shape in homes)])

    async def _publish(self, records: list[TrialRecord], *, counted: bool) -> list[TrialRecord]:
        for record in records if counted else ():
            self._publisher.publish(record)
        # They set out before the next trial is prepared, which for a large cluster holds the event loop.
        await asyncio.sleep(0)
        return records

    async def _attempt(self, attempt: Attempt) -> list[TrialRecord]:
        try:
            await self._watch.check()
            try:
                records = await guarded(self._place_and_measure(attempt), self._watch.keep_checking())
            except (AttemptVoid, RadosError):
                # Trouble with an OSD is the likelier cause, and the better message.
                await self._watch.check()
                raise
            finally:
                if attempt.strike:
                    await attempt.strike.lift(Wait(_LIFT_SECONDS, "ClusterLost"))
            await self._watch.readmit()
            if not self._rig.site.ours and attempt.number + 1 < MOST_ATTEMPTS:
                _void_if_data_moved(records)
            for record in records:
                home, point = self._homes[record.point], self._measurement.points[record.point]
                self._passes[home] = passes_after(self._passes[home], point, record)
            return records
        except RadosError as error:
            raise AttemptVoid("ClusterLost", f"Ceph did not answer {error}") from None

    async def _place_and_measure(self, attempt: Attempt) -> list[TrialRecord]:
        loads, agents = [], self._measurement.agents
        for index in attempt.indices:
            point, home = self._measurement.points[index], self._homes[index]
            data = await home[0].place(point, home[1], self._wait())
            pool = home[0].twin or self._rig.site.pools[point.key.pool]
            if home[0].just_filled:
                self._cached.discard(home)
                self._passes.pop(home, None)
            self._passes[home] = passes_before(self._passes.get(home, 0), point.key)
            use = DataUse(
                set_bytes=home[1].objects * home[1].object_bytes,
                media=self._media.get(point.key.pool),
                earlier_passes=self._passes[home],
                prefilled=home[1].prefilled,
            )
            loads.append(Load(index, point, agents[: point.key.clients], data, home in self._cached, pool, use))
            agents = agents[point.key.clients :]
            # Only the native engine can ask to stay out of the caches.
            if not point.drop_cache or point.key.engine != "native":
                self._cached.add(home)
        if (fault := loads[0].point.fault) and fault.harms:
            pools = [load.data[0].pool for load in loads]
            attempt.strike = await Strike.plan(self._rig.site, fault, self._measurement.seed, pools)
            self._watch.excused = set(attempt.strike.osds if fault.osd_down else ())
        return await through_gateways(self._rig, loads, partial(attempt.measure, wait=self._healing_wait()))

    async def _recover(self, agents: Sequence[str]) -> None:
        wait = Wait(self._measurement.ready_timeout_seconds, "ClusterLost", self._notices)
        await self._watch.await_whole(wait)
        await await_agents(self._rig.fleet, [*agents, *self._measurement.xrootd_gateways], self._rig.login, wait)
