"""What processes and hosts were seen to use during a window."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from cephbench.api.base import Model
from cephbench.api.status.provenance import Text

Counter = Literal[
    "userSeconds",
    "systemSeconds",
    "rxBytes",
    "txBytes",
    # The bytes at the devices.
    "readBytes",
    "writtenBytes",
    # An OSD's messages, and the time from their arrival until they were queued.
    "messages",
    "messageSeconds",
    # Its store's commits and reads.
    "storeOps",
    "storeSeconds",
    "recoveryOps",
    "recoveryBytes",
    # These two are levels.
    "usedBytes",
    "sizeBytes",
]
_Share = Annotated[float, Field(ge=0, le=1e6)]


class _Timely(Model):
    """A model that is built on import. Its first use is inside a window, where building it would hold up the load."""

    model_config = ConfigDict(defer_build=False)


class UsageTotals(_Timely):
    """Running totals at one moment. One that could not be read is left out."""

    # Seconds since the window opened.
    at: float
    values: dict[Counter, float]


CounterSeries = list[UsageTotals]


class LockedUse(_Timely):
    """The threads of one process that take turns at one lock, and so end at about one core together."""

    program: Text
    user_cores: _Share
    system_cores: _Share


class ProcessUse(_Timely):
    readings: CounterSeries
    # The least of its CPU limit and the CPUs that it may run on.
    allowed_cores: _Share | None = None
    busiest_thread_cores: _Share | None = None
    locked: list[LockedUse] = []
    # Of the scheduler's periods, those in which its limit stopped it.
    throttled_share: _Share | None = None


class HostUse(_Timely):
    # This is the same for all nodes that share a kernel.
    boot_id: Text | None = None
    busy_share: _Share | None = None
    cpus: Annotated[int, Field(ge=1, le=10**6)] | None = None
    # The physical link that was nearest to its speed. A pod sees one only in the host's network.
    link: Text | None = None
    link_share: _Share | None = None


class ClientUse(_Timely):
    process: ProcessUse
    host: HostUse
