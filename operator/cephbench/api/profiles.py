"""Where a daemon's CPU time goes. docs/tuning.md has the method."""

from typing import Annotated, Literal

from cephbench.api.base import Input, Model
from cephbench.api.units import Duration

ProfiledDaemon = Literal["osd", "mds", "rgw"]


class Profile(Input):
    """Samples a daemon's stacks with perf, in one more trial of each point, which is not counted."""

    daemon: ProfiledDaemon = "osd"
    """The OSD that holds most of the pool, or the busiest metadata server or gateway."""
    duration: Annotated[float, Duration("1s", "5m")] | None = None
    """For how long, from the opening of the window or from a fault's `after`. By default 30s, or what there is."""


class ProfileShares(Model):
    """How one daemon's time on a CPU was spent. Each share is of all its samples, from 0 to 1."""

    daemon: str
    """Which one, as in osd.3."""
    node: str
    """Where it ran."""
    samples: int
    """How many stacks were taken."""
    network_share: float
    """The next two together."""
    kernel_network_share: float
    """In the kernel's socket calls and network stack, on any thread."""
    messenger_share: float
    """All else that the threads of Ceph's messenger did."""
    unresolved_share: float
    """In a function whose name is not known. The other shares do not depend on it."""
