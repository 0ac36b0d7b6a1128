"""One attempt at one trial."""

import asyncio
import logging
import random
import time
from dataclasses import dataclass
from datetime import datetime, timedelta

from cephbench.analysis.live import Underway
from cephbench.analysis.trials import Evidence, findings, missed_seconds
from cephbench.analysis.window import Window, shared_window, total_files, total_part, total_work
from cephbench.conductor import counters
from cephbench.conductor.errors import AttemptVoid
from cephbench.conductor.fleet import Fleet
from cephbench.conductor.metering import Meters, written_between
from cephbench.conductor.publishing import now, sentence
from cephbench.conductor.site import Site
from cephbench.protocol import steps
from cephbench.protocol.data import ClientLoad, DataSet
from cephbench.protocol.findings import Finding
from cephbench.protocol.measurement import Measurement, Point
from cephbench.protocol.records import TrialRecord
from cephbench.protocol.samples import Counted, DeviceWrites, Sample

log = logging.getLogger(__name__)

# Time for the order to start to reach every agent.
_LEAD_SECONDS, _LEAD_SECONDS_PER_AGENT = 0.1, 0.002
_NO_SHARED_WINDOW = (
    "rados bench reached the end of its data set before all clients had shared a window: "
    "raise dataSet, shorten warmup, or use the native engine"
)


def _wall_time(moment: float) -> datetime:
    return now() + timedelta(seconds=moment - time.monotonic())


def _growth(before: int | None, after: int | None) -> int | None:
    return None if before is None or after is None else max(after - before, 0)


