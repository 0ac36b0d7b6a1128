"""The node program on loop devices that these tests make. They need root, as the program does."""

import contextlib
import os
import secrets
import uuid
import zlib
from pathlib import Path

import pytest

from cephbench.api.units import GIB, MIB
from cephbench.node.actions import carry_out
from cephbench.node.media.blockdev import SYS_BLOCK, read_attribute
from cephbench.protocol.node.media import Medium, MediumPart, host_folder
from tests.support.disks import FSID, HALVES, LABELS, order, run

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="making loop devices needs root")


def lvm_volume(disk):
    """LVM's label in the second sector, with the checksum that blkid insists on."""
    body = (32).to_bytes(4, "little") + b"LVM2 001" + b"a" * 32
    body = body.ljust(512 - 20, b"\0")
    checksum = zlib.crc32(body, 0xF597A6CF ^ 0xFFFFFFFF) ^ 0xFFFFFFFF
    disk.write(512, b"LABELONE" + (1).to_bytes(8, "little") + checksum.to_bytes(4, "little") + body)


FOREIGN = {
    "a filesystem (ext4)": lambda disk: run("mkfs.ext4", "-q", "-E", "nodiscard,lazy_journal_init", disk.path),
    "swap": lambda disk: run("mkswap", disk.path),
    "a partition table": lambda disk: run("sfdisk", "--no-tell-kernel", disk.path, stdin="label: gpt\n,1M\n"),
    "an LVM physical volume": lvm_volume,
    "a Ceph OSD": lambda disk: disk.label(0, uuid.uuid4()),
    "a Ceph OSD (label at 1 GiB)": lambda disk: disk.label(GIB, uuid.uuid4()),
    "a FileStore journal": lambda disk: disk.write(0, b"\4\0\0\0\x40\0\0\0"),
}


@pytest.mark.parametrize("what", FOREIGN)
def test_a_foreign_signature_is_never_written_over_whenever_it_appears(disks, what):
    disk = disks()
    whole, cut = disk.claim(), disk.claim(HALVES)
    FOREIGN[what](disk)
    before = disk.fingerprint()
    assert disk.inspect().refusal == f"it holds {what}"
    for action, medium in (("prepare", whole), ("prepare", cut), ("release", cut)):
        report = carry_out(order(action, media=[medium]))
        assert not report.wiped
        assert report.problems[0].startswith(f"{disk.path} on n: it holds {what}")
    assert disk.fingerprint() == before


def test_a_device_in_use_is_refused(disks, tmp_path):
    mounted, held, covered = disks(), disks(), disks()
    FOREIGN["a filesystem (ext4)"](mounted)
    with contextlib.ExitStack() as undo:
        (tmp_path / "mnt").mkdir()
        run("mount", mounted.path, tmp_path / "mnt")
        undo.callback(run, "umount", tmp_path / "mnt")
        undo.callback(os.close, os.open(held.path, os.O_RDONLY | os.O_EXCL))
        above = run("losetup", "--find", "--show", covered.path)
        undo.callback(run, "losetup", "--detach", above)
        assert mounted.inspect().refusal == held.inspect().refusal == "it is mounted or in use"
        assert covered.inspect().refusal.startswith(f"it is in use under {above[5:]}")


@pytest.mark.parametrize(
    ("entry", "why"),
    [
        ("/dev/loop*", "not patterns"),
        ("/dev/cephbench-absent", "no such device"),
        ("/dev/null", "not a block device"),
        ("/dev/../tmp", "not under /dev"),
        ("cephbench-absent", "0 devices have this serial"),
    ],
)
def test_an_entry_is_one_block_device(entry, why):
    assert why in carry_out(order("inspect", listed=[entry])).devices[0].refusal


def test_every_label_of_each_device_is_wiped(disks):
    three = [disks(1001 * GIB) for _ in range(3)]
    media = [disk.claim() for disk in three]
    for disk in three:
        for offset in LABELS:
            disk.label(offset, FSID)
    # As another tool's clean-up leaves it: the first label gone, the copies still there.
    three[1].write(0, bytes(MIB))
    assert carry_out(order("release", media=media)).wiped == [medium.name for medium in media]
    assert all(disk.is_all_zeros() for disk in three)


def test_a_device_that_cannot_be_wiped_does_not_keep_the_runs_folder(disks):
    disk, run_id = disks(), secrets.token_hex(5)
    medium = disk.claim()
    FOREIGN["swap"](disk)
    Path(host_folder(run_id)).mkdir()
    assert carry_out(order("release", run_id=run_id, media=[medium])).problems
    assert not Path(host_folder(run_id)).exists()


