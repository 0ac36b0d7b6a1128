"""What a CephFS workload's mounts and gateways ask of the spec and of the nodes."""

from collections.abc import Iterator

from cephbench.api.refusal import parse
from cephbench.api.spec.benchmark import BenchmarkSpec
from cephbench.api.spec.engines import CephFs
from cephbench.api.spec.mount_options import MountOptions
from cephbench.api.status.benchmark import Role
from cephbench.api.status.results import Mount
from cephbench.api.units import KIB
from cephbench.protocol.names import READ_AHEAD_DIR
from cephbench.protocol.node.needs import Need


def problems(cephfs: CephFs, path: str) -> Iterator[tuple[str, str]]:
    """Each a field below the workload at `path`, and what is wrong with it."""
    field = "cephfs.mountOptions"
    options = parse(MountOptions, cephfs.mount_options or {}, f"{path}.{field}", new=True)
    if "fuse" in cephfs.mounts and (names := options.only_for_the_kernel):
        yield f"{field}.{names[0]}", "ceph-fuse cannot honour it: write mounts: [kernel], or remove it"
    if options.nocrc and options.ms_mode != "legacy":
        remedy = "add ms_mode: legacy, here and in any workload that this one is compared with"
        yield f"{field}.nocrc", f"only Ceph's first protocol can leave checksums out: {remedy}"
    through_gateways = "xrootd" in (cephfs.via or ())
    if through_gateways and (empty := [name for name in cephfs.operations if name in ("create", "stat")]):
        yield "cephfs.via", f"only write and seqRead go through XRootD: give {empty[0]} a workload of its own"
    joins_reads = "seqRead" in cephfs.operations and options.rasize is not None
    if joins_reads and (odd := [size for size in cephfs.block_sizes if size % KIB]):
        problem = f"read-ahead joins blocks of {odd[0]} bytes, and Ceph's count could not be checked"
        yield "cephfs.blockSizes", f"{problem}: use a multiple of 1Ki, or remove mountOptions.rasize"


def _mounting(spec: BenchmarkSpec, client: Mount) -> Iterator[tuple[str, CephFs, list[Role]]]:
    """The workloads that use this client, with their paths and who mounts for them."""
    for index, workload in enumerate(spec.workloads):
        if workload.cephfs and client in workload.cephfs.mounts:
            roles: list[Role] = ["xrootd" if way == "xrootd" else "client" for way in workload.cephfs.via or ["mount"]]
            yield f"spec.workloads[{index}].cephfs", workload.cephfs, roles


def kernel_needs(spec: BenchmarkSpec) -> Iterator[Need]:
    remedy = "install the kernel module ceph there, select other nodes, or write mounts: [fuse]"
    for path, _, roles in _mounting(spec, "kernel"):
        yield Need(field=f"{path}.mounts", roles=roles, kind="fileSystem", name="ceph", remedy=remedy)


def read_ahead_needs(spec: BenchmarkSpec) -> Iterator[Need]:
    remedy = "a FUSE mount's read-ahead is set there, so mount /sys for writing, or remove rasize"
    for path, cephfs, roles in _mounting(spec, "fuse"):
        if cephfs.options.rasize is not None:
            yield Need(field=f"{path}.mountOptions", roles=roles, kind="writable", name=READ_AHEAD_DIR, remedy=remedy)
