"""CPU cgroups of the test's own."""

import contextlib
import os
import uuid
from collections.abc import Iterator
from pathlib import Path

import pytest

_ROOT = Path("/sys/fs/cgroup")

needs_cgroups = pytest.mark.skipif(
    not all(os.access(_ROOT / controller / "cgroup.procs", os.W_OK) for controller in ("cpu", "cpuacct")),
    reason="making a cgroup needs root and cgroups v1",
)


@contextlib.contextmanager
def cgroup_around(pid: int, controller: str = "cpu", cores: float | None = None) -> Iterator[Path]:
    """Below the cgroup that the process is in, and to which it returns."""
    lines = (line.split(":", 2) for line in Path(f"/proc/{pid}/cgroup").read_text().splitlines())
    home = _ROOT / controller / next(path for _, names, path in lines if controller in names.split(","))[1:]
    folder = home / f"cephbench-{uuid.uuid4().hex[:8]}"
    folder.mkdir()
    try:
        if cores:
            (folder / "cpu.cfs_quota_us").write_text(str(round(cores * 100_000)))
        (folder / "cgroup.procs").write_text(str(pid))
        yield folder
    finally:
        for member in (folder / "cgroup.procs").read_text().split():
            with contextlib.suppress(ProcessLookupError):
                (home / "cgroup.procs").write_text(member)
        folder.rmdir()
