"""The file system under a FileStore OSD. It is given the OSD's UUID, by which the wipe knows it."""

import os
import re
import subprocess

from cephbench.node.tools import run_tool
from cephbench.protocol.node.media import Format

# mkfs.xfs may be years newer than the node's kernel. Off on every node, so that two kernels get the same format.
_LATE_XFS_FEATURES = dict.fromkeys(("bigtime", "inobtcount", "rmapbt", "metadir"), "-m") | {
    "nrext64": "-i",
    "exchange": "-i",
    "parent": "-n",
}
_TIMEOUT_SECONDS = 600


def _version(text: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall("[0-9]+", text)[:2]))


def _xfs_features() -> list[str]:
    usage = subprocess.run(["mkfs.xfs"], capture_output=True, text=True, timeout=_TIMEOUT_SECONDS).stderr
    return [word for name, flag in _LATE_XFS_FEATURES.items() if f"{name}=" in usage for word in (flag, f"{name}=0")]


def make(path: str, wanted: Format) -> None:
    """No mkfs discards first, so a preconditioned disk stays so."""
    match wanted.file_system:
        case "xfs":
            arguments = ["-K", *_xfs_features(), "-i", "size=2048", "-m", f"uuid={wanted.uuid}"]
        case "ext4":
            # The smallest object takes an inode, a block of data and one of attributes.
            sizes = ["-b", "4096", "-I", "256", "-i", "8192", "-m", "0"]
            arguments = ["-E", "nodiscard,lazy_itable_init=1", *sizes, "-U", wanted.uuid]
        case "btrfs":
            too_new = ["-O", "^block-group-tree"] if _version(os.uname().release) < (6, 1) else []
            arguments = ["-K", *too_new, "-U", wanted.uuid]
    run_tool(f"mkfs.{wanted.file_system}", "-q", *arguments, path, seconds=_TIMEOUT_SECONDS)
