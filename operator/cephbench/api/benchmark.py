"""The spec of a CephBenchmark."""

from typing import Annotated, Literal

from pydantic import Field

from cephbench.api.base import Check, Distinct, Flag, Input, written
from cephbench.api.cluster import Cluster
from cephbench.api.pools import Pool
from cephbench.api.units import Duration
from cephbench.api.workloads import Clients, Workload

KIND = "CephBenchmark"
PLURAL = "cephbenchmarks"
DEFAULT_POOL = "default"
EDITABLE = ("suspend", "keepCluster")


class Timeouts(Input):
    """How long each stage may take before the run fails."""

    queue: Annotated[float, Duration("1s", "8760h")] = written("168h")
    """The wait for nodes that other benchmarks hold."""
    provision: Annotated[float, Duration("1s", "24h")] = written("15m")
    """From admission until Ceph is ready for I/O."""
    run: Annotated[float, Duration("1s", "8760h")] | None = None
    """From then until the last trial. By default it follows from the plan, with room for prefills and retries."""
    teardown: Annotated[float, Duration("1s", "24h")] = written("10m")
    """Removing everything. After it the run fails and names what is left, and the operator keeps trying."""


class KeepCluster(Input):
    """Keep the cluster for a look after the run. It holds its nodes meanwhile; set when to Never to end that."""

    when: Literal["Never", "OnFailure", "Always"] = "Never"
    """After which runs."""
    for_: Annotated[float, Duration("1s", "168h")] = written("1h", alias="for")
    """For how long."""


class BenchmarkSpec(Input):
    """What to build and measure. Like a Job it runs once: only suspend and keepCluster may be edited."""

    cluster: Cluster = Cluster()
    pools: Annotated[list[Pool], Field(min_length=1, max_length=16), Distinct("name")] | None = None
    """The pools under test. By default one, named default, with three copies or as many as the OSDs allow."""
    clients: Clients = Clients()
    workloads: Annotated[list[Workload], Field(min_length=1, max_length=32), Distinct("name")]
    """The loads to measure."""
    timeouts: Timeouts = Timeouts()
    keep_cluster: KeepCluster = KeepCluster()
    suspend: Flag = False
    """Plan the run but start nothing. It does not stop a run that has started."""

    checks = (
        Check(
            "workloads",
            f"a workload's pools must be names from spec.pools, or {DEFAULT_POOL} if that is absent",
            "self.workloads.all(w, !has(w.pools) || w.pools.all(name,"
            f" has(self.pools) ? self.pools.exists(p, p.name == name) : name == '{DEFAULT_POOL}'))",
            lambda self: all(set(workload.pools or ()) <= set(self.pool_names) for workload in self.workloads),
        ),
        Check(
            "pools",
            "a pool needs more hosts than cluster.osds.nodes and would never go clean: add nodes, make the pool"
            " narrower, or set its failureDomain to osd or its erasureCoded.chunksPerHost",
            "!has(self.pools) || !has(self.cluster.osds) || !has(self.cluster.osds.nodes)"
            " || type(self.cluster.osds.nodes) != int || self.pools.all(p, p.failureDomain != 'host'"
            " || (has(p.erasureCoded)"
            " ? p.erasureCoded.k + p.erasureCoded.m <= p.erasureCoded.chunksPerHost * int(self.cluster.osds.nodes)"
            " : !has(p.replicated) || p.replicated.size <= int(self.cluster.osds.nodes)))",
            lambda self: (
                not isinstance(nodes := self.cluster.osd_spec.nodes, int)
                or all(pool.hosts_needed <= nodes for pool in self.pools or ())
            ),
        ),
    )

    @property
    def pool_names(self) -> list[str]:
        return [pool.name for pool in self.pools] if self.pools else [DEFAULT_POOL]