@dataclass
class Attempt:
    site: Site
    fleet: Fleet
    meters: Meters
    measurement: Measurement
    point_index: int
    repetition: int
    number: int
    # When the load was ordered to start.
    starts_at: float | None = None

    @property
    def point(self) -> Point:
        return self.measurement.points[self.point_index]

    @property
    def agents(self) -> list[str]:
        return self.measurement.agents[: self.point.key.clients]

    async def measure(self, data: list[DataSet], *, cached_before: bool) -> TrialRecord:
        """`cached_before` says that an earlier trial may have left this data in the OSDs' caches."""
        point, writing = self.point, self.point.key.only_writes
        await counters.flush(self.site)
        cold = point.drop_cache and not writing and await counters.drop_caches(self.site)
        quiet_before = await self.meters.when_quiet() if writing else None
        await self._prepare(data)
        before = await counters.served(self.site, point.key)

        self.starts_at = time.monotonic() + _LEAD_SECONDS + _LEAD_SECONDS_PER_AGENT * len(self.agents)
        log.info("Starting point %d, repetition %d", self.point_index, self.repetition)
        planned = Window(self.starts_at + point.warmup_seconds, point.duration_seconds)
        samples, device_series = await self._load(self.starts_at, planned, metered=quiet_before is not None)
        after = await counters.served(self.site, point.key)
        window = shared_window(planned, samples)
        if window is None:
            return self.void(_NO_SHARED_WINDOW, Finding.NO_SHARED_WINDOW)

        evidence = Evidence(
            point=point,
            samples=samples,
            work=total_work(window, samples),
            osd_ops=_growth(before.ops, after.ops),
            osd_bytes=_growth(before.bytes, after.bytes),
            started_warm=not cold or (cached_before and not self.site.ours),
        )
        device_writes = None
        if quiet_before is not None:
            await counters.flush(self.site)
            written = written_between(quiet_before, await self.meters.when_quiet())
            # The meters watched the planned window.
            aligned = window.opens_at == planned.opens_at
            device_writes = _device_writes(evidence, written, device_series if aligned else [])
        return self._record(self.starts_at, window, evidence, data[0], device_writes)

    def void(self, reason: object, *raised: Finding) -> TrialRecord:
        planned = self.point.warmup_seconds + self.point.duration_seconds
        spent = 0 if self.starts_at is None else min(max(time.monotonic() - self.starts_at, 0), planned)
        return TrialRecord(
            at=now(),
            point=self.point_index,
            key=self.point.key,
            repetition=self.repetition,
            attempt=self.number,
            void_reason=sentence(reason),
            measuring_seconds=spent,
            started_at=None if self.starts_at is None else _wall_time(self.starts_at),
            findings=list(raised),
        )

    async def _prepare(self, data: list[DataSet]) -> None:
        point = self.point
        seeds = random.Random(f"{self.measurement.seed}/{self.point_index}/{self.repetition}")
        orders = {
            agent: steps.Prepare(
                load=ClientLoad(
                    data=data[client],
                    operation=point.key.operation,
                    concurrency=point.key.concurrency,
                    verify=point.verify,
                    bypass_cache=point.drop_cache,
                    seed=seeds.getrandbits(48),
                    block_bytes=point.key.block_size_bytes,
                    read_percent=point.key.read_percent,
                    stream_bytes_per_second=point.key.stream_bytes_per_second,
                )
            )
            for client, agent in enumerate(self.agents)
        }
        await self.fleet.ask(orders, steps.Done)

    async def _load(self, starts_at: float, window: Window, *, metered: bool) -> tuple[list[Sample], list[int]]:
        start = steps.Start(at=starts_at, warmup_seconds=self.point.warmup_seconds, duration_seconds=window.seconds)
        watching = asyncio.ensure_future(self.meters.series(window)) if metered else None
        self.fleet.underway = Underway(self.point_index, self.agents, starts_at, window)
        try:
            samples = await self.fleet.ask(dict.fromkeys(self.agents, start), Sample, busy_until=window.closes_at)
            # A tool that ran out of data ends early, and the meters are not waited for.
            series = await watching if watching and time.monotonic() >= window.closes_at else []
        finally:
            self.fleet.underway = None
            if watching:
                watching.cancel()
        for agent, sample in zip(self.agents, samples, strict=True):
            if missed := missed_seconds(window, sample):
                raise AttemptVoid("TrialFailed", f"agent {agent} started {missed:.3f} s into the window")
        return samples, series

    def _record(
        self,
        starts_at: float,
        window: Window,
        evidence: Evidence,
        data: DataSet,
        device_writes: DeviceWrites | None,
    ) -> TrialRecord:
        samples = evidence.samples
        parts = [sample.progress for sample in samples if isinstance(sample.progress, Counted)]
        return TrialRecord(
            at=now(),
            point=self.point_index,
            key=self.point.key,
            repetition=self.repetition,
            attempt=self.number,
            measuring_seconds=round(window.closes_at - starts_at, 6),
            started_at=_wall_time(starts_at),
            ended_at=_wall_time(window.closes_at),
            work=evidence.work,
            reads=total_part([counted.reads for counted in parts]),
            writes=total_part([counted.writes for counted in parts]),
            files=total_files([counted.files for counted in parts]),
            op_bytes=samples[0].op_bytes or None,
            data_set_bytes=data.objects * data.object_bytes,
            errors=evidence.errors,
            first_error=next((sample.first_error for sample in samples if sample.first_error), None),
            start_skew_seconds=evidence.start_skew_seconds,
            client_ops=evidence.client_ops,
            osd_ops=evidence.osd_ops,
            client_bytes=evidence.client_bytes,
            osd_bytes=evidence.osd_bytes,
            client_cpu_seconds=sum(sample.cpu_seconds for sample in samples),
            device_writes=device_writes,
            findings=findings(evidence),
        )


def _device_writes(evidence: Evidence, written: int | None, series: list[int]) -> DeviceWrites | None:
    client_bytes = evidence.client_bytes
    if written is None or not client_bytes:
        return None
    return DeviceWrites(
        device_bytes=written,
        client_bytes=client_bytes,
        device_bytes_series=series[: len(evidence.work.ops)],
        client_bytes_series=[ops * evidence.samples[0].op_bytes for ops in evidence.work.ops],
    )
