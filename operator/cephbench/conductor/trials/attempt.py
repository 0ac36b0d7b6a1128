"""One attempt at one trial: a load, and perhaps another alongside."""

import contextlib
import gc
import logging
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from cephbench.analysis.findings.inputs import FindingInputs
from cephbench.analysis.findings.observations import ClusterObservations
from cephbench.analysis.measure.osds import osd_series
from cephbench.analysis.measure.window import Window, shared_window, total_work
from cephbench.conductor.observers import cluster_changes, counters
from cephbench.conductor.observers.meters import written_between
from cephbench.conductor.runtime.concurrency import some_of
from cephbench.conductor.runtime.errors import AttemptVoid
from cephbench.conductor.runtime.publishing import now, truncate
from cephbench.conductor.runtime.waiting import Wait
from cephbench.conductor.trials.context import RunContext
from cephbench.conductor.trials.faults import InjectedFault
from cephbench.conductor.trials.loads import TrialLoad, device_writes, served_between, wall_time
from cephbench.conductor.trials.profiling import Profiling
from cephbench.conductor.trials.window_run import WindowRun
from cephbench.protocol import steps
from cephbench.protocol.findings import MAX_EVIDENCE_LENGTH, Finding
from cephbench.protocol.records import TrialRecord
from cephbench.protocol.samples import Sample, Served, Work

log = logging.getLogger(__name__)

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
class Attempt:
    context: RunContext
    # Of the point, and of any that runs alongside.
    indices: Sequence[int]
    repetition: int
    number: int
    profiling: Profiling | None = None
    injected: InjectedFault | None = None
    _window_run: WindowRun | None = None

    async def measure(self, loads: Sequence[TrialLoad], wait: Wait) -> list[TrialRecord]:
        """A record for each load. Afterwards the cluster has healed from any fault."""
        context, prepared = self.context, self.context.prepared
        await counters.flush(prepared)
        reading = any(load.point.drop_cache and not load.point.key.only_writes for load in loads)
        cold = reading and await counters.drop_caches(prepared)
        writer = self._only_writer(loads)
        quiet_before = await context.meters.when_quiet() if writer else None
        seed = context.measurement.seed
        await context.agent_pool.request_all(
            {a: s for load in loads for a, s in load.preparations(seed, self.repetition).items()}, steps.Done
        )
        before, began = await self._served(loads), await context.read_epochs()

        log.info("Starting point %d, repetition %d", self.indices[0], self.repetition)
        window_run = self._window_run = WindowRun(context, loads, self.injected, self.profiling)
        samples = await window_run.run(wait)
        ended = await context.read_epochs()
        if began.metadata_servers != ended.metadata_servers and any(load.point.cephfs for load in loads):
            raise AttemptVoid("ClusterLost", "a metadata server was replaced", Finding.DAEMON_RESTARTED)
        if nodes := await context.meters.interrupted_nodes(since=window_run.window.opens_at):
            raise AttemptVoid("ClusterLost", f"node {some_of(nodes)} was silent for over {steps.LOST_SECONDS} s")
        if self.injected:
            await self.injected.await_recovery(wait)
        served = list(map(served_between, before, await self._served(loads)))
        if (window := shared_window(window_run.window, samples[0])) is None:
            return self.void(_NO_SHARED_WINDOW, Finding.NO_SHARED_WINDOW)
        written = None
        if quiet_before is not None:
            await counters.flush(prepared)
            written = written_between(quiet_before, await context.meters.when_quiet())

        happened = cluster_changes.restarts(began, ended)
        for pool in {load.data[0].pool for load in loads}:
            happened |= await cluster_changes.pg_events(prepared.ceph, pool, began, ended, may_move=self._moves_data)
        with _no_collections():
            return self._reduce(window_run, window, samples, served, written, happened, cold=cold)

    def _reduce(
        self,
        window_run: WindowRun,
        window: Window,
        samples: Sequence[Sequence[Sample]],
        served: Sequence[Served],
        written: int | None,
        happened: dict[Finding, str],
        *,
        cold: bool,
    ) -> list[TrialRecord]:
        context, prepared, loads = self.context, self.context.prepared, window_run.loads
        writer = self._only_writer(loads)
        works = [total_work(window, each) for each in samples]
        observed = self._observations(window_run, window, works, happened)
        # The meters and the counters followed the planned window.
        aligned = window.opens_at == window_run.window.opens_at
        slow = [osd.id for osd in observed.slow_osds]
        series = osd_series(observed.osds, window.seconds, window_run.interval_seconds, first=slow) if aligned else None
        records = []
        for turn, load in enumerate(loads):
            together = load.counted_with(loads[1 - turn]) if len(loads) > 1 else False
            evidence = FindingInputs(
                point=load.point,
                samples=samples[turn],
                work=works[turn],
                observed=observed,
                served=Served() if together is None else served[turn],
                counted_with=samples[1 - turn] if together else (),
                started_warm=not cold or (load.cached_before and not prepared.ours),
                agents=load.agents,
                loading=context.loading(load.pool, load.pool.layout.shares),
                leading=context.loading(load.pool, load.pool.primaries),
            )
            writes = (
                device_writes(evidence, written, window_run.metered.written_bytes * aligned) if load is writer else None
            )
            blank = self._blank(load.index, window.closes_at).replace(ended_at=wall_time(window.closes_at))
            records.append(load.record(blank, evidence).replace(osd_series=series, device_writes=writes))
        return records

    def void(self, reason: object, finding: Finding | None = None) -> list[TrialRecord]:
        window_run = self._window_run
        until = min(time.monotonic(), window_run.window.closes_at) if window_run and window_run.starts_at else 0
        return [
            self._blank(index, until).replace(
                void_reason=truncate(reason),
                findings=[finding] if finding else [],
                evidence=finding and {finding: str(reason)[:MAX_EVIDENCE_LENGTH]},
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

    async def _served(self, loads: Sequence[TrialLoad]) -> list[Served]:
        return [await counters.served(self.context.prepared, load.point.key) for load in loads]

    def _observations(
        self, window_run: WindowRun, window: Window, works: Sequence[Work], happened: dict[Finding, str]
    ) -> ClusterObservations:
        rates = [sum(work.ops) / work.seconds for work in works]
        return ClusterObservations(
            seconds=window.seconds,
            opens=window.opens_at - window_run.window.opens_at,
            ours=self.context.prepared.ours,
            osds=window_run.osds,
            hosts=window_run.metered.hosts,
            servers=window_run.metered.servers,
            client_cpu_limit=self.context.measurement.client_cpu_limit,
            ops_per_second=sum(rates),
            bytes_per_second=sum(
                rate * load.point.key.op_bytes for rate, load in zip(rates, window_run.loads, strict=True)
            ),
            moves_data=self._moves_data,
            harm=self.injected.harm if self.injected else None,
            recovered_in_window=self.injected.recovered_in_window if self.injected else None,
            settled=window_run.settled,
            mds=window_run.mds,
            events=happened,
        )

    def _blank(self, index: int, until: float) -> TrialRecord:
        starts_at = self._window_run.starts_at if self._window_run else None
        return TrialRecord(
            at=now(),
            point=index,
            key=self.context.measurement.points[index].key,
            repetition=self.repetition,
            attempt=self.number,
            measuring_seconds=0 if starts_at is None else round(max(until - starts_at, 0), 6),
            started_at=None if starts_at is None else wall_time(starts_at),
        )
