"""One load of a trial: its orders to the agents, and its record."""

import random
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from cephbench.analysis.findings import cache_rules, write_rules
from cephbench.analysis.findings.data_use import DataUse
from cephbench.analysis.findings.inputs import FindingInputs
from cephbench.analysis.findings.load_rules import findings, voiding
from cephbench.analysis.measure import stability
from cephbench.analysis.measure.window import total_by_operation, total_files
from cephbench.conductor.ceph.pools import CephPool
from cephbench.conductor.cluster import PreparedCluster
from cephbench.conductor.runtime.publishing import now
from cephbench.protocol import steps
from cephbench.protocol.data import ClientLoad, DataSet
from cephbench.protocol.measurement import Point
from cephbench.protocol.records import TrialRecord
from cephbench.protocol.samples import Counted, DeviceWrites


def wall_time(moment: float) -> datetime:
    return now() + timedelta(seconds=moment - time.monotonic())


@dataclass(frozen=True)
class TrialLoad:
    # Of the point.
    index: int
    point: Point
    agents: Sequence[str]
    # For each agent.
    data: Sequence[DataSet]
    # Whether an earlier trial may have left this data in the OSDs' caches.
    cached_before: bool
    # The point's own, or a twin of it.
    pool: CephPool
    use: DataUse

    def preparations(self, seed: int, repetition: int) -> dict[str, steps.Step]:
        point, seeds = self.point, random.Random(f"{seed}/{self.index}/{repetition}")
        return {
            agent: steps.Prepare(
                load=ClientLoad(
                    data=data,
                    operation=point.key.operation,
                    concurrency=point.key.concurrency,
                    verify=point.verify,
                    bypass_cache=point.drop_cache,
                    seed=seeds.getrandbits(48),
                    start_share=self.use.earlier_passes % 1,
                    processes=point.processes,
                    block_bytes=point.key.block_size_bytes,
                    read_percent=point.key.read_percent,
                    stream_bytes_per_second=point.key.stream_bytes_per_second,
                )
            )
            for agent, data in zip(self.agents, self.data, strict=False)
        }

    def starts(self, start: steps.Start) -> dict[str, steps.Step]:
        """In an open loop the clients take turns, so that together they are evenly spaced."""
        if not (offered := self.point.key.offered_ops_per_second):
            return dict.fromkeys(self.agents, start)
        return {
            agent: start.replace(interval_seconds=len(self.agents) / offered, phase_seconds=turn / offered)
            for turn, agent in enumerate(self.agents)
        }

    def counted_with(self, other: "TrialLoad", prepared: PreparedCluster) -> bool | None:
        """Whether Ceph's count for this load takes in all of the other, or none of it. None if neither is sure."""
        key, others = self.point.key, other.point.key
        return prepared.drivers[key.engine].counts_together(key, others) if key.engine == others.engine else None

    def record(self, blank: TrialRecord, evidence: FindingInputs) -> TrialRecord:
        evidence = replace(
            evidence, data=replace(self.use, warmup_seconds=max(blank.measuring_seconds - evidence.work.seconds, 0))
        )
        samples, observed, raised = evidence.samples, evidence.observed, findings(evidence)
        parts = [sample.progress for sample in samples if isinstance(sample.progress, Counted)]
        return blank.replace(
            work=evidence.work,
            by_operation=total_by_operation(samples) or None,
            files=total_files([counted.files for counted in parts]),
            loops=sorted({loop for sample in samples for loop in sample.loops}),
            data_set_bytes=self.use.set_bytes or None,
            errors=evidence.errors,
            first_error=evidence.first_error,
            start_skew_seconds=evidence.start_skew_seconds,
            client_ops=evidence.client_ops,
            osd_ops=evidence.served.ops,
            client_bytes=evidence.client_bytes,
            osd_bytes=evidence.served.bytes,
            client_cpu_seconds=None if self.point.key.runs_in_kernel else sum(each.cpu_seconds for each in samples),
            client_processes=sum(sample.processes or 0 for sample in samples) or None,
            settled=observed.settled,
            trend=stability.trend(evidence.work),
            overwritten_percent=write_rules.overwritten_percent(evidence),
            must_reach_devices=cache_rules.must_reach_devices(evidence) or None,
            usage=observed.usage(
                samples,
                evidence.work,
                clients_seen=not self.point.key.runs_in_kernel,
                servers=observed.servers_of(self.point.key),
            ),
            slowest_osds=observed.slow_osds or None,
            filled_percent=evidence.filled_percent,
            harm=observed.harm,
            findings=list(raised),
            voided_by=voiding(evidence, raised) or None,
            evidence=raised or None,
        )


def device_writes(evidence: FindingInputs, written: int | None, series: list[int]) -> DeviceWrites | None:
    if written is None or not (moved := evidence.client_bytes):
        return None
    return DeviceWrites(device_bytes=written, client_bytes=moved, device_bytes_series=series[: len(evidence.work.ops)])
