"""Loop devices that a test makes, and orders for the node program."""

import contextlib
import hashlib
import os
import subprocess
import uuid
from pathlib import Path

from cephbench.api.units import GIB, MIB
from cephbench.node.actions import carry_out
from cephbench.node.media.blockdev import SYS_BLOCK
from cephbench.protocol.node.media import MediaOrder, Medium, Partition

FSID, OSD_UUID = str(uuid.UUID(int=1)), str(uuid.UUID(int=2))
LABELS = [0, GIB, 10 * GIB, 100 * GIB, 1000 * GIB]
HALVES = [Partition(number=n + 1, offset=MIB + n * 2 * GIB, size=2 * GIB) for n in range(2)]


def run(*command, stdin=None):
    return subprocess.run(command, input=stdin, check=True, capture_output=True, text=True, timeout=60).stdout.strip()


def order(action, **fields):
    return MediaOrder(
        action=action, table_id=str(uuid.UUID(int=3)), other_ids=[FSID, OSD_UUID], **{"run_id": "test"} | fields
    )


class Disk:
    def __init__(self, file, size):
        self.file = file
        file.touch()
        os.truncate(file, size)
        self.path = run("losetup", "--find", "--show", file)

    def write(self, offset, data, path=None):
        with Path(path or self.path).open("r+b") as device:
            device.seek(offset)
            device.write(data)
            device.flush()
            os.fsync(device.fileno())

    def label(self, offset, fsid, path=None):
        """The parts of a BlueStore label that are read. The end-to-end tests use real ones."""
        self.write(offset, f"bluestore block device\n{uuid.uuid4()}\n\4\0\0\0main ceph_fsid {fsid}".encode(), path)

    def extents(self):
        """Offset → content, of all that was ever written."""
        found, offset = {}, 0
        with self.file.open("rb") as file, contextlib.suppress(OSError):
            os.fsync(file.fileno())
            while True:
                start = os.lseek(file.fileno(), offset, os.SEEK_DATA)
                offset = os.lseek(file.fileno(), start, os.SEEK_HOLE)
                found[start] = os.pread(file.fileno(), offset - start, start)
        return found

    def fingerprint(self):
        sectors_written = (SYS_BLOCK / self.path[5:] / "stat").read_text().split()[6]
        return sectors_written, hashlib.sha256(b"".join(self.extents().values()).replace(b"\0", b"")).hexdigest()

    def is_all_zeros(self):
        return not any(data.strip(b"\0") for data in self.extents().values())

    def inspect(self):
        (device,) = carry_out(order("inspect", listed=[self.path])).devices
        return device

    def claim(self, partitions=()):
        device = self.inspect()
        assert device.refusal is None
        identified = {"path": self.path, "identity": device.identity, "size": device.size}
        return Medium(name=self.file.name, node="n", kind="device", partitions=list(partitions), **identified)


@contextlib.contextmanager
def disk_maker(folder):
    made = []

    def make(size=5 * GIB):
        made.append(Disk(folder / f"disk{len(made)}", size))
        return made[-1]

    try:
        yield make
    finally:
        for disk in made:
            subprocess.run(["partx", "--delete", disk.path], capture_output=True, check=False)
            run("losetup", "--detach", disk.path)
