"""Runs whatever the schedule says is due, with the OSDs as full as it wants and its data in place."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from cephbench.analysis.findings.data_use import DataUse, PoolMedia, passes_after, passes_before
from cephbench.api.status.results import describe
from cephbench.conductor.data.ballast import Ballast
from cephbench.conductor.data.data_sets import DataSetManager, PlacedSet
from cephbench.conductor.data.fill_levels import UNDER_LEVEL, FillLevel
from cephbench.conductor.data.sizing import is_kept
from cephbench.conductor.drivers.data_set import DataSetSpec
from cephbench.conductor.observers.osd_health import OsdWatch
from cephbench.conductor.runtime.agent_pool import AgentPool
from cephbench.conductor.runtime.concurrency import with_watchdog
from cephbench.conductor.runtime.errors import AttemptVoid, RunFailed
from cephbench.conductor.runtime.publishing import Publisher
from cephbench.conductor.runtime.retry import retried
from cephbench.conductor.runtime.waiting import Notices, Wait
from cephbench.conductor.trials import voiding
from cephbench.conductor.trials.attempt import Attempt
from cephbench.conductor.trials.context import RunContext
from cephbench.conductor.trials.faults import InjectedFault
from cephbench.conductor.trials.loads import TrialLoad
from cephbench.conductor.trials.profiling import Profiling
from cephbench.librados.binding import RadosError
from cephbench.protocol import steps
from cephbench.protocol.measurement import Measurement
from cephbench.protocol.records import ProfileRecord, TrialRecord
from cephbench.scheduling.trials import DueTrial, GiveUp, TrialHistory, next_trial, trial_order
from cephbench.workloads.registry import KINDS

log = logging.getLogger(__name__)

# Removing a trial's data may take as long as writing it did, and on slow disks longer.
_RECLAIM_FACTOR = 4
_SLOWEST_RECOVERY_BYTES_PER_SECOND = 10 * 2**20
_REVERT_SECONDS = 20


async def await_agents(
    agent_pool: AgentPool, measurement: Measurement, clients: Sequence[str], login: steps.Login | None, wait: Wait
) -> None:
    """Waits for these clients, and for all extra agents."""
    agents = [*clients, *measurement.all_extra_agents]
    order = steps.Connect(login=login, to_ceph=any(KINDS[p.key.engine].connections(p) for p in measurement.points))

    async def pending_reason() -> str | None:
        if absent := agent_pool.absent(agents):
            return absent
        try:
            await agent_pool.request_all(dict.fromkeys(agents, order), steps.Done)
        except AttemptVoid as problem:
            return f"the agents to be ready ({problem})"
        return None

    await wait.until("the agents to be ready", pending_reason, "ClientsLost")


class TrialRunner:
    def __init__(self, context: RunContext, publisher: Publisher, notices: Notices) -> None:
        self._context = context
        self._measurement = context.measurement
        self._publisher = publisher
        self._notices = notices
        self._watch = OsdWatch(context.prepared)
        self._ballast: Ballast | None = None
        self._history = TrialHistory(self._measurement.points)
        # The fault of the last attempt, which the cluster has to recover from if that was spoiled.
        self._injected: InjectedFault | None = None
        # The data of the present fill level, by the index of the point.
        self._data_by_point: dict[int, tuple[DataSetManager, DataSetSpec]] = {}
        # The sets of the present attempt's loads.
        self._placed: list[PlacedSet] = []
        self._media: Mapping[str, PoolMedia] = {}

    async def run(self, levels: Sequence[FillLevel]) -> None:
        problem = None
        while due := next_trial(self._measurement, self._history):
            if isinstance(due, GiveUp):
                raise RunFailed(problem.reason if problem else "TrialFailed", due.message)
            if due.point not in self._data_by_point:
                number = next(number for number, level in enumerate(levels) if due.point in level.foreground.specs)
                await self._enter(levels[number], number)
            problem = await self._try(due)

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
            if self._ballast and self._ballast.like is not like:
                await self._ballast.remove(self._recovery_wait())
                self._ballast = None
            ballast = self._ballast = self._ballast or Ballast(context.prepared, context.agent_pool, agents, like)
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
        order = [index for index, _ in trial_order(points, self._measurement.seed) if index in self._data_by_point]
        await self._prefill([*order, *fill_level.background.specs])

    async def _persist(self, work: Callable[[], Awaitable[None]]) -> None:
        await retried(
            lambda: with_watchdog(work(), self._watch.keep_checking()), partial(self._recover, self._measurement.agents)
        )

    async def _prefill(self, indices: Sequence[int]) -> None:
        points, data_sets = self._measurement.points, self._data_by_point
        for (manager, spec), point in {data_sets[n]: points[n] for n in indices if is_kept(points[n])}.items():
            if manager.has_room_for(spec):
                self._notices.waiting_for(f"the data of {describe(point.key)} to be written")
                try:
                    await with_watchdog(manager.place(point, spec, self._wait()), self._watch.keep_checking())
                except (AttemptVoid, RadosError) as problem:
                    log.warning("A prefill is left to the trial that needs it: %s", problem)
                    await self._recover(self._measurement.agents)
                    return

    async def _try(self, due: DueTrial) -> AttemptVoid | None:
        """Makes one attempt and records it. Returns what spoiled it."""
        profiling = Profiling(self._context, due.point) if due.profile else None
        attempt = Attempt(self._context, due, profiling)
        if due.attempt:
            await self._start_afresh(attempt.indices)
        elif profiling:
            self._notices.waiting_for(f"the profile of {describe(self._measurement.points[due.point].key)}")
        self._context.agent_pool.attempt += 1
        try:
            records = await self._attempt(attempt)
        except RunFailed as problem:
            log.warning("Point %d, repetition %d is void: %s", due.point, due.repetition, problem)
            # A profile's attempts are kept from the rows.
            await self._record(attempt.void(problem), publish=not profiling)
            if isinstance(problem, AttemptVoid):
                return problem
            raise
        await self._record([await profiling.record(records)] if profiling else records)
        return None

    async def _record(self, records: Sequence[TrialRecord | ProfileRecord], *, publish: bool = True) -> None:
        for record in records:
            self._history.add(record)
            if publish:
                self._publisher.publish(record)
        # They set out before the next trial is prepared, which for a large cluster holds the event loop.
        await asyncio.sleep(0)

    async def _start_afresh(self, indices: Sequence[int]) -> None:
        data_sets = [self._data_by_point[index] for index in indices]
        for manager, spec in data_sets:
            manager.discard(spec)
        if self._injected:
            await self._injected.await_recovery(self._recovery_wait())
        await self._recover(self._measurement.agents[: sum(spec.clients for _, spec in data_sets)])

    async def _attempt(self, attempt: Attempt) -> list[TrialRecord]:
        self._injected = None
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
            if problem := voiding.data_moved(records, ours=self._context.prepared.ours):
                raise problem
            for placed, record in zip(self._placed, records, strict=True):
                placed.passes = passes_after(placed.passes, self._measurement.points[record.point], record)
            return records
        except RadosError as error:
            raise AttemptVoid("ClusterLost", f"Ceph did not answer {error}") from None

    async def _place_and_measure(self, attempt: Attempt) -> list[TrialRecord]:
        loads, agents, self._placed = [], self._measurement.agents, []
        for index in attempt.indices:
            point, (manager, spec) = self._measurement.points[index], self._data_by_point[index]
            placed, data = await manager.place(point, spec, self._wait())
            self._placed.append(placed)
            placed.passes = passes_before(placed.passes, point.key)
            use = DataUse(
                set_bytes=spec.objects * spec.object_bytes,
                media=self._media.get(point.key.pool),
                earlier_passes=placed.passes,
                prefilled=spec.prefilled,
            )
            loads.append(TrialLoad(index, point, agents[: point.key.clients], data, placed.cached, placed.pool, use))
            agents = agents[point.key.clients :]
            placed.cached |= not (point.drop_cache and KINDS[point.key.engine].bypasses_cache)
        if (fault := loads[0].point.fault) and fault.harms:
            pools = [load.data[0].pool for load in loads]
            self._injected = await InjectedFault.plan(self._context.prepared, fault, self._measurement.seed, pools)
            attempt.injected = self._injected
            self._watch.expected_down = set(attempt.injected.osds if fault.osd_down else ())
        return await self._measure(attempt, [], loads)

    async def _measure(self, attempt: Attempt, ready: list[TrialLoad], rest: list[TrialLoad]) -> list[TrialRecord]:
        """Measures inside what each load's driver does around a trial."""
        if not rest:
            return await attempt.measure(ready, wait=self._recovery_wait())
        load, context = rest[0], self._context
        return await context.prepared.drivers[load.point.key.engine].around_trial(
            context.agent_pool,
            load.point,
            load.data,
            lambda data: self._measure(attempt, [*ready, replace(load, data=data)], rest[1:]),
        )

    async def _recover(self, agents: Sequence[str]) -> None:
        wait = Wait(self._measurement.ready_timeout_seconds, "ClusterLost", self._notices)
        await self._watch.await_whole(wait)
        await await_agents(self._context.agent_pool, self._measurement, agents, self._context.login, wait)
