"""How a pool's data lies on OSDs and hosts, and the room that it takes there."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate

# An onode or inode with its attributes, as it lies in a database that has not been compacted.
OBJECT_OVERHEAD_BYTES = 4096
# Checksums take 4 bytes for each 4 KiB, and for a while twice that.
_CHECKSUM_SHARE = 1 / 512
# Objects fall on OSDs by chance. Allow for this many standard deviations.
_DEVIATIONS = 2

# The bytes of each OSD.
Space = Mapping[int, float]
# The OSDs of each PG.
PgMap = Sequence[Sequence[int]]


@dataclass(frozen=True)
class PoolLayout:
    """How a pool turns objects into bytes on OSDs."""

    shares: Mapping[int, float]
    data_chunks: int
    stripe_unit_bytes: int
    allocation_bytes: int

    @property
    def copies(self) -> float:
        """The bytes that OSDs store for each byte of data."""
        return sum(self.shares.values()) / self.data_chunks

    def footprint(self, object_bytes: int, objects: int) -> Space:
        chunk = math.ceil(object_bytes / (self.data_chunks * self.stripe_unit_bytes)) * self.stripe_unit_bytes
        allocated = math.ceil(chunk / self.allocation_bytes) * self.allocation_bytes
        cost = allocated * (1 + _CHECKSUM_SHARE) + OBJECT_OVERHEAD_BYTES

        def held(share: float) -> float:
            deviation = math.sqrt(objects * share * max(1 - share, 0))
            return min(objects * share + _DEVIATIONS * deviation, objects)

        return {osd: held(share) * cost for osd, share in self.shares.items()}


def shares(placement: PgMap) -> dict[int, float]:
    """For each OSD, the share of the pool's objects of which it holds a copy or a chunk."""
    count = len(placement)
    slices = 1 << (count - 1).bit_length()
    result: dict[int, float] = {}
    for hashed in range(slices):
        # Short of a power of two, some PGs take two slices of the hash space.
        for osd in placement[hashed if hashed < count else hashed - slices // 2]:
            result[osd] = result.get(osd, 0) + 1 / slices
    return result


def host_spread(placement: PgMap, hosts: Mapping[int, str], may_lose: int) -> tuple[int, int]:
    """The most chunks of a PG on one host, and the hosts that any PG can lose with `may_lose` chunks."""
    spreads = [sorted(Counter(hosts[osd] for osd in pg).values(), reverse=True) for pg in placement]
    survives = min(sum(lost <= may_lose for lost in accumulate(spread)) for spread in spreads)
    return max(spread[0] for spread in spreads), survives
