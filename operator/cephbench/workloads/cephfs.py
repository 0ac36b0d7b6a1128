"""Streams of calls on files, on the clients' own mounts or through XRootD gateways."""

from collections.abc import Iterable, Sequence

from cephbench.api.operations import OPERATIONS
from cephbench.api.refusal import Refusal, parse
from cephbench.api.spec.benchmark import BenchmarkSpec
from cephbench.api.spec.engines.cephfs import CephFs
from cephbench.api.spec.mount_options import MountOptions
from cephbench.api.spec.workloads import Workload
from cephbench.api.status.benchmark import Role
from cephbench.api.status.results import PointKey
from cephbench.api.units import KIB, MIB, format_size
from cephbench.protocol.measurement import Point
from cephbench.protocol.names import READ_AHEAD_DIR
from cephbench.protocol.node.needs import Need
from cephbench.workloads import base
from cephbench.workloads.base import DataForm, ExtraAgents, Problems, WorkloadKind

METADATA, BACKTRACES = "CephFS metadata", "CephFS backtraces"
_LAYOUT_STEP = 64 * KIB
# A pass through the files must last well longer than it takes to make the next pass's mount.
_FILES_TO_VISIT, _FILES_TO_VISIT_BY_EACH = 20_000, 5000
# A stream lists one folder while its other is changed.
_FILES_TO_LIST, _FOLDERS_TO_LIST = 1000, 2
_ON_FRESH_MOUNTS = ("stat", "readFile")
# A file has its inode, its place in the MDS's journal, and a backtrace in each of two data pools.
_RECORDS_OF_EMPTY_FILE, _RECORD_BYTES = 4, 4 * KIB
# ceph-fuse, XRootD, and XRootD's buffer for each stream.
FUSE_BYTES, XROOTD_BYTES, STREAM_BYTES = 400 * MIB, 64 * MIB, 2 * MIB


