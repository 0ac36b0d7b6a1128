"""What a device holds, and whether this run put it there."""

import json
import struct
import uuid
from dataclasses import dataclass

from cephbench.api.units import GIB, KIB
from cephbench.node.media import ceph_volume
from cephbench.node.media.blockdev import BlockDevice
from cephbench.node.media.lvm import physical_volume_id
from cephbench.protocol.node.media import MediaOrder, Partition

# Since Ceph 19 an OSD survives the loss of its first label, so tools that look only there call its disk blank.
LABEL_OFFSETS = (0, GIB, 10 * GIB, 100 * GIB, 1000 * GIB)
LABEL_SIZE = 4 * KIB
_BLUESTORE_MAGIC = b"bluestore block device\n"
# The version and length that open a FileStore journal, which blkid does not know.
_JOURNAL_HEADER = struct.pack("<II", 4, 64)
_LVM_LABEL_END = 2 * KIB
# Where the UUID lies in each file system's superblock.
_UUID_OFFSETS = {"xfs": 32, "ext4": KIB + 104, "btrfs": 64 * KIB + 32}
_TABLE_TYPES = ("gpt", "PMBR")
_DESCRIPTIONS = {
    **dict.fromkeys((*_TABLE_TYPES, "dos"), "a partition table"),
    "LVM2_member": "an LVM physical volume",
    "linux_raid_member": "a RAID member",
    "crypto_LUKS": "a LUKS volume",
    "swap": "swap",
}


@dataclass(frozen=True)
class Signature:
    what: str
    ours: bool = False


def find_signatures(device: BlockDevice, order: MediaOrder) -> list[Signature]:
    listed = json.loads(device.run("wipefs", "--no-act", "--json") or "{}").get("signatures", ())
    return _signatures(device, Partition(number=0, offset=0, size=device.size), [e["type"] for e in listed], order)


def find_in_partition(device: BlockDevice, partition: Partition, order: MediaOrder) -> list[Signature]:
    """Looks through the whole device, which is the one that is open and was checked."""
    where = ("--offset", str(partition.offset), "--size", str(partition.size))
    tags = ("--match-tag", "TYPE", "--match-tag", "PTTYPE", "--output", "value")
    return _signatures(device, partition, device.run("blkid", "--probe", *where, *tags, fine=(0, 2)).split(), order)


def _signatures(device: BlockDevice, extent: Partition, types: list[str], order: MediaOrder) -> list[Signature]:
    head = device.read(extent.offset, 68 * KIB)
    known = {kind: _DESCRIPTIONS.get(kind, f"a filesystem ({kind})") for kind in types if kind != "ceph_bluestore"}
    found = [Signature(what, _is_ours(kind, head, order)) for kind, what in known.items()]
    if list(known) == ["LVM2_member"] and not extent.offset and ceph_volume.is_ours(device, order):
        found = [Signature(known["LVM2_member"], ours=True)]
    if head.startswith(_JOURNAL_HEADER):
        found.append(Signature("a FileStore journal", str(uuid.UUID(bytes=head[16:32])) in order.other_ids))
    for offset in LABEL_OFFSETS:
        label = device.read(extent.offset + offset, LABEL_SIZE) if offset < extent.size else b""
        if label.startswith(_BLUESTORE_MAGIC):
            where = f" (label at {offset // GIB} GiB)" if offset else ""
            found.append(Signature(f"a Ceph OSD{where}", _label_is_ours(label, order)))
    return list(dict.fromkeys(found))


def _is_ours(kind: str, head: bytes, order: MediaOrder) -> bool:
    if kind in _TABLE_TYPES:
        return uuid.UUID(order.table_id).bytes_le in head[: 2 * LABEL_SIZE]
    if kind == "LVM2_member":
        return any(physical_volume_id(m, order).encode() in head[:_LVM_LABEL_END] for m in order.media if m.lvm)
    at = _UUID_OFFSETS.get(kind)
    return at is not None and str(uuid.UUID(bytes=head[at : at + 16])) in order.other_ids


def _label_is_ours(label: bytes, order: MediaOrder) -> bool:
    unfinished = b"ceph_fsid" not in label and b"\4\0\0\0main" in label
    return (unfinished and order.unfinished_osds_are_ours) or any(own.encode() in label for own in order.other_ids)


def describe(signatures: list[Signature]) -> str:
    return "it holds " + " and ".join(dict.fromkeys(signature.what for signature in signatures))
