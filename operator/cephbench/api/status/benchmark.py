"""The status of a CephBenchmark."""

from typing import Annotated, Literal

from pydantic import AwareDatetime, Field

from cephbench.api.base import Distinct, Model
from cephbench.api.baseline import BaselineStatus
from cephbench.api.spec.cluster import ProvisionerName
from cephbench.api.spec.rdma import Messenger, RdmaScope
from cephbench.api.status.ladder import MAX_LADDERS, Ladder
from cephbench.api.status.pools import ObservedPool
from cephbench.api.status.provenance import Host, Provenance
from cephbench.api.status.results import Capacity, FileSystem, ObjectStore, Result
from cephbench.api.status.verdicts import MAX_COMPARISONS, Comparison, Expectation
from cephbench.api.status.volume_life import StepTimes
from cephbench.api.tuning import Tuned

MAX_ROWS = 200
# With all else at its limit, a resource then stays well within the 1.5 MiB that etcd takes.
MAX_RESULT_BYTES = 600 * 1024
MAX_LISTED = 200

Phase = Literal["Suspended", "Queued", "Provisioning", "Running", "TearingDown", "Succeeded", "Failed", "Stopped"]
# The phases of a benchmark or a campaign that has finished.
FINAL_PHASES = ("Succeeded", "Failed", "Stopped")
Role = Literal["osd", "mon", "mgr", "mds", "rgw", "xrootd", "client"]


class Condition(Model):
    """One fact about the resource, by the conventions of kstatus."""

    type: str
    """Ready, Reconciling, Stalled, Finished, Valid, ExpectationsMet, Restored or Archived."""
    status: Literal["True", "False", "Unknown"]
    """Whether it holds."""
    reason: str
    """One word for why. `cephbench why` explains it."""
    message: str
    """The same for people."""
    last_transition_time: AwareDatetime
    """When status last changed."""
    observed_generation: int
    """The generation that it speaks of."""


class Conditioned(Model):
    observed_generation: int = -1
    phase: str | None = None
    conditions: list[Condition] | None = None

    def condition(self, kind: str) -> Condition | None:
        return next((condition for condition in self.conditions or () if condition.type == kind), None)

    def holds(self, kind: str) -> bool:
        condition = self.condition(kind)
        return condition is not None and condition.status == "True"


class ArchivedExport(Model):
    """The run's export in the archive. Absent until the bucket has it."""

    url: str
    """Where it is. The command line takes this in place of a name."""
    digest: str
    """A digest of the outcome that it holds. When that changes, the export is written again."""


class NodeCounts(Model):
    """How many nodes a plan takes. The run is never admitted on fewer."""

    osd: int
    """Those with OSDs."""
    total: int
    """All of them."""


class PlanSummary(Model):
    """What the spec comes to."""

    points: int
    """Combinations of the workloads' axes."""
    trials: int
    """Points times their repetitions, or the fewest where those are left out."""
    estimated_seconds: int
    """The baseline, the shortest warm-ups and windows, and the pauses between them."""
    least_seconds: int | None = None
    """About the least that the whole run takes, from admission to the end of teardown."""
    most_seconds: int | None = None
    """About the most, if nothing fails. It lacks the ageing of flash until the devices are known."""
    memory_bytes: int | None = None
    """The RAM that daemons, RAM disks and clients may need, on all nodes together."""
    osd_memory_target_bytes: int | None = None
    """The memory that each OSD aims to stay within."""
    record_budget_bytes: int | None = None
    """The most that the records beside the benchmark take in etcd. Until teardown, the run's namespace has a copy."""
    unthinned_record_bytes: int | None = None
    """About the most that they would take with whole series. Past the budget, series are thinned."""
    seed: int
    """What the order of the trials and the data follow from."""
    nodes: NodeCounts | None = None


class Shrinking(Model):
    """Of the intervals that are still too wide, the one that has furthest to shrink."""

    of: str
    """The point or the comparison."""
    percent: float
    """How far it reaches to either side."""
    wanted_percent: float
    """The reach at which it is narrow enough."""

    def __str__(self) -> str:
        return f"the interval of {self.of} to shrink from {self.percent:g}% to {self.wanted_percent:g}%"


