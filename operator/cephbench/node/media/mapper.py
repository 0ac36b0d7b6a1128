"""Device-mapper, on which logical volumes and encrypted devices both stand."""

import re
from pathlib import Path

from cephbench.node.media.blockdev import SYS_BLOCK, drop_device_file, read_attribute
from cephbench.node.tools import DeviceError, run_tool

# A pod cannot hear the node's udev, and would wait for it for ever.
ENVIRONMENT = {"DM_DISABLE_UDEV": "1"}
# udev looks at a disk whenever a writer closes it.
BUSY = re.compile("exclusively|busy")


def load() -> None:
    if "device-mapper" not in read_attribute(Path("/proc/misc")):
        run_tool("modprobe", "dm_mod")


def dmsetup(*arguments: str, stdin: str = "") -> str:
    return run_tool("dmsetup", *arguments, stdin=stdin, env=ENVIRONMENT)


def mapped() -> dict[str, str]:
    """Device-mapper's name for each of its devices → the kernel's."""
    return {read_attribute(folder / "dm/name"): folder.name for folder in SYS_BLOCK.glob("dm-*")}


def remove(name: str, what: str) -> None:
    """It writes to no disk, and works even if the disk has gone."""
    if kernel_name := mapped().get(name):
        try:
            dmsetup("remove", name)
        except DeviceError as error:
            why = "is in use" if BUSY.search(str(error)) else f"stays, since {error}"
            raise DeviceError(f"its {what} {name} {why}") from error
        drop_device_file(kernel_name)
    Path("/dev/mapper", name).unlink(missing_ok=True)
