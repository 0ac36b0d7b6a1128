"""Whether a load's reads came from a cache, and not from the devices."""

import math

from cephbench.analysis.findings.data_use import PoolMedia, in_drive_cache
from cephbench.analysis.findings.inputs import FindingInputs
from cephbench.analysis.measure.counter_series import total_rate
from cephbench.api.units import GIB, KIB, MIB, format_size
from cephbench.workloads.registry import KINDS

MOST_CACHED_SHARE = 1 / 3
# A set of this size stays well under that share.
TIMES_THE_CACHES = 4
_MOST_CACHED_SHARE_IN_RAM = 1 / 2
# Ceph doubts its own test of a spindle above this: osd_mclock_iops_capacity_threshold_hdd.
_SPINDLE_READS_PER_SECOND = 500
# The fastest, with two actuators, come close to it.
_SPINDLE_BYTES_PER_SECOND = 600 * 10**6
# A device reads and caches no less for an object.
SMALLEST_READ_BYTES = 4 * KIB


def served_from_cache(trial: FindingInputs) -> str | None:
    media = trial.data.media
    if trial.point.key.operation == "readFile":
        return _of_small_files(trial, media) if media else None
    if not trial.read_bytes_per_second or trial.point.key.on_volumes:
        return None
    if trial.point.key.is_skewed:
        # Its hot blocks are meant to be cached, and the rest is not.
        return _by_size(trial, media) if media else None
    if not media:
        return _by_counters(trial, _MOST_CACHED_SHARE_IN_RAM)
    counted = _by_counters(trial, MOST_CACHED_SHARE)
    return counted or _by_size(trial, media) or _by_passes(trial, media) or _by_rate(trial, media)


def hot_data(trial: FindingInputs) -> str | None:
    key = trial.point.key
    # What a client's own cache has served cannot be told from what the OSDs' have.
    if not (key.is_skewed and trial.read_bytes_per_second) or key.on_volumes or key.client_absorbs:
        return None
    return _by_counters(trial, MOST_CACHED_SHARE)


def is_about_devices(trial: FindingInputs) -> bool:
    return bool(trial.data.media and trial.point.drop_cache and trial.point.key.read_share)


def must_reach_devices(trial: FindingInputs) -> bool:
    return is_about_devices(trial) and not trial.point.key.is_skewed


def _by_counters(trial: FindingInputs, most_share: float) -> str | None:
    observed, read = trial.observed, trial.read_bytes_per_second
    fetched = total_rate([observed.inside(osd.readings) for osd in observed.osds.values()], "readBytes")
    if fetched is None:
        fetched = total_rate([observed.inside(osd.process_readings) for osd in observed.osds.values()], "readBytes")
    if fetched is None or fetched >= read * (1 - most_share):
        return None
    return f"The OSDs fetched {fetched / read:.0%} of what clients read from their devices."


def _bytes_on_osd(trial: FindingInputs, media: PoolMedia) -> float:
    """The data on one OSD, without the copies, which are never read."""
    key = trial.point.key
    padding = 1 if KINDS[key.engine].in_database else max(SMALLEST_READ_BYTES / key.object_size_bytes, 1)
    return trial.data.set_bytes * key.clients * padding / media.osds


def _advice(trial: FindingInputs, media: PoolMedia, cache_bytes: int) -> str:
    whole = trial.data.set_bytes + trial.data.idle_bytes
    grown = whole * TIMES_THE_CACHES * cache_bytes / _bytes_on_osd(trial, media)
    unit = GIB if grown > GIB else MIB
    return f"Use a dataSet of {math.ceil(grown / unit)}{'Gi' if unit == GIB else 'Mi'}."


def _by_size(trial: FindingInputs, media: PoolMedia) -> str | None:
    on_osd, cache = _bytes_on_osd(trial, media), media.lasting_cache_bytes(trial.point)
    if cache <= MOST_CACHED_SHARE * on_osd:
        return None
    other = "the page cache" if media.in_page_cache else "the OSD's database"
    holder = f"the drive and {other} hold" if cache > in_drive_cache(trial.point) else "a drive's own cache holds"
    sizes = f"Each OSD had {format_size(round(on_osd))} of the data, and {holder} about {format_size(cache)}."
    return f"{sizes} {_advice(trial, media, cache)}"


def _of_small_files(trial: FindingInputs, media: PoolMedia) -> str | None:
    """Their rows count no bytes. They are read through the OSDs' caches, which hold them from the first pass on."""
    key = trial.point.key
    on_osd = trial.data.objects * key.clients * max(key.small_file_bytes or 0, SMALLEST_READ_BYTES) / media.osds
    cache = media.lasting_cache_bytes(trial.point)
    if trial.started_warm or any(sample.rereads_cache for sample in trial.samples):
        cache = in_drive_cache(trial.point) + media.osd_cache_bytes
    if cache <= MOST_CACHED_SHARE * on_osd:
        return None
    return f"Each OSD had {format_size(round(on_osd))} of the files, and its caches hold about {format_size(cache)}."


def _by_passes(trial: FindingInputs, media: PoolMedia) -> str | None:
    """Ceph's counters can miss this: they take in other clients, and the whole stripes of an erasure code."""
    key, data = trial.point.key, trial.data
    if media.bypassed_by(key) and trial.point.drop_cache and not trial.started_warm:
        return None
    on_osd, cache = _bytes_on_osd(trial, media), in_drive_cache(trial.point) + media.osd_cache_bytes
    passes_per_second = trial.read_bytes_per_second / (data.set_bytes * key.clients)
    earlier = data.earlier_passes if trial.started_warm else 0
    warmup, window = passes_per_second * data.warmup_seconds, passes_per_second * trial.work.seconds
    held, walk = min(cache / on_osd, 1), KINDS[key.engine].walk
    if key.effect.order == "sequential" and earlier and walk == "once":
        # It starts at the first object each time, where other engines go on from where the last trial ended.
        share = min(held / min(earlier, 1), 1) * (1 - _part_over(earlier, warmup, window))
    elif key.effect.order == "sequential":
        # At the end of an image, fio goes back only to where it started.
        start = earlier or (data.earlier_passes % 1 if walk == "passes" else 0)
        share = held * _part_over(1, start + warmup, window)
    elif walk == "passes" and not (key.block_size_mix or key.offered_ops_per_second):
        # With one size, fio reads no block twice in one pass.
        share = min(1 - math.exp(-earlier) * (1 - _part_over(1, warmup, window)), held)
    else:
        share = min(1 - math.exp(-earlier - warmup) * -math.expm1(-window) / window, held)
    if share <= MOST_CACHED_SHARE:
        return None
    passes = f"The data was read {earlier + warmup + window:.1f} times"
    return f"{passes}, so the OSDs' caches can have served {share:.0%} of the reads. {_advice(trial, media, cache)}"


def _part_over(limit: float, start: float, length: float) -> float:
    """The share of a span that lies beyond the limit."""
    return min(max((start + length - limit) / length, 0), 1)


def _by_rate(trial: FindingInputs, media: PoolMedia) -> str | None:
    key = trial.point.key
    reads = trial.work.ops_per_second * key.read_share / media.osds
    read_bytes = trial.read_bytes_per_second * min(trial.stored_ratio or 1, 1) / media.osds
    if media.spindles and key.effect.order == "random" and reads > _SPINDLE_READS_PER_SECOND:
        return f"Each spinning disk served {reads:.0f} random reads a second, and none can seek that often."
    if media.spindles and read_bytes > _SPINDLE_BYTES_PER_SECOND:
        return f"Each spinning disk served {format_size(round(read_bytes))}/s, and none can read that fast."
    return None
