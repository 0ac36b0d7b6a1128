"""How much data a point wants, if its workload gives no dataSet and there is room."""

import math

from cephbench.analysis.findings.cache_rules import SMALLEST_READ_BYTES, TIMES_THE_CACHES
from cephbench.analysis.findings.data_use import DRIVE_CACHE_BYTES, PoolMedia, fetched_object_bytes, in_drive_cache
from cephbench.api.status.results import PointKey
from cephbench.api.units import GIB, MIB
from cephbench.conductor.ceph.pool_layout import PoolLayout
from cephbench.conductor.drivers.data_set import DataSetSpec
from cephbench.protocol.measurement import Point
from cephbench.workloads.registry import KINDS

# Each object costs a spindle a seek to write, so small ones stop short of the OSD's cache. The smallest still come
# to four times the drive's.
_MOST_OBJECTS_PER_OSD = TIMES_THE_CACHES * DRIVE_CACHE_BYTES // SMALLEST_READ_BYTES
_MOST_OBJECTS_PER_OSD_IF_BYPASSED = 2**14
# What an OSD and a client may well write in a second. Many write more.
_OSD_BYTES, _OSD_OBJECTS, _CLIENT_BYTES = 250 * MIB, 500, GIB
_SPINDLE_BYTES = 100 * MIB
# A dataSet is given to bound the writes, so it is held to what RAM and flash take from a client of many processes.
_FAST_OSD_OBJECTS = 5000
# Few trials of an open length last longer.
_USUAL_OPEN_SECONDS = 300


def _outgrowing(cache_bytes: int, key: PointKey, object_bytes: int, osds: int) -> int:
    cached = object_bytes if KINDS[key.engine].in_database else max(object_bytes, SMALLEST_READ_BYTES)
    return math.ceil(TIMES_THE_CACHES * cache_bytes * osds / cached)


def least_uncached(point: Point, media: PoolMedia | None) -> int:
    """The objects of all clients together that keep the reads well out of the caches that cannot be dropped."""
    object_bytes = fetched_object_bytes(point)
    if not (media and point.drop_cache and point.key.read_share and object_bytes):
        return 0
    return _outgrowing(media.lasting_cache_bytes(point), point.key, object_bytes, media.osds)


def kept_objects(point: Point, pieces: int, osds: int, media: PoolMedia | None) -> int:
    """The objects of all clients together that are written beforehand. Each is cut into `pieces` in RADOS."""
    key, kind, object_bytes = point.key, KINDS[point.key.engine], fetched_object_bytes(point)
    plain = kind.usual_objects(point, osds)
    if not (media and least_uncached(point, media)):
        return plain
    least = _outgrowing(in_drive_cache(point) + media.osd_cache_bytes * kind.in_database, key, object_bytes, osds)
    wanted = _outgrowing(in_drive_cache(point) + media.osd_cache_bytes, key, object_bytes, osds)
    most = _MOST_OBJECTS_PER_OSD_IF_BYPASSED if media.bypassed_by(key) else _MOST_OBJECTS_PER_OSD
    return max(plain, least, min(wanted, most * osds // pieces))


def runs_out(point: Point, spec: DataSetSpec, layout: PoolLayout, media: PoolMedia | None) -> bool:
    """Whether a write trial is likely to come to the end of its data set."""
    key, object_bytes, osds = point.key, spec.object_bytes, len(layout.shares)
    spindles = media and media.spindles
    fast = point.data_set_bytes and KINDS[key.engine].multiprocess and not spindles
    rates = [
        (_SPINDLE_BYTES if spindles else _OSD_BYTES) * osds / layout.copies / object_bytes,
        (_FAST_OSD_OBJECTS if fast else _OSD_OBJECTS) * osds / layout.copies,
        _CLIENT_BYTES * key.clients / object_bytes,
        key.offered_ops_per_second or math.inf,
        (key.stream_bytes_per_second or math.inf) * key.clients * point.depth / object_bytes,
    ]
    warmup = max(point.warmup_seconds, point.steady_state.window if point.steady_state else 0)
    seconds = warmup + point.duration_seconds
    if point.open_warmup or point.open_window:
        seconds = max(seconds, min(point.longest_trial_seconds, _USUAL_OPEN_SECONDS))
    return min(rates) * seconds > spec.objects * spec.clients
