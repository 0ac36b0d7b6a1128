"""The clients, and the load that they make. Under a workload every list is an axis."""

from typing import TYPE_CHECKING, Annotated, Literal, cast

from pydantic import (
    Field,
    PlainSerializer,
    ValidatorFunctionWrapHandler,
    WithJsonSchema,
    WrapValidator,
)

from cephbench.api.base import Check, Count, Distinct, Flag, Input, Json, Name
from cephbench.api.flushing import Flushing
from cephbench.api.operations import EngineName
from cephbench.api.profiles import Profile
from cephbench.api.spec.conditions import Fault, LatencyTarget, SteadyState
from cephbench.api.spec.engines.cephfs import CephFs
from cephbench.api.spec.engines.common import AXIS
from cephbench.api.spec.engines.omap import Omap
from cephbench.api.spec.engines.pvc import Pvc
from cephbench.api.spec.engines.rados import Rados
from cephbench.api.spec.engines.rbd import Rbd
from cephbench.api.spec.engines.registry import LAYERS, Layer
from cephbench.api.spec.engines.s3 import S3
from cephbench.api.spec.scheduling import NodeCount, Scheduled
from cephbench.api.spec.volume_profiles import with_profile
from cephbench.api.spelling.choices import pattern_of
from cephbench.api.spelling.tidying import TidiedBy, in_any_case
from cephbench.api.units import Duration, Size

MAX_CLIENTS = 1000
# The CRDs of release 0.1.0 put these into every workload that left them out.
STORED_DEFAULTS = {"concurrency": [16], "warmup": "2s", "duration": "10s", "repetitions": 3}
MAX_CONCURRENCY = 4096
_Depths = Annotated[list[Annotated[Count, Field(ge=1, le=MAX_CONCURRENCY)]], AXIS, Distinct()]


def _read_concurrency(value: object, as_list: ValidatorFunctionWrapHandler) -> object:
    if value != "Auto" and (isinstance(value, str) or str(value).lower() == "['auto']"):
        raise ValueError("must be Auto, with no brackets, or numbers, with no quotes, as in [16] or [1, 16, 64]")
    return value if value == "Auto" else as_list(value)


# A CRD cannot have two types for a field. With none, each of these keywords holds for the type that it is meant for.
_CONCURRENCY_SCHEMA = {
    "x-kubernetes-preserve-unknown-fields": True,
    "pattern": pattern_of("Auto"),
    "minItems": 1,
    "maxItems": 32,
    "items": {"type": "integer", "minimum": 1, "maximum": MAX_CONCURRENCY},
}
if TYPE_CHECKING:
    _Concurrency = list[int] | Literal["Auto"]
