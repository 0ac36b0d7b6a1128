"""The data that a load works on, and the media that it lies on."""

import math
from dataclasses import dataclass

from cephbench.api.status.results import PointKey
from cephbench.api.units import MIB
from cephbench.protocol.measurement import Point
from cephbench.protocol.records import TrialRecord
from cephbench.workloads.registry import KINDS

# A drive does not tell the size of its cache. This is usual for a spindle, and for its part of a RAID controller.
DRIVE_CACHE_BYTES = 256 * MIB


def in_drive_cache(point: Point) -> int:
    """How much of the point's data a drive's cache may hold, where it lies as the OSD has compressed it."""
    return DRIVE_CACHE_BYTES * 100 // (100 - (point.compressible_percent or 0))


def fetched_object_bytes(point: Point) -> int:
    """The size of each object or file whose content the point reads or writes. It is 0 for a load on metadata."""
    form = KINDS[point.key.engine].data_form(point)
    return form.small_bytes if point.key.operation == "readFile" else form.object_bytes


@dataclass(frozen=True)
class PoolMedia:
    """What is under a pool whose OSDs are not in RAM."""

    osds: int
    # One OSD's cache: its memory target, or for FileStore its part of the host's RAM.
    osd_cache_bytes: int
    # FileStore's cache also holds what was written, and cannot be emptied or bypassed.
    in_page_cache: bool = False
    spindles: bool = False

    def lasting_cache_bytes(self, point: Point) -> int:
        """What may hold an OSD's data when a trial starts, whatever is dropped."""
        lasts = self.in_page_cache or KINDS[point.key.engine].in_database
        return in_drive_cache(point) + self.osd_cache_bytes * lasts

    def bypassed_by(self, key: PointKey) -> bool:
        """Whether the load can ask to stay out of the OSDs' caches."""
        return KINDS[key.engine].bypasses_cache and not self.in_page_cache


@dataclass(frozen=True)
class DataUse:
    # The size of the data that each client works within, and of the rest of its set.
    set_bytes: int = 0
    idle_bytes: int = 0
    # How many objects or files the set has.
    objects: int = 0
    # OSDs in RAM have none.
    media: PoolMedia | None = None
    warmup_seconds: float = 0
    # How often earlier trials have read through the set.
    earlier_passes: float = 0
    # Whether the set of a load that only writes was written beforehand.
    prefilled: bool = False
    # Whether a load writes to a new file, though its kind usually overwrites.
    new_file: bool = False


def passes_before(passes: float, key: PointKey) -> float:
    """A sequential read starts at the fraction of this. fio never goes back before its start, so it needs room."""
    needs_room = KINDS[key.engine].walk == "passes" and key.read_share and key.effect.order == "sequential"
    return math.ceil(passes) if needs_room and passes % 1 > 1 / 2 else passes


def passes_after(earlier: float, point: Point, record: TrialRecord) -> float:
    """How often a set has been read once this trial is over."""
    key, work = point.key, record.work
    if not (work and record.data_set_bytes):
        return earlier
    read = work.bytes_per_second * key.read_share * record.measuring_seconds
    # Data that is whole beforehand is checked after the window, which reads it once.
    return earlier + read / (record.data_set_bytes * key.clients) + (KINDS[key.engine].preallocated and point.verify)
