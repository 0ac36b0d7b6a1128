"""A Ceph on loopback whose OSDs lie on modelled drives, and runs of a workload as a user would write it."""

import contextlib
import os
import shutil
from collections.abc import Iterator, Sequence
from ctypes.util import find_library
from pathlib import Path

import pytest

from cephbench.api.spec.benchmark import BenchmarkSpec
from cephbench.plan.points import expand
from cephbench.protocol.measurement import Measurement, PoolPlan
from lab.drives.device import USUAL_SIZE, ModelledDrive, modelled_drive
from tests.support.ceph import LoopbackCeph, Osd, loopback_ceph
from tests.support.ceph_run import expected, measurement

needs_drives = pytest.mark.skipif(
    os.geteuid() != 0
    or not (Path("/dev/loop-control").exists() and Path("/dev/fuse").exists() and find_library("fuse3")),
    reason="modelled drives need root, /dev/loop-control, /dev/fuse and libfuse 3, which `make test-tools` installs",
)


@contextlib.contextmanager
def ceph_on(
    kind: str, seeds: Sequence[int], size: int = USUAL_SIZE
) -> Iterator[tuple[LoopbackCeph, list[ModelledDrive]]]:
    with contextlib.ExitStack() as stack:
        # A real disk below the model would add stalls of its own.
        memory = Path("/dev/shm") if shutil.disk_usage("/dev/shm").free > size * len(seeds) else None
        drives = [stack.enter_context(modelled_drive(kind, seed, size, memory)) for seed in seeds]
        osds = [
            Osd(f"node-{number}", "hdd" if drive.model.rotational else "ssd", block=drive.path)
            for number, drive in enumerate(drives)
        ]
        yield stack.enter_context(loopback_ceph(osds, osd_bytes=2**20)), drives


def planned(ceph: LoopbackCeph, *workloads: dict[str, object], on: str = "devices") -> Measurement:
    """One client, and a pool with one copy, so that the true rate is the drives' own."""
    osds = {"devices": {"any": {}}} if on == "devices" else {}
    spec = BenchmarkSpec.model_validate({"cluster": {"osds": osds}, "workloads": workloads})
    pool = PoolPlan(name="default", size=1, pgs=32 * len(ceph.osds))
    return measurement(*expand(spec, 1, {}), cluster=expected(ceph.osds), media=on, pools=[pool])
