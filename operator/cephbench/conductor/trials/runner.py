"""Runs whatever the schedule says is due, with the OSDs as full as it wants and its data in place."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from cephbench.api.status.results import describe
from cephbench.conductor.cluster import PreparedCluster
from cephbench.conductor.data.fill_levels import UNDER_LEVEL, FillLevel
from cephbench.conductor.drivers.loads import TrialLoad
from cephbench.conductor.observers.base import ObservedTrial
from cephbench.conductor.observers.cluster_changes import Epochs
from cephbench.conductor.observers.meters import Meters
from cephbench.conductor.observers.osd_health import OsdWatch
from cephbench.conductor.runtime.agent_pool import AgentPool
from cephbench.conductor.runtime.errors import AttemptVoid, RunFailed, retried
from cephbench.conductor.runtime.publishing import Publisher
from cephbench.conductor.runtime.waiting import Wait, with_watchdog
from cephbench.conductor.trials import voiding
from cephbench.conductor.trials.attempt import Attempt
from cephbench.conductor.trials.faults import InjectedFault
from cephbench.conductor.trials.profiling import Profiling
from cephbench.conductor.trials.records import void_records
from cephbench.librados.binding import RadosError
from cephbench.protocol import steps
from cephbench.protocol.records import ProfileRecord, TrialRecord
from cephbench.scheduling.trials import DueTrial, GiveUp, TrialHistory, next_trial, trial_order
from cephbench.workloads.registry import KINDS

log = logging.getLogger(__name__)

# Removing a trial's data may take as long as writing it did, and on slow disks longer.
_RECLAIM_FACTOR = 4
_SLOWEST_RECOVERY_BYTES_PER_SECOND = 10 * 2**20
_REVERT_SECONDS = 20


class TrialRunner:
    def __init__(
        self, prepared: PreparedCluster, agent_pool: AgentPool, publisher: Publisher, login: steps.Login | None
    ) -> None:
        """The agents connect with `login` to an existing cluster."""
        self._prepared = prepared
        self._measurement = prepared.measurement
        self._agent_pool = agent_pool
        self._publisher = publisher
        self._login = login
        self._watch = OsdWatch(prepared)
        self._meters = Meters(agent_pool, prepared)
        self._epochs = Epochs()
        self._history = TrialHistory(self._measurement.points)
        # The fault of the last attempt, which the cluster has to recover from if that was spoiled.
        self._injected: InjectedFault | None = None

    async def await_agents(self, clients: Sequence[str], wait: Wait) -> None:
        """Waits for these clients, and for all extra agents."""
        agents = [*clients, *self._measurement.all_extra_agents]
        to_ceph = any(KINDS[point.key.engine].connections(point) for point in self._measurement.points)
        orders = dict.fromkeys(agents, steps.Connect(login=self._login, to_ceph=to_ceph))

        async def pending_reason() -> str | None:
            if absent := self._agent_pool.absent(agents):
                return absent
            try:
                await self._agent_pool.request_all(orders, steps.Done)
            except AttemptVoid as problem:
                return f"the agents to be ready ({problem})"
            return None

        await wait.until("the agents to be ready", pending_reason, "ClientsLost")

    async def run(self, levels: Sequence[FillLevel]) -> None:
        problem = None
        level: FillLevel | None = None
        while due := next_trial(self._measurement, self._history):
            if isinstance(due, GiveUp):
                raise RunFailed(problem.reason if problem else "TrialFailed", due.message)
            if not (level and due.point in level.foreground.specs):
                last, level = level, next(each for each in levels if due.point in each.foreground.specs)
                await self._enter(level, last)
            problem = await self._try(due, level)

    def _wait(self, moved_bytes: float = 0) -> Wait:
        longest = max(
            point.duration_seconds + (point.steady_state.give_up_after if point.steady_state else point.warmup_seconds)
            for point in self._measurement.points
        )
        seconds = _RECLAIM_FACTOR * longest + moved_bytes / _SLOWEST_RECOVERY_BYTES_PER_SECOND
        return Wait(round(self._measurement.ready_timeout_seconds + seconds), "ClusterLost")

    def _recovery_wait(self) -> Wait:
        return self._wait(2 * sum(self._prepared.room.values()) / self._prepared.fill_limit)

    async def _enter(self, level: FillLevel, last: FillLevel | None) -> None:
        for manager in (last.foreground, last.background) if last else ():
            if manager.specs:
                await self._persist(partial(manager.clear, self._recovery_wait()))
        if last and last.ballast and last.ballast is not level.ballast:
            await last.ballast.remove(self._recovery_wait())
        if ballast := level.ballast:
            self._publisher.notices.waiting_for(f"the OSDs to be {level.fill_percent}% full")
            await self._persist(lambda: ballast.fill_to(level.fill_percent / 100 - UNDER_LEVEL, self._wait()))
        await self._prefill(level)

    async def _persist(self, work: Callable[[], Awaitable[None]]) -> None:
        await retried(lambda: with_watchdog(work(), self._watch.keep_checking()), self._recover)

    async def _prefill(self, level: FillLevel) -> None:
        order = dict.fromkeys(index for index, _ in trial_order(self._measurement.points, self._measurement.seed))
        for index in [*(index for index in order if index in level.foreground.specs), *level.background.specs]:
            if (manager := level.manager_of(index)).can_prefill(index):
                key = self._measurement.points[index].key
                self._publisher.notices.waiting_for(f"the data of {describe(key)} to be written")
                try:
                    await with_watchdog(manager.prefill(index, self._wait()), self._watch.keep_checking())
                except (AttemptVoid, RadosError) as problem:
                    log.warning("A prefill is left to the trial that needs it: %s", problem)
                    await self._recover()
                    return

    async def _try(self, due: DueTrial, level: FillLevel) -> AttemptVoid | None:
        """Makes one attempt and records it. Returns what spoiled it."""
        trial, profiling = ObservedTrial(self._prepared, due), Profiling(self._agent_pool) if due.profile else None
        if due.attempt:
            await self._start_afresh(trial.indices, level)
        elif profiling:
            self._publisher.notices.waiting_for(f"the profile of {describe(trial.point.key)}")
        self._agent_pool.attempt += 1
        attempt = Attempt(trial, self._agent_pool, self._meters, self._epochs, profiling)
        try:
            records = await self._attempt(attempt, level)
        except RunFailed as problem:
            log.warning("Point %d, repetition %d is void: %s", due.point, due.repetition, problem)
            # A profile's attempts are kept from the rows.
            await self._record(void_records(trial, problem), publish=not profiling)
            if isinstance(problem, AttemptVoid):
                return problem
            raise
        await self._record([await profiling.record(records[0])] if profiling else records)
        return None

    async def _record(self, records: Sequence[TrialRecord | ProfileRecord], *, publish: bool = True) -> None:
        for record in records:
            self._history.add(record)
            if publish:
                self._publisher.publish(record)
        # They set out before the next trial is prepared, which for a large cluster holds the event loop.
        await asyncio.sleep(0)

    async def _start_afresh(self, indices: Sequence[int], level: FillLevel) -> None:
        specs = {index: level.manager_of(index).specs[index] for index in indices}
        for index, spec in specs.items():
            level.manager_of(index).discard(spec)
        if self._injected:
            await self._injected.await_recovery(self._recovery_wait())
        await self._recover(sum(spec.clients for spec in specs.values()))

    async def _attempt(self, attempt: Attempt, level: FillLevel) -> list[TrialRecord]:
        self._injected = None
        try:
            await self._watch.check()
            try:
                records = await with_watchdog(self._place_and_measure(attempt, level), self._watch.keep_checking())
            except (AttemptVoid, RadosError):
                # Trouble with an OSD is the likelier cause, and the better message.
                await self._watch.check()
                raise
            finally:
                if attempt.injected:
                    await attempt.injected.revert(Wait(_REVERT_SECONDS, "ClusterLost"))
            await self._watch.readmit()
            if problem := voiding.data_moved(records, built_for_run=self._prepared.built_for_run):
                raise problem
            for record in records:
                level.manager_of(record.point).count_passes(record)
            return records
        except RadosError as error:
            raise AttemptVoid("ClusterLost", f"Ceph did not answer {error}") from None

    async def _place_and_measure(self, attempt: Attempt, level: FillLevel) -> list[TrialRecord]:
        loads, agents = [], self._measurement.agents
        for index in attempt.trial.indices:
            loads.append(await level.manager_of(index).place(index, agents, self._wait()))
            agents = agents[len(loads[-1].agents) :]
        if (fault := attempt.trial.point.fault) and fault.harms:
            pools = [load.data[0].pool for load in loads]
            self._injected = attempt.injected = await InjectedFault.plan(self._prepared, fault, pools)
            self._watch.expected_down = set(attempt.injected.osds if fault.osd_down else ())
        return await self._measure(attempt, [], loads)

    async def _measure(self, attempt: Attempt, ready: list[TrialLoad], rest: list[TrialLoad]) -> list[TrialRecord]:
        """Measures inside what each load's driver does around a trial."""
        if not rest:
            return await attempt.measure(ready, wait=self._recovery_wait())
        return await self._prepared.drivers[rest[0].point.key.engine].around_trial(
            self._agent_pool, rest[0], lambda load: self._measure(attempt, [*ready, load], rest[1:])
        )

    async def _recover(self, clients: int | None = None) -> None:
        """Waits for the cluster, and for so many of the clients or all."""
        wait = Wait(self._measurement.ready_timeout_seconds, "ClusterLost", self._publisher.notices)
        await self._watch.await_whole(wait)
        await self.await_agents(self._measurement.agents[:clients], wait)
