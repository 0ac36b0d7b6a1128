"""Looks at the devices that a node lists, and at the run's volumes. It opens nothing for writing."""

import contextlib
import json
import re
from pathlib import Path

from cephbench.node.media.blockdev import SYS_BLOCK, BlockDevice, opened, read_attribute
from cephbench.node.media.signatures import describe, find_signatures
from cephbench.node.tools import DeviceError
from cephbench.protocol.node.media import VOLUMES_DIR, Device, MediaOrder

_LINK_FOLDERS = ("disk/by-id", "disk/by-path", "disk/by-partlabel", "disk/by-partuuid", "mapper")


def inspect(order: MediaOrder) -> list[Device]:
    volumes = [f"{VOLUMES_DIR}/{medium.name}" for medium in order.media if medium.kind == "volume"]
    return [_inspect(entry, order, is_volume=entry in volumes) for entry in (*order.listed, *volumes)]


def _inspect(entry: str, order: MediaOrder, *, is_volume: bool) -> Device:
    found = Device(entry=entry)
    try:
        path = entry if is_volume else locate(entry)
        with opened(path, exclusive=False) as device:
            found = _describe(entry, device)
        with opened(path) as device:
            # The kubelet lays a loop device over every block volume that it hands to a pod, ours included.
            check_blank(device, order, allow_loop_above=is_volume)
    except (DeviceError, OSError) as error:
        return found.replace(refusal=str(error))
    return found


def locate(entry: str) -> str:
    """An entry is one device's path, serial or WWN; never a pattern."""
    if any(character in entry for character in "*?["):
        raise DeviceError("the annotation takes exact paths or serials, not patterns")
    if entry.startswith("/"):
        if not Path(entry).resolve().is_relative_to("/dev"):
            raise DeviceError("it is not under /dev")
        return entry
    serial_files = ("wwid", "device/wwid", "serial", "device/serial")
    # Each path to an NVMe namespace is a hidden disk with the namespace's WWN.
    shown = (disk for disk in SYS_BLOCK.iterdir() if read_attribute(disk / "hidden") != "1")
    disks = [disk.name for disk in shown if entry in (read_attribute(disk / name) for name in serial_files)]
    if len(disks) != 1:
        raise DeviceError(f"{len(disks)} devices have this serial; a path must start with /dev/")
    return f"/dev/{disks[0]}"


def check_blank(device: BlockDevice, order: MediaOrder, *, allow_loop_above: bool) -> None:
    """Nothing counts as ours yet: a run has written to no device before it is inspected."""
    if device.size == 0:
        raise DeviceError("it has no medium")
    if read_attribute(device.sysfs / "ro") == "1":
        raise DeviceError("it is read-only")
    if signatures := find_signatures(device, order):
        raise DeviceError(describe(signatures))
    if device.partitions:
        raise DeviceError("it has partitions")
    if holders := [holder.name for holder in (device.sysfs / "holders").glob("*")]:
        raise DeviceError(f"it is in use by {', '.join(holders)}")
    if not allow_loop_above and (loop := _loop_above(device)):
        raise DeviceError(f"it is in use under {loop}, as the block volume of a pod is")


def _loop_above(device: BlockDevice) -> str | None:
    for bound in SYS_BLOCK.glob("loop*/loop"):
        with contextlib.suppress(DeviceError), opened(f"/dev/{bound.parent.name}", exclusive=False) as other:
            if (backing := other.loop) and backing.device == device.number:
                return bound.parent.name
    return None


def _describe(entry: str, device: BlockDevice) -> Device:
    name, disk = device.sysfs.name, device.disk
    all_links = (link for folder in _LINK_FOLDERS for link in sorted(Path("/dev", folder).glob("*")))
    links = [str(link) for link in all_links if link.is_block_device() and link.stat().st_rdev == device.number]
    by_id = [link for link in links if link.startswith("/dev/disk/by-id")]
    # An NVMe link by model and serial names the controller, and may come to mean another of its namespaces.
    by_id.sort(key=lambda link: not link.endswith(f"/nvme-{device.identity}"))
    transport = _transport(device)
    return Device(
        entry=entry,
        paths=list(dict.fromkeys([*by_id[:1], f"/dev/{name}", *links])),
        kernel_name=name,
        identity=device.identity,
        size=device.size,
        model=read_attribute(disk / "device/model"),
        transport=transport,
        rotational=read_attribute(disk / "queue/rotational") == "1",
        partitionable=not device.is_partition and not name.startswith(("zram", "dm-")),
        shares_controller=_shares_controller(name, transport),
    )


def _shares_controller(name: str, transport: str) -> bool:
    if not (namespace := re.fullmatch(r"(nvme\d+n)\d+", name)):
        return False
    # A target may have namespaces that it shows only to other hosts.
    return "pcie" not in transport.split() or len(list(SYS_BLOCK.glob(f"{namespace[1]}*"))) > 1


def _transport(device: BlockDevice) -> str:
    """Every name that it goes by, as in "nvme pcie"."""
    if device.disk.name.startswith("loop"):
        return "loop"
    (listed,) = json.loads(device.run("lsblk", "--json", "--nodeps", "--output", "TRAN"))["blockdevices"]
    # With native multipath a namespace belongs to a subsystem, which links to each of its controllers.
    files = [device.disk / "device/transport", *sorted(device.disk.glob("device/nvme*/transport"))]
    nvme = "nvme" if device.disk.name.startswith("nvme") else None
    return " ".join(dict.fromkeys(filter(None, (listed["tran"] or nvme, *map(read_attribute, files)))))
