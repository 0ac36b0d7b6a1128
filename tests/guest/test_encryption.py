"""Encrypted OSDs, and what can go wrong around their mappings."""

import asyncio
import json
import os
import re
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from cephbench.api.units import MIB
from cephbench.conductor.ceph.commands import connect
from cephbench.conductor.ceph.osds import read_osds
from cephbench.conductor.runtime.waiting import Wait
from cephbench.conductor.setup.readiness import is_on_luks
from cephbench.librados.client import Credentials
from cephbench.logs.redaction import redacted
from cephbench.node.actions import carry_out
from cephbench.node.media import mapper
from cephbench.protocol.node.media import MediumPart
from tests.support.ceph import loopback_ceph, wait_until
from tests.support.disks import order
from tests.support.guest import SCRATCH, sh
from tests.support.guest.media import foreign_group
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


def test_flash_with_large_sectors_gets_the_options_that_ceph_volume_would_give_it():
    loop = sh("truncate -s 64M /dev/shm/large; losetup --find --show --sector-size 4096 /dev/shm/large; udevadm settle")
    try:
        media = done("prepare", [claimed(loop, encrypted=True)]).media
        options = sh("dmsetup table --target crypt").split()[-4:]
        assert done("release", media).wiped
    finally:
        sh(f"losetup --detach {loop}; rm /dev/shm/large")
    assert options == ["allow_discards", "no_read_workqueue", "no_write_workqueue", "sector_size:4096"]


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


async def read_back(ceph):
    """Whether each OSD counts as encrypted, and whether it would under another UUID."""
    commands = await connect(Credentials(ceph.conf, "admin"), Wait(120, "ClusterLost"))
    (osd,) = (await read_osds(commands)).values()
    return [await is_on_luks(commands, each) for each in (osd, replace(osd, state={"uuid": "another"}))]


def test_what_rook_has_ceph_volume_build_is_read_back_and_wiped_beside_a_foreign_group():
    """The guest has no Rook. These are the commands of Rook 1.20.6 for encryptedDevice."""
    medium = claimed(SCRATCH[0])
    with foreign_group(SCRATCH[1]) as untouched:
        with loopback_ceph([]) as ceph:
            sh(f"""mkdir -p /etc/ceph /var/lib/ceph/bootstrap-osd
                printf '[global]\\nfsid = {ceph.fsid}\\nosd_mclock_skip_benchmark = true\\n' >/etc/ceph/ceph.conf
                printf 'public_addr = 127.0.0.1\\n' >>/etc/ceph/ceph.conf
                grep mon_host {ceph.conf} >>/etc/ceph/ceph.conf
                ceph -c {ceph.conf} auth get-or-create client.bootstrap-osd mon 'allow profile bootstrap-osd' \\
                  >/var/lib/ceph/bootstrap-osd/ceph.keyring""")
            batch = f"lvm batch --prepare --bluestore --yes --dmcrypt --osds-per-device 1 {Path(SCRATCH[0]).resolve()}"
            said = sh(f"ceph-volume --log-path /tmp {batch} 2>&1", seconds=1200)
            (uuid,) = (osd["uuid"] for osd in ceph.ceph("osd", "dump")["osds"])
            said += sh(f"ceph-volume --log-path /tmp lvm activate --no-systemd --bluestore 0 {uuid} 2>&1", seconds=900)
            with subprocess.Popen(["ceph-osd", "-f", "-i", "0"], cwd="/") as osd:
                try:
                    wait_until(lambda: ceph.ceph("osd", "stat")["num_up_osds"], "the OSD", 600)
                    assert asyncio.run(read_back(ceph)) == [True, False]
                finally:
                    osd.kill()
            key = sh(f"ceph -c {ceph.conf} config-key get dm-crypt/osd/{uuid}/luks")
            assert key[:20] not in redacted(f"{said} {Path('/tmp/ceph-volume.log').read_text()} {key}")
        sh("umount /var/lib/ceph/osd/ceph-0; rm -r /etc/ceph/ceph.conf /var/lib/ceph/osd/ceph-0; udevadm settle")

        of_another = order("release", media=[medium], rook_encrypts=True)
        mapped = mapper.mapped()
        assert "in use" in carry_out(of_another).problems[0]
        assert mapper.mapped() == mapped
        own = of_another.replace(other_ids=[ceph.fsid])
        with dying_after(mapper, "dmsetup"):
            carry_out(own)
        assert carry_out(own).wiped == carry_out(own).wiped == [medium.name]
        assert list(mapper.mapped()) == ["ceph--theirs-osd--block--0"]
        assert untouched()
    assert sh(f"blkid --probe --offset {MIB} {SCRATCH[0]} || true; find /dev -name 'ceph-*'") == ""
    assert inspected(SCRATCH[0])[0].refusal is None
