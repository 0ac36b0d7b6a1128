"""Walks through the trials, and repeats an attempt that was spoiled."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial

from cephbench.analysis.findings.data_use import DataUse, PoolMedia, passes_after, passes_before
from cephbench.api.status.results import describe
from cephbench.conductor.ceph.pools import CephPool
from cephbench.conductor.data.ballast import Ballast
from cephbench.conductor.data.data_sets import DataSetManager
from cephbench.conductor.data.fill_levels import UNDER_LEVEL, FillLevel
from cephbench.conductor.drivers.data_set import DataSetSpec
from cephbench.conductor.observers.osd_health import OsdWatch
from cephbench.conductor.runtime.agent_pool import AgentPool
from cephbench.conductor.runtime.concurrency import with_watchdog
from cephbench.conductor.runtime.errors import AttemptVoid, RunFailed
from cephbench.conductor.runtime.publishing import Publisher
from cephbench.conductor.runtime.waiting import Notices, Wait
from cephbench.conductor.trials.attempt import Attempt
from cephbench.conductor.trials.context import RunContext
from cephbench.conductor.trials.faults import InjectedFault
from cephbench.conductor.trials.loads import TrialLoad
from cephbench.conductor.trials.profiling import Profiling
from cephbench.conductor.trials.xrootd import through_gateways
from cephbench.librados.binding import RadosError
from cephbench.protocol import steps
from cephbench.protocol.findings import Finding
from cephbench.protocol.records import TrialRecord

log = logging.getLogger(__name__)

MOST_ATTEMPTS = 3
# Removing a trial's data may take as long as writing it did, and on slow disks longer.
_RECLAIM_FACTOR = 4
_SLOWEST_RECOVERY_BYTES_PER_SECOND = 10 * 2**20
_REVERT_SECONDS = 20


async def await_agents(agent_pool: AgentPool, agents: Sequence[str], login: steps.Login | None, wait: Wait) -> None:
    async def pending_reason() -> str | None:
        if absent := agent_pool.absent(agents):
            return absent
        try:
            await agent_pool.request_all(dict.fromkeys(agents, steps.Connect(login=login)), steps.Done)
        except AttemptVoid as problem:
            return f"the agents to be ready ({problem})"
        return None

    await wait.until("the agents to be ready", pending_reason, "ClientsLost")


def _void_if_data_moved(records: Sequence[TrialRecord]) -> None:
    """An existing cluster's balancer and autoscaler go on, and one move would void the whole row."""
    for record in records:
        for finding in (Finding.PGS_CHANGED, Finding.RECOVERY):
            if finding in record.findings:
                raise AttemptVoid("TrialFailed", (record.evidence or {}).get(finding, finding.meaning), finding)


