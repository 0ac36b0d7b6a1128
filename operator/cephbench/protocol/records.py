"""What the conductor publishes. Records are numbered from 0 with no gaps, and never change."""

from typing import Annotated, Literal, Self

from pydantic import AwareDatetime, Field, TypeAdapter, model_validator

from cephbench.api.base import Model
from cephbench.api.baseline import DeviceResult, LinkResult
from cephbench.api.operations import OPERATIONS, Operation
from cephbench.api.spec.rdma import Messenger, RdmaScope
from cephbench.api.status.diagnosis import MOST_SLOW_OSDS, Harm, Knee, OsdLatency, Usage
from cephbench.api.status.pools import ObservedPool
from cephbench.api.status.provenance import Host, Provenance, Text
from cephbench.api.status.results import FileSystem, LoadLoop, ObjectStore, PointKey, StoppedBy
from cephbench.api.status.volume_life import LifeKey, LifeStep
from cephbench.protocol.baseline import Ceiling
from cephbench.protocol.findings import MAX_EVIDENCE_LENGTH, Finding
from cephbench.protocol.profiles import Stacks
from cephbench.protocol.samples import DeviceWrites, FileTimes, OsdSeries, Seconds, Tally, Work

MAX_RECORD_BYTES = 700 * 1024
# All of a ready record goes into a status.
MAX_READY_BYTES = 200 * 1024
# The key that holds a record's JSON in its ConfigMap.
RECORD_KEY = "record.json"
# Whatever has this name beside the records asks the conductor to stop.
STOP_REQUEST = "stop-request"

Sentence = Annotated[str, Field(max_length=2000)]
Index = Annotated[int, Field(ge=0, le=10**6)]
Trend = Literal["level", "rising", "falling", "unknown"]
FailureReason = Literal[
    "ClusterNotReady",
    "ClusterMismatch",
    "OptionNotApplied",
    "PoolRejected",
    "DataSetTooLarge",
    "ClientsLost",
    "ClusterLost",
    "OsdFull",
    "ClusterUnhealthy",
    "HealthLost",
    "TimeLimitReached",
    "TrialFailed",
    "BaselineFailed",
    "FaultRefused",
    "VolumeUnavailable",
    "ConductorError",
    "Stopped",
]


def record_name(number: int) -> str:
    return f"record-{number:06d}"


class _Record(Model):
    version: Literal[1, 2] = 2
    at: AwareDatetime


class WaitingRecord(_Record):
    """The conductor waits for something else than before. Not kept after the run."""

    kind: Literal["waiting"] = "waiting"
    waiting_for: Sentence
    # Whether the pools are now there, so that volumes can be made in them.
    has_pools: bool | None = None


class ReadyRecord(_Record):
    """The cluster is what was asked for, the pools are clean and every agent is there.

    In a run that loads only volumes, all that describes Ceph is absent.
    """

    kind: Literal["ready"] = "ready"
    fsid: Annotated[str, Field(max_length=36)] | None = None
    ceph_version: Annotated[str, Field(max_length=200)] | None = None
    object_store: ObjectStore | None = None
    file_system: FileSystem | None = None
    encrypted: bool | None = None
    osds: Index | None = None
    messenger: Messenger | None = None
    rdma_scope: RdmaScope | None = None
    pools: Annotated[list[ObservedPool], Field(max_length=64)] = []
    provenance: Provenance | None = None
    # The hosts by node name.
    hosts: Annotated[dict[Text, Host], Field(max_length=200)] = {}
    # The longest that writing the data sets beforehand may take. The run's default timeout allows for it.
    prefill_seconds: Seconds | None = None

    @property
    def fits(self) -> bool:
        return len(self.model_dump_json(exclude_none=True).encode()) <= MAX_READY_BYTES

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        if not self.fits:
            raise ValueError(f"a ready record may hold at most {MAX_READY_BYTES} bytes")
        return self


class BaselineRecord(_Record):
    """Part of the baseline. These come before all other records."""

    kind: Literal["baseline"] = "baseline"
    devices: Annotated[list[DeviceResult], Field(max_length=1000)] = []
    links: Annotated[list[LinkResult], Field(max_length=1000)] = []
    # Whether a new conductor begins again, so that the parts before this one do not count.
    afresh: bool | None = None
    # Only the last record has the ceilings, by the index of the point.
    ceilings: Annotated[dict[Index, Ceiling], Field(max_length=1000)] = {}
    last: bool = False


