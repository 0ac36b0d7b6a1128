"""The operator's orders to the conductor: which cluster to wait for, and what to measure on it."""

from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import Field, model_validator

from cephbench.api.base import Count, Input, Model, Name, written
from cephbench.api.loads.mixes import Mixing
from cephbench.api.operations import EngineName, Operation
from cephbench.api.profiles import Profile
from cephbench.api.spec.conditions import Fault, SteadyState
from cephbench.api.spec.engines.blocks import Blocks
from cephbench.api.spec.engines.registry import Layer, layer_of
from cephbench.api.spec.pools import Compression
from cephbench.api.spec.rdma import RdmaScope
from cephbench.api.status.pools import FailureDomain
from cephbench.api.status.results import FileSystem, ObjectStore, PointKey
from cephbench.api.units import TIB, Duration, Size
from cephbench.protocol.names import extra_meter_id
from cephbench.protocol.volume_life import LifeOrders
from cephbench.protocol.volumes import CLAIMS_DIR

# Our data stays under this share of the fullest OSD.
FILL_LIMIT = 0.6
# Flash is aged by this share of its size. A cache of single-level cells is no larger.
AGED_SHARE = 1 / 3
# Ceph's mon_max_pool_pg_num.
MAX_POOL_PGS = 65_536
USUAL_CONCURRENCY = 16
_USUAL_PROFILE_SECONDS = 30
_LATER_WARMUP_SHARE = 0.2
_MOST_OPEN_REPETITIONS = 10
# Who puts dm-crypt under the OSDs. ceph-volume leaves each OSD's key with the monitors.
Encrypter = Literal["nodeJobs", "cephVolume"]
_Layer = TypeVar("_Layer", bound=Layer)


_CephName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_][A-Za-z0-9._-]*$")]


class LoadLimits(Input):
    """What one run may ask of storage that it shares with others."""

    # The operations of all clients together.
    max_in_flight: Annotated[Count, Field(ge=1)] = 128
    # The data held at one time: in pools with all copies and coding chunks, and in volumes as they are claimed.
    max_bytes: Annotated[int, Size("1Mi")] = TIB
    # The time from the first look at the cluster to the end of the last trial.
    max_duration: Annotated[float, Duration("1s", "8760h")] = written("1h")


class LentFileSystem(Input):
    """Where in a cluster's CephFS runs may make their folders. Each value has to be fit for a Ceph capability."""

    name: _CephName
    data_pool: _CephName
    folder: Annotated[str, Field(pattern=r"^(/[A-Za-z0-9_][A-Za-z0-9._-]*)*/?$")] = "/"


class Limits(LoadLimits):
    """Those of a cluster that was already there."""

    # The first is for a pool that names none. With no list, only the class with the most capacity is open.
    device_classes: list[Name] = []
    file_system: LentFileSystem | None = None


class ExpectedHost(Model):
    node: str
    crush_name: str
    osds: int
    rack: str | None = None
    # CRUSH class → OSDs, where the spec chose classes.
    classes: dict[str, int] = {}
    # Kernel names of the block devices under this host's OSDs. Empty where the media cannot show writes.
    metered_devices: list[str] = []
    # Kernel names of the dm-crypt devices that were made for this host's OSDs.
    encrypted_devices: list[str] = []
    # The agents that watch this host's OSDs: one for the node, or one beside each OSD.
    meters: list[str] = []


class ExpectedCluster(Model):
    """A cluster that was built for this run, and that the conductor may configure."""

    mons: int
    hosts: list[ExpectedHost]
    object_store: ObjectStore = "bluestore"
    file_system: FileSystem | None = None
    # Whether every OSD keeps its DB or journal on a device of its own.
    separate_metadata: bool = False
    encrypted_by: Encrypter | None = None
    public_cidr: str | None = None
    cluster_cidr: str | None = None
    # None for TCP.
    rdma_scope: RdmaScope | None = None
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
    compression: Compression | None = None
    failure_domain: FailureDomain = "host"
    device_class: str | None = None
    # None only on an existing cluster, whose OSDs the conductor has to count.
    pgs: int | None = None

    @property
    def chunks_per_host(self) -> int:
        return self.erasure_code.chunks_per_host if self.erasure_code else 1

    @property
    def may_be_down(self) -> int:
        """The copies or chunks without which it still serves, by Ceph's default min_size."""
        code = self.erasure_code
        return code.m - min(1, code.m - 1) if code else self.size // 2


