"""The form and size of a data set."""

from dataclasses import dataclass, replace

from cephbench.api.operations import EngineName
from cephbench.conductor.ceph.pool_layout import OBJECT_OVERHEAD_BYTES, PoolLayout, Space
from cephbench.workloads.base import DataForm
from cephbench.workloads.registry import KINDS


@dataclass(frozen=True, kw_only=True)
class DataSetSpec(DataForm):
    """A data set of all its clients. Points that read, and have equal ones, read the same objects."""

    pool: str
    engine: EngineName
    clients: int = 0
    # The objects of each client.
    objects: int = 0
    # The number of the one point that uses preallocated data which it writes to.
    writer: int | None = None
    # Whether a set that a trial only writes is written beforehand too, so that the trial only overwrites.
    prefilled: bool = False
    compressible_percent: int | None = None

    @property
    def nominal_bytes(self) -> int:
        """What an object counts for in a dataSet."""
        return self.object_bytes or OBJECT_OVERHEAD_BYTES

    @property
    def step(self) -> int:
        """A client's objects come in multiples of this."""
        return self.parts if KINDS[self.engine].preallocated else 1

    def of(self, objects: int) -> "DataSetSpec":
        return replace(self, objects=objects - objects % self.step)

    def footprint(self, layout: PoolLayout) -> Space:
        size, count = KINDS[self.engine].stored_as(self, self.objects)
        if self.writer is not None and self.compressible_percent:
            # BlueStore keeps a compressed piece until all of it is overwritten, and does not compress small writes.
            count += count * (100 - self.compressible_percent) // 100
        return layout.footprint(size, count * self.clients)
