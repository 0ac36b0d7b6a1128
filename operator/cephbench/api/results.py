"""What a benchmark measured and observed. A figure that was not measured is absent, never zero."""

from typing import Literal

from pydantic import Field

from cephbench.api.base import Model

Operation = Literal["write", "seqRead", "randRead"]
Engine = Literal["native", "radosBench"]
ObjectStore = Literal["bluestore", "filestore"]
FailureDomain = Literal["host", "osd"]


class PointKey(Model):
    """One combination of a workload's axes."""

    workload: str
    """The workload's name."""
    pool: str
    """The pool's name."""
    operation: Operation
    """What the clients did."""
    engine: Engine
    """What made the load."""
    object_size_bytes: int
    """The size of each object and operation."""
    clients: int
    """How many clients worked at once."""
    concurrency: int
    """Operations in flight, for each client."""


class Spread(Model):
    """An interval for the median of bytesPerSecond, from the order of the trials. Absent for one trial."""

    low: int
    """The lower end, in bytes a second."""
    high: int
    """The upper end, in bytes a second."""
    confidence: float
    """How often such an interval covers the true median: 0.75 for three trials, over 0.95 from six."""


class Latency(Model):
    """Microseconds from submission to completion, over all clients and trials. radosBench has no percentiles."""

    mean: int
    """The arithmetic mean."""
    p50: int | None = None
    """The median."""
    p99: int | None = None
    """The 99th percentile."""
    p999: int | None = None
    """The 99.9th percentile."""
    max: int | None = None
    """The slowest operation."""


class Result(PointKey):
    """What one point measured. Void trials are left out of every figure."""

    trials: int
    """The trials that the figures rest on."""
    void_trials: int | None = None
    """Attempts that were thrown away, as when a client was lost."""
    bytes_per_second: int | None = None
    """The median of the trials' rates. A rate is all clients' work inside their shared window, over its length."""
    ops_per_second: float | None = None
    """The same median, in operations."""
    spread: Spread | None = None
    latency_microseconds: Latency | None = None
    errors: int
    """Operations that failed or read back wrong data."""
    start_skew_milliseconds: float | None = None
    """The longest time between the first and the last client's start."""
    window_seconds: float | None = None
    """The shortest window that a trial was measured over."""
    data_set_bytes: int | None = None
    """How much data each client worked within."""
    counter_ratio: float | None = None
    """Operations that the OSDs counted over those that the clients counted, in the trial furthest from 1."""
    write_amplification: float | None = None
    """Bytes written to the OSDs' devices for each byte that clients wrote. Absent where the media cannot show it."""
    valid: bool
    """False if a finding voids the row."""
    findings: list[str] = Field(default=[], max_length=32)
    """Codes for what makes the figures doubtful; docs/method.md explains each."""


class ObservedErasureCode(Model):
    """The erasure-code profile, as Ceph reports it."""

    k: int
    """Data chunks."""
    m: int
    """Coding chunks."""
    plugin: str
    """The library that codes."""
    technique: str | None = None
    """The plugin's technique."""
    stripe_unit_bytes: int
    """The bytes of a stripe in each chunk."""
    optimizations: bool
    """Whether the pool has the optimizations of Ceph 20."""


class ObservedPool(Model):
    """A pool under test, as Ceph reports it."""

    name: str
    """The name in the spec."""
    size: int
    """Copies, or k + m."""
    erasure_coded: ObservedErasureCode | None = None
    failure_domain: FailureDomain
    """What the copies or chunks are spread over."""
    device_class: str | None = None
    """The CRUSH class that the pool is confined to."""
    pgs: int
    """Placement groups."""
    usable_ratio: float
    """Client bytes for each raw byte."""
    most_on_one_host: int
    """The most copies or chunks of any one placement group that share a host, by Ceph's PG map."""
    survives_hosts: int
    """How many hosts may be lost with no loss of data, by the same map."""
