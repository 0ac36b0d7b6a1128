"""The pools under test."""

from typing import Annotated, Literal

from pydantic import Field

from cephbench.api.base import Check, Count, Flag, Input, Name
from cephbench.api.spec.media import DeviceClass
from cephbench.api.status.pools import FailureDomain
from cephbench.api.units import Size

_BIT_MATRIX_TECHNIQUES = ["liberation", "blaum_roth", "liber8tion"]
_RAID6_TECHNIQUES = ["reed_sol_r6_op", *_BIT_MATRIX_TECHNIQUES]
TECHNIQUES = {
    "jerasure": ["reed_sol_van", "reed_sol_r6_op", "cauchy_orig", "cauchy_good", *_BIT_MATRIX_TECHNIQUES],
    "isa": ["reed_sol_van", "cauchy"],
    "clay": ["reed_sol_van"],
}
_Technique = Literal[
    "reed_sol_van", "reed_sol_r6_op", "cauchy_orig", "cauchy_good", "liberation", "blaum_roth", "liber8tion", "cauchy"
]
_PG_COUNTS = [2**power for power in range(17)]


def _takes(plugin: str, techniques: list[str]) -> Check:
    return Check(
        "technique",
        f"plugin {plugin} takes one of: {', '.join(techniques)}",
        f"self.plugin != '{plugin}' || self.technique in {techniques}",
        lambda self: self.plugin != plugin or self.technique in techniques,
    )


class Replicated(Input):
    """Whole copies of each object."""

    size: Annotated[Count, Field(ge=1, le=10)] = 3
    """How many copies."""


class ErasureCoded(Input):
    """Each object is cut into k chunks, and m more are computed. Every setting is read back from Ceph.

    A pool needs (k + m) / `chunksPerHost` hosts, rounded up, each with at least `chunksPerHost` OSDs. It allows
    overwrites only if RBD, CephFS or `radosBench` loads it, or if it has `optimizations`.
    """

    k: Annotated[Count, Field(ge=2, le=32)]
    """Data chunks."""
    m: Annotated[Count, Field(ge=1, le=8)]
    """Coding chunks: how many may be lost."""
    plugin: Literal["jerasure", "isa", "clay"] = "jerasure"
    """The library that codes. The default is the same on every Ceph release, so that releases compare."""
    technique: _Technique = "reed_sol_van"
    """The plugin's technique.

    jerasure has `reed_sol_van`, `cauchy_orig` and `cauchy_good`. With m = 2 it also has `reed_sol_r6_op`, `liber8tion`
    up to k = 8, and `liberation` and `blaum_roth` up to k = 7. isa has `cauchy`, and `reed_sol_van` up to m = 3, or m =
    4 with k up to 21. clay has `reed_sol_van`, from m = 2.

    `stripeUnit` must be a multiple of 64Ki for jerasure's two Cauchy codes and `liber8tion`, and of 56Ki for
    `liberation` and `blaum_roth`. For clay it must also give each sub-chunk a multiple of 32 bytes.
    """
    stripe_unit: Annotated[int, Size("4Ki", "4Mi")] | None = None
    """The bytes of a stripe in each chunk, a multiple of 4Ki. By default Ceph's own."""
    chunks_per_host: Annotated[Count, Field(ge=1, le=32)] = 1
    """How many chunks of an object go to one host, for codes that are wider than the cluster."""
    optimizations: Flag = False
    """Turn on the optimizations of Ceph 20 (allow_ec_optimizations)."""

    checks = (
        *(_takes(plugin, techniques) for plugin, techniques in TECHNIQUES.items()),
        Check(
            "m",
            f"the techniques {', '.join(_RAID6_TECHNIQUES)} need m: 2",
            f"!(self.technique in {_RAID6_TECHNIQUES}) || self.m == 2",
            lambda self: self.technique not in _RAID6_TECHNIQUES or self.m == 2,
        ),
        Check(
            "k",
            "k may be at most 7 with liberation and blaum_roth, and 8 with liber8tion",
            "self.technique in ['liberation', 'blaum_roth'] ? self.k <= 7"
            " : self.technique != 'liber8tion' || self.k <= 8",
            lambda self: self.k <= {"liberation": 7, "blaum_roth": 7, "liber8tion": 8}.get(self.technique, self.k),
        ),
        Check(
            "technique",
            "isa's reed_sol_van is sound only for m up to 3, or m 4 with k up to 21: use technique cauchy",
            "self.plugin != 'isa' || self.technique != 'reed_sol_van' || self.m <= 3 || (self.m == 4 && self.k <= 21)",
            lambda self: not self.codes_by("isa", "reed_sol_van") or self.m <= 3 or (self.m == 4 and self.k <= 21),
        ),
        Check(
            "m",
            "plugin clay needs m of 2 or more",
            "self.plugin != 'clay' || self.m >= 2",
            lambda self: self.plugin != "clay" or self.m >= 2,
        ),
        Check(
            "optimizations",
            "the optimizations need plugin isa, or jerasure with reed_sol_van",
            "!self.optimizations || self.plugin == 'isa'"
            " || (self.plugin == 'jerasure' && self.technique == 'reed_sol_van')",
            lambda self: not self.optimizations or self.plugin == "isa" or self.codes_by("jerasure", "reed_sol_van"),
        ),
        Check(
            "chunksPerHost",
            "chunksPerHost may be at most k + m",
            "self.chunksPerHost <= self.k + self.m",
            lambda self: self.chunks_per_host <= self.k + self.m,
        ),
    )

    def codes_by(self, plugin: str, technique: str) -> bool:
        return (self.plugin, self.technique) == (plugin, technique)


