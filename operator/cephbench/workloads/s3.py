"""Objects, through RGW."""

import math
from collections.abc import Mapping

from cephbench.api.spec.benchmark import BenchmarkSpec
from cephbench.api.spec.engines import s3
from cephbench.api.spec.workloads import Workload
from cephbench.api.status.results import PointKey
from cephbench.api.units import GIB, KIB, MIB, format_size
from cephbench.protocol.measurement import Point
from cephbench.workloads.base import DataForm, Problems, WorkloadKind, in_pieces

METADATA = "RGW metadata"
_STRIPE_BYTES = 4 * MIB
# The mean of a mix hides how its small objects are padded, in an erasure code to a whole stripe.
_PADDED_BYTES = 32 * KIB
# The deletes of a second that each OSD gets objects for.
_DELETES_PER_OSD = 400


def _sizes(point: Point) -> Mapping[int, int]:
    mix = point.layer_as(s3.S3).object_size_mix
    return mix if mix and point.key.object_size_mix else {point.key.object_size_bytes: 100}


def _unused(layer: s3.S3) -> Problems:
    mixed = layer.shares if "mixed" in layer.operations else {}
    sized = {"put", "get", "stat", "mixed"} & set(layer.operations)
    if layer.mix and not mixed:
        yield "s3.mix", "only the operation mixed goes by it: add that to operations, or remove it"
    if layer.keys_per_listing and "list" not in (*layer.operations, *mixed):
        yield "s3.keysPerListing", "nothing lists: add list to operations or to mix, or remove it"
    if layer.range_sizes and "get" not in layer.operations:
        yield "s3.rangeSizes", "only the operation get reads ranges: add that to operations, or remove it"
    if layer.object_size_mix and not sized:
        yield "s3.objectSizeMix", "list and delete have small objects of their own: remove it"
    if layer.part_size and not (sized and layer.part_size < max(layer.sizes)):
        yield "s3.partSize", "no object is larger than a part: lower it, or remove it"


def _of_sizes(layer: s3.S3) -> Problems:
    if mix := layer.object_size_mix:
        if layer.object_sizes != [MIB]:
            yield "s3.objectSizeMix", "it takes the place of objectSizes: remove one of them"
        if min(mix) < 512 or max(mix) > GIB:
            yield "s3.objectSizeMix", "each size must be from 512 to 1Gi"
        if layer.range_sizes:
            yield "s3.rangeSizes", "ranges are read from objects of one size: give objectSizes, not objectSizeMix"
    if layer.range_sizes and max(layer.range_sizes) > (smallest := min(layer.sizes)):
        yield "s3.rangeSizes", f"a range must fit into every object: use at most {format_size(smallest)}"


def _of_deletes(spec: BenchmarkSpec, workload: Workload) -> Problems:
    if workload.concurrency == "Auto":
        yield "concurrency", "it cannot be Auto, since the search would use up what is to be deleted: give a list"
    beside = workload.alongside or any(other.alongside == workload.name for other in spec.workloads)
    if beside or workload.faults or workload.steady_state:
        problem = "delete may run out of objects, so it cannot be held to faults, steadyState or a load alongside"
        yield "s3.operations", f"{problem}: use mixed, with a mix of put and delete"


class _S3(WorkloadKind):
    def problems(self, spec: BenchmarkSpec, workload: Workload, largest_write: int) -> Problems:
        layer = workload.s3
        assert layer
        yield from _unused(layer)
        yield from _of_sizes(layer)
        if "delete" in layer.operations:
            yield from _of_deletes(spec, workload)
        if spec.joins_cluster and layer.gateways:
            yield "s3.gateways", "an existing cluster is reached at the one endpoint in its policy: remove it"
        if spec.joins_cluster and max(layer.sizes) > _STRIPE_BYTES:
            problem = "an existing cluster would keep the rest of removed objects for hours, beyond the policy's limit"
            field = "objectSizeMix" if layer.object_size_mix else "objectSizes"
            yield f"s3.{field}", f"use at most {format_size(_STRIPE_BYTES)}, since {problem}"

    def data_form(self, point: Point) -> DataForm:
        key, layer, sizes = point.key, point.layer_as(s3.S3), _sizes(point)
        return DataForm(
            object_bytes=key.object_size_bytes,
            parts=layer.buckets_of(key.buckets),
            piece_bytes=_STRIPE_BYTES,
            size_mix=tuple(sizes.items()) if key.object_size_mix else (),
            upload_part_bytes=layer.part_size if max(sizes) > (layer.part_size or math.inf) else None,
            used_up=self.uses_up_data(key),
        )

    def least_objects(self, point: Point) -> int:
        # The engine has its objects in rounds that hold each size in its share.
        key, in_a_round = point.key, 100 // math.gcd(*_sizes(point).values())
        if key.operation == "put" or "put" in point.mix:
            # All that are in flight may be of one size, and some are missing until a put makes them again.
            rounds = point.depth + 2 * point.mix.get("delete", 0) // math.gcd(*point.mix.values(), 100)
        else:
            rounds = math.ceil(point.depth / in_a_round)
        listed = (key.keys_per_operation or 0) * self.data_form(point).parts
        return max(rounds, math.ceil(listed / in_a_round)) * in_a_round

    def usual_objects(self, point: Point, osds: int) -> int:
        if not self.uses_up_data(point.key):
            return super().usual_objects(point, osds)
        offered = point.key.offered_ops_per_second
        return math.ceil((2 * offered if offered else _DELETES_PER_OSD * osds) * point.longest_trial_seconds)

    def least_concurrency(self, point: Point) -> int:
        return math.ceil((point.key.gateways or 1) / point.key.clients)

    def stored_as(self, form: DataForm, objects: int) -> tuple[int, int]:
        if not form.size_mix:
            return in_pieces(form, objects)
        pieces = sum(math.ceil(size / _STRIPE_BYTES) * percent for size, percent in form.size_mix)
        padded = sum(math.ceil(size / _PADDED_BYTES) * _PADDED_BYTES * percent for size, percent in form.size_mix)
        return math.ceil(padded / pieces), math.ceil(objects * pieces / 100)

    def tool_bytes(self, point: Point) -> int:
        # Each connection keeps a buffer for the largest piece that it has read.
        return point.depth * min(max(_sizes(point)), MIB) if point.key.object_size_mix else 0

    def connections(self, point: Point) -> int:
        # A client itself removes the tails of larger objects, which a gateway would leave for hours.
        return point.processes * (max(_sizes(point)) > _STRIPE_BYTES)

    def keeps_data(self, key: PointKey) -> bool:
        return key.operation != "put"

    def uses_up_data(self, key: PointKey) -> bool:
        return key.operation == "delete"

    def may_overwrite(self, key: PointKey) -> bool:
        # A gateway would keep the tails of larger objects that it replaces, and a mix of sizes may have some.
        return key.only_writes and key.op_bytes <= _STRIPE_BYTES and not key.object_size_mix

    def side_pools(self, *, coded: bool) -> list[str]:
        return [METADATA]


S3 = _S3(
    title="S3",
    method="S3 load is requests to RGW, each on a connection that is kept open.",
    programs={"radosgw": "radosgw", "radosgw-admin": "ceph-common", "rados": "ceph-common"},
    daemon="rgw",
    mounts=False,
    not_on_existing=None,
    times_operations=True,
    multiprocess=True,
    most_concurrency=128,
    bypasses_cache=False,
    in_database=False,
    preallocated=False,
    walk="ring",
    scratch_pools=False,
    coded_writes="wholeObjects",
)
