"""What the engines write. It depends only on the arguments, so a new agent can verify an earlier one's data.

With no `compressible_percent`, an object is a slice of one random block: it does not compress, and costs nothing to
make. With one, it is a copy of such a slice in which that share of every 512 bytes is zeros, as in fio's data, and in
which every 4 KiB begin with a number of their own, so that no two are alike.
"""

import array
import functools
import hashlib
import zlib
from typing import Any

from cephbench.librados.binding import ffi, libc

# The modulus is prime, so that many objects get a slice each.
_OFFSETS = 4_194_301
_STRIDE = 2_592_223
_CHUNK_BYTES = 512
_NUMBERED_BYTES, _NUMBER_BYTES = 4096, 8


@functools.lru_cache(maxsize=4)
def _random_block(object_bytes: int) -> Any:
    return ffi.from_buffer(hashlib.shake_128(b"cephbench").digest(_OFFSETS + object_bytes))


def forget_blocks() -> None:
    _random_block.cache_clear()
    _ring.cache_clear()


class Payload:
    """Whole objects' contents."""

    def __init__(self, namespace: str, object_bytes: int, compressible_percent: int | None) -> None:
        self._first = zlib.crc32(namespace.encode())
        self._bytes = object_bytes
        # Whether the objects are slices of `block`. Only then do `offset` and `job` apply.
        self.is_sliced = compressible_percent is None
        self.block = _random_block(object_bytes) if self.is_sliced else None
        self._content = None if self.is_sliced else Content(namespace, object_bytes, compressible_percent)

    def offset(self, index: int) -> int:
        return (self._first + index * _STRIDE) % _OFFSETS

    def of(self, index: int) -> Any:
        """A pointer, which is valid for as long as it is held."""
        if self._content:
            return ffi.from_buffer(self._content.at(index, 0, self._bytes))
        assert self.block is not None
        return self.block + self.offset(index)

    def job(self) -> dict[str, Any]:
        """The same rule, for a ClosedLoop."""
        assert self.is_sliced
        return {"block": self.block, "origin": self._first, "stride": _STRIDE, "offsets": _OFFSETS}

    def matches(self, index: int, buffer: Any) -> bool:
        return bool(libc().memcmp(self.of(index), buffer, self._bytes) == 0)


class Content:
    """The contents of objects that are moved in pieces of up to `piece_bytes`, however they were cut before."""

    def __init__(self, namespace: str, piece_bytes: int, compressible_percent: int | None) -> None:
        self._ring = _ring(piece_bytes + _NUMBERED_BYTES + _NUMBER_BYTES, compressible_percent or 0)
        self._namespace, self._first = namespace, zlib.crc32(namespace.encode())
        self._is_numbered = compressible_percent is not None

    def at(self, index: int, offset: int, length: int) -> memoryview:
        if not self._is_numbered:
            return self._slice(index, offset, length)
        block, lead = divmod(offset, _NUMBERED_BYTES)
        padding = -(lead + length) % _NUMBER_BYTES
        piece = memoryview(bytearray(self._slice(index, offset - lead, lead + length + padding)))
        numbers = piece.cast("Q")[:: _NUMBERED_BYTES // _NUMBER_BYTES]
        digest = hashlib.blake2b(f"{self._namespace}/{index}".encode(), digest_size=_NUMBER_BYTES).digest()
        first = int.from_bytes(digest) // 4 + block
        numbers[:] = array.array("Q", range(first, first + len(numbers)))
        return piece[lead : lead + length]

    def matches(self, index: int, offset: int, piece: memoryview) -> bool:
        expected = self.at(index, offset, len(piece))
        return bool(libc().memcmp(ffi.from_buffer(expected), ffi.from_buffer(piece), len(piece)) == 0)

    def _slice(self, index: int, offset: int, length: int) -> memoryview:
        start = (self._first + index * _STRIDE + offset) % _OFFSETS
        return self._ring[start : start + length]


@functools.lru_cache(maxsize=2)
def _ring(piece_bytes: int, compressible_percent: int) -> memoryview:
    turn = bytearray(ffi.buffer(_random_block(0)))
    zeros = bytes(_CHUNK_BYTES * compressible_percent // 100)
    for start in range(0, _OFFSETS - _CHUNK_BYTES, _CHUNK_BYTES):
        turn[start : start + len(zeros)] = zeros
    return memoryview(bytes(turn) * (1 + piece_bytes // _OFFSETS) + turn[: piece_bytes % _OFFSETS])
