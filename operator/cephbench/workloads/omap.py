"""Keys and values in the omaps of RADOS objects.

The data is counted in batches: one object of its form is the keys that one operation sets or reads, and a piece of it
is one key's value. Its parts are the RADOS objects that are filled together. When they are full, as many more follow.
"""

import math

from cephbench.api.spec.benchmark import BenchmarkSpec
from cephbench.api.spec.engines.omap import Omap
from cephbench.api.spec.workloads import Workload
from cephbench.api.units import MIB
from cephbench.protocol.measurement import Point
from cephbench.workloads.base import DataForm, Problems, WorkloadKind, oversized

# Half of what makes Ceph warn of a large omap.
_MOST_KEYS, _MOST_BYTES = 100_000, 512 * MIB
# A key's name, with what RocksDB and BlueStore add to it.
_KEY_BYTES = 64
# RocksDB holds old values until it compacts, and while it does so it holds its files twice.
_SPACE_AMPLIFICATION = 3
_USUAL_KEYS_PER_OSD = 50_000


def batches_per_object(keys: int, value_bytes: int) -> int:
    return min(_MOST_KEYS, _MOST_BYTES // (value_bytes + _KEY_BYTES)) // keys


def rados_objects(form: DataForm, batches: int) -> int:
    """The fewest RADOS objects that hold so many of a client's batches."""
    most_in_each = batches_per_object(form.pieces, form.object_bytes // form.pieces)
    return max(min(form.parts, batches), math.ceil(batches / most_in_each), 1)


class _Omap(WorkloadKind):
    def problems(self, spec: BenchmarkSpec, workload: Workload, largest_write: int) -> Problems:
        omap = workload.omap
        assert omap
        # The data for reads is written in whole batches too.
        keys = max(count for operation in omap.operations for count in omap.keys_of(operation))
        return oversized("omap.valueSizes", keys * (max(omap.value_sizes) + _KEY_BYTES), largest_write)

    def data_form(self, point: Point) -> DataForm:
        key = point.key
        return DataForm(object_bytes=key.op_bytes, parts=point.layer_as(Omap).objects, piece_bytes=key.value_size_bytes)

    def least_objects(self, point: Point) -> int:
        return point.depth

    def stored_as(self, form: DataForm, objects: int) -> tuple[int, int]:
        count = rados_objects(form, objects)
        batch_bytes = form.object_bytes + form.pieces * _KEY_BYTES
        return math.ceil(objects * batch_bytes * _SPACE_AMPLIFICATION / count), count

    def tool_bytes(self, point: Point) -> int:
        return 0

    def connections(self, point: Point) -> int:
        return 1

    def usual_objects(self, point: Point, osds: int) -> int:
        return _USUAL_KEYS_PER_OSD * osds // self.data_form(point).pieces


OMAP = _Omap(
    title="omap",
    method="omap load is keys and values through librados. Its bytes are those of the values.",
    programs={},
    daemon=None,
    mounts=False,
    not_on_existing="removed keys would slow that cluster's OSDs until their databases are compacted",
    times_operations=True,
    multiprocess=False,
    most_concurrency=256,
    bypasses_cache=False,
    in_database=True,
    preallocated=False,
    walk="ring",
    scratch_pools=False,
    coded_writes="impossible",
)