class _CephFs(WorkloadKind):
    def problems(self, spec: BenchmarkSpec, workload: Workload, largest_write: int) -> Problems:
        cephfs = workload.cephfs
        assert cephfs
        yield from base.oversized("cephfs.objectSizes", max(cephfs.object_sizes), largest_write)
        if odd := [size for size in cephfs.object_sizes if size % _LAYOUT_STEP]:
            yield "cephfs.objectSizes", f"CephFS cannot lay out objects of {odd[0]} bytes: use a multiple of 64Ki"
        yield from _file_problems(cephfs)
        yield from _mount_problems(cephfs)
        yield from base.flush_problems(workload)
        if "unlink" in cephfs.operations:
            yield from _unlink_problems(spec, workload)
        if spec.joins_cluster:
            remedy = "or use a pvc workload on the file system's storage class"
            if "kernel" in cephfs.mounts:
                yield "cephfs.mounts", f"an existing cluster is mounted only with FUSE: write mounts: [fuse], {remedy}"
            if _through_xrootd(workload):
                yield "cephfs.via", "an existing cluster is given no gateways: remove xrootd"
            if "readFile" in cephfs.operations and workload.cache == "Drop" and not workload.data_set:
                problem = "to outgrow the drives' caches, readFile could put millions of files on an existing cluster"
                yield "dataSet", f"{problem}: state it, with 4Ki for each file, or write cache: Keep"
        if _through_xrootd(workload):
            if cephfs.sync:
                yield "cephfs.sync", "only a client's own mount is flushed between blocks: remove it, or via xrootd"
            if other := [name for name in cephfs.operations if name not in ("write", "seqRead")]:
                yield "cephfs.via", f"only write and seqRead go through XRootD: give {other[0]} a workload of its own"
            if cephfs.shared:
                yield "cephfs.shared", "a file stays with one gateway: remove it, or via xrootd"
            if any(o.name == workload.alongside and o is not workload and _through_xrootd(o) for o in spec.workloads):
                yield "alongside", "the XRootD gateways serve one load at a time: remove via xrootd from one of the two"

    def data_form(self, point: Point) -> DataForm:
        key, file_bytes = point.key, point.key.op_bytes and point.layer_as(CephFs).file_size
        if key.shared == "file":
            # The file is counted in stretches of whole blocks, each about one of its objects.
            file_bytes = key.op_bytes * max(key.object_size_bytes // key.op_bytes, 1)
        return DataForm(
            object_bytes=file_bytes,
            piece_bytes=key.object_size_bytes,
            shared=bool(key.shared),
            small_bytes=key.small_file_bytes or 0,
            part_objects=_FILES_TO_LIST if key.operation == "readdir" else None,
        )

    def least_objects(self, point: Point) -> int:
        return point.depth * (_FILES_TO_LIST * _FOLDERS_TO_LIST if point.key.operation == "readdir" else 1)

    def stored_as(self, form: DataForm, objects: int) -> tuple[int, int]:
        if form.object_bytes:
            return base.in_pieces(form, objects)
        if not form.small_bytes:
            return 0, objects * _RECORDS_OF_EMPTY_FILE
        return form.small_bytes + _RECORDS_OF_EMPTY_FILE * _RECORD_BYTES, objects

    def tool_bytes(self, point: Point) -> int:
        return FUSE_BYTES * _mounts_at_once(point)

    def connections(self, point: Point) -> int:
        return 1 + _mounts_at_once(point)

    def usual_objects(self, point: Point, osds: int) -> int:
        if point.key.op_bytes:
            return super().usual_objects(point, osds)
        if point.key.operation == "readdir":
            return self.least_objects(point.for_sizing) * point.key.clients
        return max(_FILES_TO_VISIT, _FILES_TO_VISIT_BY_EACH * point.key.clients)

    def keeps_data(self, key: PointKey) -> bool:
        return key.read_share > 0 or key.effect.order == "random"

    def may_overwrite(self, key: PointKey) -> bool:
        return key.only_writes and not self.keeps_data(key)

    def uses_up_data(self, key: PointKey) -> bool:
        return key.operation == "unlink"

    def servers(self, key: PointKey) -> list[Role]:
        return ["mds", "xrootd"] if key.via == "xrootd" else ["mds"]

    def side_pools(self, *, coded: bool) -> list[str]:
        return [METADATA, BACKTRACES]

    def needs(self, workload: Workload, path: str) -> Iterable[Need]:
        cephfs = workload.cephfs
        assert cephfs
        roles: list[Role] = ["xrootd" if way == "xrootd" else "client" for way in cephfs.via or ["mount"]]
        if "kernel" in cephfs.mounts:
            remedy = "install the kernel module ceph there, select other nodes, or write mounts: [fuse]"
            yield Need(field=f"{path}.cephfs.mounts", roles=roles, kind="fileSystem", name="ceph", remedy=remedy)
        if "fuse" in cephfs.mounts and cephfs.options.rasize is not None:
            field = f"{path}.cephfs.mountOptions"
            remedy = "a FUSE mount's read-ahead is set there, so mount /sys for writing, or remove rasize"
            yield Need(field=field, roles=roles, kind="writable", name=READ_AHEAD_DIR, remedy=remedy)

    def problems_on_arm(self, workload: Workload) -> Problems:
        cephfs = workload.cephfs
        assert cephfs
        if "fuse" in cephfs.mounts:
            yield "cephfs.mounts", "there is no ceph-fuse: write mounts: [kernel]"
        if cephfs.via == ["xrootd"]:
            yield "cephfs.via", "there is no ceph-fuse, with which the clients would prepare the files: add mount"

    def speaks_msgr1(self, point: Point) -> bool:
        return point.layer_as(CephFs).options.ms_mode == "legacy"


def _mounts_at_once(point: Point) -> int:
    has_maker = point.key.operation == "create" and point.layer_as(CephFs).is_like_mdtest
    return 2 if has_maker or point.key.operation in (*_ON_FRESH_MOUNTS, "unlink") else 1


def _file_problems(cephfs: CephFs) -> Problems:
    operations = cephfs.operations
    on_blocks = [name for name in operations if OPERATIONS["cephfs"][name].moves != "nothing"]
    if on_blocks and cephfs.shared and cephfs.file_size != CephFs().file_size:
        yield "cephfs.fileSize", "a shared file has the dataSet of each client in it: remove it, and set dataSet"
    if on_blocks and not cephfs.shared and (odd := [size for size in cephfs.block_sizes if cephfs.file_size % size]):
        yield "cephfs.fileSize", f"it is not whole blocks of {format_size(odd[0])}: use a multiple of each block size"
    if cephfs.shared and "readdir" in operations:
        yield "cephfs.shared", "each stream of readdir lists folders of its own: give it a workload without shared"
    if cephfs.small_file_sizes and on_blocks == operations:
        yield "cephfs.smallFileSizes", f"it has no effect on {operations[0]}: add create, or use fileSize"
    if "readFile" in operations and not cephfs.small_file_sizes:
        yield "cephfs.smallFileSizes", "readFile has nothing to read in empty files: give a size, as in [4Ki]"
    if cephfs.sync and "randMixed" in operations:
        yield "cephfs.sync", "the writes of randMixed are not flushed: give it a workload of its own"


def _unlink_problems(spec: BenchmarkSpec, workload: Workload) -> Problems:
    why = "the files for unlink are made before a trial, so its length must be known"
    if workload.steady_state:
        yield "steadyState", f"{why}: remove it"
    if workload.faults and not workload.duration:
        yield "duration", f"{why}: state it"
    if any(other.alongside == workload.name for other in spec.workloads):
        yield "cephfs.operations", f"{why}: run the other workload alongside this one"


def _mount_problems(cephfs: CephFs) -> Problems:
    field = "cephfs.mountOptions"
    try:
        options = parse(MountOptions, cephfs.mount_options or {}, field, new=True)
    except Refusal as refusal:
        yield from ((each.field, each.problem) for each in refusal.each)
        return
    if "fuse" in cephfs.mounts and (names := options.only_for_the_kernel):
        yield f"{field}.{names[0]}", "ceph-fuse cannot honour it: write mounts: [kernel], or remove it"
    if options.nocrc and options.ms_mode != "legacy":
        remedy = "add ms_mode: legacy, here and in any workload that this one is compared with"
        yield f"{field}.nocrc", f"only Ceph's first protocol can leave checksums out: {remedy}"
    direct = [name for name in cephfs.operations if name in ("randRead", "randMixed")]
    if options.rasize is not None and (direct or (cephfs.shared and "seqRead" in cephfs.operations)):
        what = direct[0] if direct else "a shared file"
        yield f"{field}.rasize", f"there is no read-ahead for {what}: remove it, or use a workload of its own"
    joins_reads = "seqRead" in cephfs.operations and options.rasize is not None
    if joins_reads and (odd := [size for size in cephfs.block_sizes if size % KIB]):
        problem = f"read-ahead joins blocks of {odd[0]} bytes, and Ceph's count could not be checked"
        yield "cephfs.blockSizes", f"{problem}: use a multiple of 1Ki, or remove mountOptions.rasize"


def _through_xrootd(workload: Workload) -> bool:
    return bool(workload.cephfs and "xrootd" in (workload.cephfs.via or ()))


def _gateway_bytes(points: Sequence[Point]) -> int:
    """The RAM of an agent, its mount and the server. All streams may be at one gateway at the same moment."""
    streams = max((p.key.clients * p.depth for p in points if p.key.via == "xrootd"), default=0)
    return base.AGENT_BYTES + FUSE_BYTES + XROOTD_BYTES + streams * STREAM_BYTES


CEPHFS = _CephFs(
    title="CephFS",
    method="CephFS load is streams that each have one call in flight.",
    programs={"fio": "fio", "ceph-mds": "ceph-mds", "ceph-fuse": "ceph-fuse"},
    daemon="mds",
    extra_agents=ExtraAgents(
        role="xrootd",
        title="the XRootD gateway",
        programs={"xrootd": "xrootd-server"},
        count=lambda spec: spec.xrootd.count if spec.xrootd else 0,
        memory_bytes=_gateway_bytes,
        # The agent's, and its mount's.
        connections=2,
    ),
    mounts=True,
    not_on_existing=None,
    times_operations=True,
    multiprocess=False,
    most_concurrency=64,
    bypasses_cache=False,
    in_database=False,
    preallocated=False,
    walk="ring",
    scratch_pools=False,
    coded_writes="overwrites",
)
