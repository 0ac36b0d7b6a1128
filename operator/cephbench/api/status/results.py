"""What a benchmark measured and observed. A figure that was not measured is absent, never zero."""

from typing import Annotated, Literal, Self

from pydantic import Field, WithJsonSchema, model_validator

from cephbench.api.access import UNIFORM
from cephbench.api.axes import DETAILS, PointAxis
from cephbench.api.base import Model
from cephbench.api.flushing import SyncCall
from cephbench.api.loads.images import ClientCache, ImageState
from cephbench.api.operations import BLOCK_OPERATIONS, OPERATIONS, Effect, EngineName, Operation
from cephbench.api.profiles import ProfileShares
from cephbench.api.status.diagnosis import MOST_SLOW_OSDS, Harm, Knee, OsdLatency, Stability, Usage
from cephbench.api.units import format_size

LoadLoop = Literal["c", "python", "pythonZeroCopy", "threads", "fio", "radosBench"]
Mount = Literal["fuse", "kernel", "librbd"]
SharedPart = Literal["file", "folder"]
Via = Literal["mount", "xrootd"]
VolumeMode = Literal["Filesystem", "Block"]
ObjectStore = Literal["bluestore", "filestore"]
FileSystem = Literal["xfs", "ext4", "btrfs"]
StoppedBy = Literal["Precision", "MaxDuration", "Repetitions"]
Number = Annotated[int, Field(ge=0, le=2**31 - 1)]


class PointKey(Model):
    """One combination of a workload's axes."""

    workload: str
    """The workload's name."""
    pool: str
    """The pool's name. It is empty for a load on a storage class."""
    operation: Operation
    """What the clients did."""
    engine: EngineName
    """What made the load: native and radosBench for RADOS, or else the layer."""
    object_size_bytes: int
    """The size of each object: of RADOS, of an RBD image, of a CephFS layout, or of S3. For omap and pvc it is 0."""
    clients: int
    """How many clients worked at once."""
    concurrency: int | None = None
    """Operations in flight, for each client. It is absent for Auto, and a row then has it in knee."""
    block_size_bytes: int | None = None
    """On RBD, CephFS and volumes, the size of each operation. On S3, that of a ranged get."""
    read_percent: int | None = None
    """The share of reads among the operations of a mixed load that move data."""
    mount: Mount | None = None
    """The client of CephFS, or that of RBD if the workload says."""
    via: Via | None = None
    """How clients reached CephFS, if the workload says."""
    stream_bytes_per_second: int | None = None
    """The limit on each CephFS stream."""
    offered_ops_per_second: int | None = None
    """The load that an open loop offered, all clients together."""
    fill_percent: int | None = None
    """How full the OSDs were to be."""
    fault: str | None = None
    """The name of the entry in faults."""
    beside: str | None = None
    """In the row of a background load, the point that it ran alongside."""
    value_size_bytes: int | None = None
    """The size of each omap value."""
    keys_per_operation: int | None = None
    """The omap keys in each operation, or the keys in each S3 listing."""
    storage_class: str | None = None
    """The class that the volumes were claimed from."""
    volume_mode: VolumeMode | None = None
    """Whether the volumes had a file system, or were raw devices."""
    sync: SyncCall | None = None
    """The call with which writes were flushed."""
    sync_every: int | None = None
    """How many writes each flush followed."""
    object_size_mix: str | None = None
    """The sizes of S3 objects that the load mixed, each with its percent. objectSizeBytes is then their mean."""
    buckets: int | None = None
    """How many buckets held the objects, if the workload gives a list."""
    gateways: int | None = None
    """How many S3 gateways took the load, if the workload says."""
    io: Literal["buffered"] | None = None
    """With pvc.direct set to false, that writes went through the page cache. Only their flushes are then timed."""
    loads_at_once: int | None = None
    """With pvc.together, how many loads each client made at the same time. The row has the figures of one."""
    block_size_mix: str | None = None
    """The sizes that the load mixed, each with its percent of the operations. blockSizeBytes is then their mean."""
    skew: str | None = None
    """Where random operations landed, if the workload says."""
    small_file_bytes: int | None = None
    """What each file holds in a load on CephFS's metadata. It is absent for empty files."""
    shared: SharedPart | None = None
    """What all clients of CephFS shared."""
    image_features: str | None = None
    """The features of the RBD images, if the workload says."""
    client_cache: ClientCache | None = None
    """The policy of librbd's cache, if the workload says."""
    image_state: ImageState | None = None
    """Whether the images were plain, new clones, or under a new snapshot, if the workload says."""

    @model_validator(mode="after")
    def _check_operation(self) -> Self:
        if self.operation not in OPERATIONS[self.engine]:
            raise ValueError(f"the engine {self.engine} has no operation {self.operation}")
        return self

    @property
    def key(self) -> "PointKey":
        """The point alone, without the figures of a row."""
        return PointKey(**{name: getattr(self, name) for name in PointKey.model_fields})

    def shown(self, axis: PointAxis) -> int | str | None:
        """Its value in a name. An S3 mix has requests that move no data, so its share of reads would mislead."""
        return None if (self.engine, axis.field) == ("s3", "read_percent") else getattr(self, axis.field)

    @property
    def effect(self) -> Effect:
        return OPERATIONS[self.engine][self.operation]

    @property
    def read_share(self) -> float:
        return {"read": 1.0, "write": 0.0, "mixed": (self.read_percent or 0) / 100}[self.effect.direction]

    @property
    def is_mix(self) -> bool:
        """Whether its operations may differ in size, so that a rate in bytes does not tell their number."""
        return bool(self.object_size_mix or self.block_size_mix) or self.operation == "mixed"

    @property
    def only_writes(self) -> bool:
        """Whether it writes data and reads none."""
        return self.effect.direction == "write" and self.op_bytes > 0

    @property
    def is_skewed(self) -> bool:
        return self.skew not in (None, UNIFORM)

    @property
    def copies_on_write(self) -> bool:
        return self.image_state in ("clone", "snapshot") and self.read_share < 1

    @property
    def client_absorbs(self) -> bool:
        """Whether the client's cache may keep a part of the load from Ceph."""
        return self.client_cache == "writeback" or (self.client_cache == "writethrough" and self.read_share > 0)

    @property
    def on_volumes(self) -> bool:
        """Whether the load goes to PersistentVolumes, and so past all that the run knows of Ceph."""
        return self.engine == "pvc"

    @property
    def on_blocks(self) -> bool:
        return OPERATIONS[self.engine] is BLOCK_OPERATIONS

    @property
    def maps_images(self) -> bool:
        return self.on_blocks and self.mount == "kernel"

    @property
    def runs_in_kernel(self) -> bool:
        """Whether a part of the clients' work is done by their nodes, where their own CPU time does not show it."""
        return self.on_volumes or (self.mount == "kernel" and self.via != "xrootd")

    @property
    def op_bytes(self) -> int:
        """What one operation moves."""
        if self.value_size_bytes and self.keys_per_operation:
            return self.value_size_bytes * self.keys_per_operation
        return 0 if self.effect.moves == "nothing" else self.block_size_bytes or self.object_size_bytes


