"""Lets one process prove to the next that a block device is still the one that it checked, and is unchanged."""

import contextlib
import fcntl
import hashlib
import os
from pathlib import Path

_GET_DISK_SEQUENCE = 0x80081280
# Whatever makes a disk its own writes to one of its ends.
_END_BYTES = 4 * 2**20


def seal_of(descriptor: int) -> str:
    size, sequence = os.lseek(descriptor, 0, os.SEEK_END), b""
    # From Linux 5.15 on, a disk that takes another's name still has a new number.
    with contextlib.suppress(OSError):
        sequence = fcntl.ioctl(descriptor, _GET_DISK_SEQUENCE, bytes(8))
    ends = b"".join(os.pread(descriptor, _END_BYTES, at) for at in (0, max(size - _END_BYTES, 0)))
    return hashlib.sha256(f"{os.fstat(descriptor).st_rdev} {size} ".encode() + sequence + ends).hexdigest()


def seal_file(link: Path) -> Path:
    return link.with_name(f".{link.name}")
