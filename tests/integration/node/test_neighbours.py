"""Disks that are not ours: beside our own, or under a name that was ours."""

import os
import shutil
import uuid
from pathlib import Path

import pytest

from cephbench.api.units import MIB
from cephbench.node.actions import carry_out
from cephbench.node.media import blockdev
from cephbench.protocol.node.media import MediumPart
from tests.integration.node.test_media import lvm_volume
from tests.support.disks import FSID, order, run

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="making loop devices needs root")


@pytest.fixture
def problems(tmp_path, monkeypatch):
    """What each action that leads to a write says of a medium."""
    (links := tmp_path / "links").mkdir()
    monkeypatch.setattr("cephbench.node.actions.LINKS_DIR", links)

    def ask(medium):
        fields = {"media": [medium], "listed": [medium.path], "links": {"data": MediumPart(medium=medium.name)}}
        reports = [carry_out(order(action, **fields)) for action in ("prepare", "linkBlank", "link", "release")]
        assert not any(report.wiped for report in reports)
        assert not list(links.iterdir())
        return [report.problems[0] for report in reports]

    return ask


def test_another_clusters_lvm_and_raw_osds_on_the_node_are_left_alone(disks):
    """All three are listed, and each would be some cluster's osd.0. Making the logical volume needs device-mapper."""
    ours, under_lvm, raw = disks(), disks(), disks()
    medium = ours.claim()
    ours.label(0, FSID)
    lvm_volume(under_lvm)
    # Where a volume group's first extent lies. Even our own cluster's id there makes the disk none of ours.
    under_lvm.label(MIB, FSID)
    raw.label(0, uuid.uuid4())
    before = [disk.fingerprint() for disk in (under_lvm, raw)]

    listed = [disk.path for disk in (under_lvm, raw, ours)]
    report = carry_out(order("release", media=[medium], listed=listed, unfinished_osds_are_ours=True))

    assert (report.wiped, report.problems, ours.is_all_zeros()) == ([medium.name], [], True)
    assert [disk.fingerprint() for disk in (under_lvm, raw)] == before
    assert under_lvm.inspect().refusal == "it holds an LVM physical volume"


def test_the_same_kernel_name_over_another_disk_is_not_written(disks, problems, tmp_path):
    disk = disks(64 * MIB)
    medium = disk.claim()
    run("losetup", "--detach", disk.path)
    disk.file = Path(shutil.copy(disk.file, tmp_path / "its twin"))
    run("losetup", disk.path, disk.file)
    before = disk.fingerprint()
    assert all("that was claimed" in problem for problem in problems(medium))
    assert disk.fingerprint() == before


def test_a_name_that_shows_another_serial_is_not_written(disks, problems, monkeypatch):
    """No device that a test can make has a serial, so a loop device passes for a disk with one."""
    disk, serials, read = disks(64 * MIB), {"wwid": "eui.0001"}, blockdev.read_attribute
    monkeypatch.setattr(blockdev.BlockDevice, "loop", None)
    monkeypatch.setattr(blockdev, "read_attribute", lambda path: serials.get(path.name) or read(path))
    medium, before = disk.claim(), disk.fingerprint()
    assert medium.identity == "eui.0001"
    serials["wwid"] = "eui.0002"
    assert all("eui.0001" in problem and "eui.0002" in problem for problem in problems(medium))
    assert disk.fingerprint() == before
