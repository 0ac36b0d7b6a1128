"""Encrypted OSDs, and what can go wrong around their mappings."""

import json
import os
import re
from pathlib import Path

import pytest

from cephbench.api.units import MIB
from cephbench.node.actions import carry_out
from cephbench.node.media import mapper
from cephbench.protocol.node.media import MediumPart
from tests.support.disks import order
from tests.support.guest import SCRATCH, sh
from tests.support.guest.node_program import HALVES, claimed, done, dying_after, inspected
from tests.support.lab import succeeded

MARK = b"in the clear " * 300
OURS = "find /dev -name 'cephbench*'; find /sys/block -name 'dm-*'"


@pytest.mark.parametrize("layout", [{}, {"partitions": HALVES}, {"partitions": HALVES, "lvm": True}], ids=len)
def test_mappings_come_and_go_whatever_is_cut_short(tmp_path, monkeypatch, layout):
    monkeypatch.setattr("cephbench.node.actions.LINKS_DIR", tmp_path)
    medium = claimed(SCRATCH[0], encrypted=True, **layout)
    with dying_after(mapper, "dmsetup"):
        done("prepare", [medium])
    (medium,) = done("prepare", [medium]).media
    assert len(medium.encrypted_devices) == len(medium.parts)
    part = MediumPart(medium=medium.name, partition=medium.parts[-1])
    done("linkBlank", [medium], links={"raw": part})
    done("link", [medium], links={"data": part})
    link = tmp_path / "data"
    assert link.resolve().name == medium.encrypted_devices[-1]

    with link.open("r+b", buffering=0) as device:
        assert device.seek(0, os.SEEK_END) == medium.usable(HALVES[1].size if layout else medium.size)
        os.pwrite(device.fileno(), MARK, 0)
        os.fsync(device.fileno())
        assert "is in use" in carry_out(order("release", media=[medium])).problems[0]
    start = (HALVES[1].offset if layout else 0) // MIB
    sh(f"dd if={SCRATCH[0]} of={tmp_path}/below iflag=direct bs=1M skip={start} count=2")
    below = (tmp_path / "below").read_bytes()
    assert MARK[:13] not in below
    assert (any(below[:MIB]), len(set(below[MIB : MIB + len(MARK)]))) == (False, 256)

    sh("udevadm settle")
    with dying_after(mapper, "dmsetup"):
        done("release", [medium])
    assert done("release", [medium]).wiped
    assert sh(OURS) == ""
    assert inspected(SCRATCH[0])[0].refusal is None


def test_a_mapping_of_someone_else_stays_open_even_under_our_name():
    medium, name = claimed(SCRATCH[0], encrypted=True), "cephbench_test_device_0_crypt"
    sh(f"dmsetup create {name} --table '0 2048 crypt aes-xts-plain64 {os.urandom(64).hex()} 0 {SCRATCH[1]} 0'")
    try:
        before = sh(f"dmsetup table --showkeys {name}")
        (problem,) = carry_out(order("prepare", media=[medium])).problems
        assert "cannot be encrypted" in problem
        assert not re.search("[0-9a-f]{64}", problem)
        assert done("release", [medium]).wiped
        assert sh(f"dmsetup table --showkeys {name}") == before
    finally:
        sh(f"udevadm settle; dmsetup remove {name}")


def test_an_osd_and_its_db_are_encrypted_and_no_key_is_kept(guest):
    guest.list_scratch(SCRATCH[1])
    osds = {"encrypted": True, "metadata": {"size": "1Gi"}}
    ended = guest.run("encrypted", cluster={"osds": osds}, keepCluster={"when": "Always"})
    status = succeeded(ended)
    print(status["cluster"], status["results"], sh("dmsetup table"))
    assert status["cluster"]["encrypted"] is True
    assert status["results"][0]["writeAmplification"] > 0.9

    keys = re.findall(r"crypt aes-xts-plain64 ([0-9a-f]{128}) ", sh("dmsetup table --showkeys"))
    assert len(set(keys)) == 2
    kept = json.dumps(list(guest.store.objects.values())) + guest.logs(lines=10**6) + sh("dmesg")
    assert not [key for key in keys if key[:32] in kept]
    for name in ("data", "metadata"):
        inside = Path(guest.exec("osd-0", f"readlink /media/{name}")).name
        (below,) = Path("/sys/block", inside, "slaves").iterdir()
        labels = [sh(f"head -c 2M /dev/{each} | grep -ac 'bluestore block' || true") for each in (inside, below.name)]
        assert [count != "0" for count in labels] == [True, False]

    guest.delete("encrypted")
    assert sh(f"wipefs --no-act {SCRATCH[1]}; {OURS}") == ""
