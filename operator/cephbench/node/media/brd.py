"""RAM disks from the brd module. Their number and size are fixed as it loads, and only unloading frees their RAM."""

from pathlib import Path

from cephbench.api.units import KIB
from cephbench.node.media.attached import check_only_ours, unmap
from cephbench.node.media.blockdev import SYS_BLOCK, drop_device_file, ensure_device_file, opened, read_attribute
from cephbench.node.media.partitions import forget_partitions
from cephbench.node.tools import DeviceError, run_tool
from cephbench.protocol.node.media import MediaOrder, Medium, host_folder

_MODULE = Path("/sys/module/brd")


def _disks(order: MediaOrder) -> dict[str, Medium]:
    return {f"ram{index}": medium for index, medium in enumerate(m for m in order.media if m.kind == "brd")}


def _parameters(order: MediaOrder) -> dict[str, str]:
    disks = _disks(order)
    return {"rd_nr": str(len(disks)), "rd_size": str(disks["ram0"].size // KIB)}


def _note(order: MediaOrder) -> Path:
    return Path(host_folder(order.run_id), "brd")


def _boot() -> str:
    return read_attribute(Path("/proc/sys/kernel/random/boot_id"))


def _this_load() -> str:
    """sysfs numbers its folders onwards, so the module has another number each time that it is loaded."""
    return f"{_boot()} {_MODULE.stat().st_ino}"


def _write_note(order: MediaOrder, text: str) -> None:
    draft = _note(order).with_suffix(".new")
    draft.parent.mkdir(exist_ok=True)
    draft.write_text(text)
    draft.replace(_note(order))


def _is_ours(order: MediaOrder) -> bool:
    if not _MODULE.exists():
        return False
    note = read_attribute(_note(order))
    # The boot alone means that we died while loading it, and then its parameters have to tell.
    as_asked = all(read_attribute(_MODULE / "parameters" / key) == value for key, value in _parameters(order).items())
    return note == _this_load() or (note == _boot() and as_asked)


def make(medium: Medium, order: MediaOrder) -> str:
    if not _is_ours(order):
        if _MODULE.exists():
            raise DeviceError("someone else has loaded brd, and it is not taken over")
        _write_note(order, _boot())
        try:
            run_tool("modprobe", "--first-time", "brd", *map("=".join, _parameters(order).items()))
        except DeviceError:
            _note(order).unlink()
            raise
    _write_note(order, _this_load())
    name = next(name for name, own in _disks(order).items() if own.name == medium.name)
    if read_attribute(SYS_BLOCK / name / "size") != str(medium.size // 512):
        raise DeviceError(f"brd did not make {name} at the size that was asked for")
    return name


def remove(medium: Medium, order: MediaOrder) -> None:
    """All go with the first. Anyone may take a /dev/ram for granted, so they stay if someone has."""
    disks = _disks(order)
    if medium.name != disks["ram0"].name or not _is_ours(order):
        return
    if others := sorted({disk.name for disk in Path("/sys/block").glob("ram[0-9]*")} - disks.keys()):
        raise DeviceError(f"brd is not unloaded, since someone else has added {', '.join(others)} to it")
    for name, own in disks.items():
        unmap(own, order)
        try:
            with opened(ensure_device_file(name)) as device:
                check_only_ours(device, own, order)
                forget_partitions(device)
        except DeviceError as error:
            raise DeviceError(f"brd is not unloaded, because of {name}: {error}") from error
    run_tool("rmmod", "brd")
    for name in disks:
        drop_device_file(name)
