"""What a trial's record takes in etcd. The plan refuses by these sizes, and the conductor shares its budget by them."""

import math

from cephbench.protocol.measurement import Point
from cephbench.protocol.samples import MAX_INTERVALS, MAX_OSD_CELLS

# The ConfigMap around a record: its key, name, labels, owner and managed fields.
WRAPPING_BYTES = 1000
# The point, the counts, the usage, and a few findings with their evidence.
_FIGURES, _KNEE = 1700, 1200
# What the work of one operation of a mix has beside its series and its histogram.
_PART = 400
# A histogram of latencies that span four decades, with millions of operations.
_PACKED_HISTOGRAM, _PLAIN_HISTOGRAM = 2300, 10_000
# One interval of the clients' series, of the devices', and of one OSD's. Only operations of differing sizes have a
# series of bytes.
_CLIENTS_INTERVAL, _DEVICES_INTERVAL, _OSD_INTERVAL, _BYTES_INTERVAL = 18, 12, 54, 13


def _works(point: Point) -> int:
    """The record of a mix keeps the work of each operation beside their sum."""
    return 1 + (len(point.mix) or 2 * (point.key.effect.direction == "mixed")) + bool(point.key.sync)


def _histograms(point: Point) -> int:
    return _works(point) + (point.key.effect.moves == "files")


def _intervals(point: Point) -> int:
    """Open windows take the most room if there are as many as there can be."""
    seconds = point.most_seconds / point.most_repetitions if point.open_window else point.duration_seconds
    return min(math.ceil(seconds), MAX_INTERVALS)


def thinned_bytes(point: Point) -> int:
    """The size of a record with only what its row is worked out from."""
    sizes_differ = bool(point.block_mix or point.mix or point.key.object_size_mix)
    series = _works(point) * _intervals(point) * (_CLIENTS_INTERVAL + _BYTES_INTERVAL * sizes_differ)
    return (
        WRAPPING_BYTES
        + _FIGURES
        + (0 if point.key.concurrency else _KNEE)
        + _histograms(point) * _PACKED_HISTOGRAM
        + len(point.mix) * _PART
        + series
    )


def whole_bytes(point: Point, osds: int) -> int:
    histograms = _histograms(point) * (_PLAIN_HISTOGRAM - _PACKED_HISTOGRAM)
    series = min(osds * _intervals(point), MAX_OSD_CELLS) * _OSD_INTERVAL + _intervals(point) * _DEVICES_INTERVAL
    return thinned_bytes(point) + histograms + series
