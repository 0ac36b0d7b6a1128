"""One attempt at one trial: a load, and perhaps another alongside."""

import contextlib
import gc
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from cephbench.analysis.findings.inputs import FindingInputs
from cephbench.analysis.findings.observations import ClusterObservations
from cephbench.analysis.measure.counter_series import osd_interval
from cephbench.analysis.measure.osds import osd_series
from cephbench.analysis.measure.window import Window, shared_window, total_work
from cephbench.conductor.observers.base import ObservedTrial, Observer
from cephbench.conductor.observers.caches import ColdCaches
from cephbench.conductor.observers.cluster_changes import PgEvents
from cephbench.conductor.observers.mds import MdsUsage
from cephbench.conductor.observers.meters import WrittenBytes
from cephbench.conductor.observers.osd_counters import OsdCounters
from cephbench.conductor.observers.served_work import ServedWork
from cephbench.conductor.runtime.errors import AttemptVoid, RunFailed
from cephbench.conductor.runtime.publishing import now, truncate
from cephbench.conductor.runtime.waiting import Wait
from cephbench.conductor.trials.context import RunContext
from cephbench.conductor.trials.faults import FaultRecovery, InjectedFault
from cephbench.conductor.trials.loads import TrialLoad, device_writes, wall_time
from cephbench.conductor.trials.profiling import Profiling
from cephbench.conductor.trials.window_run import WindowRun
from cephbench.protocol import steps
from cephbench.protocol.findings import MAX_EVIDENCE_LENGTH, Finding
from cephbench.protocol.records import TrialRecord
from cephbench.protocol.samples import Sample, Served, Work
from cephbench.scheduling.trials import DueTrial
from cephbench.workloads.registry import KINDS

_NO_SHARED_WINDOW = (
    "rados bench reached the end of its data set before all clients had shared a window: "
    "raise dataSet, shorten warmup, or use the native engine"
)


