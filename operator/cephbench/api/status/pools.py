"""The pools under test, as Ceph reports them."""

from typing import Annotated, Literal

from pydantic import Field

from cephbench.api.base import Model
from cephbench.api.status.provenance import Text
from cephbench.api.status.results import Number

FailureDomain = Literal["host", "osd", "rack"]


class ObservedErasureCode(Model):
    """The erasure-code profile, as Ceph reports it."""

    k: Number
    """Data chunks."""
    m: Number
    """Coding chunks."""
    plugin: Text
    """The library that codes."""
    technique: Text | None = None
    """The plugin's technique."""
    stripe_unit_bytes: Number
    """The bytes of a stripe in each chunk."""
    optimizations: bool
    """Whether the pool has the optimizations of Ceph 20."""


class ObservedCompression(Model):
    """The pool's own settings for compression, as Ceph reports them."""

    mode: Text
    """Which writes are compressed."""
    algorithm: Text
    """What compresses them."""

    @property
    def label(self) -> str:
        return f"{self.mode} {self.algorithm}"


class ObservedPool(Model):
    """A pool under test, as Ceph reports it."""

    name: Text
    """The name in the spec."""
    size: Number
    """Copies, or k + m."""
    erasure_coded: ObservedErasureCode | None = None
    compression: ObservedCompression | None = None
    failure_domain: FailureDomain
    """What the copies or chunks are spread over."""
    device_class: Text | None = None
    """The CRUSH class that the pool is confined to."""
    pgs: Number
    """Placement groups."""
    usable_ratio: Annotated[float, Field(ge=0, le=1)]
    """Client bytes for each raw byte."""
    most_on_one_host: Number
    """The most copies or chunks of any one placement group that share a host, by Ceph's PG map."""
    survives_hosts: Number
    """How many hosts may be lost with no loss of data, by the same map."""
    survives_racks: Number | None = None
    """The same for racks, where Ceph's CRUSH map has every OSD of the pool in one."""
