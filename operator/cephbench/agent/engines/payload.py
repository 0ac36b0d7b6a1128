"""Object contents that do not compress, differ from object to object, and cost nothing to make."""

import functools
import hashlib
import zlib
from typing import Any

from cephbench.librados.binding import ffi, libc

# An object is a slice of one random block. The modulus is prime, so that many objects get a slice each.
_OFFSETS = 4_194_301
_STRIDE = 2_592_223


@functools.lru_cache(maxsize=4)
def _random_block(object_bytes: int) -> Any:
    return ffi.from_buffer(hashlib.shake_128(b"cephbench").digest(_OFFSETS + object_bytes))


def forget_blocks() -> None:
    _random_block.cache_clear()


class Payload:
    """Whole objects' contents. They depend only on the arguments, so a new agent can verify an earlier one's."""

    def __init__(self, namespace: str, object_bytes: int) -> None:
        self.block = _random_block(object_bytes)
        self._first = zlib.crc32(namespace.encode())
        self._bytes = object_bytes

    def offset(self, index: int) -> int:
        return (self._first + index * _STRIDE) % _OFFSETS

    def of(self, index: int) -> Any:
        return self.block + self.offset(index)

    def job(self) -> dict[str, Any]:
        """The same rule, for a ClosedLoop."""
        return {"block": self.block, "origin": self._first, "stride": _STRIDE, "offsets": _OFFSETS}

    def matches(self, index: int, buffer: Any) -> bool:
        return bool(libc().memcmp(self.of(index), buffer, self._bytes) == 0)


class Content:
    """The contents of objects that are moved in pieces of up to `piece_bytes`, however they were cut before."""

    def __init__(self, namespace: str, piece_bytes: int) -> None:
        self._ring = _ring(piece_bytes)
        self._first = zlib.crc32(namespace.encode())

    def at(self, index: int, offset: int, length: int) -> memoryview:
        start = (self._first + index * _STRIDE + offset) % _OFFSETS
        return self._ring[start : start + length]

    def matches(self, index: int, offset: int, piece: memoryview) -> bool:
        expected = self.at(index, offset, len(piece))
        return bool(libc().memcmp(ffi.from_buffer(expected), ffi.from_buffer(piece), len(piece)) == 0)


@functools.lru_cache(maxsize=2)
def _ring(piece_bytes: int) -> memoryview:
    turn = ffi.buffer(_random_block(0))[:]
    return memoryview(turn * (1 + piece_bytes // _OFFSETS) + turn[: piece_bytes % _OFFSETS])
