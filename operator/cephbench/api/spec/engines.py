"""The layers that a workload can load. Each model names its operations and its axes."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Literal, cast, get_args

from pydantic import Field, PlainSerializer, ValidatorFunctionWrapHandler, WithJsonSchema, WrapValidator

from cephbench.api.access import SizeMix, Skews, mean_size, mix_name
from cephbench.api.base import Check, Count, Distinct, Flag, Input, unstated, written
from cephbench.api.flushing import Flushing
from cephbench.api.loads.images import ClientCache, ImageFeatures, ImageState
from cephbench.api.loads.mixes import Mix, Mixing, Percent, adds_up
from cephbench.api.operations import OPERATIONS, EngineName, Operation
from cephbench.api.spec.cluster import Options
from cephbench.api.spec.file_profiles import FileProfile
from cephbench.api.spec.media import StorageClassName
from cephbench.api.spec.mount_options import MountOptions
from cephbench.api.spec.volume_profiles import VolumeProfile
from cephbench.api.status.results import Via, VolumeMode
from cephbench.api.units import Size

AXIS = Field(min_length=1, max_length=32)
# What rows call the storage class that a run makes. No real class can have this name.
OWN_CLASS = "(own)"
# A field of PointKey → its values.
Axes = Mapping[str, Sequence[object]]

_RadosEngine = Literal["native", "radosBench"]
_BlockOperation = Literal["seqWrite", "seqRead", "randWrite", "randRead", "randMixed"]
_FileOperation = Literal[
    "write", "seqRead", "randRead", "randWrite", "randMixed", "create", "stat", "readFile", "unlink", "readdir"
]
SmallFileSize = Annotated[int, Size("1", "64Ki", binary=True)]
_ObjectSize = Annotated[int, Size("512", "128Mi", "Ceph's largest object", binary=True)]
BlockSize = Annotated[int, Size("512", "128Mi", binary=True)]
# No other layer has larger objects.
S3ObjectSize = Annotated[int, Size("512", "1Gi", binary=True)]
ValueSize = Annotated[int, Size("16", "64Ki", binary=True)]
# An OSD returns at most 1,024 at once.
KeyCount = Annotated[Count, Field(ge=1, le=1000)]
_ReadPercents = Annotated[list[Annotated[Count, Field(ge=1, le=99)]], AXIS, Distinct()]

_WARP_MIX: dict[Operation, int] = {"get": 45, "stat": 30, "put": 15, "delete": 10}
_SMALL_OBJECT_BYTES = 4096


def _read_buckets(value: object, as_list: ValidatorFunctionWrapHandler) -> object:
    if isinstance(value, list):
        return as_list(value)
    if type(value) is not int or not 1 <= value <= 256:
        raise ValueError("must be a number from 1 to 256, or a list of them, as in [1, 16]")
    return value


# A CRD cannot have two types for a field. With none, each of these keywords holds for the type that it is meant for.
_BUCKET_COUNT = {"minimum": 1, "maximum": 256}
_BUCKETS_SCHEMA = {
    "x-kubernetes-preserve-unknown-fields": True,
    **_BUCKET_COUNT,
    "minItems": 1,
    "maxItems": 32,
    "items": {"type": "integer", **_BUCKET_COUNT},
}
if TYPE_CHECKING:
    _Buckets = int | list[int]
else:
    _Buckets = Annotated[
        list[Annotated[Count, Field(ge=1, le=256)]],
        AXIS,
        Distinct(),
        WrapValidator(_read_buckets),
        PlainSerializer(lambda value: value),
        WithJsonSchema(_BUCKETS_SCHEMA),
    ]


class RadosMix(Mix):
    """The shares of the operation mixed, in percent. By default 70 and 30."""

    read: Annotated[Count, Field(ge=1, le=99)]
    """Reads of objects that are drawn at random. Results call them randRead."""
    write: Annotated[Count, Field(ge=1, le=99)]
    """Writes that replace such objects."""

    renamed = {"read": "randRead"}
    checks = (adds_up("read", "write"),)


class Rados(Mixing):
    """Whole objects, through librados."""

    operations: Annotated[list[Literal["write", "seqRead", "randRead", "mixed"]], AXIS, Distinct()] = ["write"]
    """What to do. Reads get data of their own, written beforehand and not measured."""
    object_sizes: Annotated[list[_ObjectSize], AXIS, Distinct()] = written(["4Mi"])
    """The size of each object, and so of each operation."""
    engine: _RadosEngine = "native"
    """native checks every result and keeps a histogram. radosBench is the tool that people publish."""
    mix: RadosMix | None = None

    checks = (
        Check(
            "engine",
            "rados bench cannot mix reads and writes: use the engine native",
            "self.engine == 'native' || !('mixed' in self.operations)",
            lambda self: self.engine == "native" or "mixed" not in self.operations,
        ),
    )

    @property
    def shares(self) -> dict[Operation, int]:
        return (self.mix or RadosMix(read=70, write=30)).shares

    def axes(self, operation: str) -> Axes:
        mixed = {"read_percent": [self.shares["randRead"]]} if operation == "mixed" else {}
        return {"object_size_bytes": self.object_sizes, **mixed}


class Blocks(Flushing):
    block_size_mix: SizeMix | None = None
    """In place of blockSizes, sizes to mix, each with its percent of the operations: {4Ki: 70, 64Ki: 30}."""
    skews: Skews | None = None
    """Where random operations land, in fio's words: uniform, which is the default, zipf:1.2, pareto:0.2, or
    zoned:80/20:20/80 for 80% of them on the first 20% of the data."""

    def access_axes(self, operation: str, sizes: Sequence[int]) -> Axes:
        mix = self.block_size_mix
        return {
            "block_size_bytes": [mean_size(mix)] if mix else sizes,
            "block_size_mix": [mix_name(mix) if mix else None],
            "skew": self.skews if self.skews and operation.startswith("rand") else [None],
        }


class Rbd(Blocks):
    """Block images, as virtual machines use them. Images are written whole beforehand."""

    operations: Annotated[list[_BlockOperation], AXIS, Distinct()] = ["randWrite"]
    """What to do."""
    block_sizes: Annotated[list[BlockSize], AXIS, Distinct()] = written(["4Ki"])
    """The size of each operation: a multiple of 512."""
    read_percent: _ReadPercents = [70]
    """The share of reads in randMixed."""
    images: Annotated[Count, Field(ge=1, le=64)] = 1
    """Images for each client. They share its dataSet and its concurrency. If dataSet is stated, a concurrency below
    this number loads only so many of them."""
    object_size: Annotated[int, Size("4Ki", "32Mi", "RBD's limits", binary=True)] = written("4Mi")
    """The size of an image's objects: a power of two."""
    mounts: Annotated[list[Literal["librbd", "kernel"]], AXIS, Distinct()] | None = None
    """The client: librbd, which is the default, or the kernel's own, which needs privileged pods."""
    image_features: Annotated[list[ImageFeatures], AXIS, Distinct()] | None = None
    """Each entry is one set of features, by default layering alone. Ceph's own default is
    "layering,exclusive-lock,object-map,fast-diff,deep-flatten"."""
    client_caches: Annotated[list[ClientCache], AXIS, Distinct()] | None = None
    """The policy of librbd's cache. By default there is none."""
    image_states: Annotated[list[ImageState], AXIS, Distinct()] | None = None
    """What each trial starts on: the plain image, which is the default, a new clone of it, or the image under a new
    snapshot. Only the first write to an object copies it, so loads that write get no warm-up and a fixed window."""

    @property
    def takes_snapshots(self) -> bool:
        return any(state != "plain" for state in self.image_states or ())

    @property
    def copies_on_write(self) -> bool:
        return self.takes_snapshots and not all(operation.endswith("Read") for operation in self.operations)

    def axes(self, operation: str) -> Axes:
        mixed = {"read_percent": self.read_percent} if operation == "randMixed" else {}
        flushes = self.flush_axes(writes=operation.endswith("Write"))
        sizes = {"object_size_bytes": [self.object_size], **self.access_axes(operation, self.block_sizes)}
        images: Axes = {
            "mount": self.mounts or [None],
            "image_features": self.image_features or [None],
            "client_cache": self.client_caches or [None],
            "image_state": self.image_states or [None],
        }
        return {**sizes, **images, **mixed, **flushes}


