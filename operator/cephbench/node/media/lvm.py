"""Logical volumes: one volume group on each medium, with its LVs on the very bytes that partitions would have."""

import contextlib
import json
import os
import re
import tempfile
import time
import uuid
from pathlib import Path

from cephbench.api.base import Json
from cephbench.api.units import MIB
from cephbench.node.media import mapper
from cephbench.node.media.blockdev import BlockDevice, ensure_device_file
from cephbench.node.tools import DeviceError, run_tool
from cephbench.protocol.node.media import MediaOrder, Medium, Partition

_ENVIRONMENT = mapper.ENVIRONMENT | {"LVM_SUPPRESS_FD_WARNINGS": "1"}
_CONFIG = """
devices {{ types = ["{driver}", 1] scan_lvs = 1 hints = "none" obtain_device_list_from_udev = 0 }}
global {{ locking_dir = "{folder}" activation = {activation} }}
activation {{ udev_sync = 0 udev_rules = 0 monitoring = 0 }}
backup {{ backup = 0 archive = 0 }}
"""
_TRIES = 5


def group_name(medium: Medium, order: MediaOrder) -> str:
    """The name has no dash, which device-mapper would double."""
    return f"cephbench_{order.run_id}_{medium.name}".replace("-", "_")


def physical_volume_id(medium: Medium, order: MediaOrder) -> str:
    """It is in the first thing that LVM writes, and marks the device as ours from then on."""
    return uuid.uuid5(uuid.UUID(order.table_id), medium.name).hex


def _volume_name(extent: Partition) -> str:
    return f"lv{extent.number}"


def _mapped_name(extent: Partition, medium: Medium, order: MediaOrder) -> str:
    return f"{group_name(medium, order)}-{_volume_name(extent)}"


def _driver(device: BlockDevice) -> str:
    """LVM passes over the disks of a driver that it has not heard of, unless it is told the name."""
    listed = Path("/proc/devices").read_text().partition("Block devices:")[2]
    return str(dict(re.findall(r"(\d+) ([\w-]+)", listed)).get(str(os.major(device.number)), "blkext"))


def _lvm(device: BlockDevice, command: str, *arguments: str, activates: bool = False) -> str:
    """LVM sees this device alone, and none of the node's settings. While it is open, no other can take its number."""
    only = ("--devices", ensure_device_file(device.sysfs.name))
    for tries_left in reversed(range(_TRIES)):
        with tempfile.TemporaryDirectory() as folder:
            config = _CONFIG.format(driver=_driver(device), folder=folder, activation=int(activates))
            Path(folder, "lvm.conf").write_text(config)
            try:
                return run_tool(command, *only, *arguments, env=_ENVIRONMENT | {"LVM_SYSTEM_DIR": folder})
            except DeviceError as error:
                if not (tries_left and mapper.BUSY.search(str(error))):
                    raise
        time.sleep(0.3)
    raise AssertionError


def write_group(device: BlockDevice, medium: Medium, order: MediaOrder) -> None:
    """Nothing is forced, so LVM itself refuses a device with any signature."""
    path, group = ensure_device_file(device.sysfs.name), group_name(medium, order)
    identified = ("--uuid", physical_volume_id(medium, order), "--norestorefile")
    _lvm(device, "pvcreate", *identified, "--dataalignment", "1m", "--dataalignmentoffset", "0", path)
    # The node's own LVM is not to activate it, now or after a reboot.
    _lvm(device, "vgcreate", "--physicalextentsize", "1m", "--setautoactivation", "n", group, path)
    for extent in medium.partitions:
        first, count = extent.offset // MIB - 1, extent.size // MIB
        untouched = ("--activate", "n", "--zero", "n", "--wipesignatures", "n")
        where = ("--extents", str(count), group, f"{path}:{first}+{count}")
        _lvm(device, "lvcreate", *untouched, "--name", _volume_name(extent), *where)


def activate(device: BlockDevice, medium: Medium, order: MediaOrder) -> list[str]:
    """The kernel's names for the LVs."""
    mapper.load()
    _lvm(device, "vgchange", "--activate", "y", group_name(medium, order), activates=True)
    return [find_volume(device, extent, medium, order) for extent in medium.partitions]


def find_volume(device: BlockDevice, extent: Partition, medium: Medium, order: MediaOrder) -> str:
    """The volume's kernel name, if by the kernel's own table it maps these bytes of this device and no others."""
    name = _mapped_name(extent, medium, order)
    below = f"{os.major(device.number)}:{os.minor(device.number)}"
    wanted = f"0 {extent.size // 512} linear {below} {extent.offset // 512}"
    found = mapper.mapped().get(name)
    if not found or mapper.dmsetup("table", name).strip() != wanted:
        raise DeviceError(f"its logical volume {name} is not where it was made")
    return found


def segments(device: BlockDevice, columns: str) -> list[Json]:
    """A row for each stretch of the physical volume, used or free, with sizes in bytes."""
    in_bytes = ("--units", "b", "--nosuffix")
    listed = _lvm(device, "pvs", "--segments", "--reportformat", "json", *in_bytes, "--options", columns)
    return list(next(iter(json.loads(listed)["report"][0].values())))


def check_group(device: BlockDevice, medium: Medium, order: MediaOrder) -> None:
    """Raises if our physical volume has come to hold more than we made. It may hold less, after a crash."""
    columns = "vg_name,pv_count,pe_start,vg_extent_size,lv_name,pvseg_start,pvseg_size"
    ours = {(_volume_name(extent), extent.offset, extent.size) for extent in medium.partitions}
    for row in segments(device, columns):
        if row["vg_name"] not in ("", "[unknown]", group_name(medium, order)) or int(row["pv_count"] or 0) > 1:
            raise DeviceError("its volume group is no longer the one that this run made")
        if row["lv_name"]:
            start, size = (int(row[key]) * int(row["vg_extent_size"]) for key in ("pvseg_start", "pvseg_size"))
            if (row["lv_name"], int(row["pe_start"]) + start, size) not in ours:
                raise DeviceError("its logical volumes are no longer those that this run made")


def deactivate(medium: Medium, order: MediaOrder) -> None:
    """Goes by exact names, which hold the run's id."""
    if not medium.lvm:
        return
    links = Path("/dev", group_name(medium, order))
    for extent in medium.partitions:
        mapper.remove(_mapped_name(extent, medium, order), "logical volume")
        (links / _volume_name(extent)).unlink(missing_ok=True)
    with contextlib.suppress(OSError):
        links.rmdir()
