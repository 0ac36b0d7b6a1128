"""A load on S3, through RGW."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field, PlainSerializer, ValidatorFunctionWrapHandler, WithJsonSchema, WrapValidator

from cephbench.api.access import SizeMix, mean_size, mix_name
from cephbench.api.base import Check, Count, Distinct, Flag, written
from cephbench.api.loads.mixes import Mix, Mixing, Percent, adds_up
from cephbench.api.operations import Operation
from cephbench.api.spec.engines.common import AXIS, Axes, BlockSize, KeyCount
from cephbench.api.units import Size

# No other layer has larger objects.
S3ObjectSize = Annotated[int, Size("512", "1Gi", binary=True)]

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


class S3Mix(Mix):
    """Each operation's whole percent of mixed, which add up to 100. By default 45 get, 30 stat, 15 put, 10 delete.

    The default is that of MinIO's warp. The operations are dealt in shuffled rounds that each hold the shares
    exactly. The row has the figures of all together, and `byOperation` has the share, the rates and the latency of
    each. Its `readPercent`, `read` and `write` count only gets and puts. If a share is missed by over 2 points,
    `MixMissed` voids the row.
    """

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
    """Objects, through RGW.

    `concurrency` is the number of connections, each with one request in flight. A client has a process for every 16
    of them, as far as it has cores. Requests are signed with version 4 and an unsigned payload, before the clock of
    their latency starts. Every length and every listing of `list` is checked, and `verify` also checks the content.
    A failed request counts in `errors` and voids the row. Of a gateway's error only the status and the code are
    kept, since the rest can hold a key.

    The gateways run with the same options on both provisioners. They set `tcp_nodelay`, and keep no log of requests
    or usage. Indexes and all other metadata lie in a pool that has the form of `metadataPools`.

    RGW leaves all but the first 4 MiB of a replaced or deleted object, and all parts of an upload, for its garbage
    collector. That would let the data pass the fill limit, so the collector is off and the clients remove that
    garbage themselves.

    For `put` they do it between trials. If puts use up their data set, they have to do it inside the window.
    `OwnDeletes` then voids a row of whole objects. Multipart uploads go on as a mix does, and their row has the
    finding `Overwrote`.

    In a mix they do it before each put and delete, outside its latency. The rate pays for it, as that of a service
    pays for its collector.
    """

    operations: Annotated[list[Literal["put", "get", "stat", "list", "delete", "mixed"]], AXIS, Distinct()] = ["put"]
    """What to do. All but put have data that is written beforehand and not measured.

    `put` writes new objects, and replaces them once its data set is used up. `get` reads objects in order. `stat`
    asks for an object's size and attributes with HEAD. `list` lists keys of a bucket from a random place, and
    `dataSet` sets how many objects it has. `delete` deletes one object in each request, and its objects are written
    anew before each trial.

    `delete` can run out of objects, so its trials have a fixed depth and length: by default 16 in flight, a warm-up
    of 1 s and a window of 10 s. If a client runs out, the rate is that of the whole seconds until then, and the row
    has the finding `ShortWindow`. Its percentiles still take in the later deletes. To measure deletes that go on, or
    those of large objects, use a mix.

    `stat` and `list` read only metadata. Once they come to an object again, the OSDs may serve it from memory, and
    the row has the finding `CacheNotDropped`.

    `counterRatio` holds the clients' count against the pool's bytes for `put`, and for `get` and `mixed` if a
    request moves about 64Ki or more. For `stat` it goes by the OSDs' count of reads, unless the load is an offered
    one. For `delete` it goes by the objects that left the pool, and `list` has none."""
    mix: S3Mix | None = None
    object_sizes: Annotated[list[S3ObjectSize], AXIS, Distinct()] = written(["1Mi"])
    """The size of each object. list and delete always work on objects of 4Ki."""
    object_size_mix: SizeMix | None = None
    """In place of objectSizes, sizes that one load mixes, each with its percent of the requests: {4Ki: 90, 8Mi: 10}.

    The row's `objectSizeBytes` is their mean."""
    part_size: Annotated[int, Size("5Mi", "1Gi", "S3's smallest part", binary=True)] | None = None
    """A larger object is uploaded in parts of this size, one after another. By default a put is one request.

    The whole upload is one operation.

    With multipart uploads, a default depth of 16 is lowered until a client has at most 256Mi in flight. OSDs in RAM
    of no stated size then grow as far as there is room, up to 8Gi."""
    range_sizes: Annotated[list[BlockSize], AXIS, Distinct()] | None = None
    """The operation get then reads only so much of an object. Rows call it blockSize.

    It reads a new range each time that it comes to an object."""
    keys_per_listing: Annotated[list[KeyCount], AXIS, Distinct()] | None = None
    """The keys in one list, by default 1000. Rows call it keysPerOperation."""
    buckets: _Buckets = 1
    """How many buckets all clients spread their objects over, from 1 to 256. A list makes it an axis.

    Each bucket has an index of 11 shards, which is never resharded."""
    gateways: Annotated[list[Annotated[Count, Field(ge=1, le=64)]], AXIS, Distinct()] | None = None
    """How many gateways the connections are dealt over. The run starts enough of them. By default all are used.

    Each count gets a row. Without this field, the clients go through one Service to all gateways."""
    tls: Flag | None = None
    """Whether requests go over HTTPS. By default they do not, but on an existing cluster they follow its endpoint.

    `tls: true` sends the requests over HTTPS, straight to each gateway. Connections stay open, so the figures show
    the cost of encryption and not that of handshakes. A gateway signs its own certificate with the `openssl` of
    Ceph's image, and clients do not check it. This needs the provisioner `direct`. To see what TLS costs, compare
    two workloads that differ only in it."""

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
