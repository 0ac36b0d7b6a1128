"""The interface of all that is read around a window. `Attempt` lists the observers, in their order."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from cephbench.analysis.findings.observations import ObservedServer
from cephbench.analysis.measure.window import Window
from cephbench.api.status.diagnosis import MdsCost
from cephbench.conductor.cluster import PreparedCluster
from cephbench.protocol.findings import Finding
from cephbench.protocol.measurement import Point
from cephbench.protocol.samples import Served
from cephbench.protocol.usage import CounterSeries, HostUse, ProcessUse


@dataclass
class ObservedTrial:
    """What the observers of one attempt look at, and what they have found."""

    prepared: PreparedCluster
    # The point of each load. The first sets the times and the fault.
    points: Sequence[Point]
    # The OSDs that the fault harms.
    harmed: Sequence[int]
    # The time between two readings of an OSD.
    interval_seconds: int
    # It is final once the warm-up is known to end, and so in `during` and `after`.
    window: Window = field(init=False)

    # Whether the OSDs began with none of the data in memory.
    cold: bool = False
    # Ceph's own count for each load.
    served: list[Served] = field(default_factory=list)
    osd_counters: dict[int, CounterSeries] = field(default_factory=dict)
    osd_processes: dict[int, ProcessUse] = field(default_factory=dict)
    hosts: dict[str, HostUse] = field(default_factory=dict)
    servers: list[ObservedServer] = field(default_factory=list)
    # What all devices wrote from quiet to quiet, and in each interval. Either is known only if every meter has it.
    written_bytes: int | None = None
    written_series: list[int] = field(default_factory=list)
    mds: MdsCost | None = None
    # These become findings of every load.
    events: dict[Finding, str] = field(default_factory=dict)


class Observer:
    """It overrides the steps that it needs. Raising AttemptVoid in one throws the attempt away."""

    # How long `during` is waited for once the clients have answered. None leaves the deadline to the observer.
    straggler_seconds: float | None = None

    async def before(self, trial: ObservedTrial) -> None:
        """Runs before the loads start."""

    async def during(self, trial: ObservedTrial) -> None:
        """Runs beside the loads, from before the window opens. It is cancelled if they end early."""

    async def after(self, trial: ObservedTrial) -> None:
        """Runs once the loads have drained."""