class TrialRunner:
    def __init__(self, context: RunContext, publisher: Publisher, notices: Notices) -> None:
        self._context = context
        self._measurement = context.measurement
        self._publisher = publisher
        self._notices = notices
        self._watch = OsdWatch(context.prepared)
        self._ballast: tuple[CephPool, Ballast] | None = None
        # Of the present stage, by the index of the point.
        self._data_by_point: dict[int, tuple[DataSetManager, DataSetSpec]] = {}
        # Read sets that a trial has read through the OSDs' caches.
        self._cached: set[tuple[DataSetManager, DataSetSpec]] = set()
        # How often the trials have read through each set.
        self._passes: dict[tuple[DataSetManager, DataSetSpec], float] = {}
        self._media: Mapping[str, PoolMedia] = {}

    async def run(self, levels: Sequence[FillLevel], order: Sequence[tuple[int, int]]) -> None:
        unmeasured = []
        for number, fill_level in enumerate(levels):
            await self._enter(fill_level, number)
            due = [(index, repetition) for index, repetition in order if index in self._data_by_point]
            await self._prefill([index for index, _ in due] + list(fill_level.background.specs))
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

    def _recovery_wait(self) -> Wait:
        return self._wait(2 * sum(self._context.prepared.room.values()) / self._context.prepared.fill_limit)

    async def _enter(self, fill_level: FillLevel, number: int) -> None:
        context, agents, points = self._context, self._measurement.agents, self._measurement.points
        for manager in {manager for manager, _ in self._data_by_point.values()}:
            await self._persist(partial(manager.clear, self._recovery_wait()))
        if like := fill_level.ballast_like:
            if self._ballast and self._ballast[0] is not like:
                await self._ballast[1].remove(self._recovery_wait())
                self._ballast = None
            _, ballast = self._ballast = self._ballast or (
                like,
                Ballast(context.prepared, context.agent_pool, agents, like),
            )
            self._notices.waiting_for(f"the OSDs to be {fill_level.fill_percent}% full")
            await self._persist(lambda: ballast.fill_to(fill_level.fill_percent / 100 - UNDER_LEVEL, self._wait()))
        ahead = min((points[n].key.clients for n in fill_level.foreground.specs if points[n].alongside), default=0)
        label = f"s{number}" if number else ""
        self._data_by_point, self._media = {}, fill_level.media
        for part, its_agents, name in (
            (fill_level.foreground, agents, label),
            (fill_level.background, agents[ahead:], f"{label}b"),
        ):
            manager = DataSetManager(part.prepared, context.agent_pool, its_agents, name)
            self._data_by_point |= {index: (manager, spec) for index, spec in part.specs.items()}

    async def _persist(self, work: Callable[[], Awaitable[None]]) -> None:
        for attempts in range(1, MOST_ATTEMPTS + 1):
            try:
                await with_watchdog(work(), self._watch.keep_checking())
                return
            except (AttemptVoid, RadosError) as problem:
                if attempts == MOST_ATTEMPTS:
                    raise
                log.warning("Trying again to set the fill: %s", problem)
                await self._recover(self._measurement.agents)

    async def _prefill(self, indices: Sequence[int]) -> None:
        points, data_sets = self._measurement.points, self._data_by_point
        for (manager, spec), point in {
            data_sets[n]: points[n] for n in indices if data_sets[n][0].keeps(points[n])
        }.items():
            if manager.has_room_for(spec):
                self._notices.waiting_for(f"the data of {describe(point.key)} to be written")
                try:
                    await with_watchdog(manager.place(point, spec, self._wait()), self._watch.keep_checking())
                except (AttemptVoid, RadosError) as problem:
                    log.warning("A prefill is left to the trial that needs it: %s", problem)
                    await self._recover(self._measurement.agents)
                    return

    async def _profile(self, index: int) -> None:
        point, profiling = self._measurement.points[index], Profiling(self._context, index)
        self._notices.waiting_for(f"the profile of {describe(point.key)}")
        self._publisher.publish(await profiling.record(await self._trial(index, point.repetitions, profiling)))

    async def _trial(self, index: int, repetition: int, profiling: Profiling | None = None) -> list[TrialRecord]:
        publish = partial(self._publish, counted=profiling is None)
        beside = self._measurement.points[index].alongside
        indices, number = [index] if beside is None else [index, beside], 0
        while True:
            self._context.agent_pool.attempt += 1
            attempt = Attempt(self._context, indices, repetition, number, profiling)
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
                data_sets = [self._data_by_point[each] for each in indices]
                for manager, spec in data_sets:
                    manager.discard(spec)
                if attempt.injected:
                    await attempt.injected.await_recovery(self._recovery_wait())
                await self._recover(self._measurement.agents[: sum(spec.clients for _, spec in data_sets)])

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
                records = await with_watchdog(self._place_and_measure(attempt), self._watch.keep_checking())
            except (AttemptVoid, RadosError):
                # Trouble with an OSD is the likelier cause, and the better message.
                await self._watch.check()
                raise
            finally:
                if attempt.injected:
                    await attempt.injected.revert(Wait(_REVERT_SECONDS, "ClusterLost"))
            await self._watch.readmit()
            if not self._context.prepared.ours and attempt.number + 1 < MOST_ATTEMPTS:
                _void_if_data_moved(records)
            for record in records:
                data_set, point = self._data_by_point[record.point], self._measurement.points[record.point]
                self._passes[data_set] = passes_after(self._passes[data_set], point, record)
            return records
        except RadosError as error:
            raise AttemptVoid("ClusterLost", f"Ceph did not answer {error}") from None

    async def _place_and_measure(self, attempt: Attempt) -> list[TrialRecord]:
        loads, agents = [], self._measurement.agents
        for index in attempt.indices:
            point, data_set = self._measurement.points[index], self._data_by_point[index]
            data = await data_set[0].place(point, data_set[1], self._wait())
            pool = data_set[0].twin or self._context.prepared.pools[point.key.pool]
            if data_set[0].just_filled:
                self._cached.discard(data_set)
                self._passes.pop(data_set, None)
            self._passes[data_set] = passes_before(self._passes.get(data_set, 0), point.key)
            use = DataUse(
                set_bytes=data_set[1].objects * data_set[1].object_bytes,
                media=self._media.get(point.key.pool),
                earlier_passes=self._passes[data_set],
                prefilled=data_set[1].prefilled,
            )
            loads.append(
                TrialLoad(index, point, agents[: point.key.clients], data, data_set in self._cached, pool, use)
            )
            agents = agents[point.key.clients :]
            # Only the native engine can ask to stay out of the caches.
            if not point.drop_cache or point.key.engine != "native":
                self._cached.add(data_set)
        if (fault := loads[0].point.fault) and fault.harms:
            pools = [load.data[0].pool for load in loads]
            attempt.injected = await InjectedFault.plan(self._context.prepared, fault, self._measurement.seed, pools)
            self._watch.expected_down = set(attempt.injected.osds if fault.osd_down else ())
        return await through_gateways(self._context, loads, partial(attempt.measure, wait=self._recovery_wait()))

    async def _recover(self, agents: Sequence[str]) -> None:
        wait = Wait(self._measurement.ready_timeout_seconds, "ClusterLost", self._notices)
        await self._watch.await_whole(wait)
        await await_agents(
            self._context.agent_pool, [*agents, *self._measurement.xrootd_gateways], self._context.login, wait
        )