class Progress(Model):
    """How far the run is."""

    done: int
    """Trials measured."""
    total: int
    """Trials planned. It grows while a row needs more of them."""
    interval: Shrinking | None = None
    waiting_for: str | None = None
    """What has to happen next."""
    live_key: str | None = None
    """While it is running, the operator tells this benchmark's live rate to whoever shows this key."""
    records: int = 0
    """How many of the conductor's records this status reflects."""


def awaited_trial(done: int, total: int) -> str:
    """What a run waits for while nothing holds it up."""
    return f"trial {done + 1} of {total}" if done < total else "the last record"


class ClusterStatus(Model):
    """The cluster. Version, store and OSDs are what Ceph reports, and are absent until it is ready."""

    provisioner: ProvisionerName
    """Who made the daemons. It is none for a run that loads only volumes."""
    reason: str
    """Why that one."""
    image: str | None = None
    """The Ceph image that was asked for."""
    image_digest: str | None = None
    """The Ceph image that ran."""
    ceph_version: str | None = None
    """The OSDs' version."""
    fsid: str | None = None
    """The cluster's identity."""
    object_store: ObjectStore | None = None
    """The OSDs' backend."""
    file_system: FileSystem | None = None
    """What FileStore OSDs have found under them."""
    encrypted: bool | None = None
    """True if each OSD has named only dm-crypt devices as its own."""
    osds: int | None = None
    """OSDs up and in."""
    messenger: Messenger | None = None
    """What carried the OSDs' traffic, by their own counters.

    On TCP or an existing cluster, eight OSDs are asked. It is `tcp` if they have no RDMA workers, `rdma` with the
    scope `Cluster` if those carried bytes, and otherwise absent."""
    rdma_scope: RdmaScope | None = None
    """Whether RDMA carried All of it, or only the Cluster's."""

    @property
    def store(self) -> str:
        """The OSDs' backend, for people."""
        return f"{'encrypted ' * bool(self.encrypted)}{self.object_store or ''}"

    @property
    def transport(self) -> str | None:
        if self.messenger == "rdma":
            return "RDMA" if self.rdma_scope == "All" else "RDMA between OSDs"
        return self.messenger and "TCP"


class NodeStatus(Host):
    """A node of the run."""

    name: str
    """Its name."""
    roles: list[Role]
    """What runs on it."""
    osds: int | None = None
    """How many OSDs."""


class DeviceStatus(Model):
    """A scratch device or volume that the run writes to."""

    node: str
    """Where it is."""
    path: str
    """Its path on the node."""
    identity: str
    """Its serial, or the like; checked again before each write and wipe."""
    size_bytes: int
    """Its size."""
    use: str
    """Its CRUSH class, data, or metadata."""


class Timings(Model):
    """Where the time went, in seconds."""

    baseline_seconds: float | None = None
    """Measuring the disks and links."""
    provision_seconds: float | None = None
    """From admission until Ceph was ready for I/O, less the baseline."""
    run_seconds: float | None = None
    """From then until the last record."""
    measuring_seconds: float | None = None
    """Warm-ups and windows."""
    teardown_seconds: float | None = None
    """Removing everything."""


class Losses(Model):
    """The pods that the run has lost and replaced. Absent if there were none."""

    conductors: int = 0
    """Conductors. The run resumes up to 10 times."""
    clients: int = 0
    """Pods of clients and of XRootD gateways. Each is replaced up to 5 times."""
    last_conductor: str | None = None
    """How the last of the conductors was lost."""


class Teardown(Model):
    """What became of the cluster."""

    kept_until: AwareDatetime | None = None
    """When a cluster held by keepCluster will go."""
    devices_wiped: int = 0
    """Scratch devices and volumes that were read back and found free of signatures."""
    nodes_restored: int | None = None
    """With cluster.tuning, the nodes whose kernel settings are as before."""
    leftovers: list[str] = []
    """What could not be removed in time. A device named here stays claimed."""


