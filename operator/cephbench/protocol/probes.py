"""The steps of a baseline, which measure disks and links with no Ceph, and their answers."""

from typing import Annotated, Literal

from pydantic import Field

from cephbench.api.base import Model
from cephbench.api.baseline import DiskOperation
from cephbench.protocol.samples import MAX_TALLY, Seconds, Tally

Address = Annotated[str, Field(pattern=r"^[0-9]{1,3}(\.[0-9]{1,3}){3}$")]
Port = Annotated[int, Field(ge=1024, le=65535)]


class FillMedia(Model):
    """Write each of this node's media whole, so that no read meets a hole."""

    kind: Literal["fillMedia"] = "fillMedia"
    media: list[str]
    # For each medium, in the same order.
    bytes: list[int]
    passes: int


class LoadMedia(Model):
    kind: Literal["loadMedia"] = "loadMedia"
    media: list[str]
    bytes: list[int]
    operation: DiskOperation
    block_bytes: int
    concurrency: int
    seed: int
    # On the conductor's clock.
    at: float
    warmup_seconds: float
    duration_seconds: float


class Listen(Model):
    """Start one iperf3 server for each peer that may send."""

    kind: Literal["listen"] = "listen"
    servers: int


class Peer(Model):
    address: Address
    port: Port


class Send(Model):
    kind: Literal["send"] = "send"
    to: list[Peer]
    # Whether the bytes flow from the peers instead.
    reverse: bool = False
    streams: int
    # On the conductor's clock.
    at: float
    duration_seconds: float


class Listening(Model):
    kind: Literal["listening"] = "listening"
    # For clients, and for other OSD nodes.
    public_address: Address
    cluster_address: Address
    ports: Annotated[list[Port], Field(max_length=64)]


class Rate(Model):
    bytes_per_second: Tally
    ops_per_second: Annotated[float, Field(ge=0, le=1e12)] | None = None
    mean_latency_seconds: Seconds | None = None
    p99_latency_seconds: Seconds | None = None
    # The operations that were really in flight, on average.
    depth: Annotated[float, Field(ge=0, le=1e6)] | None = None
    retransmits: Tally | None = None


class Rates(Model):
    """One for each medium or peer of the step, in its order."""

    kind: Literal["rates"] = "rates"
    rates: Annotated[list[Rate], Field(max_length=1024)]


Step = FillMedia | LoadMedia | Listen | Send
Answer = Listening | Rates


class Ceiling(Model):
    """The most that the hardware could deliver at one point, in client bytes."""

    kind: Literal["disk", "network"]
    bytes_per_second: Annotated[int, Field(ge=1, le=MAX_TALLY)]
    limited_by: Annotated[str, Field(max_length=400)]
