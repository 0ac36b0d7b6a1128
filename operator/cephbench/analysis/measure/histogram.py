"""Latency histograms with 64 buckets for each doubling, so that a bucket's middle is within 0.8%."""

import math
from collections.abc import Iterable, Mapping
from fractions import Fraction

from cephbench.protocol.samples import HISTOGRAM_BUCKETS

_LAST_BUCKET = HISTOGRAM_BUCKETS - 1


def bucket_of(nanoseconds: int) -> int:
    shift = nanoseconds.bit_length() - 7
    if shift <= 0:
        return nanoseconds
    bucket = (shift << 6) + (nanoseconds >> shift)
    return bucket if bucket < _LAST_BUCKET else _LAST_BUCKET


def middle_of(bucket: int) -> float:
    """The bucket's middle in nanoseconds."""
    shift = max((bucket >> 6) - 1, 0)
    lowest = (bucket - (shift << 6)) << shift
    return lowest + ((1 << shift) - 1) / 2


def merge(histograms: Iterable[Mapping[int, int]]) -> dict[int, int]:
    total = [0] * HISTOGRAM_BUCKETS
    for histogram in histograms:
        for bucket, count in histogram.items():
            total[bucket] += count
    return {bucket: count for bucket, count in enumerate(total) if count}


def percentile(histogram: Mapping[int, int], share: Fraction) -> float | None:
    """The nearest-rank value in nanoseconds. None unless at least one sample lies beyond it."""
    samples = sum(histogram.values())
    rank = math.ceil(samples * share)
    if rank >= samples:
        return None
    for bucket in sorted(histogram):
        rank -= histogram[bucket]
        if rank <= 0:
            break
    return middle_of(bucket)
