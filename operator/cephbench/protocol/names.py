"""The names of a run's agents, and of all that it makes in Ceph. They never hold text from the spec."""

import re
from dataclasses import dataclass

APPLICATION = "cephbench"
RUN_KEY = "run"
# The RADOS namespace of what a conductor notes for its successor.
NOTES_NAMESPACE = "conductor"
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

    def bucket_prefix(self) -> str:
        return f"{APPLICATION}-{self.run_id}-"

    def bucket(self, stem: str, number: int) -> str:
        """`stem` is 12 hexadecimal digits."""
        return f"{self.bucket_prefix()}{stem}-{number}"

    def includes_bucket(self, name: str) -> bool:
        return re.fullmatch(rf"{re.escape(self.bucket_prefix())}[0-9a-f]{{12}}-\d+", name) is not None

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


def agent_id(node: str, rank: int) -> str:
    """Names the load agent that is the `rank`-th on its node."""
    return f"{node}/{rank}"


def extra_agent_id(node: str, role: str, rank: int) -> str:
    """Names the agent that is the `rank`-th of this role on its node."""
    return f"{node}/{role}/{rank}"


def meter_id(node: str, watched: int | str | None = None) -> str:
    """Names an agent that makes no load. It watches a node's OSDs, one OSD, or servers such as `mds` or `mds.a`."""
    return f"{node}/meter" if watched is None else f"{node}/meter/{watched}"


def extra_meter_id(agent: str) -> str:
    node, role, rank = agent.split("/")
    return meter_id(node, f"{role}.{rank}")


def meter_arguments(meter: str) -> list[str]:
    """What an agent is told, beside its node, to be that meter."""
    _, _, *watched = meter.split("/")
    return ["--meter", *(["--osd" if watched[0].isdecimal() else "--server", *watched] if watched else [])]


def profiler_id(node: str) -> str:
    return f"{node}/profiler"
