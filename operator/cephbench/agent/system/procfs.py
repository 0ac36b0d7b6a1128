"""Reads single files of /proc, cheaply enough to do so for every thread inside a window."""

import os
from pathlib import Path

TICKS = os.sysconf("SC_CLK_TCK")
# Fields of `stat`, counted from the one after the name.
PARENT, USER, SYSTEM, REAPED_USER, REAPED_SYSTEM = 1, 11, 12, 13, 14


def read(path: str) -> bytes:
    # pathlib and its buffers would cost more than the kernel's part.
    file = os.open(path, os.O_RDONLY)
    try:
        return os.read(file, 2**14)
    finally:
        os.close(file)


def named_stat(folder: Path | str) -> tuple[str, list[bytes]]:
    """The name of a process or a thread, and the fields that follow it."""
    start, _, fields = read(f"{folder}/stat").rpartition(b")")
    return start.partition(b"(")[2].decode(errors="replace"), fields.split()


def cpu_seconds_of(pid: int) -> float:
    _, fields = named_stat(f"/proc/{pid}")
    return (int(fields[USER]) + int(fields[SYSTEM])) / TICKS
