"""The devices that a run makes for itself: loop devices over RAM or a file, brd and zram."""

import contextlib
import errno
import fcntl
import os
import struct
from pathlib import Path

from cephbench.node.media import blockdev, brd, partitions
from cephbench.node.media.attached import begin_dividing, unmap
from cephbench.node.media.blockdev import SYS_BLOCK, drop_device_file, ensure_device_file, opened, read_attribute
from cephbench.node.tools import DeviceError
from cephbench.protocol.node.media import MediaOrder, Medium, host_folder

_LOOP_CLR_FD, _LOOP_CONFIGURE, _LOOP_CTL_ADD, _LOOP_CTL_REMOVE = 0x4C01, 0x4C0A, 0x4C80, 0x4C81
_DIRECT_IO = 16
_ZRAM_CONTROL = Path("/sys/class/zram-control")


def make(medium: Medium, order: MediaOrder) -> Medium:
    kernel_name = {"brd": brd.make, "zram": _make_zram}.get(medium.kind, _make_loop)(medium, order)
    path = ensure_device_file(kernel_name)
    with opened(path, write=True) as device:
        if medium.partitions:
            begin_dividing(device, medium, order)
        return medium.replace(path=path, kernel_name=kernel_name, identity=device.identity)


def remove(medium: Medium, order: MediaOrder) -> None:
    unmap(medium, order)
    {"brd": brd.remove, "zram": _remove_zram}.get(medium.kind, _remove_loop)(medium, order)


def _own_file(medium: Medium, order: MediaOrder) -> Path:
    return Path(host_folder(order.run_id), medium.name)


def _backing_name(medium: Medium, order: MediaOrder) -> str:
    """Stored in the loop device as it is attached, which is how it is known to be ours."""
    return f"cephbench-{order.run_id}-{medium.name}"


def _is_own_loop(device: blockdev.BlockDevice, medium: Medium, order: MediaOrder) -> bool:
    return (backing := device.loop) is not None and backing.name == _backing_name(medium, order)


def _loop_control(request: int, medium: Medium) -> None:
    with Path("/dev/loop-control").open("rb") as control:
        fcntl.ioctl(control, request, medium.loop_index or 0)


def _open_backing(medium: Medium, order: MediaOrder) -> int:
    if medium.kind == "tmpfs":
        # A file in tmpfs with no path: it needs no mount, and its RAM is freed with the loop device.
        backing = os.memfd_create(_backing_name(medium, order))
        os.ftruncate(backing, medium.size)
        return backing
    path = _own_file(medium, order)
    path.parent.mkdir(exist_ok=True)
    backing = os.open(path, os.O_RDWR | os.O_CREAT | os.O_DIRECT | os.O_NOFOLLOW, 0o600)
    os.posix_fallocate(backing, 0, medium.size)
    return backing


def _make_loop(medium: Medium, order: MediaOrder) -> str:
    name = f"loop{medium.loop_index}"
    with contextlib.suppress(FileExistsError):
        _loop_control(_LOOP_CTL_ADD, medium)
    with opened(ensure_device_file(name), write=True, exclusive=False) as device:
        if device.loop and not _is_own_loop(device, medium, order):
            raise DeviceError(f"{name} is someone else's; apply the benchmark again, and it will pick another")
        if not device.loop:
            backing = _open_backing(medium, order)
            flags = _DIRECT_IO if medium.kind == "file" else 0
            info = blockdev.LOOP_INFO.pack(*[0] * 8, flags, _backing_name(medium, order).encode())
            fcntl.ioctl(device.descriptor, _LOOP_CONFIGURE, struct.pack("II", backing, 0) + info + bytes(64))
            os.close(backing)
        if medium.kind == "file" and read_attribute(device.sysfs / "loop/dio") != "1":
            raise DeviceError("the node's filesystem does no direct I/O, so its page cache would be measured")
    return name


def _remove_loop(medium: Medium, order: MediaOrder) -> None:
    name = f"loop{medium.loop_index}"
    if (SYS_BLOCK / name / "loop").exists():
        path = ensure_device_file(name)
        with opened(path, exclusive=False) as device:
            if not _is_own_loop(device, medium, order):
                return
        with opened(path, write=True) as device:
            partitions.forget_partitions(device)
            fcntl.ioctl(device.descriptor, _LOOP_CLR_FD)
    try:
        _loop_control(_LOOP_CTL_REMOVE, medium)
    except OSError as error:
        if error.errno != errno.ENODEV:
            raise DeviceError(f"{name} is still open") from error
    drop_device_file(name)


def _zram_identity(name: str) -> str:
    with opened(ensure_device_file(name), exclusive=False) as device:
        return f"{device.identity}:{device.size}"


def _own_zram(medium: Medium, order: MediaOrder) -> tuple[str, bool] | None:
    """A zram device carries no name, so a note on the node says which is ours, and whether we added it."""
    if not (note := read_attribute(_own_file(medium, order))):
        return None
    name, identity, origin = note.split()
    return (name, origin == "added") if (SYS_BLOCK / name).exists() and _zram_identity(name) == identity else None


def _set_up_zram(name: str, size: int) -> bool:
    """The kernel gives a size only to a device that has none, so this either claims it or leaves it alone."""
    try:
        (SYS_BLOCK / name / "disksize").write_text(str(size))
    except OSError as error:
        if error.errno != errno.EBUSY:
            raise
        return False
    return True


def _make_zram(medium: Medium, order: MediaOrder) -> str:
    if own := _own_zram(medium, order):
        return own[0]
    # As zramctl does: one that has not been set up, or else a new one.
    unused = sorted(found.name for found in SYS_BLOCK.glob("zram*") if read_attribute(found / "disksize") == "0")
    name = next((name for name in unused if _set_up_zram(name, medium.size)), None)
    origin = "found" if name else "added"
    if not name:
        try:
            name = "zram" + (_ZRAM_CONTROL / "hot_add").read_text().strip()
        except OSError as error:
            remedy = "load the module with enough devices, or use driver tmpfs"
            raise DeviceError(f"no zram device is free, and none can be added ({error.strerror}): {remedy}") from error
        if not _set_up_zram(name, medium.size):
            raise DeviceError(f"another program took {name} as it was added")
    note = _own_file(medium, order)
    note.parent.mkdir(exist_ok=True)
    note.write_text(f"{name} {_zram_identity(name)} {origin}")
    return name


def _remove_zram(medium: Medium, order: MediaOrder) -> None:
    if own := _own_zram(medium, order):
        name, added = own
        # Removal resets it too. In one step, a try that finds it busy leaves it recognisably ours.
        if added:
            (_ZRAM_CONTROL / "hot_remove").write_text(name.removeprefix("zram"))
            drop_device_file(name)
        else:
            (SYS_BLOCK / name / "reset").write_text("1")
