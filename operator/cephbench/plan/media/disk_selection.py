"""Which blank disks of a node another CephCluster takes, by Rook's own rules."""

import re
from collections.abc import Sequence

from cephbench.api.base import Model

# Rook takes loop devices and logical volumes only by their exact names, and a mapped RBD image never.
_ONLY_BY_NAME = re.compile(r"loop[0-9]+|dm-[0-9]+")
_NEVER = re.compile(r"rbd[0-9]+(p[0-9]+)?")


class DiskSelection(Model):
    """What one CephCluster's `spec.storage` comes to on one node."""

    # As NAMESPACE/NAME.
    cluster: str
    names: list[str] = []
    device_filter: str = ""
    device_path_filter: str = ""
    use_all_devices: bool = False

    def taken_by(self, kernel_name: str, paths: Sequence[str]) -> str | None:
        """The field that selects this disk or partition, if any does."""
        if _NEVER.fullmatch(kernel_name):
            return None
        if {kernel_name, *paths} & set(self.names):
            return "its list of devices"
        if _ONLY_BY_NAME.fullmatch(kernel_name):
            return None
        if self.device_filter and _may_match(self.device_filter, [kernel_name]):
            return "deviceFilter"
        if self.device_path_filter and _may_match(self.device_path_filter, paths):
            return "devicePathFilter"
        return "useAllDevices" if self.use_all_devices else None


def _may_match(pattern: str, texts: Sequence[str]) -> bool:
    """Rook's patterns are Go's. One that Python would read otherwise is taken to match."""
    try:
        return "[:" in pattern or any(re.search(pattern, text) for text in texts)
    except re.error:
        return True
