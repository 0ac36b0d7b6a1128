"""All that was seen around the loads of one trial, and what their work cost."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from cephbench.analysis.measure.counter_series import cores, total_rate, within
from cephbench.analysis.measure.osds import ObservedOsd, slow_osds
from cephbench.api.status.diagnosis import Cost, Harm, MdsCost, OsdLatency, Usage
from cephbench.api.status.results import PointKey
from cephbench.protocol.findings import Finding
from cephbench.protocol.samples import Sample, Work
from cephbench.protocol.usage import CounterSeries, HostUse, ProcessUse
from cephbench.workloads.registry import GATEWAY_ROLES, KINDS

# Connections that carried less than this share of the data are not the ones that it took, as with RDMA.
_CARRIED_SHARE = 0.9
# Whatever uses more than this share of the CPU that it can get is at its limit.
BOUND_SHARE = 0.9


@dataclass(frozen=True)
class ObservedServer:
    """A daemon between the clients and the OSDs."""

    # Its role, such as mds or rgw.
    kind: str
    # Its name in a sentence, which says its node too.
    name: str
    node: str
    process: ProcessUse
    host: HostUse
    # Whether all others of its kind were seen too.
    whole: bool = True


@dataclass
class ClusterObservations:
    # The real window. It opens later than the planned one, from which readings count, if a tool was slow to start.
    seconds: float = 0
    opens: float = 0
    # False where the OSDs also serve other clients.
    built_for_run: bool = True
    osds: Mapping[int, ObservedOsd] = field(default_factory=dict)
    # The hosts of OSDs, by node.
    hosts: Mapping[str, HostUse] = field(default_factory=dict)
    servers: Sequence[ObservedServer] = ()
    # A client's limit in cores, if the spec sets one.
    client_cpu_limit: float | None = None
    # The rates of all loads together.
    ops_per_second: float = 0
    bytes_per_second: float = 0
    # Whether a fault or the balancer was asked to move data.
    moves_data: bool = False
    harm: Harm | None = None
    recovered_in_window: bool | None = None
    settled: bool | None = None
    mds: MdsCost | None = None
    # What the conductor found by asking Ceph. These become findings of every load.
    events: dict[Finding, str] = field(default_factory=dict)

    def inside(self, series: CounterSeries) -> CounterSeries:
        return within(series, self.opens, self.seconds)

    @cached_property
    def slow_osds(self) -> list[OsdLatency]:
        """On a saturated host an OSD waits for a CPU, which says nothing of it, unless a fault is known to slow it."""
        saturated = {node for node, host in self.hosts.items() if (host.busy_share or 0) > BOUND_SHARE}
        waiting = {number for number, osd in self.osds.items() if osd.node in saturated}
        return slow_osds(self.osds, blameless=waiting - set(self.harm.osds if self.harm else ()))

    def servers_of(self, key: PointKey) -> list[ObservedServer]:
        """The servers that this point's load goes through."""
        return [server for server in self.servers if server.kind in KINDS[key.engine].servers(key)]

    def usage(self, key: PointKey, samples: Sequence[Sample], work: Work) -> Usage | None:
        clients_seen, servers = not key.runs_in_kernel, self.servers_of(key)
        clients = [self.inside(each.use.process.readings) if each.use and clients_seen else [] for each in samples]
        processes = [self.inside(osd.process_readings) for osd in self.osds.values()]
        counters = [self.inside(osd.readings) for osd in self.osds.values()]

        def cost_of(*kinds: str) -> Cost | None:
            cpu = [self.inside(each.process.readings) if each.whole else [] for each in servers if each.kind in kinds]
            return _cost(cpu, [], work.ops_per_second, 0)

        mds = self.mds
        if cpu := cost_of("mds"):
            mds = (mds or MdsCost()).replace(user_cores=cpu.user_cores, system_cores=cpu.system_cores)
        usage = Usage(
            osd=_cost(processes, counters, self.ops_per_second, self.bytes_per_second) if self.built_for_run else None,
            client=_cost(clients, clients, work.ops_per_second, work.bytes_per_second),
            client_hosts_busy_ratio=None if clients_seen else _hosts_busy(samples),
            gateway=cost_of(*GATEWAY_ROLES),
            mds=mds,
        )
        return usage if usage != Usage() else None


def _hosts_busy(samples: Sequence[Sample]) -> float | None:
    """The mean over the machines, if all are known."""
    if not all(sample.use and sample.use.host.busy_share is not None for sample in samples):
        return None
    shares = {sample.use.host.boot_id: sample.use.host.busy_share or 0 for sample in samples if sample.use}
    return round(statistics.fmean(shares.values()), 3)


def _cost(cpu: Sequence[CounterSeries], network: Sequence[CounterSeries], ops: float, payload: float) -> Cost | None:
    user, system = total_rate(cpu, "userSeconds"), total_rate(cpu, "systemSeconds")
    received, sent = total_rate(network, "rxBytes"), total_rate(network, "txBytes")
    figures: dict[str, float] = {}
    if user is not None and system is not None:
        figures |= {"user_cores": round(user, 3), "system_cores": round(system, 3)}
        if ops:
            figures["cpu_microseconds_per_op"] = round(sum(cores(series) or 0 for series in cpu) / ops * 1e6, 1)
    if received is not None and sent is not None and received + sent >= _CARRIED_SHARE * payload:
        figures |= {"rx_bytes_per_second": round(received), "tx_bytes_per_second": round(sent)}
    return Cost.model_validate(figures) if figures else None
