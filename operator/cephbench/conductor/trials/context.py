"""What every attempt works with."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from cephbench.analysis.measure.osds import ObservedOsd
from cephbench.conductor.ceph.osds import Osd, eligible
from cephbench.conductor.ceph.pools import CephPool
from cephbench.conductor.cluster import PreparedCluster
from cephbench.conductor.observers.cluster_changes import Epochs
from cephbench.conductor.observers.meters import Meters
from cephbench.conductor.runtime.agent_pool import AgentPool
from cephbench.conductor.setup.provenance import device_names, nodes_by_crush_name
from cephbench.protocol.measurement import Measurement
from cephbench.protocol.steps import Login


@dataclass
class RunContext:
    prepared: PreparedCluster
    agent_pool: AgentPool
    measurement: Measurement
    fsid: str
    # What the agents connect with, on an existing cluster.
    login: Login | None = None
    epochs: Epochs = field(default_factory=Epochs)

    @cached_property
    def osds(self) -> dict[int, Osd]:
        """Those that may work for us. Metadata can lie on others than the pools under test."""
        prepared = self.prepared
        return (
            {number: osd for number, osd in prepared.pool_factory.osds.items() if osd.serving}
            if prepared.ours
            else prepared.osds
        )

    @cached_property
    def meters(self) -> Meters:
        return Meters(self.agent_pool, self.measurement, self.fsid, self.osds)

    @cached_property
    def places(self) -> dict[int, ObservedOsd]:
        nodes = nodes_by_crush_name(self.measurement)
        return {
            n: ObservedOsd(nodes.get(o.host, o.host), device_names(o), o.device_class) for n, o in self.osds.items()
        }

    def loading(self, pool: CephPool, shares: Mapping[int, float]) -> dict[int, float]:
        """Each OSD's share of the pool, over what its weight calls for."""
        prepared = self.prepared
        osds = eligible(prepared.pool_factory.osds, prepared.pool_factory.root, pool.plan.device_class)
        for_weight = sum(shares.values()) / sum(osd.weight for osd in osds)
        return {osd.id: shares.get(osd.id, 0) / (for_weight * osd.weight) for osd in osds}
