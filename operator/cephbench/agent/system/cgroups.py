"""A process's CPU limit and throttling, from cgroups of either version."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

OWN_MOUNT = Path("/sys/fs/cgroup")


@dataclass(frozen=True)
class Cgroup:
    folder: Path

    def holds(self, process: Path) -> bool:
        with contextlib.suppress(OSError):
            return process.name in (self.folder / "cgroup.procs").read_text().split()
        return False

    def limit_cores(self) -> float | None:
        with contextlib.suppress(OSError, ValueError):
            if (self.folder / "cpu.max").exists():
                quota, period = (self.folder / "cpu.max").read_text().split()
            else:
                quota, period = ((self.folder / f"cpu.cfs_{name}_us").read_text() for name in ("quota", "period"))
            # No limit is "max" or -1.
            return int(quota) / int(period) if int(quota) > 0 else None
        return None

    def periods(self) -> tuple[int, int] | None:
        """All periods, and those in which the limit was hit."""
        with contextlib.suppress(OSError, KeyError, ValueError):
            stat = dict(line.split() for line in (self.folder / "cpu.stat").read_text().splitlines())
            return int(stat["nr_periods"]), int(stat["nr_throttled"])
        return None


def cgroup_of(process: Path, mount: Path) -> Cgroup | None:
    """`process` is its folder in /proc. A cgroup counts only if it lists the process."""
    with contextlib.suppress(OSError):
        entries = [line.split(":", 2) for line in (process / "cgroup").read_text().splitlines()]
        first = [(mount / "cpu", path) for _, controllers, path in entries if "cpu" in controllers.split(",")]
        for base, path in first or [(mount, path) for number, _, path in entries if number == "0"]:
            for cgroup in map(Cgroup, _candidates(base, PurePosixPath(path))):
                if cgroup.holds(process):
                    return cgroup
    return None


def _candidates(base: Path, path: PurePosixPath) -> Iterator[Path]:
    if ".." not in path.parts:
        yield base.joinpath(*path.parts[1:])
    # A container has its own cgroup mounted.
    yield base
    # The path is relative to the reader's namespace, and only its end means anything elsewhere.
    for folder, children, _ in os.walk(base):
        if path.name in children:
            yield Path(folder, path.name)
