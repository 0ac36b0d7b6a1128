"""Clears up after a local run when its stdin closes, which it does however the command ends, SIGKILL included."""

import contextlib
import os
import shutil
import signal
import sys
import time
from pathlib import Path

# All that a run starts has this variable. Unlike a process group, it follows fio's jobs into their own sessions.
MARK = "CEPHBENCH_LOCAL_RUN"
_PATIENCE_SECONDS = 30


def marked(folder: Path) -> list[int]:
    mark, found = os.fsencode(f"{MARK}={folder}"), []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if mark in (process / "environ").read_bytes().split(b"\0"):
                found.append(int(process.name))
    return found


def _end_processes(folder: Path) -> None:
    deadline, quiet = time.monotonic() + _PATIENCE_SECONDS, 0
    # It must find none twice in a row, since a process shows no environment in the middle of an exec.
    while quiet < 2 and time.monotonic() < deadline:
        processes = marked(folder)
        for process in processes:
            with contextlib.suppress(OSError):
                os.kill(process, signal.SIGKILL)
        quiet = 0 if processes else quiet + 1
        time.sleep(0.05)


def main() -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    folder = Path(sys.argv[1])
    sys.stdin.buffer.read()
    _end_processes(folder)
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
