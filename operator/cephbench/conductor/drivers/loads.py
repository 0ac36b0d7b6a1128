"""One load of a trial: its data, and its orders to the agents."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field

from cephbench.analysis.findings.data_use import DataUse
from cephbench.api.spec.engines.pvc import Pvc
from cephbench.conductor.ceph.pool_stats import SetBytes
from cephbench.conductor.ceph.pools import CephPool
from cephbench.protocol import steps
from cephbench.protocol.data import ClientLoad, DataSet, Flush
from cephbench.protocol.measurement import Point


@dataclass(frozen=True)
class AgentsLoad:
    # The index of the point.
    index: int
    point: Point
    agents: Sequence[str]
    # The data of each agent.
    data: Sequence[DataSet]
    use: DataUse

    def preparations(self, seed: int, repetition: int) -> dict[str, steps.Step]:
        point, seeds = self.point, random.Random(f"{seed}/{self.index}/{repetition}")
        return {
            agent: steps.Prepare(
                load=ClientLoad(
                    data=data,
                    operation=point.key.operation,
                    concurrency=point.depth,
                    verify=point.verify,
                    bypass_cache=point.drop_cache,
                    seed=seeds.getrandbits(48),
                    start_share=self.use.earlier_passes % 1,
                    processes=point.processes,
                    block_bytes=point.key.block_size_bytes,
                    block_mix=point.block_mix,
                    skew=point.key.skew if point.key.is_skewed else None,
                    read_percent=point.key.read_percent,
                    mix=point.mix,
                    keys_per_operation=point.key.keys_per_operation,
                    stream_bytes_per_second=point.key.stream_bytes_per_second,
                    flush=point.key.sync and Flush(call=point.key.sync, every=point.key.sync_every or 1),
                    planned_seconds=point.warmup_seconds + point.duration_seconds,
                    buffered=point.key.io == "buffered",
                    together=list(point.layer_as(Pvc).loads) if point.key.loads_at_once else [],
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


@dataclass(frozen=True)
class TrialLoad(AgentsLoad):
    """A load on one of the run's pools."""

    # Whether an earlier trial may have left this data in the OSDs' caches.
    cached_before: bool
    # The point's own pool, or a twin of it.
    pool: CephPool
    stored: SetBytes = field(default_factory=SetBytes)
