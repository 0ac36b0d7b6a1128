"""PersistentVolumes of any storage class, through fio."""

import math

from cephbench.api.spec.benchmark import BenchmarkSpec
from cephbench.api.spec.engines.pvc import Pvc
from cephbench.api.spec.workloads import Workload
from cephbench.api.units import MIB
from cephbench.protocol.measurement import Point
from cephbench.protocol.volumes import PIECE_BYTES, VolumeClaim
from cephbench.workloads.base import FIO_BYTES, DataForm, Problems, WorkloadKind, flush_problems, in_pieces
from cephbench.workloads.blocks import SECTOR, access_problems

# With more than this between two flushes, a short window would show the page cache's rate.
_MOST_UNFLUSHED_BYTES = 16 * MIB
_MOST_AT_ONCE = 8


class _Pvc(WorkloadKind):
    def problems(self, spec: BenchmarkSpec, workload: Workload, largest_write: int) -> Problems:
        pvc = workload.pvc
        assert pvc
        yield from flush_problems(workload)
        yield from access_problems(workload)
        yield from _mode_problems(pvc, verify=workload.verify)
        for_pools = {
            "pools": workload.pools,
            "fillPercent": workload.fill_percent,
            "faults": workload.faults,
            "profile": workload.profile,
            "alongside": workload.alongside,
        }
        for field in (field for field, given in for_pools.items() if given):
            yield field, "this is for loads on the run's own pools, and pvc loads a storage class: remove it"
        if other := next((each for each in spec.workloads if each.alongside == workload.name), None):
            yield (
                "pvc",
                f"only a load on the run's own pools can run in the background: remove alongside from {other.name}",
            )

    def claim(self, point: Point) -> VolumeClaim:
        pvc, key = point.layer_as(Pvc), point.key
        assert key.storage_class
        assert key.volume_mode
        return VolumeClaim(
            storage_class=key.storage_class,
            mode=key.volume_mode,
            size_bytes=pvc.size,
            shared=pvc.shared,
            data_set_bytes=point.data_set_bytes,
            stamped=point.verify,
            new_file=pvc.new_file,
            compressible_percent=point.compressible_percent,
        )

    def data_form(self, point: Point) -> DataForm:
        return DataForm(object_bytes=PIECE_BYTES, stamped=point.verify)

    def least_objects(self, point: Point) -> int:
        return _loads(point) * math.ceil(point.depth * _largest_block(point) / PIECE_BYTES)

    def stored_as(self, form: DataForm, objects: int) -> tuple[int, int]:
        return in_pieces(form, objects)

    def tool_bytes(self, point: Point) -> int:
        return _loads(point) * FIO_BYTES + (_loads(point) - 1) * point.depth * _largest_block(point)

    def connections(self, point: Point) -> int:
        return 0


def _loads(point: Point) -> int:
    return point.key.loads_at_once or 1


def _largest_block(point: Point) -> int:
    return max(point.layer_as(Pvc).block_sizes) if point.key.loads_at_once else point.largest_op_bytes


def _mode_problems(pvc: Pvc, *, verify: bool) -> Problems:
    only_writes = all(name.endswith("Write") for name in pvc.operations)
    if pvc.direct and (odd := [size for size in pvc.block_sizes if size % SECTOR]):
        remedy = f"use a multiple of {SECTOR}, as in 4Ki, or for writes with sync write direct: false"
        yield "pvc.blockSizes", f"{odd[0]} is not whole sectors: {remedy}"
    if not (pvc.direct or (pvc.sync and only_writes)):
        yield "pvc.direct", "the page cache would pass for the volume: use only writes with sync, or remove it"
    if not pvc.direct and max(pvc.block_sizes) * (pvc.sync_every or 1) > _MOST_UNFLUSHED_BYTES:
        yield "pvc.direct", "over 16Mi would wait in the page cache for each flush: lower syncEvery, or remove it"
    if pvc.profile == "etcd" and (pvc.direct or not pvc.sync):
        yield "pvc.profile", "etcd's limit holds for flushes of the page cache: remove direct and sync, or the profile"
    if pvc.new_file and (pvc.operations != ["seqWrite"] or "Block" in pvc.volume_modes):
        yield (
            "pvc.newFile",
            "it goes only with the operation seqWrite and the mode Filesystem: change those, or remove it",
        )
    if verify and (pvc.new_file or not pvc.direct or pvc.sync):
        yield "verify", "the data of a load with sync or newFile is not checked: remove it"
    if pvc.together and not 1 < len(pvc.loads) <= _MOST_AT_ONCE:
        yield (
            "pvc.together",
            f"it needs 2 to {_MOST_AT_ONCE} pairs of an operation and a block size: change those lists",
        )
    if pvc.block_size_mix and (pvc.together or not pvc.direct):
        yield "pvc.blockSizeMix", "it cannot be joined with together or direct: false: remove one or the other"
    if pvc.together and pvc.skews:
        yield "pvc.skews", "it cannot be joined with together: remove one or the other"
    if pvc.together and (pvc.sync or pvc.new_file or "randMixed" in pvc.operations):
        yield "pvc.together", "it cannot be joined with sync, newFile or randMixed: remove one or the other"


PVC = _Pvc(
    title="Volume",
    method="Volume load comes from fio with direct I/O, on PersistentVolumes whose data was written whole beforehand.",
    programs={"fio": "fio"},
    daemon=None,
    mounts=False,
    not_on_existing=None,
    times_operations=True,
    multiprocess=False,
    most_concurrency=256,
    bypasses_cache=False,
    in_database=False,
    preallocated=True,
    walk="passes",
    scratch_pools=False,
    coded_writes="overwrites",
)
