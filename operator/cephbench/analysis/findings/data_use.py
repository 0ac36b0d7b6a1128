"""The data that a load works on, and the media that it lies on."""

import math
from dataclasses import dataclass

from cephbench.api.status.results import PointKey
from cephbench.api.units import MIB
from cephbench.protocol.measurement import Point
from cephbench.protocol.records import TrialRecord

# A drive does not tell the size of its cache. This is usual for a spindle, and for its part of a RAID controller.
DRIVE_CACHE_BYTES = 256 * MIB


@dataclass(frozen=True)
class PoolMedia:
    """What is under a pool whose OSDs are not in RAM."""

    osds: int
    # Of one OSD: its memory target, or for FileStore its part of the host's RAM.
    osd_cache_bytes: int
    # FileStore's cache also holds what was written, and cannot be emptied or bypassed.
    in_page_cache: bool = False
    spindles: bool = False

    @property
    def lasting_cache_bytes(self) -> int:
        """What may hold an OSD's data when a trial starts, whatever is dropped."""
        return DRIVE_CACHE_BYTES + self.osd_cache_bytes * self.in_page_cache

    def bypassed_by(self, key: PointKey) -> bool:
        """Whether the load can ask to stay out of the OSDs' caches."""
        return key.engine == "native" and not self.in_page_cache


@dataclass(frozen=True)
class DataUse:
    # For each client.
    set_bytes: int = 0
    # None in RAM.
    media: PoolMedia | None = None
    warmup_seconds: float = 0
    # How often earlier trials have read through the set.
    earlier_passes: float = 0
    # Whether the set of a load that only writes was written beforehand.
    prefilled: bool = False


def passes_before(passes: float, key: PointKey) -> float:
    """A sequential read starts at the fraction of this. fio never goes back before its start, so it needs room."""
    return math.ceil(passes) if (key.engine, key.operation) == ("rbd", "seqRead") and passes % 1 > 1 / 2 else passes


def passes_after(earlier: float, point: Point, record: TrialRecord) -> float:
    """How often a set has been read once this trial is over."""
    key, work = point.key, record.work
    if not (work and record.data_set_bytes):
        return earlier
    read = work.bytes_per_second * key.read_share * record.measuring_seconds
    # RBD's check after the window reads every image once.
    return earlier + read / (record.data_set_bytes * key.clients) + (key.engine == "rbd" and point.verify)