def compresses(mode: str) -> bool:
    """Of a pool's mode, or of that in one of Ceph's options."""
    return mode != "none"


class Compression(Input):
    """How BlueStore compresses the pool's data. It overrides the OSDs' own options, and is read back from Ceph.

    It needs BlueStore. A pool without it follows the OSDs' `bluestore_compression_*` options.

    BlueStore often saves less than the data allows. It compresses pieces of a write, and rounds each up to its
    allocation unit, which is usually 4Ki. A write of 4Ki therefore never shrinks, and an object under 4Ki has a
    `storedRatio` above 1.

    Unless a client says that it writes whole objects, a piece is only as large as
    `bluestore_compression_min_blob_size`. In Ceph 18 and 20 that is 64Ki on flash. On spinning disks, and everywhere
    in Ceph 16, it is 8Ki, so that data which could shrink by half does not shrink at all. Set the option to 64Ki to
    see what that would change.

    A compressed piece stays until all of it is overwritten. Small random writes can so raise the ratio above 1.
    """

    mode: Literal["none", "passive", "aggressive", "force"] = "aggressive"
    """passive compresses only what a client marks as compressible, and aggressive all but what it marks as not.

    The engines mark nothing. `force` compresses all writes, and `none` compresses nothing, whatever the OSDs'
    options say."""
    algorithm: Literal["snappy", "lz4", "zlib", "zstd"] = "snappy"
    """The compressor. The default is also Ceph's."""


class Pool(Input):
    """A pool to measure. Give one of replicated and erasureCoded."""

    name: Name
    """What workloads and results call it."""
    replicated: Replicated | None = None
    erasure_coded: ErasureCoded | None = None
    compression: Compression | None = None
    failure_domain: FailureDomain = "host"
    """What the copies or chunks are spread over. rack needs osds.rackLabel, or an existing cluster with racks.

    A pool by rack needs a rack for each copy or chunk, so 4+2 needs six. `plan` also refuses racks so unequal that
    CRUSH might not find the small ones. With exactly as many racks as copies, the smallest rack bounds the pool's
    room and speed.

    On an existing cluster, `failureDomain: rack` uses the buckets of the type `rack` that its CRUSH map already has,
    and no host is moved. The run fails with `PoolRejected` if there are too few, or if one of the pool's OSDs is in
    none."""
    pgs: Count | None = None
    """Placement groups, a power of two. By default about 100 for each OSD, or 32 on OSDs under 16Gi, up to 65536."""
    device_class: DeviceClass | None = None
    """Use only the OSDs of this class, from osds.devices or of an existing cluster."""

    checks = (
        Check(
            "",
            "give one of replicated and erasureCoded, as in replicated: {size: 3}",
            "has(self.replicated) != has(self.erasureCoded)",
            lambda self: bool(self.replicated) != bool(self.erasure_coded),
        ),
        Check(
            "pgs",
            f"must be a power of two up to {_PG_COUNTS[-1]}, or the PGs differ in size: use 32, 64, 128 and so on",
            f"!has(self.pgs) || self.pgs in {_PG_COUNTS}",
            lambda self: self.pgs is None or self.pgs in _PG_COUNTS,
        ),
        Check(
            "failureDomain",
            "chunksPerHost needs failureDomain: host",
            "!has(self.erasureCoded) || self.erasureCoded.chunksPerHost == 1 || self.failureDomain == 'host'",
            lambda self: self.per_host == 1 or self.failure_domain == "host",
        ),
    )

    @property
    def size(self) -> int:
        """Copies, or chunks."""
        if self.erasure_coded:
            return self.erasure_coded.k + self.erasure_coded.m
        return (self.replicated or Replicated()).size

    @property
    def per_host(self) -> int:
        return self.erasure_coded.chunks_per_host if self.erasure_coded else 1

    @property
    def hosts_needed(self) -> int:
        return -(-self.size // self.per_host) if self.failure_domain == "host" else 1
