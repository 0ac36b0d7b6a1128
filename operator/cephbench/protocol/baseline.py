"""A baseline, which measures disks and links with no Ceph: the probes' steps and answers, and the operator's orders."""

from typing import Annotated, Literal

from pydantic import Field

from cephbench.api.base import Model
from cephbench.api.baseline import DiskBaseline, DiskOperation, LinkKind, NetworkBaseline
from cephbench.api.status.results import PointKey
from cephbench.protocol.data import Flush
from cephbench.protocol.measurement import PoolPlan
from cephbench.protocol.samples import MAX_TALLY, Seconds, Tally

# What is left alone at each end of a medium or partition, where random bytes could pass for a label or a table.
UNTOUCHED_BYTES = 8 * 2**20
# So many links fill any node's, and each takes a process at both ends.
MOST_AT_ONE_NODE = 16


class Region(Model):
    """The medium or the partition that one OSD will get, or a part of it."""

    # The name of its link in the probe's folder.
    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]*$")]
    size: Annotated[int, Field(ge=1)]


class FillMedia(Model):
    """Write each region whole, so that no read meets a hole."""

    kind: Literal["fillMedia"] = "fillMedia"
    regions: list[Region]
    passes: int


class PrepareMedia(Model):
    """Set up a load, which the next step starts."""

    kind: Literal["prepareMedia"] = "prepareMedia"
    regions: list[Region]
    operation: DiskOperation
    block_bytes: int
    concurrency: int
    seed: int
    flush: Flush | None = None


class Listen(Model):
    """Start iperf3 servers, each for one test of one peer."""

    kind: Literal["listen"] = "listen"
    servers: int
    on_cluster_network: bool


class Peer(Model):
    address: Annotated[str, Field(pattern=r"^[0-9a-f.:]{2,45}$")]
    port: Annotated[int, Field(ge=1024, le=65535)]


class Send(Model):
    kind: Literal["send"] = "send"
    to: list[Peer]
    streams: int
    # The start, on the conductor's clock.
    at: float
    duration_seconds: float


class Listening(Model):
    kind: Literal["listening"] = "listening"
    servers: Annotated[list[Peer], Field(max_length=64)]


class ProbeRate(Model):
    bytes_per_second: Tally
    ops_per_second: Annotated[float, Field(ge=0, le=1e12)] | None = None
    mean_latency_seconds: Seconds | None = None
    p99_latency_seconds: Seconds | None = None
    mean_flush_seconds: Seconds | None = None
    p99_flush_seconds: Seconds | None = None
    # The operations that were really in flight, on average.
    depth: Annotated[float, Field(ge=0, le=1e6)] | None = None
    retransmits: Tally | None = None


class Rates(Model):
    """A rate for each medium or peer of the step, in its order."""

    kind: Literal["rates"] = "rates"
    rates: Annotated[list[ProbeRate], Field(max_length=1024)]


ProbeStep = FillMedia | PrepareMedia | Listen | Send
ProbeAnswer = Listening | Rates


class Ceiling(Model):
    """The most that the hardware could deliver at one point, in client bytes, with the clients working evenly."""

    kind: Literal["disk", "network"]
    bytes_per_second: Annotated[int, Field(ge=1, le=MAX_TALLY)]
    # The same if some clients did all the work. Only a cache can beat this.
    utmost_bytes_per_second: Annotated[int, Field(ge=1, le=MAX_TALLY)] | None = None
    limited_by: Annotated[str, Field(max_length=400)]


class Disk(Model):
    node: str
    # Its name for people.
    device: str
    # A CRUSH class, "data" or "metadata".
    use: str
    # What each of its OSDs will get.
    extents: list[Region]
    # How much of the first extent the tests work within, unless all of it has been written.
    test_bytes: int


class PlannedOsd(Model):
    node: str
    rack: str | None = None
    size: int
    device_class: str | None = None
    # Indices in `BaselinePlan.disks`. Only FileStore has a journal, which takes every byte once more.
    disk: int | None = None
    journal: int | None = None


class NodePair(Model):
    kind: LinkKind
    sender: str
    receiver: str


class BaselinePlan(Model):
    seed: int
    disk: DiskBaseline | None
    network: NetworkBaseline | None
    # Each has one probe, named after it.
    nodes: list[str]
    disks: list[Disk]
    pairs: list[NodePair]
    # For each client node and direction, its links to several OSD nodes. A pair shows only the slower of its ends.
    fans: list[list[NodePair]]
    # Whether OSDs talk to each other on a network of their own.
    cluster_network: bool
    osds: list[PlannedOsd]
    # The node of each client. A point with n clients uses the first n.
    clients: list[str]
    pools: list[PoolPlan]
    points: list[PointKey]
    ready_timeout_seconds: float