@contextlib.contextmanager
def _no_collections() -> Iterator[None]:
    """For 10,000 OSDs they would take a third of the time, and find nothing."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


@dataclass
class _Preparation(Observer):
    """The clients open their data, which has its place among the readings."""

    context: RunContext
    loads: Sequence[TrialLoad]
    repetition: int

    async def before(self, trial: ObservedTrial) -> None:
        seed, repetition = self.context.measurement.seed, self.repetition
        orders = {agent: step for load in self.loads for agent, step in load.preparations(seed, repetition).items()}
        await self.context.agent_pool.request_all(orders, steps.Done)


@dataclass
class Attempt:
    context: RunContext
    due: DueTrial
    profiling: Profiling | None = None
    injected: InjectedFault | None = None
    _window_run: WindowRun | None = None

    @property
    def indices(self) -> list[int]:
        """The point's index, and that of any point that runs alongside."""
        beside = self.context.measurement.points[self.due.point].alongside
        return [self.due.point] if beside is None else [self.due.point, beside]

    def _observers(self, loads: Sequence[TrialLoad], wait: Wait) -> list[Observer]:
        """`before` runs from the top down and `after` from the bottom up, so each spans all that stand below it."""
        context = self.context
        listed = [
            # Its questions go to clean PGs, and disturb no other reading.
            PgEvents(context.epochs, {load.data[0].pool for load in loads}, may_move=self._moves_data),
            ColdCaches(),
            WrittenBytes(context.meters) if self._only_writer(loads) else None,
            # What the clients read as they open their data is no part of Ceph's count.
            _Preparation(context, loads, self.due.repetition),
            # Ceph's count is whole only once every OSD is back.
            ServedWork(),
            # All below it see the cluster as the window left it.
            FaultRecovery(self.injected, wait) if self.injected else None,
            context.meters,
            MdsUsage() if any(KINDS[load.point.key.engine].daemon == "mds" for load in loads) else None,
            context.epochs,
            OsdCounters(context.prepared.ceph, context.osds),
            self.profiling,
        ]
        return [observer for observer in listed if observer]

    async def measure(self, loads: Sequence[TrialLoad], wait: Wait) -> list[TrialRecord]:
        """Returns a record for each load. Afterwards the cluster has healed from any fault."""
        context, points = self.context, [load.point for load in loads]
        interval = osd_interval(len(context.osds), points[0].duration_seconds)
        trial = ObservedTrial(context.prepared, points, self.injected.osds if self.injected else (), interval)
        self._window_run = WindowRun(context.agent_pool, loads, self.injected, self._observers(loads, wait), trial)
        samples = await self._window_run.run(self.due.repetition, wait)
        if (window := shared_window(trial.window, samples[0])) is None:
            return self.void(AttemptVoid("TrialFailed", _NO_SHARED_WINDOW, Finding.NO_SHARED_WINDOW))
        with _no_collections():
            return self._reduce(self._window_run, window, samples)

    def _reduce(self, window_run: WindowRun, window: Window, samples: Sequence[Sequence[Sample]]) -> list[TrialRecord]:
        context, trial, loads = self.context, window_run.trial, window_run.loads
        writer = self._only_writer(loads)
        works = [total_work(window, each) for each in samples]
        observed = self._observations(window_run, window, works)
        # The meters and the counters followed the planned window.
        aligned = window.opens_at == trial.window.opens_at
        slow = [osd.id for osd in observed.slow_osds]
        series = osd_series(observed.osds, window.seconds, trial.interval_seconds, first=slow) if aligned else None
        records = []
        for turn, load in enumerate(loads):
            together = load.counted_with(loads[1 - turn], self.context.prepared) if len(loads) > 1 else False
            evidence = FindingInputs(
                point=load.point,
                samples=samples[turn],
                work=works[turn],
                observed=observed,
                served=Served() if together is None else trial.served[turn],
                counted_with=samples[1 - turn] if together else (),
                started_warm=not trial.cold or (load.cached_before and not context.prepared.ours),
                agents=load.agents,
                loading=context.loading(load.pool, load.pool.layout.shares),
                leading=context.loading(load.pool, load.pool.primaries),
            )
            writes = (
                device_writes(evidence, trial.written_bytes, trial.written_series * aligned) if load is writer else None
            )
            blank = self._blank(load.index, window.closes_at).replace(ended_at=wall_time(window.closes_at))
            records.append(load.record(blank, evidence).replace(osd_series=series, device_writes=writes))
        return records

    def void(self, problem: RunFailed) -> list[TrialRecord]:
        window_run, finding = self._window_run, problem.finding
        until = min(time.monotonic(), window_run.trial.window.closes_at) if window_run and window_run.starts_at else 0
        return [
            self._blank(index, until).replace(
                void_reason=truncate(problem),
                findings=[finding] if finding else [],
                evidence=finding and {finding: str(problem)[:MAX_EVIDENCE_LENGTH]},
            )
            for index in self.indices
        ]

    @property
    def _moves_data(self) -> bool:
        cluster = self.context.measurement.cluster
        return bool((self.injected and self.injected.fault.osd_down) or (cluster and cluster.balancer == "Always"))

    def _only_writer(self, loads: Sequence[TrialLoad]) -> TrialLoad | None:
        """The load to which all that the devices write is due, if there is one."""
        writers = [load for load in loads if load.point.key.read_share < 1]
        recovers = self.injected and self.injected.fault.osd_down
        return writers[0] if len(writers) == 1 and writers[0].point.key.only_writes and not recovers else None

    def _observations(self, window_run: WindowRun, window: Window, works: Sequence[Work]) -> ClusterObservations:
        trial = window_run.trial
        return ClusterObservations(
            seconds=window.seconds,
            opens=window.opens_at - trial.window.opens_at,
            ours=self.context.prepared.ours,
            osds={
                number: replace(self.context.places[number], track=track, process=trial.osd_processes.get(number))
                for number, track in sorted(trial.osd_counters.items())
            },
            hosts=trial.hosts,
            servers=trial.servers,
            client_cpu_limit=self.context.measurement.client_cpu_limit,
            ops_per_second=sum(work.ops_per_second for work in works),
            bytes_per_second=sum(work.bytes_per_second for work in works),
            moves_data=self._moves_data,
            harm=self.injected.harm if self.injected else None,
            recovered_in_window=self.injected.recovered_in_window if self.injected else None,
            settled=window_run.settled,
            mds=trial.mds,
            events=trial.events,
        )

    def _blank(self, index: int, until: float) -> TrialRecord:
        starts_at = self._window_run.starts_at if self._window_run else None
        return TrialRecord(
            at=now(),
            point=index,
            key=self.context.measurement.points[index].key,
            repetition=self.due.repetition,
            attempt=self.due.attempt,
            measuring_seconds=0 if starts_at is None else round(max(until - starts_at, 0), 6),
            started_at=None if starts_at is None else wall_time(starts_at),
        )