class Stopping(Model):
    """The lengths that the spec leaves to the run, and what ends them. A point's own lengths are then the least."""

    open_warmup: bool
    open_window: bool
    open_repetitions: bool
    precision_percent: float
    # The time for all warm-ups and windows of the point.
    most_seconds: float


class Point(Model):
    key: PointKey
    # The size of each client's data. None leaves it to the conductor, which knows the real capacity.
    data_set_bytes: int | None = None
    drop_cache: bool = True
    verify: bool = False
    compressible_percent: int | None = None
    warmup_seconds: float
    duration_seconds: float
    # Whether the spec says how long a trial is, by duration or by steadyState.
    length_stated: bool = True
    repetitions: int
    stopping: Stopping | None = None
    # With a key that has no concurrency, the most that the search for the knee may try.
    most_concurrency: int = 1
    # The most that a client splits its load over.
    processes: int = 1
    # The workload's settings, for what is not an axis. `key.engine` says which model it is.
    layer: Layer
    fault: Fault | None = None
    steady_state: SteadyState | None = None
    # The index of the point that runs in the background of this one. That one has `key.beside`, shares this one's
    # times, repetitions, fill and fault, runs on the agents that follow this one's, and has no trials of its own.
    alongside: int | None = None
    profile: Profile | None = None

    @model_validator(mode="before")
    @classmethod
    def _read_layer(cls, data: Any) -> Any:
        if not isinstance(data, dict) or "key" not in data:
            return data
        engine = PointKey.model_validate(data["key"]).engine
        # Release 0.1.0 stored it under the engine's name, and only if it had more than axes.
        return data | {"layer": layer_of(engine).model_validate(data.get("layer") or data.get(engine) or {})}

    def layer_as(self, model: type[_Layer]) -> _Layer:
        assert isinstance(self.layer, model)
        return self.layer

    @property
    def depth(self) -> int:
        """The most operations that a client has in flight."""
        return self.key.concurrency or self.most_concurrency

    @property
    def mix(self) -> dict[Operation, int]:
        """Operation → percent. It is empty unless the operation is `mixed`."""
        return self.layer.shares if self.key.operation == "mixed" and isinstance(self.layer, Mixing) else {}

    @property
    def block_mix(self) -> dict[int, int] | None:
        return self.layer.block_size_mix if isinstance(self.layer, Blocks) else None

    @property
    def largest_op_bytes(self) -> int:
        return max(self.block_mix or [self.key.op_bytes])

    @property
    def loads(self) -> int:
        """How many loads of that depth all clients make together."""
        return self.key.clients * (self.key.loads_at_once or 1)

    def at_depth(self, depth: int) -> Self:
        return self.replace(key=self.key.replace(concurrency=depth))

    @property
    def for_sizing(self) -> Self:
        """The point that its data must at least be large enough for. The knee is searched within what there is."""
        return self if self.key.concurrency else self.at_depth(min(self.most_concurrency, USUAL_CONCURRENCY))

    @property
    def open_warmup(self) -> bool:
        return bool(self.stopping and self.stopping.open_warmup)

    @property
    def open_window(self) -> bool:
        return bool(self.stopping and self.stopping.open_window)

    @property
    def needs_ageing(self) -> bool:
        return self.open_warmup and self.key.read_share < 1 and self.key.op_bytes > 0 and not self.key.on_volumes

    @property
    def later_warmup_seconds(self) -> float:
        """The least warm-up of each trial but the first, which has found the level that they have to reach."""
        return self.warmup_seconds * (_LATER_WARMUP_SHARE if self.open_warmup else 1)

    @property
    def least_seconds(self) -> float:
        """The load of all its trials, if each is as short as it can be."""
        later = (self.repetitions - 1) * self.later_warmup_seconds
        settling = max(self.steady_state.window - self.warmup_seconds, 0) if self.steady_state else 0
        return self.warmup_seconds + later + self.repetitions * (settling + self.duration_seconds)

    @property
    def most_seconds(self) -> float:
        if self.stopping:
            return self.stopping.most_seconds
        warmup = self.steady_state.give_up_after if self.steady_state else self.warmup_seconds
        return self.repetitions * (warmup + self.duration_seconds)

    @property
    def longest_trial_seconds(self) -> float:
        return self.most_seconds if self.open_warmup else self.most_seconds / self.repetitions

    @property
    def longest_window_seconds(self) -> float:
        return self.most_seconds if self.open_window else self.duration_seconds

    @property
    def most_repetitions(self) -> int:
        if not (self.stopping and self.stopping.open_repetitions):
            return self.repetitions
        further = (self.most_seconds - self.least_seconds) // (self.later_warmup_seconds + self.duration_seconds)
        return min(self.repetitions + int(further), _MOST_OPEN_REPETITIONS)

    @property
    def runs(self) -> int:
        """Its trials at the most, and the one for its profile."""
        return self.most_repetitions + (self.profile is not None)

    @property
    def profile_seconds(self) -> float:
        room = self.duration_seconds - (self.fault.after if self.fault else 0)
        return min((self.profile and self.profile.duration) or _USUAL_PROFILE_SECONDS, room)


