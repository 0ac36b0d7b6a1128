"""Tells clients where their images are."""

from cephbench.api.status.results import PointKey
from cephbench.api.units import KIB
from cephbench.conductor.ceph.pools import CephPool
from cephbench.conductor.drivers.counting import CountsBytes
from cephbench.conductor.drivers.data_set import DataSetSpec
from cephbench.protocol.data import Images
from cephbench.workloads.rbd import HEADERS


class RbdDriver(CountsBytes):
    def address(self, spec: DataSetSpec, pool: CephPool, prefix: str, client: int, owner: str) -> Images:
        headers = self.side_pools[HEADERS] if pool.plan.erasure_code else pool
        return Images(header_pool=headers.name, stamped=spec.stamped)

    def counted_kib(self, key: PointKey) -> float | None:
        # librbd joins some neighbouring writes, so how many of these Ceph rounds up is not known.
        return None if key.operation == "seqWrite" and key.op_bytes % KIB else super().counted_kib(key)
