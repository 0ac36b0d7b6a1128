"""A histogram as one short string, with nothing lost: the counts from bucket 0 on, joined by commas, zlib, base64."""

import base64
import zlib
from collections.abc import Mapping

_MOST_TEXT_BYTES = 64 * 1024


def packed(histogram: Mapping[int, int]) -> str:
    counts = ",".join(str(histogram.get(bucket, "")) for bucket in range(max(histogram, default=0) + 1))
    return base64.b64encode(zlib.compress(counts.encode(), 9)).decode()


def unpacked(value: object) -> object:
    """Anything but a string is left as it is."""
    if not isinstance(value, str):
        return value
    inflater = zlib.decompressobj()
    try:
        counts = inflater.decompress(base64.b64decode(value, validate=True), _MOST_TEXT_BYTES)
    except zlib.error as error:
        raise ValueError(f"this is no packed histogram: {error}") from None
    if not inflater.eof:
        raise ValueError("the packed histogram is cut short, or too long")
    return {bucket: int(count) for bucket, count in enumerate(counts.split(b",")) if count}
