"""What processes and hosts were seen to use during a window."""

from typing import Annotated, Literal

from pydantic import Field

from cephbench.api.base import Model
from cephbench.api.provenance import Text

Counter = Literal[
    "userSeconds",
    "systemSeconds",
    "rxBytes",
    "txBytes",
    # At the devices.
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


class Totals(Model):
    """Running totals at one moment. One that could not be read is left out."""

    # Seconds since the window opened.
    at: float
    values: dict[Counter, float]


Track = list[Totals]


class ProcessUse(Model):
    track: Track
    # The least of its CPU limit and the CPUs that it may run on.
    allowed_cores: _Share | None = None
    busiest_thread_cores: _Share | None = None
    # Of the scheduler's periods, those in which its limit stopped it.
    throttled_share: _Share | None = None


class HostUse(Model):
    # The same for all nodes that share a kernel.
    boot_id: Text | None = None
    busy_share: _Share | None = None
    # The physical link that was nearest to its speed. A pod sees one only in the host's network.
    link: Text | None = None
    link_share: _Share | None = None


class ClientUse(Model):
    process: ProcessUse
    host: HostUse
