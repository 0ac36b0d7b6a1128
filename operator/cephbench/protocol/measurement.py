"""The operator's orders to the conductor: which cluster to wait for, and what to measure on it."""

from typing import Literal

from cephbench.api.base import Model
from cephbench.api.results import FailureDomain, ObjectStore, PointKey

# Our data stays under this share of the fullest OSD.
FILL_LIMIT = 0.6


class ExpectedHost(Model):
    node: str
    crush_name: str
    osds: int
    # CRUSH class → OSDs, where the spec chose classes.
    classes: dict[str, int] = {}
    # Kernel names of the block devices under this host's OSDs. Empty where the media cannot show writes.
    metered_devices: list[str] = []


class ExpectedCluster(Model):
    """A cluster that was built for this run, and so is ours to configure."""

    mons: int
    hosts: list[ExpectedHost]
    object_store: ObjectStore = "bluestore"
    # Whether every OSD keeps its DB or journal on a device of its own.
    separate_metadata: bool = False
    public_cidr: str | None = None
    cluster_cidr: str | None = None
    # Section → option → value, as the user asked. The daemons started with them; the conductor reads them back.
    config: dict[str, dict[str, str]] = {}
    balancer: Literal["BeforeRun", "Never", "Always"] = "BeforeRun"
    scrub: bool = False


class ErasureCode(Model):
    k: int
    m: int
    plugin: str = "jerasure"
    technique: str | None = None
    stripe_unit_bytes: int | None = None
    chunks_per_host: int = 1
    optimizations: bool = False


class PoolPlan(Model):
    name: str
    # Copies, or k + m.
    size: int
    erasure_code: ErasureCode | None = None
    failure_domain: FailureDomain = "host"
    device_class: str | None = None
    # None only on a cluster that is not ours, whose OSDs the conductor has to count.
    pgs: int | None = None


class Point(Model):
    key: PointKey
    # For each client. None leaves it to the conductor, which knows the real capacity.
    data_set_bytes: int | None = None
    drop_cache: bool = True
    verify: bool = False
    warmup_seconds: float
    duration_seconds: float
    repetitions: int


class Measurement(Model):
    version: Literal[1] = 1
    # Short, unique and safe in any Ceph name.
    run_id: str
    seed: int
    # None for a cluster that was already there: only our own pools may come and go.
    cluster: ExpectedCluster | None
    pools: list[PoolPlan]
    points: list[Point]
    # A point with n clients uses the first n.
    agents: list[str]
    ready_timeout_seconds: float


def agent_id(node: str, rank: int) -> str:
    """Names the load agent that is the `rank`-th on its node."""
    return f"{node}/{rank}"


def meter_id(node: str) -> str:
    """Names the agent that makes no load and reads a node's block device counters."""
    return f"{node}/meter"
