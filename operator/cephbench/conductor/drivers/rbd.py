"""Tells clients where their images are."""

from cephbench.api.status.results import PointKey
from cephbench.api.units import KIB
from cephbench.conductor.ceph.pools import CephPool
from cephbench.conductor.drivers.counting import CountsBytes
from cephbench.conductor.drivers.data_set import DataSetSpec
from cephbench.conductor.runtime.waiting import Wait
from cephbench.protocol.data import DataSet, Images
from cephbench.protocol.measurement import Point
from cephbench.workloads.rbd import HEADERS


class RbdDriver(CountsBytes):
    def address(self, spec: DataSetSpec, pool: CephPool, prefix: str, client: int, owner: str) -> Images:
        headers = self.side_pools[HEADERS] if pool.plan.erasure_code else pool
        return Images(header_pool=headers.name, stamped=spec.stamped)

    async def before_trial(self, point: Point, data: list[DataSet], wait: Wait) -> list[DataSet]:
        way = {"through_kernel": point.key.runs_in_kernel}
        return [each.replace(address=each.address_as(Images).replace(**way)) for each in data]

    def counted_kib(self, key: PointKey) -> float | None:
        if key.block_size_mix:
            sizes = next(point.block_mix for point in self.measurement.points if point.key.workload == key.workload)
            return None if any(size % KIB for size in sizes or ()) else key.op_bytes / KIB
        # librbd joins some neighbouring writes, and the kernel reads too, so how many Ceph rounds up is not known.
        may_join = key.operation == "seqWrite" or key.runs_in_kernel
        return None if may_join and key.op_bytes % KIB else super().counted_kib(key)