class Judged(Model):
    """What expectations and comparisons rest on. Absent until every trial has been measured."""

    records: str
    """A digest of the records. Their copies are used only if they still come to it."""
    rules: str
    """A digest of spec.expect and spec.compare. When it changes, the records are judged again."""
    problem: str | None = None
    """Why they could not be."""


class BenchmarkStatus(Conditioned):
    """What happened. Only the operator writes it."""

    observed_generation: int = -1
    """The generation that this status speaks of; -1 until the operator has seen the resource."""
    answer: list[str] | None = None
    """The outcome in a few lines for people. `kubectl get` shows the first, and `kubectl describe` has them all first.

    The first line has a comparison or the rate of the first load, or else the reason why the run waits or has
    failed. Programs should read the other fields.
    """
    phase: Phase | None = None
    """A summary of the conditions, for people."""
    conditions: Annotated[list[Condition], Distinct("type")] | None = None
    """Finished turns true whichever way the run ends; Ready only if it succeeded.

    `Reconciling` is true while the run is at work, and `Stalled` if it failed or was stopped. `Valid` is true if no row
    is void, and `ExpectationsMet` if every rule of `expect` is met. `Restored` is true for a resource from a backup,
    and `Archived` once the bucket has its export. Those that do not apply are absent.

    `Archived` is false with the reason `Uploading`, or `BucketUnavailable` while the operator keeps trying. With
    `ExportFailed`, the status or the records are damaged, or an edit has made the spec invalid: take the edit back, or
    remove the finalizer `cephbench.io/archive`. `NoBucket` and `NothingToArchive` say why `ttlSecondsAfterFinished`
    does not delete it.
    """
    run_namespace: str | None = None
    """The namespace that holds the cluster and the clients while they exist."""
    started_at: AwareDatetime | None = None
    """When the run was admitted."""
    finished_at: AwareDatetime | None = None
    """When Finished turned true."""
    plan: PlanSummary | None = None
    progress: Progress | None = None
    cluster: ClusterStatus | None = None
    nodes: list[NodeStatus] | None = None
    """The run's nodes, up to 200."""
    devices: list[DeviceStatus] | None = None
    """The run's scratch devices and volumes, up to 200."""
    pools: list[ObservedPool] | None = None
    """The pools under test."""
    timings: Timings | None = None
    losses: Losses | None = None
    baseline: BaselineStatus | None = None
    results: Annotated[list[Result], Field(max_length=MAX_ROWS)] | None = None
    """A row for each point that has had a trial, up to 200 or 600 KiB."""
    results_omitted: int | None = None
    """Rows past that limit, which only the records hold."""
    ladders: Annotated[list[Ladder], Field(max_length=MAX_LADDERS)] | None = None
    """For each point of a workload with ladder, what each layer costs."""
    volume_life: list[StepTimes] | None = None
    """What spec.volumeLife came to: a row for each class, mode, number of volumes and step."""
    capacity: Annotated[list[Capacity], Field(max_length=MAX_ROWS)] | None = None
    """For each workload with a latencyTarget, and each combination of its other axes, the highest load that met it."""
    provenance: Provenance | None = None
    tuning: list[Tuned] | None = None
    """What spec.cluster.tuning came to, as the nodes read it back."""
    teardown: Teardown | None = None
    archive: ArchivedExport | None = None
    comparisons: Annotated[list[Comparison], Field(max_length=MAX_COMPARISONS)] | None = None
    """What spec.compare came to, worst first, up to 200."""
    comparisons_omitted: int | None = None
    """Comparisons past that limit."""
    expectations: list[Expectation] | None = None
    """What each rule of spec.expect came to."""
    judged: Judged | None = None

    @property
    def refused_as_invalid(self) -> bool:
        """Such a benchmark has run nothing, and its whole spec may be edited."""
        return not self.started_at and any(each.reason == "InvalidSpec" for each in self.conditions or ())