class Measurement(Model):
    version: Literal[2] = 2
    # Short, unique and safe in any Ceph name.
    run_id: str
    seed: int
    # None for a cluster that was already there: only our own pools may come and go.
    cluster: ExpectedCluster | None
    # These hold only for such a cluster.
    limits: Limits = Limits()
    volume_limits: LoadLimits = LoadLimits()
    volume_life: LifeOrders | None = None
    claims_dir: str = CLAIMS_DIR
    # A pool under test → the pool of the existing cluster that it has to be like, since a ladder compares the two,
    # or the cluster's own gateway keeps the data there.
    class_pools: dict[str, str] = {}
    # What the OSDs are on. Volumes, and the media of a cluster that was already there, count as devices.
    media: Literal["ram", "files", "devices"] = "ram"
    pools: list[PoolPlan]
    points: list[Point]
    # A point with n clients uses the first n.
    agents: list[str]
    ready_timeout_seconds: float
    # The form of the pools that some kinds of workload need beside those under test.
    metadata_pools: PoolPlan | None = None
    # How many metadata servers and gateways were started, and where the gateways answer.
    metadata_servers: int = 0
    gateways: int = 0
    s3_endpoint: str | None = None
    # The certificates that an existing cluster's gateway is checked against, or none for the system's. It is None
    # for the run's own gateways.
    gateway_authorities: str | None = None
    # The agents that a kind of workload has asked for beside its clients, by their role.
    extra_agents: dict[str, list[str]] = {}
    profilers: list[str] = []
    # What the records of all trials may take together. None where they do not go into etcd.
    trial_record_bytes: int | None = None
    # The meters of the metadata servers and S3 gateways.
    server_meters: list[str] = []
    # A client's limit in cores, if the spec sets one.
    client_cpu_limit: float | None = None
    # The pools that compress, by their own settings or by the OSDs'.
    compressing_pools: list[str] = []
    # Whether OSDs compress what they send to each other.
    compresses_wire: bool = False
    # Whether rows get a storedRatio, which takes two more readings of the OSDs for each fill and each trial.
    counts_stored: bool = False

    @property
    def points_in_pools(self) -> list[Point]:
        return [point for point in self.points if not point.key.on_volumes]

    @property
    def meters(self) -> list[str]:
        hosts = self.cluster.hosts if self.cluster else []
        return [*dict.fromkeys(meter for host in hosts for meter in host.meters), *self.server_meters]

    @property
    def all_extra_agents(self) -> list[str]:
        return [agent for agents in self.extra_agents.values() for agent in agents]

    @property
    def extra_meters(self) -> list[str]:
        """Each lives in the process of the extra agent that it watches."""
        return [extra_meter_id(agent) for agent in self.all_extra_agents]

    def point_like(self, key: PointKey) -> Point:
        """A point of the key's workload, for the settings that all of them share."""
        return next(each for each in self.points if (each.key.workload, each.key.engine) == (key.workload, key.engine))

    def pools_of(self, engine: EngineName) -> list[PoolPlan]:
        """The pools that the engine loads."""
        names = {point.key.pool for point in self.points if point.key.engine == engine}
        return [plan for plan in self.pools if plan.name in names]
