"""The CPU time of single threads, and of those that take turns at one lock. It needs no privilege."""

import contextlib
import os
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cephbench.agent.system.procfs import SYSTEM, TICKS, USER, named_stat
from cephbench.protocol.usage import LockedUse

# This thread spins whenever there is any traffic.
_POLLER = "rdma-polling"
# Each of these programs does its work under one lock, but for that of the threads named here.
_LOCKING = ("ceph-fuse", "ceph-mds")
_UNLOCKED = ("msgr-worker", "log", "md_submit", "mds-log-submit", _POLLER)


@dataclass(frozen=True)
class _Ticks:
    name: str = ""
    user: int = 0
    system: int = 0

    def since(self, before: "_Ticks") -> "_Ticks":
        return _Ticks(self.name, self.user - before.user, self.system - before.system)


def _ticks(folder: Path | str) -> _Ticks:
    name, stat = named_stat(folder)
    return _Ticks(name, int(stat[USER]), int(stat[SYSTEM]))


def _read(processes: Sequence[Path]) -> dict[Path, tuple[_Ticks, dict[int, _Ticks]]]:
    """Each process as a whole, and its threads."""
    found = {}
    for process in processes:
        threads = {}
        with contextlib.suppress(OSError, IndexError):
            whole = _ticks(process)
            for thread in os.listdir(process / "task"):  # noqa: PTH208
                with contextlib.suppress(OSError, IndexError):
                    threads[int(thread)] = _ticks(f"{process}/task/{thread}")
            found[process] = whole, threads
    return found


class ThreadWatch:
    """What threads use from the opening of a window."""

    def __init__(self, processes: Sequence[Path]) -> None:
        self._before, self._began = _read(processes), time.monotonic()

    def finish(self, processes: Sequence[Path]) -> tuple[float | None, list[LockedUse]]:
        """The cores that the busiest thread used, and those used under each lock."""
        after, core = _read(processes), TICKS * (time.monotonic() - self._began)
        each_thread, locked = [], []
        for process, (whole, threads) in after.items():
            whole_before, threads_before = self._before.get(process, (_Ticks(), {}))
            grown = {number: ticks.since(threads_before.get(number, _Ticks())) for number, ticks in threads.items()}
            each_thread += [max(t.user + t.system, 0) / core for t in grown.values() if t.name != _POLLER]
            if process.name == str(os.getpid()):
                python = {thread.native_id for thread in threading.enumerate()}
                program, free = "Python", [ticks for number, ticks in grown.items() if number not in python]
            elif whole.name in _LOCKING:
                program, free = whole.name, [ticks for ticks in grown.values() if ticks.name.startswith(_UNLOCKED)]
            else:
                continue
            # This subtracts, since ceph-fuse's threads come and go, and only the whole keeps their time.
            rest = whole.since(whole_before)
            user = max(rest.user - sum(t.user for t in free), 0) / core
            system = max(rest.system - sum(t.system for t in free), 0) / core
            locked.append(LockedUse(program=program, user_cores=user, system_cores=system))
        return max(each_thread, default=None), locked
