"""Finds processes, and reads their CPU time. It needs no privilege."""

import contextlib
import os
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from cephbench.agent.system.cgroups import OWN_MOUNT, Cgroup, cgroup_of
from cephbench.agent.system.procfs import PARENT, REAPED_SYSTEM, REAPED_USER, SYSTEM, TICKS, USER, named_stat, read
from cephbench.agent.system.threads import ThreadWatch
from cephbench.protocol.usage import Counter, ProcessUse, UsageTotals

PROC = Path("/proc")


def _pids() -> Iterator[str]:
    return filter(str.isdigit, os.listdir(PROC))  # noqa: PTH208


def find_daemons(wanted: str, fsid: str) -> list[tuple[str, Path]]:
    """The id and process of each daemon that names this cluster on its command line, and so never another's."""
    found = []
    for pid in _pids():
        with contextlib.suppress(OSError):
            program, *arguments = read(f"{PROC}/{pid}/cmdline").decode(errors="replace").split("\0")
            if program.rpartition("/")[2] == wanted:
                given = dict(pairwise(word for argument in arguments for word in argument.split("=", 1)))
                if given.get("--fsid") == fsid:
                    found.append((given.get("--id") or given.get("-i") or "", PROC / pid))
    return found


def find_osds(fsid: str) -> dict[int, Path]:
    found: dict[int, list[Path]] = {}
    for number, process in find_daemons("ceph-osd", fsid):
        if number.isdecimal():
            found.setdefault(int(number), []).append(process)
    return {number: processes[0] for number, processes in found.items() if len(processes) == 1}


def family() -> list[Path]:
    """This process first, and then all its descendants."""
    children: dict[str, list[str]] = {}
    for pid in _pids():
        with contextlib.suppress(OSError, IndexError):
            children.setdefault(named_stat(f"{PROC}/{pid}")[1][PARENT].decode(), []).append(pid)
    members = [str(os.getpid())]
    for member in members:
        members.extend(children.get(member, ()))
    return [PROC / pid for pid in members]


def cpu_seconds(processes: Sequence[Path]) -> dict[Counter, float]:
    """The CPU time of the processes and of their children that have ended. It is empty if a process has gone."""
    try:
        stats = [named_stat(process)[1] for process in processes]
        return {
            "userSeconds": sum(int(stat[USER]) + int(stat[REAPED_USER]) for stat in stats) / TICKS,
            "systemSeconds": sum(int(stat[SYSTEM]) + int(stat[REAPED_SYSTEM]) for stat in stats) / TICKS,
        }
    except (OSError, IndexError):
        return {}


def _allowed_cores(process: Path, cgroup: Cgroup | None) -> float | None:
    limits = [cgroup.limit_cores() if cgroup else None]
    with contextlib.suppress(OSError):
        limits.append(len(os.sched_getaffinity(int(process.name))))
    return min(filter(None, limits), default=None)


def own_cores() -> float:
    own = PROC / str(os.getpid())
    return _allowed_cores(own, cgroup_of(own, OWN_MOUNT)) or 1


class ProcessWatch:
    """What processes use from the opening of a window. The limits of the first stand for all."""

    def __init__(
        self, processes: Sequence[Path], cgroup: Cgroup | None, more: Callable[[], dict[Counter, float]] = dict
    ) -> None:
        self._processes = processes
        self._cgroup = cgroup
        self._more = more
        self._readings: list[UsageTotals] = []
        self._threads = ThreadWatch(processes)
        self._periods = cgroup and cgroup.periods()

    def read(self, opens_at: float, processes: Sequence[Path] = ()) -> None:
        self._processes = processes or self._processes
        at = round(time.monotonic() - opens_at, 4)
        self._readings.append(UsageTotals(at=at, values=cpu_seconds(self._processes) | self._more()))

    def finish(self) -> ProcessUse:
        busiest, locked = self._threads.finish(self._processes)
        throttled = None
        if self._cgroup and (before := self._periods) and (after := self._cgroup.periods()) and after > before:
            throttled = (after[1] - before[1]) / max(after[0] - before[0], 1)
        return ProcessUse(
            readings=self._readings,
            allowed_cores=_allowed_cores(self._processes[0], self._cgroup),
            busiest_thread_cores=busiest,
            locked=locked,
            throttled_share=throttled,
        )
