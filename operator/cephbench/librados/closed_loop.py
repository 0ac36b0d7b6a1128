"""What a Pipeline does in a closed loop, with no Python between a completion and the next operation.

Woken for each operation, with cold caches, Python adds a third to a client's CPU at 4 KiB. Here it gets the times of
the operations in batches. The client image holds the compiled loop; elsewhere it is compiled when first needed.
"""

import array
import functools
import logging
import os
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from cephbench.librados.binding import RadosError, ffi, librados
from cephbench.librados.pipeline import ABORT_GRACE_SECONDS, Timed

log = logging.getLogger(__name__)

_SOURCE = Path(__file__).with_suffix(".c")
_BATCH = 32768


@functools.cache
def compiled() -> Any:
    """Returns None where there is neither the compiled loop nor a compiler."""
    ffi.cdef(_SOURCE.with_suffix(".h").read_text())
    ready_made = _SOURCE.with_name("libclosed_loop.so")
    if ready_made.exists():
        return ffi.dlopen(str(ready_made))
    try:
        return ffi.dlopen(_compile())
    except (OSError, subprocess.SubprocessError) as error:
        log.warning("Small operations will take more CPU, since `cc` could not build their loop: %s", error)
        return None


def _compile() -> str:
    with tempfile.TemporaryDirectory() as folder:
        built = Path(folder, "loop.so")
        command: list[str | Path] = ["cc", "-O2", "-shared", "-fPIC", "-pthread", "-o", built, _SOURCE]
        subprocess.run(command, check=True, capture_output=True, timeout=30)
        # The folder's file system may forbid running code.
        path = Path(f"/proc/self/fd/{os.memfd_create('closed_loop')}")
        path.write_bytes(built.read_bytes())
    return str(path)


class ClosedLoop:
    def __init__(self, job: Mapping[str, Any]) -> None:
        """`job` has the fields of the header's struct, but for the batch. What they point to has to outlive this."""
        self.successes = 0
        self._lib = compiled()
        self.tally: Any = ffi.new("struct tally *")
        self._functions = ffi.new("struct rados *")
        for name in dir(self._functions):
            setattr(self._functions, name, getattr(librados(), name))
        self._job: Any = ffi.new("struct job *", {**job, "batch": _BATCH})
        self._times = array.array("q", [0]) * (2 * _BATCH)
        self._times_pointer = ffi.from_buffer("int64_t[]", self._times)

    def run(
        self, aborted: threading.Event, until: Callable[[], int], timed: Timed, timed_up_to: Callable[[float], None]
    ) -> None:
        """Runs as a Pipeline does. After each batch, `timed_up_to` gets the monotonic second up to which it went."""
        # The loop takes an operation that moved any other number of bytes for a mismatch.
        moved = self._job.bytes
        loop = self._lib.loop_start(self._functions, self._job, until())
        if not loop:
            raise MemoryError
        try:
            while not aborted.is_set():
                count = self._lib.loop_take(loop, until(), self._times_pointer, self.tally)
                taken_at, times = time.monotonic(), iter(self._times[: 2 * count])
                for began, ended in zip(times, times, strict=True):
                    timed(began, ended, moved)
                timed_up_to(taken_at)
                self.successes += count
                if not self.tally.in_flight:
                    break
        finally:
            self._stop(loop)
        if self.tally.refusal:
            raise RadosError("submit an operation", self.tally.refusal)

    def _stop(self, loop: Any) -> None:
        patient_until = time.monotonic() + ABORT_GRACE_SECONDS
        while True:
            self._lib.loop_take(loop, 0, self._times_pointer, self.tally)
            if not self.tally.in_flight:
                break
            if time.monotonic() > patient_until:
                self._lib.loop_cancel(loop)
        self._lib.loop_free(loop)
