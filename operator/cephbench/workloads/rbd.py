"""Block images, through fio and librbd or the kernel's client."""

import math
from collections.abc import Iterable

from cephbench.api.spec.benchmark import BenchmarkSpec
from cephbench.api.spec.engines import Rbd
from cephbench.api.spec.workloads import Workload
from cephbench.protocol.measurement import Point
from cephbench.protocol.node.needs import Need
from cephbench.workloads.base import FIO_BYTES, DataForm, Problems, WorkloadKind, flush_problems, in_pieces
from cephbench.workloads.blocks import SECTOR, access_problems

HEADERS = "RBD headers"


class _Rbd(WorkloadKind):
    def problems(self, spec: BenchmarkSpec, workload: Workload, largest_write: int) -> Problems:
        rbd = workload.rbd
        assert rbd
        yield from flush_problems(workload)
        yield from access_problems(workload)
        if _maps(workload) and spec.joins_cluster:
            yield "rbd.mounts", "an existing cluster's images are never mapped: use a pvc workload on its storage class"
        if _maps(workload) and workload.ladder:
            yield "rbd.mounts", "a ladder ends at librbd: remove one of the two, and compare on the axis mount"
        if rbd.sync and workload.concurrency not in (None, [rbd.images]):
            problem = "fio flushes too often where an image has several writes in flight"
            yield "concurrency", f"{problem}: remove it, and set rbd.images to the number of writers"
        if odd := [size for size in rbd.block_sizes if size % SECTOR]:
            yield "rbd.blockSizes", f"{odd[0]} is not whole sectors: use a multiple of {SECTOR}, as in 4Ki"
        if rbd.object_size.bit_count() != 1:
            yield "rbd.objectSize", f"RBD cannot make objects of {rbd.object_size} bytes: use a power of two, as in 4Mi"
        may_idle = workload.data_set and not workload.offered_ops_per_second
        if (
            isinstance(workload.concurrency, list)
            and (depth := min(workload.concurrency)) < rbd.images
            and not may_idle
        ):
            yield "concurrency", f"{depth} cannot keep {rbd.images} images busy: raise it, or lower rbd.images"

    def data_form(self, point: Point) -> DataForm:
        return DataForm(object_bytes=point.key.object_size_bytes, parts=_images(point), stamped=point.verify)

    def least_objects(self, point: Point) -> int:
        blocks = math.ceil(point.depth / _images(point))
        return _images(point) * math.ceil(blocks * point.largest_op_bytes / point.key.object_size_bytes)

    def least_concurrency(self, point: Point) -> int:
        """A stated depth may leave images idle, unless the run sized the data so that no cache holds all of it."""
        return 1 if point.key.concurrency and point.data_set_bytes else _images(point)

    def fewest_writers(self, workload: Workload) -> int:
        assert workload.rbd
        return workload.rbd.images

    def least_data(self, point: Point) -> int:
        """The conductor rounds it up to images of one size."""
        return max(point.depth * point.largest_op_bytes, _images(point) * point.key.object_size_bytes)

    def stored_as(self, form: DataForm, objects: int) -> tuple[int, int]:
        return in_pieces(form, objects)

    def tool_bytes(self, point: Point) -> int:
        return _images(point) * FIO_BYTES

    def connections(self, point: Point) -> int:
        return 1 + _images(point)

    def side_pools(self, *, coded: bool) -> list[str]:
        return [HEADERS] if coded else []

    def needs(self, workload: Workload, path: str) -> Iterable[Need]:
        if _maps(workload):
            remedy = "load it there, select other nodes, or write mounts: [librbd]"
            yield Need(field=f"{path}.rbd.mounts", roles=["client"], kind="loadedModule", name="rbd", remedy=remedy)


def _maps(workload: Workload) -> bool:
    return bool(workload.rbd and "kernel" in (workload.rbd.mounts or ()))


def _images(point: Point) -> int:
    return point.layer_as(Rbd).images


RBD = _Rbd(
    title="RBD",
    method="RBD load comes from fio, with no cache in the client, on images written whole beforehand.",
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
