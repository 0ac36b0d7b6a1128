"""The form and size of a data set."""

import math
from dataclasses import dataclass, replace

from cephbench.api.operations import EngineName
from cephbench.conductor.ceph.pool_layout import OBJECT_OVERHEAD_BYTES, PoolLayout, Space

# Its inode, its place in the MDS's journal, and a backtrace in each of two data pools.
_RECORDS_OF_EMPTY_FILE = 4


@dataclass(frozen=True)
class DataSetSpec:
    """A data set of all its clients. Read points with the same shape read the same objects."""

    pool: str
    engine: EngineName
    object_bytes: int
    clients: int
    # For each client.
    objects: int
    # A client's images or folders, or the buckets of all.
    parts: int = 1
    # The size of the RADOS objects into which a file or an S3 object is cut.
    piece_bytes: int | None = None
    stamped: bool = False
    # The number of the one point that uses images which it writes to.
    writer: int | None = None
    # Of a set that a trial only writes: whether it is written beforehand too, so that the trial only overwrites.
    prefilled: bool = False

    @property
    def nominal_bytes(self) -> int:
        """What an object counts for in a dataSet."""
        return self.object_bytes or OBJECT_OVERHEAD_BYTES

    @property
    def pieces(self) -> int:
        if not self.object_bytes:
            return _RECORDS_OF_EMPTY_FILE
        return math.ceil(self.object_bytes / (self.piece_bytes or self.object_bytes))

    def of(self, objects: int) -> "DataSetSpec":
        """With that many objects, or as many as make images of one size."""
        return replace(self, objects=objects - objects % self.parts if self.engine == "rbd" else objects)

    def footprint(self, layout: PoolLayout) -> Space:
        return layout.footprint(math.ceil(self.object_bytes / self.pieces), self.objects * self.clients * self.pieces)
