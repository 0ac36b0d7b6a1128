"""Loop devices over files of the test's own."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

import pytest

from tests.support.ceph import run

needs_loop_devices = pytest.mark.skipif(
    os.geteuid() != 0 or not Path("/dev/loop-control").exists() or not shutil.which("mkfs.xfs"),
    reason="making loop devices with XFS needs root, /dev/loop-control and mkfs.xfs",
)


@contextlib.contextmanager
def loop_device(backing: Path, size: int = 2 * 2**30) -> Iterator[Path]:
    with backing.open("xb") as file:
        file.truncate(size)
    device = Path(run("losetup", "--find", "--show", backing).strip())
    try:
        yield device
    finally:
        run("losetup", "--detach", device)
        backing.unlink()


@contextlib.contextmanager
def xfs_on(device: Path, mount_point: Path) -> Iterator[Path]:
    mount_point.mkdir()
    run("mkfs.xfs", "-q", device)
    run("mount", "-o", "noatime", device, mount_point)
    try:
        yield mount_point
    finally:
        run("umount", mount_point)
