"""Writes files whole or not at all."""

import errno
import os
import secrets
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

from cephbench.cli.errors import BadInput

_STREAMS = (Path("/dev"), Path("/dev/fd"), Path("/proc/self/fd"))


def _is_stream(path: Path) -> bool:
    return path.absolute().parent in _STREAMS or (path.exists() and not path.is_file())


def _check_writable(path: Path) -> None:
    if path.is_dir():
        raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
    if path.exists() and not os.access(path, os.W_OK):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES))


def replace_whole(path: Path, data: bytes) -> None:
    """What was there stays until all of the new file is on the disk."""
    _check_writable(path)
    if _is_stream(path):
        path.write_bytes(data)
        return
    path = Path(os.path.realpath(path))
    draft = path.with_name(f".cephbench-{secrets.token_hex(8)}")
    try:
        with draft.open("xb") as stream:
            if path.exists():
                shutil.copymode(path, draft)
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _is_same(path: Path, source: str) -> bool:
    try:
        return os.path.samestat(path.stat(), os.fstat(sys.stdin.fileno()) if source == "-" else Path(source).stat())
    except OSError:
        return False


def check_target(option: str, file: str | None, inputs: Iterable[str | None]) -> None:
    """Refuses a file that cannot be written, before the work whose result it is to hold."""
    if file is None or file == "-":
        return
    path = Path(file)
    try:
        _check_writable(path)
        if not (_is_stream(path) or os.access(Path(os.path.realpath(path)).parent, os.W_OK)):
            raise BadInput(f"{option}: {file} is not a file that can be written: its folder is missing or read-only")
    except OSError as error:
        raise BadInput(f"{option}: {file} is not a file that can be written: {error.strerror}") from None
    if path.is_file() and any(_is_same(path, source) for source in inputs if source):
        raise BadInput(f"{option}: {file} is also what this command reads: name another file")
