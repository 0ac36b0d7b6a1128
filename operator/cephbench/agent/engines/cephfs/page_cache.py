"""Takes each file out of the page cache once another program has read it."""

import contextlib
import os
import select
import struct
import threading

from cephbench.agent.runtime.step import StepFailed
from cephbench.librados.binding import ffi, libc

_FAN_CLOEXEC, _FAN_CLOSE_NOWRITE = 0x1, 0x10
_FAN_MARK_ADD, _FAN_MARK_MOUNT, _AT_FDCWD = 0x1, 0x10, -100
# Of an event, the descriptor that comes with it.
_EVENT = struct.Struct("=16xi4x")
_GLANCE_MILLISECONDS = 100


class PageCacheEvictor:
    def __init__(self, mount: str) -> None:
        lib, self._closed = libc(), threading.Event()
        self._events = lib.fanotify_init(_FAN_CLOEXEC, os.O_RDONLY | os.O_CLOEXEC)
        marking = (_FAN_MARK_ADD | _FAN_MARK_MOUNT, _FAN_CLOSE_NOWRITE, _AT_FDCWD, os.fsencode(mount))
        if self._events < 0 or lib.fanotify_mark(self._events, *marking) < 0:
            problem = os.strerror(ffi.errno)
            with contextlib.suppress(OSError):
                os.close(self._events)
            raise StepFailed(f"rasize on a gateway's kernel mount needs fanotify: {problem}")
        self._thread = threading.Thread(target=self._follow, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closed.set()
        # It may hang on a dead mount, until that is forced.
        self._thread.join(1)

    def _follow(self) -> None:
        events = select.poll()
        events.register(self._events, select.POLLIN)
        while not self._closed.is_set():
            # What is missed shows in Ceph's counters.
            with contextlib.suppress(OSError):
                if events.poll(_GLANCE_MILLISECONDS):
                    (file,) = _EVENT.unpack(os.read(self._events, _EVENT.size))
                    try:
                        os.posix_fadvise(file, 0, 0, os.POSIX_FADV_DONTNEED)
                    finally:
                        os.close(file)
        os.close(self._events)