# The CRD spells the fields out only for rows, so that it stays small enough for kubectl apply.
ReferredPoint = Annotated[PointKey, WithJsonSchema({"type": "object", "x-kubernetes-preserve-unknown-fields": True})]


def describe(point: PointKey) -> str:
    size = f" {format_size(point.op_bytes)}" if point.op_bytes else ""
    parts = [
        f"{point.workload} on {point.pool}" if point.pool else point.workload,
        f"{point.operation}{size} {point.clients}x{point.concurrency or 'Auto'}",
    ]
    if point.block_size_bytes and point.engine == "cephfs":
        parts.append(f"objects of {format_size(point.object_size_bytes)}")
    for axis in DETAILS.values():
        if (value := point.shown(axis)) not in (None, axis.usual):
            parts.append(axis.phrase.format(axis.text(value)))
    return ", ".join(filter(None, parts))


class Spread(Model):
    """An interval for the median of bytesPerSecond, from the order of the trials. Absent for one trial."""

    low: int
    """The lower end, in bytes a second."""
    high: int
    """The upper end, in bytes a second."""
    confidence: float
    """How often such an interval covers the true median: 0.75 for three trials, over 0.95 from six."""


class Interval(Model):
    """Where the rate that lasts lies with 95% confidence, by the scatter inside the trials and between them."""

    percent: float
    """How far it reaches to either side of opsPerSecond, and so of bytesPerSecond."""
    low: float
    """The lower end, in operations a second."""
    high: float
    """The upper end, in operations a second."""


