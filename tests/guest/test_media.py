"""Whole runs on logical volumes, on brd and on NVMe over TCP."""

from pathlib import Path

from tests.support.guest import SCRATCH, sh
from tests.support.guest.media import foreign_group, nvme_over_tcp
from tests.support.lab import stalled, succeeded

KEEP = {"when": "Always"}


def device_of_the_osd(guest):
    return guest.exec("osd-0", "readlink /media/data").removeprefix("/dev/")


def test_an_osd_runs_on_a_logical_volume_on_brd_with_its_db_on_nvme(guest):
    with nvme_over_tcp(SCRATCH[1]) as target:
        guest.list_scratch(SCRATCH[0], target.wwids[0])
        osds = {
            "layout": "LVM",
            "memory": {"driver": "brd"},
            "metadata": {"match": {"transport": "tcp"}, "size": "1Gi"},
        }
        status = succeeded(guest.run("stacked", cluster={"osds": osds}))
        print(status["devices"], status["results"], status["teardown"])
        assert status["teardown"]["devicesWiped"] == 1
        assert sh(f"wipefs --no-act {status['devices'][0]['path']}; find /dev -name 'cephbench*'") == ""
        assert not Path("/sys/module/brd").exists()
        guest.assert_nothing_left()
    # Only the logical volume counts what is written to brd.
    assert status["results"][0]["writeAmplification"] > 0.9


def test_an_osd_and_the_baseline_run_on_a_logical_volume_beside_a_foreign_group(guest):
    with foreign_group(SCRATCH[0]) as untouched, nvme_over_tcp(SCRATCH[1]) as target:
        guest.list_scratch(SCRATCH[0], target.wwids[0])
        osds = {"layout": "LVM", "devices": {"ssd": {}}}
        test = {"operation": "seqWrite", "blockSize": "64Ki", "concurrency": 1}
        baseline = {"disk": {"scopes": ["Device"], "duration": "5s", "tests": [test]}}
        guest.start("lvm", cluster={"osds": osds}, baseline=baseline, keepCluster=KEEP)

        def ours():
            return [disk for disk in Path("/sys/block").glob("dm-*") if "cephbench" in (disk / "dm/name").read_text()]

        guest.until("lvm", lambda _: any(name.startswith("osd-") for name in started(guest)), "the OSD")
        raw = [int((disk / "stat").read_text().split()[6]) * 512 for disk in ours()]
        status = succeeded(guest.finished("lvm"))
        print(raw, status["baseline"], status["results"])
        assert [device_of_the_osd(guest)] == [disk.name for disk in ours()]

        guest.delete("lvm")
        assert sh(f"wipefs --no-act {status['devices'][0]['path']}; find /dev -name 'cephbench*'") == ""
        assert not ours()
        assert untouched()
        guest.assert_nothing_left()
    # The baseline's: the OSD's pod had only just been made.
    assert [written > 2**20 for written in raw] == [True]
    assert status["baseline"]["devices"][0]["bytesPerSecond"] > 0
    assert status["results"][0]["writeAmplification"] > 0.9


def started(guest):
    return [pod.ref.name for pod in guest.kubelet.pods.values()]


def test_an_osd_runs_on_brd_which_is_unloaded_afterwards(guest):
    status = succeeded(guest.run("brd", cluster={"osds": {"memory": {"driver": "brd"}}}, keepCluster=KEEP))
    print(status["results"])
    assert device_of_the_osd(guest) == "ram0"
    assert status["results"][0]["bytesPerSecond"] > 0
    # The kernel counts no I/O on brd.
    assert "writeAmplification" not in status["results"][0]
    guest.delete("brd")
    assert not Path("/sys/module/brd").exists()


def test_a_brd_that_is_loaded_is_named_and_left_alone(guest):
    sh("modprobe brd rd_nr=1 rd_size=1048576; echo theirs >/dev/ram0")
    try:
        reason, message = stalled(guest.run("taken", cluster={"osds": {"memory": {"driver": "brd"}}}))
        assert (reason, sh("head -c 6 /dev/ram0")) == ("NodeUnable", "theirs")
        assert "a lacks a brd that can be loaded (it is loaded already" in message
        guest.assert_nothing_left()
    finally:
        sh("rmmod brd")


def test_an_osd_runs_on_an_nvme_namespace_over_tcp(guest):
    with nvme_over_tcp(SCRATCH[1]) as target:
        guest.list_scratch(SCRATCH[0], target.wwids[0])
        osds = {"devices": {"remote": {"match": {"transport": "tcp"}}}}
        status = succeeded(guest.run("fabric", cluster={"osds": osds}))
        print(status["devices"], status["results"])
        assert [device["path"] for device in status["devices"]] == [f"/dev/disk/by-id/nvme-{target.wwids[0]}"]
        assert status["teardown"]["devicesWiped"] == 1
        # From the target's side, at two of BlueStore's labels.
        for mebibyte in (0, 1024):
            assert sh(f"dd if={SCRATCH[1]} iflag=direct bs=1M skip={mebibyte} count=1 | tr -d '\\0' | wc -c") == "0"
        guest.assert_nothing_left()
    assert status["results"][0]["writeAmplification"] > 0.9
