"""Text that is compressed once and served many times.

Rendering every series at each scrape would take seconds, and keeping the text would take more memory than the
operator has. Deflate blocks that end in a full flush can be joined in any order, so a scrape only joins them.
"""

import struct
import zlib
from collections.abc import Iterable, Iterator
from typing import NewType

Block = NewType("Block", bytes)

_RAW_DEFLATE = -zlib.MAX_WBITS
_GZIP_HEADER = b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\xff"
_LAST_BLOCK = b"\x03\x00"
_CHUNK_BYTES = 1 << 15
_compressor = zlib.compressobj(wbits=_RAW_DEFLATE)


def pack(text: bytes) -> Block:
    return Block(_compressor.compress(text) + _compressor.flush(zlib.Z_FULL_FLUSH))


def _chunks(blocks: Iterable[Block]) -> Iterator[tuple[bytes, bytes]]:
    """Some blocks at a time, both as they are and as text."""
    inflater, pending = zlib.decompressobj(_RAW_DEFLATE), bytearray()
    for block in blocks:
        pending += block
        if len(pending) >= _CHUNK_BYTES:
            yield bytes(pending), inflater.decompress(pending)
            pending.clear()
    yield bytes(pending), inflater.decompress(pending)


def as_text(blocks: Iterable[Block]) -> Iterator[bytes]:
    return (text for _, text in _chunks(blocks))


def as_gzip(blocks: Iterable[Block]) -> Iterator[bytes]:
    yield _GZIP_HEADER
    checksum = length = 0
    for packed, text in _chunks(blocks):
        checksum, length = zlib.crc32(text, checksum), length + len(text)
        yield packed
    yield _LAST_BLOCK + struct.pack("<II", checksum, length % 2**32)