class Latency(Model):
    """Microseconds from submission to completion, over all clients and trials. radosBench has no percentiles.

    `radosBench` prints only totals, so its mean takes in all that ended after the window opened, and it has no maximum.
    If an operation has not ended a minute after the window, the row is void with `NeverEnded`.
    """

    mean: int
    """The arithmetic mean."""
    p50: int | None = None
    """The median."""
    p99: int | None = None
    """The 99th percentile."""
    p999: int | None = None
    """The 99.9th percentile."""
    max: int | None = None
    """The slowest operation."""


class Direction(Model):
    """The reads or the writes of a mixed load."""

    bytes_per_second: int
    """Their rate, worked out as the row's is."""
    ops_per_second: float
    """The same, in operations."""
    latency_microseconds: Latency


class MixPart(Direction):
    """One operation of a mixed load."""

    percent: float
    """Its share of all operations in the windows."""


class FileSeconds(Model):
    """The time for one file, from its opening to the end of its close."""

    mean: float
    """The arithmetic mean."""
    stddev: float | None = None
    """The standard deviation. It needs two files."""
    p99: float | None = None
    """The 99th percentile. It needs 100 files."""
    max: float
    """The slowest file."""


class Files(Model):
    """Whole files, as one CephFS stream saw them."""

    count: int
    """The files that were finished inside the windows."""
    bytes_per_second: int
    """A file's size over the mean time for it."""
    seconds: FileSeconds


class Efficiency(Model):
    """The rate against what the baseline says that the hardware can do. docs/hardware.md has an example.

    Ceph spreads data by capacity, as far as the failure domain lets it, so the part that is slowest for its share
    holds back all the others. The parts are each medium, each node's media, all media, each node's link in each
    direction, and all links of a kind.

    A medium's rate is that of its fastest test in that direction, and a node's link is as fast as it was in any
    test. A disk test counts if its blocks are as large as the row's operations, or else 64Ki if sequential and 1Mi
    if random. In a mixed load the times for the reads and the writes add up.

    For each byte that a client writes, the media get `size` bytes or (k + m) / k, and as many again on FileStore's
    journal. The OSDs send each other `size` - 1 or (k + m - 1) / k. For each byte that it reads, the media give 1,
    and the OSDs send each other nothing, or (k - 1) / k from a stripe up. One byte passes between clients and OSDs,
    less what stays on one node.

    The ceiling is one of bandwidth, so small operations get a small share of it. It leaves out metadata, a gateway's
    own link, and a load that runs alongside. `create` and `stat` move no data, and have none.

    It takes the clients to work evenly. Where one of them has a slow link, or has the slow node's data at home, the
    others can outrun it, and the ratio passes 1 with the finding `NetworkBound`. A rate more than 15% above what the
    disks or all the clients' links together were seen to carry gets the finding `ServedFromCache`, which voids reads
    from real media. So give the disk tests enough `concurrency` to fill the devices.

    Where a pool has shrunk the data, the disks' baseline does not bound the clients' rate. A row whose ceiling is
    the disks then has no `efficiency`.
    """

    ratio: float
    """bytesPerSecond over the ceiling."""
    ceiling: Literal["disk", "network"]
    """Which ceiling is the lowest."""
    ceiling_bytes_per_second: int
    """That ceiling, in client bytes."""
    limited_by: str
    """The device, node or link that sets it."""