class TrialRecord(_Record):
    """One attempt at one repetition of a point.

    `work` has the work of all clients in the window. For a mixed load, `byOperation` maps each operation to an object
    of the same form. In version 1, `opBytes` stands beside `work`, and `reads` and `writes` stand in place of
    `byOperation`.

    `osdSeries` has each OSD's latency, device bytes, CPU and traffic over time. Its intervals widen where OSDs times
    seconds would pass 2,400, or where OSDs would be asked over 100 times a second. An OSD that answered late has a gap.
    Device bytes are the kernel's count where a meter knows the OSD's block devices, and otherwise BlueStore's own.

    A record that is over its share of the run's budget first loses the series of device writes. Then `osdSeries` gets
    coarser and goes, and at last the histograms are packed.
    """

    kind: Literal["trial"] = "trial"
    # The index in `Measurement.points`.
    point: Index
    key: PointKey
    repetition: Index
    attempt: Index
    # Why the attempt was thrown away. None for one that counts, of which a repetition has at most one.
    void_reason: Sentence | None = None
    # What the run fails with, if it gives up after this attempt.
    failure: FailureReason | None = None
    # The length of the warm-up and the window.
    measuring_seconds: Seconds
    # When the load was to start and when the window closed. Absent if the attempt never got that far.
    started_at: AwareDatetime | None = None
    ended_at: AwareDatetime | None = None
    # The work of all clients together. Absent in a void attempt, so that nobody can take a part for the whole.
    work: Work | None = None
    by_operation: dict[Operation, Work] | None = None
    files: FileTimes | None = None
    flushes: Work | None = None
    loops: Annotated[list[LoadLoop], Field(max_length=8)] | None = None
    # The size of each client's data.
    data_set_bytes: Tally | None = None
    errors: Tally = 0
    first_error: Sentence | None = None
    start_skew_seconds: Seconds | None = None
    # Operations from first to last, warm-up and drain included, as the clients and the OSDs counted them.
    client_ops: Tally | None = None
    osd_ops: Tally | None = None
    # The same in bytes, above RADOS, where one operation of a client is not one of an OSD.
    client_bytes: Tally | None = None
    osd_bytes: Tally | None = None
    client_cpu_seconds: Seconds | None = None
    # The processes of all clients together, if their load can be split. Each has its own connections.
    client_processes: Tally | None = None
    device_writes: DeviceWrites | None = None
    # Whether the warm-up ended because the rate had settled. Absent if it had a fixed length.
    settled: bool | None = None
    # Whether the window's length was chosen as it went.
    open_window: bool | None = None
    # The share of the rate that such a warm-up may have left to lose or gain.
    drift: Annotated[float, Field(ge=0, le=100)] | None = None
    knee: Knee | None = None
    # What the trials of the point up to this one come to: how many of the first were still warming up, and either
    # why there are no more, or how many more there are at least.
    superseded: Index | None = None
    stopped_by: StoppedBy | None = None
    to_come: Index | None = None
    # The trend of the rate in the window. Without it, `steady` goes by the window's first and last third alone.
    trend: Trend | None = None
    # The share of the window's writes that replaced data, for a load that starts by making new data.
    overwritten_percent: Annotated[float, Field(ge=0, le=100)] | None = None
    stored_ratio: Annotated[float, Field(ge=0, le=10**9)] | None = None
    # Whether the figure stands for reads from real media, and so is void if a cache served them.
    must_reach_devices: bool | None = None
    usage: Usage | None = None
    osd_series: OsdSeries | None = None
    slowest_osds: Annotated[list[OsdLatency], Field(max_length=MOST_SLOW_OSDS)] | None = None
    filled_percent: Annotated[float, Field(ge=0, le=100)] | None = None
    harm: Harm | None = None
    findings: list[Finding] = Field(default=[], max_length=64)
    # Those of the findings that void the row in this case, though they do not in every case.
    voided_by: Annotated[list[Finding], Field(max_length=64)] | None = None
    evidence: dict[Finding, Annotated[str, Field(max_length=MAX_EVIDENCE_LENGTH)]] | None = None

    @model_validator(mode="before")
    @classmethod
    def _migrate(cls, record: object) -> object:
        """Version 1 has one size for all of a trial's work, and the parts of a mix as reads and writes."""
        if not (isinstance(record, dict) and "opBytes" in record and isinstance(record.get("work"), dict)):
            return record
        size = {"opBytes": record["opBytes"]}
        slots = {"randRead": record.get("reads"), "randWrite": record.get("writes")}
        parts = {name: size | work for name, work in slots.items() if isinstance(work, dict)}
        return {"byOperation": parts or None} | record | {"work": size | record["work"]}

    @model_validator(mode="after")
    def _check_mix(self) -> Self:
        if not OPERATIONS[self.key.engine].keys() >= (self.by_operation or {}).keys():
            raise ValueError(f"its mix holds an operation that the engine {self.key.engine} does not have")
        return self


class ProfileRecord(_Record):
    """One daemon's stacks during a point's extra trial, or why there are none. It follows the point's trials."""

    kind: Literal["profile"] = "profile"
    point: Index
    key: PointKey
    daemon: Text = ""
    node: Text = ""
    # Samples a second on each thread that was running, and for how long they were taken.
    hertz: Index = 0
    seconds: Seconds = 0
    stacks: Stacks | None = None
    problem: Sentence | None = None


class LifeRecord(_Record):
    """One round in which some volumes took all steps of their life. These follow all trials."""

    kind: Literal["life"] = "life"
    key: LifeKey
    repetition: Index
    # The time that each volume took.
    seconds: dict[LifeStep, Annotated[list[Seconds], Field(max_length=100)]]
    skipped: dict[LifeStep, Sentence] = {}


class OutcomeRecord(_Record):
    """The last record of a run."""

    kind: Literal["outcome"] = "outcome"
    # None if every trial was measured.
    failure: FailureReason | None = None
    message: Sentence = ""
    # False if it never got in, and so made nothing that would have to be removed.
    reached_ceph: bool = True


Record = WaitingRecord | BaselineRecord | ReadyRecord | TrialRecord | ProfileRecord | LifeRecord | OutcomeRecord
_RECORD: TypeAdapter[Record] = TypeAdapter(Annotated[Record, Field(discriminator="kind")])


def parse_record(text: str) -> Record:
    """Raises ValueError for anything but a well-formed record of a known version."""
    if len(text.encode()) > MAX_RECORD_BYTES:
        raise ValueError(f"a record may hold at most {MAX_RECORD_BYTES} bytes")
    return _RECORD.validate_json(text)