class CephFs(Flushing):
    """Files. A client has `concurrency` streams, each with one call in flight."""

    profile: FileProfile | None = None
    """An access pattern of IOR or mdtest. It stands for fields of cephfs, and a field that you state wins."""
    operations: Annotated[list[_FileOperation], AXIS, Distinct()] = unstated(["write"])
    """What to do, by default write. create, stat, readFile, unlink and readdir work on empty or small files."""
    block_sizes: Annotated[list[BlockSize], AXIS, Distinct()] = unstated(["1Mi"])
    """The size of each read or write, by default 1Mi."""
    read_percent: _ReadPercents = [70]
    """The share of reads in randMixed."""
    shared: Flag = unstated(default=False)
    """Whether all clients work on one file, or keep their empty or small files in one folder."""
    small_file_sizes: Annotated[list[SmallFileSize], AXIS, Distinct()] | None = None
    """What each file of create, stat, readFile, unlink and readdir holds. By default they are empty."""
    object_sizes: Annotated[list[_ObjectSize], AXIS, Distinct()] = written(["4Mi"])
    """The directory's layout: a multiple of 64Ki."""
    file_size: Annotated[int, Size("512", "1Ti", binary=True)] = unstated("8Mi")
    """The size of each file that is read or written in blocks, by default 8Mi: a multiple of every block size."""
    mounts: Annotated[list[Literal["fuse", "kernel"]], AXIS, Distinct()] = ["fuse"]
    """The client: ceph-fuse, or the kernel's own. Both need privileged pods."""
    mount_options: Options | None = None
    """For the mounts under load, and read back: rasize; and for the kernel alone rsize, wsize, ms_mode and nocrc."""
    via: Annotated[list[Via], AXIS, Distinct()] | None = None
    """mount, the default, is a client's own. With xrootd, gateways mount CephFS and clients stream through them."""
    fsync: Flag = unstated(default=True)
    """Whether a written file is flushed before it is closed, inside the timing. By default it is."""
    read_from: Literal["OtherClient", "Self"] = "OtherClient"
    """Whose files a client reads. One client alone reads its own."""
    stream_bytes_per_second: Annotated[list[Annotated[int, Size("1Ki")]], AXIS, Distinct()] | None = None
    """A limit on each stream's rate."""

    @property
    def options(self) -> MountOptions:
        return MountOptions.model_validate(self.mount_options or {})

    def axes(self, operation: str) -> Axes:
        access: Axes = {"mount": self.mounts, "via": self.via or [None]}
        if OPERATIONS["cephfs"][cast(Operation, operation)].moves == "nothing":
            files: Axes = {
                "small_file_bytes": self.small_file_sizes or [None],
                "shared": ["folder" if self.shared else None],
            }
            return {"object_size_bytes": self.object_sizes[:1], **access, **files}
        return {
            "object_size_bytes": self.object_sizes,
            "block_size_bytes": self.block_sizes,
            "read_percent": self.read_percent if operation == "randMixed" else [None],
            "shared": ["file" if self.shared else None],
            **access,
            "stream_bytes_per_second": self.stream_bytes_per_second or [None],
            **self.flush_axes(writes=operation in ("write", "randWrite")),
        }


