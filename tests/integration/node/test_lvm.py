"""What LVM writes on a disk, which takes no device-mapper. The guest's tests activate the volumes too."""

import os
import shutil

import pytest

from cephbench.api.units import MIB
from cephbench.node.actions import carry_out
from cephbench.node.media import lvm
from cephbench.node.media.blockdev import opened
from tests.support.disks import FSID, HALVES, order, run

pytestmark = [
    pytest.mark.thorough,
    pytest.mark.skipif(os.geteuid() != 0 or not shutil.which("lvm"), reason="this needs root and lvm2"),
]
GROUP = "cephbench_test_disk0"


class Crash(Exception):
    pass


def by_hand(disks, command, *arguments):
    offline = "global/activation=0 backup/backup=0 backup/archive=0 devices/hints='none'"
    return run(command, "--devices", ",".join(disk.path for disk in disks), "--config", offline, *arguments)


def written(disk):
    medium = disk.claim(HALVES).replace(lvm=True)
    with opened(disk.path, exclusive=False) as device:
        lvm.write_group(device, medium, order("prepare", media=[medium]))
    return medium


def test_the_volumes_lie_where_partitions_would_and_are_wiped_inside_too(disks):
    disk = disks()
    medium = written(disk)
    listed = by_hand([disk], "lvs", "--noheadings", "--options", "vg_name,lv_name,seg_pe_ranges").split()
    assert listed == [GROUP, "lv1", f"{disk.path}:0-2047", GROUP, "lv2", f"{disk.path}:2048-4095"]
    assert disk.inspect().refusal == "it holds an LVM physical volume"
    for extent in HALVES:
        disk.label(extent.offset, FSID)
    for _ in range(2):
        assert carry_out(order("release", media=[medium])).wiped
    assert disk.is_all_zeros()


@pytest.mark.parametrize("survived", range(4))
def test_a_crash_after_any_command_leaves_what_can_be_wiped(disks, survived, monkeypatch):
    disk, real, turns = disks(), lvm.run_tool, iter(range(survived))
    medium = disk.claim(HALVES).replace(lvm=True)

    def dying(*command, **how):
        if next(turns, None) is None:
            raise Crash
        return real(*command, **how)

    with monkeypatch.context() as patched:
        patched.setattr(lvm, "run_tool", dying)
        with pytest.raises(Crash):
            carry_out(order("prepare", media=[medium]))
    assert carry_out(order("release", media=[medium])).wiped
    assert disk.is_all_zeros()


def test_another_runs_group_is_foreign(disks):
    disk = disks()
    medium = written(disk)
    before = disk.fingerprint()
    another = order("release", media=[medium]).replace(table_id=FSID)
    assert "an LVM physical volume, which this run did not" in carry_out(another).problems[0]
    assert disk.fingerprint() == before


MEDDLING = {
    "renamed": (lambda ours, _: by_hand([ours], "vgrename", GROUP, "theirs"), "volume group is no longer"),
    "extended": (lambda *both: by_hand(both, "vgextend", GROUP, both[1].path), "volume group is no longer"),
    "added to": (
        lambda ours, _: by_hand([ours], "lvcreate", "-an", "-Zn", "-L8m", "-n", "osd.0", GROUP),
        "logical volumes are no longer",
    ),
    "swap": (lambda ours, _: ours.write(MIB + 4086, b"SWAPSPACE2") or ours.write(MIB + 1024, b"\1\0\0\0\xff"), "swap"),
}


@pytest.mark.parametrize("how", MEDDLING)
def test_what_someone_else_did_with_our_group_is_not_wiped(disks, how):
    disk, other = disks(), disks()
    medium = written(disk)
    meddle, why = MEDDLING[how]
    meddle(disk, other)
    before = disk.fingerprint(), other.fingerprint()
    assert why in carry_out(order("release", media=[medium])).problems[0]
    assert (disk.fingerprint(), other.fingerprint()) == before
