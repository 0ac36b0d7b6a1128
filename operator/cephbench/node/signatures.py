"""What a device holds, and whether this run put it there."""

import json
import struct
import uuid
from dataclasses import dataclass

from cephbench.api.units import GIB, KIB
from cephbench.node.blockdev import BlockDevice
from cephbench.protocol.node import Order

# Since Ceph 19 an OSD survives the loss of its first label, so tools that look only there call its disk blank.
LABEL_OFFSETS = (0, GIB, 10 * GIB, 100 * GIB, 1000 * GIB)
LABEL_SIZE = 4 * KIB
_BLUESTORE_MAGIC = b"bluestore block device\n"
# The version and length that open a FileStore journal, which blkid does not know.
_JOURNAL_HEADER = struct.pack("<II", 4, 64)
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


def find_signatures(device: BlockDevice, order: Order) -> list[Signature]:
    head = device.read(0, 2 * LABEL_SIZE)
    listed = json.loads(device.run("wipefs", "--no-act", "--json") or "{}").get("signatures", ())
    types = dict.fromkeys(entry["type"] for entry in listed if entry["type"] != "ceph_bluestore")
    found = [
        Signature(_DESCRIPTIONS.get(kind, f"a filesystem ({kind})"), _is_ours(kind, head, order)) for kind in types
    ]
    if head.startswith(_JOURNAL_HEADER):
        found.append(Signature("a FileStore journal"))
    for offset in LABEL_OFFSETS:
        label = device.read(offset, LABEL_SIZE) if offset < device.size else b""
        if label.startswith(_BLUESTORE_MAGIC):
            where = f" (label at {offset // GIB} GiB)" if offset else ""
            found.append(Signature(f"a Ceph OSD{where}", _label_is_ours(label, order)))
    return list(dict.fromkeys(found))


def _is_ours(kind: str, head: bytes, order: Order) -> bool:
    if kind in _TABLE_TYPES:
        return uuid.UUID(order.table_id).bytes_le in head
    return kind == "xfs" and str(uuid.UUID(bytes=head[32:48])) in order.other_ids


def _label_is_ours(label: bytes, order: Order) -> bool:
    # Rook picks its OSDs' UUIDs itself, and a label gets the cluster's id only as mkfs ends. So a data label
    # with no cluster at all, on a device that was blank when we claimed it, is an OSD of ours that was cut short.
    unfinished = b"ceph_fsid" not in label and b"\4\0\0\0main" in label
    return unfinished or any(own.encode() in label for own in order.other_ids)


def describe(signatures: list[Signature]) -> str:
    return "it holds " + " and ".join(dict.fromkeys(signature.what for signature in signatures))
