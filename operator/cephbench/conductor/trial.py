"""One attempt at one trial: a load, and perhaps another alongside."""

import contextlib
import gc
import logging
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from cephbench.analysis.evidence import Evidence
from cephbench.analysis.osds import osd_series
from cephbench.analysis.scene import Scene
from cephbench.analysis.window import Window, shared_window, total_work
from cephbench.conductor import counters, events
from cephbench.conductor.errors import AttemptVoid
from cephbench.conductor.faults import Strike
from cephbench.conductor.loads import Load, device_writes, served_between, wall_time
from cephbench.conductor.metering import written_between
from cephbench.conductor.performance import Performance
from cephbench.conductor.profiling import Profiling
from cephbench.conductor.publishing import now, sentence
from cephbench.conductor.rig import Rig
from cephbench.conductor.tasks import some_of
from cephbench.conductor.waiting import Wait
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
    rig: Rig
    # Of the point, and of any that runs alongside.
    indices: Sequence[int]
    repetition: int
    number: int
    profiling: Profiling | None = None
    strike: Strike | None = None
    _performance: Performance | None = None

    async def measure(self, loads: Sequence[Load], wait: Wait) -> list[TrialRecord]:
        """A record for each load. Afterwards the cluster has healed from any fault."""
        rig, site = self.rig, self.rig.site
        await counters.flush(site)
        reading = any(load.point.drop_cache and not load.point.key.only_writes for load in loads)
        cold = reading and await counters.drop_caches(site)
        writer = self._only_writer(loads)
        quiet_before = await rig.meters.when_quiet() if writer else None
        seed = rig.measurement.seed
        await rig.fleet.ask(
            {a: s for load in loads for a, s in load.preparations(seed, self.repetition).items()}, steps.Done
        )
        before, began = await self._served(loads), await rig.moment()

        log.info("Starting point %d, repetition %d", self.indices[0], self.repetition)
        shown = self._performance = Performance(rig, loads, self.strike, self.profiling)
        samples = await shown.give(wait)
        ended = await rig.moment()
        if began.metadata_servers != ended.metadata_servers and any(load.point.cephfs for load in loads):
            raise AttemptVoid("ClusterLost", "a metadata server was replaced", Finding.DAEMON_RESTARTED)
        if nodes := await rig.meters.interrupted_nodes(since=shown.window.opens_at):
            raise AttemptVoid("ClusterLost", f"node {some_of(nodes)} was silent for over {steps.LOST_SECONDS} s")
        if self.strike:
            await self.strike.heal(wait)
        served = list(map(served_between, before, await self._served(loads)))
        if (window := shared_window(shown.window, samples[0])) is None:
            return self.void(_NO_SHARED_WINDOW, Finding.NO_SHARED_WINDOW)
        written = None
        if quiet_before is not None:
            await counters.flush(site)
            written = written_between(quiet_before, await rig.meters.when_quiet())

        happened = events.restarts(began, ended)
        for pool in {load.data[0].pool for load in loads}:
            happened |= await events.pg_events(site.ceph, pool, began, ended, may_move=self._moves_data)
        with _no_collections():
            return self._reduce(shown, window, samples, served, written, happened, cold=cold)

    def _reduce(
        self,
        shown: Performance,
        window: Window,
        samples: Sequence[Sequence[Sample]],
        served: Sequence[Served],
        written: int | None,
        happened: dict[Finding, str],
        *,
        cold: bool,
    ) -> list[TrialRecord]:
        rig, site, loads = self.rig, self.rig.site, shown.loads
        writer = self._only_writer(loads)
        works = [total_work(window, each) for each in samples]
        scene = self._scene(shown, window, works, happened)
        # The meters and the counters followed the planned window.
        aligned = window.opens_at == shown.window.opens_at
        slow = [osd.id for osd in scene.slow_osds]
        series = osd_series(scene.osds, window.seconds, shown.interval_seconds, first=slow) if aligned else None
        records = []
        for turn, load in enumerate(loads):
            together = load.counted_with(loads[1 - turn]) if len(loads) > 1 else False
            evidence = Evidence(
                point=load.point,
                samples=samples[turn],
                work=works[turn],
                scene=scene,
                served=Served() if together is None else served[turn],
                counted_with=samples[1 - turn] if together else (),
                started_warm=not cold or (load.cached_before and not site.ours),
                agents=load.agents,
                loading=rig.loading(load.pool, load.pool.layout.shares),
                leading=rig.loading(load.pool, load.pool.primaries),
            )
            writes = device_writes(evidence, written, shown.metered.written_bytes * aligned) if load is writer else None
            blank = self._blank(load.index, window.closes_at).but(ended_at=wall_time(window.closes_at))
            records.append(load.record(blank, evidence).but(osd_series=series, device_writes=writes))
        return records

    def void(self, reason: object, finding: Finding | None = None) -> list[TrialRecord]:
        shown = self._performance
        until = min(time.monotonic(), shown.window.closes_at) if shown and shown.starts_at else 0
        return [
            self._blank(index, until).but(
                void_reason=sentence(reason),
                findings=[finding] if finding else [],
                evidence=finding and {finding: str(reason)[:MAX_EVIDENCE_LENGTH]},
            )
            for index in self.indices
        ]

    @property
    def _moves_data(self) -> bool:
        cluster = self.rig.measurement.cluster
        return bool((self.strike and self.strike.fault.osd_down) or (cluster and cluster.balancer == "Always"))

    def _only_writer(self, loads: Sequence[Load]) -> Load | None:
        """The load to which all that the devices write is due, if there is one."""
        writers = [load for load in loads if load.point.key.read_share < 1]
        recovers = self.strike and self.strike.fault.osd_down
        return writers[0] if len(writers) == 1 and writers[0].point.key.only_writes and not recovers else None

    async def _served(self, loads: Sequence[Load]) -> list[Served]:
        return [await counters.served(self.rig.site, load.point.key) for load in loads]

    def _scene(self, shown: Performance, window: Window, works: Sequence[Work], happened: dict[Finding, str]) -> Scene:
        rates = [sum(work.ops) / work.seconds for work in works]
        return Scene(
            seconds=window.seconds,
            opens=window.opens_at - shown.window.opens_at,
            ours=self.rig.site.ours,
            osds=shown.osds,
            hosts=shown.metered.hosts,
            servers=shown.metered.servers,
            client_cpu_limit=self.rig.measurement.client_cpu_limit,
            ops_per_second=sum(rates),
            bytes_per_second=sum(rate * load.point.key.op_bytes for rate, load in zip(rates, shown.loads, strict=True)),
            moves_data=self._moves_data,
            harm=self.strike.harm if self.strike else None,
            recovered_in_window=self.strike.recovered_in_window if self.strike else None,
            settled=shown.settled,
            mds=shown.mds,
            events=happened,
        )

    def _blank(self, index: int, until: float) -> TrialRecord:
        starts_at = self._performance.starts_at if self._performance else None
        return TrialRecord(
            at=now(),
            point=index,
            key=self.rig.measurement.points[index].key,
            repetition=self.repetition,
            attempt=self.number,
            measuring_seconds=0 if starts_at is None else round(max(until - starts_at, 0), 6),
            started_at=None if starts_at is None else wall_time(starts_at),
        )
