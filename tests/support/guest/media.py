"""Other people's storage in the guest: a volume group, and an NVMe target on loopback."""

import contextlib
import uuid
from dataclasses import dataclass
from pathlib import Path

from tests.support.guest.shell import sh

_NQN = "nqn.2014-08.io.cephbench:test"
_TARGET = "/sys/kernel/config/nvmet"
_SECOND_NAMESPACE = "/var/tmp/second-namespace"


@contextlib.contextmanager
def foreign_group(disk):
    """An active volume group with an osd.0, tagged as ceph-volume does. Yields a check that nothing has touched it."""
    sh(f"""vgcreate ceph-theirs {disk}
        lvcreate --yes --size 16m --name osd-block-0 --addtag ceph.osd_id=0 ceph-theirs
        head -c 1M /dev/urandom | dd of=/dev/ceph-theirs/osd-block-0 conv=fsync; udevadm settle""")
    counters = Path("/sys/class/block", Path(disk).resolve().name, "stat")

    def state():
        table = sh("dmsetup table ceph--theirs-osd--block--0; cksum </dev/ceph-theirs/osd-block-0")
        return table, counters.read_text().split()[6]

    before = state()
    try:
        yield lambda: state() == before
    finally:
        sh(f"vgremove --yes ceph-theirs; pvremove {disk}; dd if=/dev/zero of={disk} bs=1M count=20 conv=fsync")


@dataclass(frozen=True)
class Target:
    serial: str
    # Of its two namespaces.
    wwids: list[str]

    def connect(self):
        """By two paths."""
        for port in (4420, 4421):
            sh(f"nvme connect --transport tcp --traddr 127.0.0.1 --trsvcid {port} --nqn {_NQN}")
        there = " && ".join(f"test -e /dev/disk/by-id/nvme-{wwid}" for wwid in self.wwids)
        sh(f"timeout 60 sh -c 'until {there}; do sleep 0.5; done'; udevadm settle")

    def disconnect(self):
        sh(f"nvme disconnect --nqn {_NQN}; udevadm settle")


@contextlib.contextmanager
def nvme_over_tcp(disk):
    ids, subsystem = [uuid.uuid4(), uuid.uuid4()], f"{_TARGET}/subsystems/{_NQN}"
    target = Target("cephbench0", [f"uuid.{each}" for each in ids])
    sh(f"""modprobe -a nvmet_tcp nvme_tcp
        mountpoint -q /sys/kernel/config || mount -t configfs none /sys/kernel/config
        truncate -s 64M {_SECOND_NAMESPACE}
        mkdir {subsystem}; cd {subsystem}; echo 1 >attr_allow_any_host; echo {target.serial} >attr_serial""")
    for number, (path, own) in enumerate(zip((disk, _SECOND_NAMESPACE), ids, strict=True), 1):
        sh(f"""mkdir {subsystem}/namespaces/{number}; cd {subsystem}/namespaces/{number}
            printf {path} >device_path; printf {own} >device_uuid; echo 1 >enable
            mkdir {_TARGET}/ports/{number}; cd {_TARGET}/ports/{number}
            echo tcp >addr_trtype; echo ipv4 >addr_adrfam; echo 127.0.0.1 >addr_traddr
            echo {4419 + number} >addr_trsvcid; ln -s {subsystem} subsystems/""")
    try:
        target.connect()
        yield target
    finally:
        target.disconnect()
        sh(f"""rm {_TARGET}/ports/[12]/subsystems/{_NQN} {_SECOND_NAMESPACE}
            rmdir {_TARGET}/ports/[12] {subsystem}/namespaces/[12] {subsystem}""")