class Result(PointKey):
    """What one point measured. Void trials are left out of every figure."""

    trials: int
    """The trials that the figures rest on. One that turned out to be a part of the warm-up is not among them."""
    void_trials: int | None = None
    """Attempts that were thrown away, as when a client was lost.

    That happens if a client restarts, is silent for 12 seconds, stands still for 2, gets no further for 60, or misses
    the opening of the window. It also happens if an OSD goes down, goes out or restarts unasked, if an OSD's node is
    silent for 12 seconds, or if an MDS is replaced under a CephFS load.
    """
    bytes_per_second: int | None = None
    """All clients' work inside the windows, over their length. With a fixed duration, the median of the trials."""
    ops_per_second: float | None = None
    """The same, in operations."""
    interval: Interval | None = None
    stopped_by: StoppedBy | None = None
    """Why there are no more trials: precisionPercent was reached, maxDuration was, or the repetitions were done."""
    knee: Knee | None = None
    spread: Spread | None = None
    latency_microseconds: Latency | None = None
    sync_latency_microseconds: Latency | None = None
    """With sync, the time that each flush took."""
    read: Direction | None = None
    """Of a mixed load, the reads alone."""
    write: Direction | None = None
    """Of a mixed load, the writes alone."""
    by_operation: dict[str, MixPart] | None = None
    """Of the operation mixed, the figures of each operation in it."""
    files: Files | None = None
    loops: list[LoadLoop] | None = None
    """What issued the operations. Loops differ in the CPU that they take.

    `c` makes closed loops of RADOS objects up to 64Ki. `pythonZeroCopy` makes larger writes without copying them, and
    `python` makes all other native loads and offered loads on RBD. `fio` makes other loads on blocks, and `threads`
    those on CephFS and S3. Without a C compiler, `run --local` uses `python`, which takes about a third more CPU for
    4Ki.
    """
    errors: int
    """Operations that failed or read back wrong data."""
    start_skew_milliseconds: float | None = None
    """The longest time between the first and the last client's start."""
    window_seconds: float | None = None
    """The shortest window that a trial was measured over."""
    data_set_bytes: int | None = None
    """How much data each client worked within."""
    overwritten_percent: float | None = None
    """Of write and put, the share that replaced data instead of making new objects: the mean of the trials.

    On a clone or under a snapshot, it is the share of the writes that came after the first one to their object."""
    counter_ratio: float | None = None
    """What Ceph counted over what the clients counted, in the trial furthest from 1. Above RADOS, in bytes.

    It covers all operations from the first to the last. With a load alongside it covers both loads, and is absent if
    Ceph's counters can neither separate nor add them.

    Journals and indexes lie in other pools, so it also shows that the data landed where it should. Ceph counts whole
    KiB for each operation, and a gateway reads about 1 KiB of attributes with each object; both are allowed for.
    Small files that are not whole KiB can still show `OtherTraffic`. A `seqWrite` of blocks that are not whole KiB
    has no ratio, since librbd joins some of them."""
    write_amplification: float | None = None
    """Bytes written to the OSDs' devices for each byte that clients wrote. Absent where the media cannot show it.

    The devices include those of the DB and the journal. Both counts cover the warm-up and the drain too, and discards
    do not count. The figure is absent if the devices are not quiet within 20 seconds, or if the kernel counts no I/O on
    one of them.
    """
    stored_ratio: float | None = None
    """The room that the data takes over its size, before copies or coding, by Ceph's count: the median of the trials.
    It is there if a pool compresses, a workload has compressiblePercent, or a rule names it.

    Ceph's statistics of the pool are read before and after all that writes the row's data. The figure is absent for
    omap and small files, and for data that is in no pool of the run, such as that of volumes. It is also absent
    where something else changes the pool: for writes while data moves between OSDs, for writes to clones or under
    snapshots, and for two loads that write to one pool at once."""
    efficiency: Efficiency | None = None
    stability: Stability | None = None
    usage: Usage | None = None
    slowest_osds: list[OsdLatency] | None = Field(default=None, max_length=MOST_SLOW_OSDS)
    """With the finding SlowOsd, the OSDs that it means, the slowest first.

    An OSD's own time is that from a message's arrival until it is queued, plus its store's time. The OSD needs two
    peers, and must be slower by a margin that shrinks as the evidence grows: 100 ms with under 20 messages, 5 ms with
    up to 400, and 0.25 ms from 8,000.
    """
    filled_percent: float | None = None
    """With fillPercent, how full Ceph said that the pool's OSDs were, in the trial furthest from it."""
    harm: Harm | None = None
    profile: ProfileShares | None = None
    valid: bool
    """False if a finding voids the row."""
    findings: list[str] = Field(default=[], max_length=64)
    """Codes for what explains the figures or makes them doubtful. `cephbench why` explains each."""
    evidence: dict[str, str] | None = None
    """For each finding, a sentence that quotes what it rests on."""


class Capacity(PointKey):
    """The highest offered load that was reached and kept to the target. With none, opsPerSecond is absent.

    A load counts if its row is valid, has no `LoadMissed`, and meets every limit. A percentile with too few operations
    meets no limit. A run that ends early leaves out a capacity unless all of its loads had all their trials.
    """

    ops_per_second: float | None = None
    """The rate that was measured at that load."""
    p99_microseconds: int | None = None
    """The 99th percentile of the latency there."""
    message: str
    """The same for people, with what stopped the next load."""