class S3Mix(Mix):
    """Each operation's whole percent of mixed, which add up to 100. By default 45 get, 30 stat, 15 put, 10 delete."""

    get: Percent | None = None
    """Reads of a whole object."""
    stat: Percent | None = None
    """Reads of an object's size and attributes."""
    put: Percent | None = None
    """Each makes a deleted object again, or else replaces one."""
    delete: Percent | None = None
    """At most as many as put."""
    list: Percent | None = None
    """Listings of keysPerListing keys."""

    checks = (
        adds_up("get", "stat", "put", "delete", "list"),
        Check(
            "delete",
            "the objects would run out: give put at least the same share",
            "!has(self.delete) || self.delete <= (has(self.put) ? self.put : 0)",
            lambda self: (self.delete or 0) <= (self.put or 0),
        ),
        Check(
            "",
            "a mix has to move data: give get or put a share",
            "(has(self.get) && self.get > 0) || (has(self.put) && self.put > 0)",
            lambda self: self.get or self.put,
        ),
    )


class S3(Mixing):
    """Objects, through RGW."""

    operations: Annotated[list[Literal["put", "get", "stat", "list", "delete", "mixed"]], AXIS, Distinct()] = ["put"]
    """What to do. All but put have data that is written beforehand and not measured."""
    mix: S3Mix | None = None
    object_sizes: Annotated[list[S3ObjectSize], AXIS, Distinct()] = written(["1Mi"])
    """The size of each object. list and delete always work on objects of 4Ki."""
    object_size_mix: SizeMix | None = None
    """In place of objectSizes, sizes that one load mixes, each with its percent of the requests: {4Ki: 90, 8Mi: 10}."""
    part_size: Annotated[int, Size("5Mi", "1Gi", "S3's smallest part", binary=True)] | None = None
    """A larger object is uploaded in parts of this size, one after another. By default a put is one request."""
    range_sizes: Annotated[list[BlockSize], AXIS, Distinct()] | None = None
    """The operation get then reads only so much of an object. Rows call it blockSize."""
    keys_per_listing: Annotated[list[KeyCount], AXIS, Distinct()] | None = None
    """The keys in one list, by default 1000. Rows call it keysPerOperation."""
    buckets: _Buckets = 1
    """How many buckets all clients spread their objects over, from 1 to 256. A list makes it an axis."""
    gateways: Annotated[list[Annotated[Count, Field(ge=1, le=64)]], AXIS, Distinct()] | None = None
    """How many gateways the connections are dealt over. The run starts enough of them. By default all are used."""
    tls: Flag | None = None
    """Whether requests go over HTTPS. By default they do not, but on an existing cluster they follow its endpoint."""

    @property
    def shares(self) -> dict[Operation, int]:
        return self.mix.shares if self.mix else _WARP_MIX

    @property
    def sizes(self) -> list[int]:
        return list(self.object_size_mix or self.object_sizes)

    def buckets_of(self, on_axis: int | None) -> int:
        return self.buckets if isinstance(self.buckets, int) else on_axis or self.buckets[0]

    def axes(self, operation: str) -> Axes:
        mix, shares = self.object_size_mix, self.shares if operation == "mixed" else {}
        found: dict[str, Sequence[object]] = {"object_size_bytes": self.object_sizes}
        if operation in ("list", "delete"):
            found = {"object_size_bytes": [_SMALL_OBJECT_BYTES]}
        elif mix:
            found = {"object_size_bytes": [mean_size(mix)], "object_size_mix": [mix_name(mix)]}
        if operation == "get" and self.range_sizes:
            found["block_size_bytes"] = self.range_sizes
        if operation == "list" or "list" in shares:
            found["keys_per_operation"] = self.keys_per_listing or [1000]
        if shares:
            gets = shares.get("get", 0)
            found["read_percent"] = [round(100 * gets / (gets + shares.get("put", 0)))]
        if isinstance(self.buckets, list):
            found["buckets"] = self.buckets
        return {**found, "gateways": self.gateways or [None]}


