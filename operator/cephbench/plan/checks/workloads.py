"""Refuses a workload that could not work, whatever the nodes."""

from collections.abc import Iterator

from cephbench.api.refusal import Refusal
from cephbench.api.spec.benchmark import BenchmarkSpec
from cephbench.api.spec.engines import CephFs, Rbd
from cephbench.api.spec.workloads import Workload
from cephbench.api.units import KIB, MIB, format_duration, format_size
from cephbench.plan.features import cephfs as mounts
from cephbench.plan.options.allowed import ResolvedOptions, osd_size_option

# A field below the workload, and what is wrong with it.
_Problems = Iterator[tuple[str, str]]
_LAYOUT_STEP = 64 * KIB
_SECTOR = 512


def check_workload(spec: BenchmarkSpec, workload: Workload, path: str, options: ResolvedOptions) -> None:
    largest_write = osd_size_option(options, "osd_max_write_size", 90, least=4) * MIB
    for problems in (
        _against_cluster(spec, workload),
        _sizes(workload, largest_write),
        _rbd(workload.rbd, workload) if workload.rbd else (),
        _cephfs(workload.cephfs) if workload.cephfs else (),
        mounts.problems(workload.cephfs, path) if workload.cephfs else (),
        _times(workload),
    ):
        for field, problem in problems:
            raise Refusal("InvalidSpec", f"{path}.{field}", problem)


def _against_cluster(spec: BenchmarkSpec, workload: Workload) -> _Problems:
    if not spec.builds_cluster:
        remedy = "let the benchmark build a cluster, or remove it"
        if workload.cephfs or workload.s3:
            yield (
                "cephfs" if workload.cephfs else "s3",
                f"it needs daemons that an existing cluster is not given: {remedy}",
            )
        if any(fault.harms for fault in workload.faults or ()):
            yield "faults", f"a cluster that is not ours is never harmed: {remedy}"
        if workload.fill_percent:
            yield "fillPercent", f"a cluster that is not ours is never filled: {remedy}"
    coded = [p.name for p in spec.pools or () if p.erasure_coded and p.name in (workload.pools or spec.pool_names)]
    if coded and spec.cluster.store == "filestore" and (workload.rbd or workload.cephfs):
        layer = "RBD" if workload.rbd else "CephFS"
        remedy = "name only replicated pools here, or use bluestore"
        yield "pools", f"{layer} overwrites, which FileStore cannot do in the erasure-coded pool {coded[0]}: {remedy}"


def _sizes(workload: Workload, largest_write: int) -> _Problems:
    for field, layer in (("rados", workload.rados), ("cephfs", workload.cephfs)):
        if layer and (size := max(layer.object_sizes)) > largest_write:
            yield (
                f"{field}.objectSizes",
                f"OSDs refuse a write of {format_size(size)}: use at most {format_size(largest_write)}, or raise"
                " osd_max_write_size (in MiB) under spec.cluster.config.global",
            )


def _rbd(rbd: Rbd, workload: Workload) -> _Problems:
    if odd := [size for size in rbd.block_sizes if size % _SECTOR]:
        yield "rbd.blockSizes", f"{odd[0]} is not whole sectors: use a multiple of {_SECTOR}, as in 4Ki"
    if rbd.object_size.bit_count() != 1:
        yield "rbd.objectSize", f"RBD cannot make objects of {rbd.object_size} bytes: use a power of two, as in 4Mi"
    if (depth := min(workload.concurrency)) < rbd.images:
        yield "concurrency", f"{depth} cannot keep {rbd.images} images busy: raise it, or lower rbd.images"


def _cephfs(cephfs: CephFs) -> _Problems:
    if odd := [size for size in cephfs.object_sizes if size % _LAYOUT_STEP]:
        yield "cephfs.objectSizes", f"CephFS cannot lay out objects of {odd[0]} bytes: use a multiple of 64Ki"
    if odd := [size for size in cephfs.block_sizes if cephfs.file_size % size]:
        yield "cephfs.fileSize", f"it is not whole blocks of {format_size(odd[0])}: use a multiple of each block size"


def _times(workload: Workload) -> _Problems:
    for index, fault in enumerate(workload.faults or ()):
        if fault.after >= workload.window_seconds:
            window = format_duration(workload.window_seconds)
            yield f"faults[{index}].after", f"the window closes after {window}: lower it, or raise duration"
        if fault.after and not fault.harms:
            yield f"faults[{index}].after", "nothing strikes: add osdDown or slowOsd, or remove it"
    if (steady := workload.steady_state) and steady.give_up_after < max(steady.window, workload.warmup):
        yield "steadyState.giveUpAfter", "it must be at least as long as steadyState.window and warmup"