def test_a_blank_device_is_released_without_a_write(disks):
    disk = disks()
    assert carry_out(order("release", media=[disk.claim()])).wiped
    assert not disk.extents()


def test_partitions_are_made_again_after_a_crash_and_wiped_inside_too(disks):
    disk = disks()
    medium = disk.claim(HALVES)
    for _ in range(2):
        assert not carry_out(order("prepare", media=[medium])).problems
    for number in (1, 2):
        for offset in LABELS[:2]:
            disk.label(offset, FSID, f"{disk.path}p{number}")

    with Path(f"{disk.path}p2").open("rb"):
        assert "is in use" in carry_out(order("release", media=[medium])).problems[0]
    assert carry_out(order("release", media=[medium])).wiped
    assert disk.is_all_zeros()
    assert disk.inspect().refusal is None


@pytest.mark.parametrize(
    ("meddle", "why"),
    [
        (lambda disk: run("mkswap", f"{disk.path}p2"), "it holds swap"),
        (lambda disk: disk.label(GIB, uuid.uuid4(), f"{disk.path}p1"), "it holds a Ceph OSD"),
        (lambda disk: run("sfdisk", "--no-tell-kernel", "--delete", disk.path, "2"), "no longer those"),
    ],
)
def test_what_someone_else_did_under_our_partition_table_is_not_wiped(disks, meddle, why):
    disk = disks()
    medium = disk.claim(HALVES)
    assert not carry_out(order("prepare", media=[medium])).problems
    meddle(disk)
    before = disk.fingerprint()
    assert why in carry_out(order("release", media=[medium])).problems[0]
    assert disk.fingerprint() == before


def test_an_osd_cut_short_in_mkfs_is_ours_only_on_rook(disks):
    disk = disks()
    medium = disk.claim()
    disk.write(0, f"bluestore block device\n{uuid.uuid4()}\n\4\0\0\0main".encode())
    assert not carry_out(order("release", media=[medium])).wiped
    assert carry_out(order("release", media=[medium], unfinished_osds_are_ours=True)).wiped


def test_a_name_that_now_means_another_disk_is_neither_written_nor_wiped(disks):
    claimed, other = disks(), disks()
    medium = claimed.claim(HALVES).replace(path=other.path)
    # Even with our own cluster's label on it.
    other.label(0, FSID)
    before = other.fingerprint()
    for action in ("prepare", "release"):
        assert "that was claimed" in carry_out(order(action, media=[medium])).problems[0]
    assert other.fingerprint() == before


@pytest.mark.parametrize("kind", ["tmpfs", "file", "zram"])
def test_a_made_medium_comes_once_and_goes_whole(kind):
    if kind == "zram" and not Path("/sys/class/zram-control").exists():
        pytest.skip("this kernel has no zram")
    run_id = secrets.token_hex(5)
    medium = Medium(name="data-0", node="n", kind=kind, size=64 * MIB, loop_index=None if kind == "zram" else 900)
    try:
        first, again = (carry_out(order("prepare", run_id=run_id, media=[medium])) for _ in range(2))
        assert first == again
        (made,) = first.media
        assert run("blockdev", "--getsize64", made.path) == str(medium.size)
        # Another run that happens on the same number leaves it alone.
        carry_out(order("release", run_id="another", media=[medium]))
        assert run("blockdev", "--getsize64", made.path) == str(medium.size)
    finally:
        assert not carry_out(order("release", run_id=run_id, media=[medium])).problems
    assert not Path(host_folder(run_id)).exists()
    assert read_attribute(SYS_BLOCK / made.kernel_name / "size") in ("", "0")
    assert kind == "zram" or not Path(made.path).exists()


@pytest.mark.parametrize("partitions", [(), HALVES])
def test_a_raw_write_is_refused_even_over_an_osd_of_our_own(disks, partitions, tmp_path, monkeypatch):
    disk = disks()
    (medium,) = carry_out(order("prepare", media=[disk.claim(partitions)], listed=[disk.path])).media
    part = MediumPart(medium=medium.name, partition=2 if partitions else None)

    def problems(action, name):
        monkeypatch.setattr("cephbench.node.actions.LINKS_DIR", tmp_path)
        return carry_out(order(action, media=[medium], links={name: part})).problems

    assert problems("linkBlank", "blank") == []
    disk.label(partitions[1].offset if partitions else 0, FSID)
    assert problems("link", "for-the-osd") == []
    assert "not written raw" in problems("linkBlank", "refused")[0]
    assert not (tmp_path / "refused").exists()
