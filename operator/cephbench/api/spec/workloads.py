"""The clients, and the load that they make. Under a workload every list is an axis."""

from typing import Annotated, Literal, cast

from pydantic import Field

from cephbench.api.base import Check, Count, Distinct, Flag, Input, Name, written
from cephbench.api.operations import EngineName
from cephbench.api.profiles import Profile
from cephbench.api.spec.conditions import Fault, LatencyTarget, SteadyState
from cephbench.api.spec.engines import AXIS, LAYERS, S3, CephFs, Layer, Omap, Rados, Rbd
from cephbench.api.spec.scheduling import NodeCount, Scheduled
from cephbench.api.units import Duration, Size

MAX_CLIENTS = 1000
_DEFAULT_WINDOW_SECONDS = 10.0
# The CRDs of release 0.1.0 put this into every workload that had no duration.
STORED_DEFAULT_DURATION = "10s"


class Clients(Scheduled):
    """The pods that make the load."""

    nodes: NodeCount | None = None
    """How many nodes get clients, or All. By default enough for the workloads, or else as many as have OSDs."""
    placement: Literal["Separate", "Shared"] | None = None
    """Separate keeps off the OSDs' nodes; Shared takes those first. By default free nodes first, then the OSDs'."""


class Workload(Input):
    """A load. Each combination of its lists is a point, and gets a row in status.results."""

    name: Name
    """What results call it."""
    rados: Rados | None = None
    rbd: Rbd | None = None
    cephfs: CephFs | None = None
    s3: S3 | None = None
    omap: Omap | None = None
    pools: Annotated[list[Name], AXIS, Distinct()] | None = None
    """The pools to load, by name. By default all."""
    clients: Annotated[list[Annotated[Count, Field(ge=1, le=MAX_CLIENTS)]], AXIS, Distinct()] | None = None
    """How many clients work at once, dealt over the client nodes in turn. By default one on each."""
    concurrency: Annotated[list[Annotated[Count, Field(ge=1, le=4096)]], AXIS, Distinct()] = [16]
    """Operations in flight, for each client."""
    offered_ops_per_second: Annotated[list[Annotated[Count, Field(ge=1, le=10**9)]], AXIS, Distinct()] | None = None
    """An open loop: operations fall due at this rate, all clients together, and latency counts from then."""
    latency_target: LatencyTarget | None = None
    fill_percent: Annotated[list[Annotated[Count, Field(ge=0, le=90)]], AXIS, Distinct()] | None = None
    """How full the OSDs are when a trial starts. 0 adds nothing, but keeps the data set as small."""
    faults: Annotated[list[Fault], Field(min_length=1, max_length=8), Distinct("name")] | None = None
    """Faults to measure under. The cluster is whole again before the next trial."""
    alongside: Name | None = None
    """A workload of one point that runs in the background, on clients of its own, and gets a row for each time."""
    data_set: Annotated[int, Size("512")] | None = None
    """How much data each client works within. By default it follows from the capacity and the caches."""
    cache: Literal["Drop", "Keep"] = "Drop"
    """Whether reads start with empty OSD caches and stay out of them. Keep allows reads that a cache served."""
    verify: Flag = False
    """Check the content of the objects as well as each result and length."""
    warmup: Annotated[float, Duration("0s", "24h")] = written("2s")
    """Load before the window, not counted."""
    steady_state: SteadyState | None = None
    # With a default in the CRD, nobody could tell whether it had been written.
    duration: Annotated[float, Duration("1s", "24h")] | None = None
    """The window that is measured. By default 10s, which is too short for valid writes on media other than RAM."""
    repetitions: Annotated[Count, Field(ge=1, le=100)] = 3
    """Trials for each point."""
    profile: Profile | None = None

    checks = (
        Check(
            "",
            f"give exactly one of {' and '.join(', '.join(LAYERS).rsplit(', ', 1))}",
            f"[{', '.join(f'has(self.{name})' for name in LAYERS)}].filter(x, x).size() == 1",
            lambda self: sum(getattr(self, name) is not None for name in LAYERS) == 1,
        ),
        Check(
            "offeredOpsPerSecond",
            "only s3, omap and the native engine of rados have an open loop: use one of them, or remove it",
            "!has(self.offeredOpsPerSecond) || has(self.s3) || has(self.omap)"
            " || (has(self.rados) && self.rados.engine == 'native')",
            lambda self: not self.offered_ops_per_second or self.engine in ("native", "s3", "omap"),
        ),
        Check(
            "latencyTarget",
            "it chooses among offered loads: add offeredOpsPerSecond",
            "!has(self.latencyTarget) || has(self.offeredOpsPerSecond)",
            lambda self: not self.latency_target or self.offered_ops_per_second,
        ),
        Check(
            "steadyState",
            "rados bench is told its time beforehand: use the native engine, or remove it",
            "!has(self.steadyState) || !has(self.rados) || self.rados.engine == 'native'",
            lambda self: not self.steady_state or not self.rados or self.rados.engine == "native",
        ),
    )

    @property
    def window_seconds(self) -> float:
        return self.duration or _DEFAULT_WINDOW_SECONDS

    @property
    def layer_name(self) -> str:
        return next(name for name in LAYERS if getattr(self, name))

    @property
    def layer(self) -> Layer:
        return cast(Layer, getattr(self, self.layer_name))

    @property
    def engine(self) -> EngineName:
        return self.rados.engine if self.rados else cast(EngineName, self.layer_name)
