"""What the rules know of one load in one trial."""

import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

from cephbench.analysis.findings.data_use import DataUse
from cephbench.analysis.findings.observations import ClusterObservations, ObservedServer
from cephbench.analysis.measure.osds import fullness
from cephbench.analysis.measure.window import total_by_operation, total_of_direction
from cephbench.api.status.diagnosis import Knee
from cephbench.protocol.measurement import Point
from cephbench.protocol.samples import Sample, Served, Work
from cephbench.protocol.usage import ClientUse, HostUse


@dataclass(frozen=True)
class FindingInputs:
    point: Point
    samples: Sequence[Sample]
    work: Work
    observed: ClusterObservations
    # Ceph's count, which is empty where its counters cannot be told from other clients'.
    served: Served = field(default_factory=Served)
    # The samples of a load alongside, if Ceph's counters take it in.
    counted_with: Sequence[Sample] = ()
    # Whether the OSDs may have held the data in memory when the trial began.
    started_warm: bool = False
    # The names of the agents, in the order of the samples.
    agents: Sequence[str] = ()
    # For each OSD that the pool may use, what it holds of it over what its weight calls for.
    loading: Mapping[int, float] = field(default_factory=dict)
    data: DataUse = field(default_factory=DataUse)
    # The same for the part of the pool for which each OSD is the primary.
    leading: Mapping[int, float] = field(default_factory=dict)
    # How its depth was found, if the spec left that to the run.
    knee: Knee | None = None
    # Whether the pool is set to compress, and what its data took there.
    compresses: bool = False
    stored_ratio: float | None = None
    compresses_wire: bool = False

    @property
    def clients(self) -> dict[str, ClientUse]:
        """What the clients used, by their names in a sentence."""
        named = enumerate(zip_longest(self.samples, self.agents))
        return {f"client {agent or number}": sample.use for number, (sample, agent) in named if sample.use}

    @property
    def servers(self) -> list[ObservedServer]:
        return self.observed.servers_of(self.point.key)

    @property
    def hosts(self) -> dict[str, HostUse]:
        """The hosts of the clients, and of the daemons that work for them."""
        hosts = {f"the host of {name}": use.host for name, use in self.clients.items()}
        hosts |= {f"node {server.node}": server.host for server in self.servers}
        return hosts | {f"node {node}": use for node, use in self.observed.hosts.items()}

    @property
    def client_bytes(self) -> int:
        return sum(sample.total_bytes for sample in [*self.samples, *self.counted_with])

    @property
    def client_ops(self) -> int:
        return sum(sample.total_ops + sample.bookkeeping_ops for sample in [*self.samples, *self.counted_with])

    @property
    def first_error(self) -> str | None:
        return next((sample.first_error for sample in self.samples if sample.first_error), None)

    @property
    def start_skew_seconds(self) -> float:
        starts = [sample.started_at for sample in self.samples]
        return max(starts) - min(starts)

    @property
    def read_bytes_per_second(self) -> float:
        reads = total_of_direction(total_by_operation(self.samples), self.point.key.engine, "read")
        return reads.bytes_per_second if reads else self.work.bytes_per_second * self.point.key.read_share

    @property
    def filled_percent(self) -> float | None:
        """The mean fullness of the pool's OSDs as the window opened, for a point that states one."""
        fills = (fullness(osd.readings, 0) for number, osd in self.observed.osds.items() if number in self.loading)
        known = [] if self.point.key.fill_percent is None else [fill for fill in fills if fill is not None]
        return round(min(statistics.fmean(known), 100), 1) if known else None


# Gives a sentence that quotes the evidence, or None if the finding does not apply.
Rule = Callable[[FindingInputs], str | None]