class Omap(Input):
    """Keys and values in the omaps of RADOS objects, as in RGW's bucket indexes. It needs replicated pools."""

    operations: Annotated[list[Literal["set", "get", "list"]], AXIS, Distinct()] = ["set"]
    """What to do. get and list have keys of their own, set beforehand and not measured."""
    value_sizes: Annotated[list[ValueSize], AXIS, Distinct()] = [256]
    """The size of each key's value."""
    keys_per_operation: Annotated[list[KeyCount], AXIS, Distinct()] = [1]
    """The keys in one set or get."""
    keys_per_listing: Annotated[list[KeyCount], AXIS, Distinct()] = [1000]
    """The keys in one list. Rows call it keysPerOperation too."""
    objects: Annotated[Count, Field(ge=1, le=65536)] = 1024
    """The objects that each client deals its keys over. It takes more if their omaps would grow large."""

    def keys_of(self, operation: str) -> list[int]:
        return self.keys_per_listing if operation == "list" else self.keys_per_operation

    def axes(self, operation: str) -> Axes:
        keys = self.keys_of(operation)
        return {"object_size_bytes": [0], "value_size_bytes": self.value_sizes, "keys_per_operation": keys}


class Pvc(Blocks):
    """PersistentVolumes, through fio with direct I/O. They are claimed for the run, and written before any trial."""

    storage_classes: Annotated[list[StorageClassName], Field(min_length=1, max_length=8), Distinct()] | None = None
    """The classes to claim from, which the admin's policy must list. With none, a ladder on Rook makes its own."""
    profile: VolumeProfile | None = None
    """A ready-made load. It stands for fields of pvc and of the workload, and a field that you state wins."""
    volume_modes: Annotated[list[VolumeMode], AXIS, Distinct()] = unstated(["Filesystem"])
    """Whether a client loads a file on the volume, which is the default, or the volume as a raw device."""
    size: Annotated[int, Size("64Mi", binary=True)] = unstated("10Gi")
    """The size of each claim, by default 10Gi. Without dataSet, a client works within four fifths of it."""
    shared: Flag = False
    """Whether all clients share one ReadWriteMany volume, each with a part of its own. By default each has a volume."""
    operations: Annotated[list[_BlockOperation], AXIS, Distinct()] = unstated(["randWrite"])
    """What to do. By default randWrite."""
    block_sizes: Annotated[list[BlockSize], AXIS, Distinct()] = unstated(["4Ki"])
    """The size of each operation, by default 4Ki. With direct I/O it is a multiple of 512."""
    read_percent: _ReadPercents = [70]
    """The share of reads in randMixed."""
    direct: Flag = unstated(default=True)
    """With false, writes with sync go through the page cache, and their rows time only the flushes."""
    new_file: Flag = unstated(default=False)
    """Whether each trial of seqWrite gets a newly allocated file, as etcd's log does. By default it overwrites."""
    together: Flag = unstated(default=False)
    """Whether all operations and block sizes run at once, each on its own part of the data. Each still gets its row."""

    @property
    def loads(self) -> list[tuple[_BlockOperation, int]]:
        return [(operation, size) for operation in self.operations for size in self.block_sizes]

    def axes(self, operation: str) -> Axes:
        return {
            "object_size_bytes": [0],
            "storage_class": self.storage_classes or [OWN_CLASS],
            "volume_mode": self.volume_modes,
            **self.access_axes(operation, self.block_sizes),
            "read_percent": self.read_percent if operation == "randMixed" else [None],
            "io": [None if self.direct else "buffered"],
            "loads_at_once": [len(self.loads) if self.together else None],
            **self.flush_axes(writes=operation.endswith("Write")),
        }


Layer = Rados | Rbd | CephFs | S3 | Omap | Pvc
# The layers, by the fields of a workload that hold them.
LAYERS: dict[str, type[Layer]] = {layer.__name__.lower(): layer for layer in get_args(Layer)}


def layer_of(engine: EngineName) -> type[Layer]:
    """RADOS has a choice of engines. Any other is named after its layer."""
    return Rados if engine in get_args(_RadosEngine) else LAYERS[engine]
