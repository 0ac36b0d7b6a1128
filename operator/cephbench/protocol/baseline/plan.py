"""The operator's orders for a baseline: the hardware to measure, and the points whose ceilings are wanted."""

from cephbench.api.base import Model
from cephbench.api.baseline import DiskBaseline, LinkKind, NetworkBaseline
from cephbench.api.status.results import PointKey
from cephbench.protocol.baseline.probes import Region
from cephbench.protocol.measurement import PoolPlan

# So many links fill any node's, and each takes a process at both ends.
MOST_AT_ONE_NODE = 16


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
