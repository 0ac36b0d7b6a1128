"""What the conductor asks of agents, and what they answer. Steps are data, never commands."""

from typing import Annotated, Literal

from pydantic import Field

from cephbench.api.base import Model
from cephbench.protocol import probes
from cephbench.protocol.data import ClientLoad, DataSet
from cephbench.protocol.samples import Mark, Sample, Tally, TallySeries

POLL_PATH = "/poll"
REPORT_PATH = "/report"
CLOCK_PATH = "/clock"

# A poll is held this long at most, so polls are also the agent's heartbeat.
POLL_SECONDS = 2
# An agent stops its load well before the conductor gives it up and tries again.
LEASE_SECONDS = 8
LOST_SECONDS = 12

DeviceName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9!._-]*$")]


class Idle(Model):
    """Done once the work before it has stopped."""

    kind: Literal["idle"] = "idle"


class Connect(Model):
    kind: Literal["connect"] = "connect"


class Fill(Model):
    kind: Literal["fill"] = "fill"
    data: DataSet


class Remove(Model):
    kind: Literal["remove"] = "remove"
    data: list[DataSet]


class Prepare(Model):
    """Do all that a load needs beforehand, and learn the conductor's clock."""

    kind: Literal["prepare"] = "prepare"
    load: ClientLoad


class Start(Model):
    """Run the prepared load."""

    kind: Literal["start"] = "start"
    # On the conductor's clock.
    at: float
    warmup_seconds: float
    duration_seconds: float


class AwaitQuiet(Model):
    kind: Literal["awaitQuiet"] = "awaitQuiet"
    devices: list[DeviceName]
    within_seconds: float


class WatchDevices(Model):
    kind: Literal["watchDevices"] = "watchDevices"
    devices: list[DeviceName]
    opens_in_seconds: float
    duration_seconds: float


class Exit(Model):
    kind: Literal["exit"] = "exit"


Step = Idle | Connect | Fill | Remove | Prepare | Start | AwaitQuiet | WatchDevices | Exit | probes.Step


class Done(Model):
    kind: Literal["done"] = "done"


class Failed(Model):
    kind: Literal["failed"] = "failed"
    reason: Annotated[str, Field(max_length=1000)]


class DeviceTotals(Model):
    kind: Literal["deviceTotals"] = "deviceTotals"
    written_bytes: dict[str, Tally]


class DeviceSeries(Model):
    kind: Literal["deviceSeries"] = "deviceSeries"
    written_bytes: TallySeries


Answer = Done | Failed | Sample | DeviceTotals | DeviceSeries | probes.Answer


class Tag(Model):
    """Names one order. An answer to any but an agent's newest order is dropped."""

    # New with each conductor.
    epoch: str
    # Counts the attempts at all trials; 0 before the first.
    attempt: int
    serial: int


class Order(Model):
    """Ends whatever the agent was doing."""

    tag: Tag
    step: Annotated[Step, Field(discriminator="kind")]


class _FromAgent(Model):
    agent: str
    # New with each process.
    incarnation: str


class Poll(_FromAgent):
    """Answered with an Order other than `has`, or with 204 after POLL_SECONDS."""

    has: Tag | None = None
    # Changes for as long as the work gets on.
    progress: int = 0
    # The running totals of the load that `has` started.
    mark: Mark | None = None


class Report(_FromAgent):
    tag: Tag
    answer: Annotated[Answer, Field(discriminator="kind")]
