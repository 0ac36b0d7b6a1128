"""Loads the volumes that the clients' pods were started with."""

import contextlib
from collections import defaultdict
from functools import cached_property, partial

from cephbench.analysis.findings.data_use import DataUse, passes_after, passes_before
from cephbench.api.units import MIB
from cephbench.conductor.drivers.loads import AgentsLoad
from cephbench.conductor.observers.base import Trial
from cephbench.conductor.runtime.agent_pool import common_start
from cephbench.conductor.runtime.errors import AttemptVoid, retried
from cephbench.conductor.runtime.waiting import Wait
from cephbench.conductor.trials import knee, loading
from cephbench.conductor.trials.profiling import Profiling
from cephbench.conductor.trials.records import record_from_clients
from cephbench.conductor.trials.target import Target
from cephbench.conductor.trials.window_control import WindowControl
from cephbench.protocol import steps
from cephbench.protocol.data import DataSet, OnVolume
from cephbench.protocol.measurement import Point
from cephbench.protocol.records import TrialRecord
from cephbench.protocol.volumes import FILE_PREFIX, PIECE_BYTES, VolumeClaim
from cephbench.scheduling.depths import Load
from cephbench.scheduling.lengths import Allowance
from cephbench.scheduling.trials import DueTrial, TrialHistory
from cephbench.workloads.registry import KINDS, claims_of

# This sets the run's timeout, which is only a last resort.
_SLOWEST_BYTES_PER_SECOND = 10 * MIB


class VolumeTarget(Target[Trial]):
    @cached_property
    def _data(self) -> dict[VolumeClaim, dict[str, DataSet]]:
        """What each client has on each volume."""
        points, found = self._measurement.points, {}
        for claim, clients in claims_of(points).items():
            engine = next(point.key.engine for point in points if _claim_of(point) == claim)
            pieces = claim.pieces_for_each(clients)
            found[claim] = {
                agent: DataSet(
                    pool="",
                    namespace="",
                    engine=engine,
                    object_bytes=PIECE_BYTES,
                    objects=pieces,
                    address=self._address(claim, number, pieces * PIECE_BYTES),
                    most_in_flight=max(self._measurement.volume_limits.max_in_flight // clients, 1),
                    compressible_percent=claim.compressible_percent,
                )
                for number, agent in enumerate(self._measurement.agents[:clients])
            }
        return found

    def _address(self, claim: VolumeClaim, number: int, size: int) -> OnVolume:
        path = f"{self._measurement.claims_dir}/{claim.name}"
        if claim.mode == "Block":
            return OnVolume(path=path, is_device=True, offset_bytes=number * size * claim.shared, stamped=claim.stamped)
        file = f"{path}/{FILE_PREFIX}{self._measurement.run_id}-{number}"
        return OnVolume(path=file, is_device=False, stamped=claim.stamped, new_file=claim.new_file)

    @cached_property
    def _writers(self) -> dict[tuple[VolumeClaim, str], str | None]:
        """The process that has written each client's data. One that replaces it may have a new, empty volume."""
        return {}

    @cached_property
    def _passes(self) -> defaultdict[VolumeClaim, float]:
        return defaultdict(float)

    @property
    def longest_prefill_seconds(self) -> int:
        pieces = sum(data.objects for of_clients in self._data.values() for data in of_clients.values())
        return pieces * PIECE_BYTES // _SLOWEST_BYTES_PER_SECOND

    async def _fill(self, claim: VolumeClaim) -> None:
        now = {agent: self._agent_pool.incarnation(agent) for agent in self._data[claim]}
        if lacking := [agent for agent, process in now.items() if self._writers.get((claim, agent)) != process]:
            self._publisher.notices.waiting_for(f"the volumes of class {claim.storage_class} to be written")
            fills = {agent: steps.Fill(data=self._data[claim][agent]) for agent in lacking}
            await self._agent_pool.request_all(fills, steps.Done)
            self._writers.update({(claim, agent): now[agent] for agent in lacking})
            self._publisher.tell_wait("")

    async def _recover(self) -> None:
        wait = Wait(self._measurement.ready_timeout_seconds, "ClientsLost", self._publisher.notices)
        await self.await_agents(self._measurement.agents, wait)

    async def enter(self, due: DueTrial, history: TrialHistory) -> None:
        """All volumes are written before the first trial, since classes often share their storage."""
        if not self._writers:
            for claim in self._data:
                await retried(partial(self._fill, claim), self._recover)

    async def end(self) -> None:
        """A volume that an admin made beforehand outlives the run."""
        removals = defaultdict[str, list[DataSet]](list)
        for claim, agent in self._writers:
            removals[agent].append(self._data[claim][agent])
        with contextlib.suppress(AttemptVoid):
            await self._agent_pool.request_all({a: steps.Remove(data=data) for a, data in removals.items()}, steps.Done)

    def trial(self, due: DueTrial, point: Point) -> Trial:
        return Trial(self._measurement, due, point)

    async def start_afresh(self, trial: Trial) -> None:
        await self._recover()

    def search_range(self, trial: Trial) -> tuple[int, Load]:
        data = next(iter(self._data[_own_claim(trial)].values()))
        return KINDS[trial.point.key.engine].least_concurrency(trial.point), knee.most_load(trial.point, data.objects)

    async def attempt(self, trial: Trial, allowance: Allowance, profiling: Profiling | None) -> list[TrialRecord]:
        point, claim = trial.point, _own_claim(trial)
        await self._fill(claim)
        agents = self._measurement.agents[: point.key.clients]
        data, passes = [self._data[claim][agent] for agent in agents], passes_before(self._passes[claim], point.key)
        use = DataUse(set_bytes=data[0].objects * PIECE_BYTES, earlier_passes=passes, new_file=claim.new_file)
        trial.loads = [AgentsLoad(trial.due.point, point, agents, data, use)]
        if not trial.is_search:
            self._stop.trial_begins()
        await loading.prepare(trial, self._agent_pool)
        if any(self._agent_pool.incarnation(agent) != self._writers[claim, agent] for agent in agents):
            raise AttemptVoid("ClientsLost", "a client was replaced after its volume had been written")
        (samples,) = await loading.run(WindowControl(trial, allowance, self._agent_pool, common_start(len(agents))))
        record = record_from_clients(trial, samples)
        self._passes[claim] = passes_after(passes, point, record)
        return [record]


def _claim_of(point: Point) -> VolumeClaim | None:
    return KINDS[point.key.engine].claim(point)


def _own_claim(trial: Trial) -> VolumeClaim:
    claim = _claim_of(trial.point)
    assert claim
    return claim