else:
    _Concurrency = Annotated[
        _Depths,
        WrapValidator(_read_concurrency),
        PlainSerializer(lambda value: value),
        TidiedBy(in_any_case(["Auto"])),
        TidiedBy(lambda value: [value] if type(value) is int else value),
        WithJsonSchema(_CONCURRENCY_SCHEMA),
    ]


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
    pvc: Pvc | None = None
    pools: Annotated[list[Name], AXIS, Distinct()] | None = None
    """The pools to load, by name. By default all."""
    clients: Annotated[list[Annotated[Count, Field(ge=1, le=MAX_CLIENTS)]], AXIS, Distinct()] | None = None
    """How many clients work at once, dealt over the client nodes in turn. By default one on each."""
    concurrency: _Concurrency | None = None
    """Operations in flight for each client: a list, or Auto for the fewest that give the full rate. By default it is
    Auto, but 16 for OSDs in RAM, rados bench, limited rates, faults and loads alongside, and 1 with sync. An offered
    load on the RBD of a cluster that the run builds has up to 128.

    The search for Auto starts with about one operation for each OSD, and measures each depth for 6 seconds, or 3 in
    RAM. It doubles the depth until two steps in a row gain under 3%, or until an operation takes a second and twice as
    long as at first. The knee has to reach its rate again in a second try, since media slow down as they are used.

    The search goes up to 256Mi in flight for a client, and to 1,024 operations for rados, 256 for rbd and omap, 128 for
    s3 and 64 for cephfs. A small `dataSet`, the clients' memory and an existing cluster's `maxInFlight` can lower that.
    A row of Auto has no `concurrency`, so `where: {concurrency: 16}` does not match it.

    A stated depth is `Underloaded` if nothing was near a limit and there were under two operations for each OSD, or
    under eight for operations under 1Mi on flash.

    A rados or s3 client with cores and memory to spare uses a process for every 16 operations, up to 16 processes. It
    keeps to one if `cluster.config` sets `objecter_inflight_*`, which holds for each connection. A trial's record has
    the number, for all clients together, in `clientProcesses`. A load with a limited rate, under faults, beside another
    load or on `radosBench` cannot be Auto.
    """
    offered_ops_per_second: Annotated[list[Annotated[Count, Field(ge=1, le=10**9)]], AXIS, Distinct()] | None = None
    """An open loop: operations fall due at this rate, all clients together, and latency counts from then.

    Latency includes the wait for one of the `concurrency` slots. An operation that was due and never started counts
    with the time that it had waited when the load ended. Any rate can be offered, because the backlog takes no memory.
    """
    latency_target: LatencyTarget | None = None
    fill_percent: Annotated[list[Annotated[Count, Field(ge=0, le=90)]], AXIS, Distinct()] | None = None
    """How full the OSDs are when a trial starts. 0 adds nothing, but keeps the data set as small.

    A ballast pool takes the OSDs to 1.5 points under the level, and the trials' own data must fit in 3.5% of each OSD.
    The ballast has the rule of a pool under test, and at least 64 placement groups for each OSD. Trials are shuffled
    only within one level. Ceph's ratios `backfillfull` and `full` are raised to 96% and 97%, and the filling stops when
    any OSD is at 93%.
    """
    faults: Annotated[list[Fault], Field(min_length=1, max_length=8), Distinct("name")] | None = None
    """Faults to measure under. The cluster is whole again before the next trial."""
    alongside: Name | None = None
    """A workload of one point that runs in the background, on clients of its own, and gets a row for each time."""
    data_set: Annotated[int, Size("512")] | None = None
    """How much data each client works within. By default it follows from the capacity and the caches.

    On real media, reads get four times the caches for each OSD, whatever the number of clients. A drive's cache is
    taken to be 256Mi, and FileStore's to be the OSD's part of its host's RAM. Small objects are limited to 262,144 for
    each OSD, or 16,384 for the native engine on BlueStore, but never to under 1Gi. In RAM, with `cache: Keep`, and for
    images that are only written, the default is 1,000 objects for each OSD. Writes of new objects get all the room that
    is left.

    Points that read the same kind of data share a set, but each RBD point that writes has images of its own, since
    writes fragment them. A client has at least as many objects as operations in flight. Default sets shrink to fit. If
    they do not fit together they take turns, and each is written again when it is needed. On an existing cluster, a set
    that cannot be written within the policy's time is refused.

    A set for writes is written beforehand if it would not last a trial, or five minutes of an open one. For that, each
    OSD is taken to write 250Mi or 500 objects a second, and a spindle 100Mi. With a stated `dataSet` and the native
    engine, other OSDs are taken to write 5,000 objects. If one set is written beforehand, so are those of all pools and
    counts of clients of that workload and size. S3 objects over 4Mi are never written beforehand. The space of a
    trial's writes is back before the next trial. A set of many objects goes into an empty twin of the pool for that,
    which is then deleted.

    State `dataSet` in a campaign that varies `osd_memory_target` or the object store, so that all sides read the same
    amount. State a small one, such as 16Mi, in a campaign of writes in RAM, so that all sides only overwrite.
    """
    compressible_percent: Annotated[Count, Field(ge=0, le=99)] | None = None
    """The share of the data that compression can save. Once it is stated, even as 0, no 4Ki of the data are like any
    other. By default the data is random.

    That share of every 512 bytes is zeros, and the rest is random. It also holds for the data that is written before
    a load reads it. Without this field, RADOS, omap, CephFS and S3 cut all objects from one random block, so storage
    that deduplicates could find repeats.

    A drive's cache holds more of such data, so the default data set for reads grows to match.

    With the setting, a RADOS client copies what it writes and uses its Python loop, so it needs more CPU. Compare
    only workloads that both state it. `radosBench` writes one repeated letter, and cannot take the setting.

    A row from a pool that compresses has the finding `CompressibilityNotStated` if its workload leaves
    `compressiblePercent` out, since random data shows only the cost. The same holds where the option
    `ms_osd_compress_mode` makes OSDs compress what they send to each other, which leaves `storedRatio` as it is."""
    cache: Literal["Drop", "Keep"] = "Drop"
    """Whether reads start with empty OSD caches and stay out of them. Keep allows reads that a cache served.

    With Drop, the native engine also asks the OSDs not to cache, and reads no object twice in one pass. Sequential
    reads go on from where the last trial ended. After a set is written to spindles, 512Mi of other data is written to
    each, which pushes the set out of their caches. Object metadata is cached again during a trial.

    A spindle is an OSD of the class `hdd` that the kernel calls rotational and that is not on a `file`. Give the LUNs
    of an array another class, or their rates will be taken for a cache's.
    """
    verify: Flag = False
    """Check the content of the objects as well as each result and length."""
    warmup: Annotated[float, Duration("0s", "24h")] | None = None
    """Load before the window, not counted. By default it lasts until the rate has settled, or 2s on OSDs in RAM.

    Left out, it lasts until no fitted decay has over nine tenths of the precision left. Decays with time constants of
    up to five times the least warm-up are fitted to the last five sixths of the rate and to its last half, without the
    seconds that stalled. A first warm-up also lasts until each OSD has had `osd_target_pg_log_entries_per_osd` writes
    and 1Gi in RocksDB's log, unless that would take over five minutes, since so slow a load is not held back by them.
    If the first warm-up uses up the point's time, one short window is measured, and the row is void with `NotSteady`.

    Later trials warm up for at least a fifth of the least time. If they drift, the point begins anew. If there is no
    time for that and they have moved by twice the precision, the row is void with `NotSteady`.

    Ageing writes objects of 4Mi, and data sets and ballast count towards its third of each drive. Spindles are not
    aged.

    Stated, it also turns off the ageing of flash. On real media a load that writes then gets `WriteBurst` if over a
    tenth of its window lies in the first minute, or, without `duration`, if its rate still falls. `radosBench` always
    keeps to the least warm-up, and its flash is not aged.
    """
    steady_state: SteadyState | None = None
    duration: Annotated[float, Duration("1s", "24h")] | None = None
    """The window that is measured. By default it lasts until its rate is known to within precisionPercent.

    Such a window lasts at least 20 seconds, or 6 in RAM. With `faults`, a `profile` or `radosBench` the default is a
    fixed window of 60 seconds, or 10 in RAM. With `faults` there are three trials by default.
    """
    repetitions: Annotated[Count, Field(ge=1, le=100)] | None = None
    """Trials for each point. By default three, and more until the row's rate is known to within precisionPercent."""
    precision_percent: Annotated[float, Field(strict=True, ge=0.1, le=50)] | None = None
    """How far the row's interval may reach to either side of its rate. By default 5."""
    max_duration: Annotated[float, Duration("2s", "24h")] | None = None
    """The longest that all warm-ups and windows of one point may take. By default 30m, or in RAM 12s a trial.

    On real media the default is 10 minutes for each stated repetition if that is more. On an existing cluster it is the
    point's share of 60% of the policy's time. If it is short, the least warm-up and window shrink with it.
    """
    profile: Profile | None = None
    ladder: Flag | None = None
    """For pvc and rbd: put the same load on each layer below as well, and say in status.ladders what each costs. The
    defaults are then one client, one operation in flight, and for pvc a dataSet of 1Gi.

    On a class of ceph-csi's RBD driver, the layers are RADOS, librbd and the volume. On its CephFS driver they are
    RADOS and the volume, and for `rbd` they are RADOS and librbd. On a cluster that the run builds on block devices,
    the disk comes first, which a baseline measures. Only one client with one operation in flight has that step.

    The run adds workloads such as `NAME.rados` and `NAME.rbd`, on a pool of its own. A rule of `expect` that names
    no workload holds for their rows too. The run fails if that pool differs from the class's in its copies, its
    chunks or its OSDs, and says what to write in `pools`.

    The time for one operation is the operations in flight over the rate, so it includes flushes and queues.

    On RADOS an operation is a whole object, which can take longer than a block of an image. So no layer counts for
    more time than one above it has taken.

    Below a volume, all layers get the same `dataSet`, by default 1Gi, and may use the OSDs' caches as the volume
    does."""

    checks = (
        Check(
            "",
            f"give exactly one of {' and '.join(', '.join(LAYERS).rsplit(', ', 1))}",
            f"[{', '.join(f'has(self.{name})' for name in LAYERS)}].filter(x, x).size() == 1",
            lambda self: sum(getattr(self, name) is not None for name in LAYERS) == 1,
        ),
        Check(
            "pvc.storageClasses",
            "name the classes to load. Only with ladder: true does a run on Rook make one of its own",
            "!has(self.pvc) || has(self.pvc.storageClasses) || (has(self.ladder) && self.ladder)",
            lambda self: not self.makes_class or self.ladder,
        ),
        Check(
            "offeredOpsPerSecond",
            "only rbd, s3, omap and the native engine of rados have an open loop: use one of them, or remove it",
            "!has(self.offeredOpsPerSecond) || has(self.rbd) || has(self.s3) || has(self.omap)"
            " || (has(self.rados) && self.rados.engine == 'native')",
            lambda self: not self.offered_ops_per_second or self.engine in ("native", "rbd", "s3", "omap"),
        ),
        Check(
            "latencyTarget",
            "it chooses among offered loads: add offeredOpsPerSecond",
            "!has(self.latencyTarget) || has(self.offeredOpsPerSecond)",
            lambda self: not self.latency_target or self.offered_ops_per_second,
        ),
        Check(
            "",
            "precisionPercent and maxDuration choose the lengths that are left out: remove them, or remove warmup,"
            " duration or repetitions",
            "!(has(self.precisionPercent) || has(self.maxDuration))"
            " || !(has(self.warmup) && has(self.duration) && has(self.repetitions))",
            lambda self: (
                not (self.precision_percent or self.max_duration)
                or None in (self.warmup, self.duration, self.repetitions)
            ),
        ),
        Check(
            "steadyState",
            "rados bench is told its time beforehand: use the native engine, or remove it",
            "!has(self.steadyState) || !has(self.rados) || self.rados.engine == 'native'",
            lambda self: not self.steady_state or not self.rados or self.rados.engine == "native",
        ),
    )

    @classmethod
    def completed(cls, written: Json) -> Json:
        written = dict(with_profile(written))
        if written.get("ladder") is not True:
            return written
        return {"clients": [1], "concurrency": [1], **({"dataSet": "1Gi"} if "pvc" in written else {})} | written

    @property
    def flushes(self) -> bool:
        return isinstance(self.layer, Flushing) and bool(self.layer.sync)

    @property
    def layer_name(self) -> str:
        return next(name for name in LAYERS if getattr(self, name))

    @property
    def on_volumes(self) -> bool:
        return self.pvc is not None

    @property
    def makes_class(self) -> bool:
        return bool(self.pvc and not self.pvc.storage_classes)

    @property
    def layer(self) -> Layer:
        return cast(Layer, getattr(self, self.layer_name))

    @property
    def engine(self) -> EngineName:
        return self.rados.engine if self.rados else cast(EngineName, self.layer_name)


def loads_only_volumes(written: Json) -> bool:
    """Of a benchmark's spec as it was written, which need not be valid."""
    workloads = written.get("workloads", ())
    return bool(workloads or "volumeLife" in written) and all("pvc" in workload for workload in workloads)


def storage_classes_loaded(written: Json) -> list[str]:
    named = (workload.get("pvc", {}).get("storageClasses", ()) for workload in written.get("workloads", ()))
    timed = written.get("volumeLife", {}).get("storageClasses", ())
    return sorted({name for names in (*named, timed) for name in names})
