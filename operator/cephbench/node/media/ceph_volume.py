"""What Rook's ceph-volume stacks on a medium to encrypt it: a volume group, one logical volume, and LUKS.

ceph-volume picks all the names, so they are found by going up from the medium, and never by a pattern or an OSD's id.
"""

import contextlib
import re
from pathlib import Path

from cephbench.api.base import Json
from cephbench.node.media import lvm, mapper
from cephbench.node.media.blockdev import BlockDevice, opened, read_attribute
from cephbench.node.tools import DeviceError
from cephbench.protocol.node.media import MediaOrder, Medium

_UUID = "[0-9a-f-]{36}"


def _own_segments(device: BlockDevice, order: MediaOrder) -> list[Json]:
    """Empty unless all of the device's volume group is this run's."""
    if not order.rook_encrypts:
        return []
    rows = lvm.segments(device, "vg_name,vg_uuid,pv_count,lv_name,lv_uuid,lv_tags")
    return rows if all(_is_own_segment(row, order) for row in rows) else []


def _is_own_segment(row: Json, order: MediaOrder) -> bool:
    if not re.fullmatch(f"ceph-{_UUID}", row["vg_name"]) or row["pv_count"] != "1":
        return False
    if not row["lv_name"]:
        return True
    # A volume gets its cluster's id a moment after it is made, and before anything is written to it.
    clusters = set(re.findall(r"ceph\.cluster_fsid=([^,]*)", row["lv_tags"])) - {"null"}
    return bool(re.fullmatch(f"osd-block-{_UUID}", row["lv_name"])) and clusters <= set(order.other_ids)


def is_ours(device: BlockDevice, order: MediaOrder) -> bool:
    return bool(_own_segments(device, order))


def close(medium: Medium, order: MediaOrder) -> None:
    """It writes to no disk. Whatever it leaves mapped keeps the medium busy, and so from being wiped."""
    if not (order.rook_encrypts and medium.path and Path(medium.path).exists()):
        return
    with contextlib.ExitStack() as held:
        try:
            device = held.enter_context(opened(medium.path, exclusive=False))
        except DeviceError:
            return
        volumes = list(device.sysfs.glob("holders/*"))
        if not volumes or device.identity != medium.identity:
            return
        for row in _own_segments(device, order):
            wanted = "LVM-" + (row["vg_uuid"] + row["lv_uuid"]).replace("-", "")
            for volume in [each for each in volumes if read_attribute(each / "dm/uuid") == wanted]:
                _close_volume(volume, row)


def _close_volume(volume: Path, row: Json) -> None:
    # ceph-volume names the mapping after the volume's UUID.
    if any(read_attribute(above / "dm/name") == row["lv_uuid"] for above in volume.glob("holders/*")):
        mapper.remove(row["lv_uuid"], "encrypted device")
    mapper.remove(read_attribute(volume / "dm/name"), "logical volume")
    Path("/dev", row["vg_name"], row["lv_name"]).unlink(missing_ok=True)
    with contextlib.suppress(OSError):
        Path("/dev", row["vg_name"]).rmdir()
