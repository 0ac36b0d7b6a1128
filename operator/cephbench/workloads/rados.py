"""Whole RADOS objects, by our own engine or by `rados bench`."""

import math

from cephbench.api.spec.benchmark import BenchmarkSpec
from cephbench.api.spec.workloads import Workload
from cephbench.protocol.measurement import Point
from cephbench.workloads.base import DataForm, Problems, WorkloadKind, in_pieces, oversized


class _Native(WorkloadKind):
    def problems(self, spec: BenchmarkSpec, workload: Workload, largest_write: int) -> Problems:
        assert workload.rados
        if workload.rados.mix and "mixed" not in workload.rados.operations:
            yield "rados.mix", "it gives the shares of the operation mixed: add that to operations, or remove it"
        yield from oversized("rados.objectSizes", max(workload.rados.object_sizes), largest_write)

    def data_form(self, point: Point) -> DataForm:
        return DataForm(object_bytes=point.key.object_size_bytes)

    def least_objects(self, point: Point) -> int:
        return point.depth

    def stored_as(self, form: DataForm, objects: int) -> tuple[int, int]:
        return in_pieces(form, objects)

    def tool_bytes(self, point: Point) -> int:
        return 0

    def connections(self, point: Point) -> int:
        return 1


class _RadosBench(_Native):
    def problems(self, spec: BenchmarkSpec, workload: Workload, largest_write: int) -> Problems:
        if spec.cluster.osd_spec.kind == "zram":
            remedy = "use engine native, or another driver"
            yield "rados.engine", f"it writes one repeated letter, which zram does not store: {remedy}"
        if workload.compressible_percent is not None:
            yield "compressiblePercent", "rados bench writes one repeated letter: use engine native, or remove it"
        yield from super().problems(spec, workload, largest_write)

    def connections(self, point: Point) -> int:
        return 2

    def usual_objects(self, point: Point, osds: int) -> int:
        # `rados bench seq` stops at the end of its data, so it needs objects for every second.
        passes = math.ceil(point.warmup_seconds + point.duration_seconds) + 1 if point.key.operation == "seqRead" else 1
        return super().usual_objects(point, osds) * passes


NATIVE = _Native(
    title="RADOS",
    method="RADOS load comes from cephbench's own loop over librados.",
    programs={},
    daemon=None,
    mounts=False,
    not_on_existing=None,
    times_operations=True,
    multiprocess=True,
    most_concurrency=1024,
    bypasses_cache=True,
    in_database=False,
    preallocated=False,
    walk="ring",
    scratch_pools=True,
    coded_writes="wholeObjects",
)
RADOS_BENCH = _RadosBench(
    title="rados bench",
    method="Rows of rados bench come from that tool, which gives no percentiles and writes compressible data.",
    usual_data="rados bench writes one repeated letter, which compresses to nothing.",
    programs={"rados": "ceph-common"},
    daemon=None,
    mounts=False,
    not_on_existing=None,
    times_operations=False,
    multiprocess=False,
    most_concurrency=16,
    bypasses_cache=False,
    in_database=False,
    preallocated=False,
    walk="once",
    scratch_pools=True,
    coded_writes="wholeStripes",
)
