"""The names of all that a run makes in Ceph. They hold the run's id and a number, never the user's text."""

import re
from dataclasses import dataclass

APPLICATION = "cephbench"
RUN_KEY = "run"
# Only a cluster that was built for the run gets one.
FILESYSTEM = "bench"
# The key that marks the run's mounts in their metadata.
SESSION_KEY = "cephbench"
# Where each mount has a folder with its read-ahead. A pod gets the node's, since its own /sys may be read-only.
READ_AHEAD_DIR = "/sys/devices/virtual/bdi"


def session_host(owner: str) -> str:
    """A kernel mount takes no metadata, and goes by this host name instead."""
    return f"{SESSION_KEY}-{owner}"


def rank_folder(rank: int) -> str:
    """The folder that is pinned to that MDS."""
    return f"/rank-{rank}"


@dataclass(frozen=True)
class Names:
    run_id: str

    def user(self) -> str:
        """The clients' own Ceph user, on an existing cluster."""
        return f"{APPLICATION}-{self.run_id}"

    def pool(self, index: int) -> str:
        return f"{APPLICATION}-{self.run_id}.{index}"

    def gateway_pool(self) -> str:
        """All that RGW keeps but the objects' data, in RADOS namespaces."""
        return f"{APPLICATION}-{self.run_id}.rgw"

    @staticmethod
    def placement(index: int) -> str:
        """RGW's placement target that keeps data in the pool under test with this index."""
        return f"pool-{index}"

    def scratch_pool(self, index: int, serial: int) -> str:
        return f"{self.pool(index)}.scratch{serial}"

    def rule(self, index: int) -> str:
        return f"{self.pool(index)}.rule"

    def profile(self, index: int) -> str:
        return f"{self.pool(index)}.profile"

    def rule_profile(self, index: int) -> str:
        return f"{self.pool(index)}.steps"

    def includes(self, name: str) -> bool:
        pattern = rf"{APPLICATION}-{re.escape(self.run_id)}\.(rgw|\d+(\.(scratch\d+|rule|profile|steps))?)"
        return re.fullmatch(pattern, name) is not None
