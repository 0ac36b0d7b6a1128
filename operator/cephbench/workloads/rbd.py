"""Block images, through fio and librbd or the kernel's client."""

import math
from collections.abc import Iterable

from cephbench.api.loads.images import NO_CACHE
from cephbench.api.spec.benchmark import BenchmarkSpec
from cephbench.api.spec.engines.rbd import Rbd
from cephbench.api.spec.workloads import Workload
from cephbench.api.units import MIB
from cephbench.protocol.measurement import Point
from cephbench.protocol.node.needs import Need
from cephbench.workloads.base import FIO_BYTES, DataForm, Problems, WorkloadKind, flush_problems, in_pieces
from cephbench.workloads.blocks import SECTOR, access_problems

HEADERS = "RBD headers"
_OPEN_DEPTH, _OPEN_BYTES = 128, 128 * MIB
# Twice the default of rbd_cache_size, which leaves out the cache's own records.
_CACHE_BYTES = 64 * MIB


class _Rbd(WorkloadKind):
    def problems(self, spec: BenchmarkSpec, workload: Workload, largest_write: int) -> Problems:
        rbd = workload.rbd
        assert rbd
        yield from flush_problems(workload)
        yield from access_problems(workload)
        yield from _open_loop_problems(workload)
        yield from _state_problems(spec, workload)
        if _maps(workload) and set(rbd.client_caches or ()) - {"none"}:
            yield "rbd.clientCaches", "the kernel's client has no such cache: give it a workload of its own"
        if spec.joins_cluster and {"writearound", "writeback"} & set(rbd.client_caches or ()):
            problem = "a cache that answers writes keeps more of them in flight than the policy's limit allows"
            yield "rbd.clientCaches", f"{problem}: use none or writethrough, or let the benchmark build a cluster"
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
        return DataForm(
            object_bytes=point.key.object_size_bytes,
            parts=_images(point),
            stamped=point.verify,
            features=point.key.image_features,
            # Plain images get room for copies too, so that all that are compared have one size.
            copied=point.layer_as(Rbd).takes_snapshots and point.key.read_share < 1,
        )

    def least_objects(self, point: Point) -> int:
        blocks = math.ceil(point.depth / _images(point))
        return _images(point) * math.ceil(blocks * point.largest_op_bytes / point.key.object_size_bytes)

    def least_concurrency(self, point: Point) -> int:
        """A stated depth may leave images idle, unless the run sized the data so that no cache holds all of it."""
        return 1 if point.key.concurrency and point.data_set_bytes else _images(point)

    def idle_objects(self, point: Point, objects: int) -> int:
        images = _images(point)
        return objects // images * max(images - (point.key.concurrency or images), 0)

    def fewest_writers(self, workload: Workload) -> int:
        assert workload.rbd
        return workload.rbd.images

    def usual_concurrency(self, workload: Workload) -> int:
        if not workload.offered_ops_per_second:
            return super().usual_concurrency(workload)
        # Operations that wait for a slot are late by the client's fault, so it has as many as a virtual disk.
        rbd = workload.rbd
        assert rbd
        room = min(_OPEN_BYTES, workload.data_set or _OPEN_BYTES) // max(rbd.block_size_mix or rbd.block_sizes)
        return max(min(_OPEN_DEPTH, room), super().usual_concurrency(workload), rbd.images)

    def wears_off(self, workload: Workload) -> bool:
        return bool(workload.rbd and workload.rbd.copies_on_write)

    def least_data(self, point: Point) -> int:
        """The conductor rounds it up to images of one size."""
        return max(point.depth * point.largest_op_bytes, _images(point) * point.key.object_size_bytes)

    def stored_as(self, form: DataForm, objects: int) -> tuple[int, int]:
        return in_pieces(form, objects * (1 + form.copied))

    def tool_bytes(self, point: Point) -> int:
        # Each first write to a clone takes a whole object through the client.
        copies = (
            point.depth * point.key.object_size_bytes * (point.key.image_state == "clone" and point.key.copies_on_write)
        )
        return (
            _images(point) * (FIO_BYTES + (0 if point.key.client_cache in (None, NO_CACHE) else _CACHE_BYTES)) + copies
        )

    def connections(self, point: Point) -> int:
        return 1 + _images(point)

    def side_pools(self, *, coded: bool) -> list[str]:
        return [HEADERS] if coded else []

    def needs(self, workload: Workload, path: str) -> Iterable[Need]:
        if _maps(workload):
            remedy = "load it there, select other nodes, or write mounts: [librbd]"
            yield Need(field=f"{path}.rbd.mounts", roles=["client"], kind="loadedModule", name="rbd", remedy=remedy)


def _open_loop_problems(workload: Workload) -> Problems:
    others = {"rbd.mounts": _maps(workload), "rbd.sync": workload.flushes, "verify": workload.verify}
    for field in (field for field, given in others.items() if given and workload.offered_ops_per_second):
        yield field, "an offered load only reads and writes, through librbd: remove it, or offeredOpsPerSecond"


def _state_problems(spec: BenchmarkSpec, workload: Workload) -> Problems:
    assert workload.rbd
    if not workload.rbd.takes_snapshots:
        return
    if spec.joins_cluster:
        problem = "the trimming of snapshots cannot be held to the policy's limits"
        yield "rbd.imageStates", f"{problem}: let the benchmark build a cluster, or remove it"
    with_files = {pool for other in spec.workloads if other.cephfs for pool in spec.pools_of(other)}
    if shared := [pool for pool in spec.pools_of(workload) if pool in with_files]:
        yield "pools", f"Ceph takes no snapshot of an image in {shared[0]}, which CephFS uses: give each its own pools"
    if workload.rbd.copies_on_write and workload.steady_state:
        yield "steadyState", "the cost of copies has passed once the rate is steady: remove it, or imageStates"


def _maps(workload: Workload) -> bool:
    return bool(workload.rbd and "kernel" in (workload.rbd.mounts or ()))


def _images(point: Point) -> int:
    return point.layer_as(Rbd).images


RBD = _Rbd(
    title="RBD",
    method=(
        "RBD load comes from fio, and an offered load from cephbench's own loop over librbd. Images are written whole"
        " beforehand, and the client has no cache unless a row names one."
    ),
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
