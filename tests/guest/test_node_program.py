"""The node program by itself, with what goes wrong around device-mapper, brd and NVMe."""

import re
import threading
from pathlib import Path

import pytest

from cephbench.api.units import MIB
from cephbench.node.actions import carry_out
from cephbench.node.media import brd, lvm, mapper
from cephbench.protocol.node.media import Format, Medium, MediumPart, host_folder
from tests.support.disks import OSD_UUID, order
from tests.support.guest import SCRATCH, sh
from tests.support.guest.media import nvme_over_tcp
from tests.support.guest.node_program import HALVES, claimed, done, dying_after, inspected

BRD = Path("/sys/module/brd")


def ram_disks(count, **fields):
    return [Medium(name=f"data-{n}", node="n", kind="brd", size=642 * MIB, **fields) for n in range(count)]


def free_mebibytes():
    """Each CPU keeps a list of pages that were just freed, which MemAvailable leaves out."""
    listed_pages = sum(map(int, re.findall(r"count:\s+(\d+)", Path("/proc/zoneinfo").read_text())))
    return (int(sh("grep MemAvailable /proc/meminfo").split()[1]) + 4 * listed_pages) // 1024


def test_logical_volumes_come_and_go_whatever_is_cut_short(tmp_path, monkeypatch):
    monkeypatch.setattr("cephbench.node.actions.LINKS_DIR", tmp_path)
    medium = claimed(SCRATCH[0], partitions=HALVES, lvm=True)
    with dying_after(lvm, "vgchange"):
        done("prepare", [medium])
    # As udev does, for a moment, with every volume that appears.
    holder = next(Path("/dev").glob("dm-*")).open("rb")
    threading.Timer(1, holder.close).start()
    (medium,) = done("prepare", [medium]).media
    assert medium.counted
    formats = {"data": Format(file_system="ext4", uuid=OSD_UUID)}
    done("link", [medium], links={"data": MediumPart(medium=medium.name, partition=2)}, formats=formats)
    assert (tmp_path / "data").resolve().name == medium.logical_volumes[1]

    with (tmp_path / "data").open("rb"):
        assert "lv2 is in use" in carry_out(order("release", media=[medium])).problems[0]
    with dying_after(mapper, "dmsetup"):
        done("release", [medium])
    assert done("release", [medium]).wiped
    assert sh("find /dev -name 'cephbench*'; find /sys/block -name 'dm-*'") == ""
    assert sh(f"blkid --probe --offset {HALVES[1].offset} {SCRATCH[0]} || true") == ""
    assert inspected(SCRATCH[0])[0].refusal is None


@pytest.mark.parametrize("on_lvm", [False, True])
def test_brd_is_divided_and_gives_its_ram_back(on_lvm):
    media = ram_disks(2, partitions=HALVES, lvm=on_lvm)
    with dying_after(brd, "modprobe"):
        done("prepare", media)
    media = done("prepare", media).media
    assert [(medium.path, medium.counted) for medium in media] == [("/dev/ram0", on_lvm), ("/dev/ram1", on_lvm)]
    sh("dd if=/dev/zero of=/dev/ram1 oflag=direct bs=1M seek=10 count=300")
    done("release", media, run_id="another")
    filled = free_mebibytes()
    done("release", media)
    assert free_mebibytes() - filled > 200
    assert not BRD.exists()
    assert sh("find /dev -name 'cephbench*' -o -name 'ram[0-9]*'") == ""


def test_brd_is_unloaded_after_a_crash_as_it_loaded():
    with dying_after(brd, "modprobe"):
        done("prepare", ram_disks(1))
    done("release", ram_disks(1))
    assert not BRD.exists()
    assert not Path(host_folder("test")).exists()


def test_brd_stays_if_someone_else_uses_it_or_has_loaded_it_again():
    media = done("prepare", ram_disks(2)).media
    sh("mkswap /dev/ram1")
    assert "because of ram1: it holds swap" in carry_out(order("release", media=media)).problems[0]
    sh(f"udevadm settle; rmmod brd; modprobe brd rd_nr=2 rd_size={642 * 1024}")
    try:
        assert "not taken over" in carry_out(order("prepare", media=media)).problems[0]
        done("release", media)
        assert BRD.exists()
    finally:
        sh("udevadm settle; rmmod brd")


def test_a_disk_with_no_serial_is_known_until_it_is_replaced():
    """As GRAM's are."""
    load = "modprobe brd rd_nr=1 rd_size=65536; udevadm settle"
    sh(load)
    try:
        medium = claimed("/dev/ram0")
        assert medium.identity.startswith("boot:")
        assert done("release", [medium]).wiped
        sh(f"udevadm settle; rmmod brd; {load}")
        assert "that was claimed" in carry_out(order("release", media=[medium])).problems[0]
    finally:
        sh("udevadm settle; rmmod brd")


def test_a_namespace_with_two_paths_is_one_device_across_a_reconnection():
    with nvme_over_tcp(SCRATCH[1]) as target:
        by_wwid, by_serial = inspected(target.wwids[0], target.serial)
        print(by_wwid, sh("ls /sys/class/block"))
        assert len(list(Path("/sys/class/block").glob("nvme*c*n1"))) == 2
        assert (by_wwid.refusal, by_wwid.identity, by_wwid.transport) == (None, target.wwids[0], "nvme tcp")
        assert by_wwid.paths[0] == f"/dev/disk/by-id/nvme-{target.wwids[0]}"
        assert by_wwid.shares_controller
        assert by_serial.refusal.startswith("2 devices have this serial")

        (medium,) = done("prepare", [claimed(target.wwids[0], partitions=HALVES)]).media
        assert medium.counted
        other = medium.replace(path=f"/dev/disk/by-id/nvme-{target.wwids[1]}")
        assert "that was claimed" in carry_out(order("release", media=[other])).problems[0]
        target.disconnect()
        assert "no such device" in carry_out(order("release", media=[medium])).problems[0]
        target.connect()
        assert done("release", [medium]).wiped
    assert sh(f"wipefs --no-act {SCRATCH[1]}") == ""
