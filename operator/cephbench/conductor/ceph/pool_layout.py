"""The room that objects take on each OSD of a pool."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

# An onode or inode with its attributes, as it lies in a database that has not been compacted.
OBJECT_OVERHEAD_BYTES = 4096
# Checksums take 4 bytes for each 4 KiB, and for a while twice that.
_CHECKSUM_SHARE = 1 / 512
# Objects fall on OSDs by chance. Allow for this many standard deviations.
_DEVIATIONS = 2

# Bytes, for each OSD.
Space = Mapping[int, float]


@dataclass(frozen=True)
class PoolLayout:
    """How a pool turns objects into bytes on OSDs."""

    shares: Mapping[int, float]
    data_chunks: int
    stripe_unit_bytes: int
    allocation_bytes: int

    def footprint(self, object_bytes: int, objects: int) -> Space:
        chunk = math.ceil(object_bytes / (self.data_chunks * self.stripe_unit_bytes)) * self.stripe_unit_bytes
        allocated = math.ceil(chunk / self.allocation_bytes) * self.allocation_bytes
        cost = allocated * (1 + _CHECKSUM_SHARE) + OBJECT_OVERHEAD_BYTES

        def held(share: float) -> float:
            deviation = math.sqrt(objects * share * max(1 - share, 0))
            return min(objects * share + _DEVIATIONS * deviation, objects)

        return {osd: held(share) * cost for osd, share in self.shares.items()}
