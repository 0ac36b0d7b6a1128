"""Settings of the nodes' kernels that a run changes, and puts back."""

from typing import Annotated, Literal

from pydantic import Field, PlainValidator, WithJsonSchema

from cephbench.api.base import Input, Model
from cephbench.api.units import Duration, Size

CPU_LATENCY, READ_AHEAD = "cpuLatency", "readAhead"


def _read_value(value: object) -> str:
    """As the kernel gives it back, but for its tabs."""
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise ValueError('must be a whole number or a string, as in 0 or "4096 131072 6291456"')
    return " ".join(str(value).split())


_Value = Annotated[str, PlainValidator(_read_value), WithJsonSchema({"x-kubernetes-preserve-unknown-fields": True})]


class Tuning(Input):
    """Kernel settings for the run's nodes. Each needs the admin's policy, is read back, and is undone at teardown."""

    cpu_latency: Annotated[float, Duration("0us", "1s")] | None = None
    """Keeps the CPUs out of the idle states (C-states) that take longer than this to leave. 0us allows none."""
    sysctls: Annotated[dict[str, _Value], Field(max_length=32)] | None = None
    """Values by exact name. Without hostNetwork, net.* is set in the network of each daemon's and client's pod."""
    read_ahead: Annotated[int, Size("0", "1Gi")] | None = None
    """For the block devices under the OSDs, in multiples of 4Ki. Only buffered reads use it, as FileStore's do."""


class Tuned(Model):
    """One kernel setting, on the nodes where it had the same value before."""

    setting: str
    """cpuLatency, readAhead, or a sysctl's name."""
    scope: Literal["Node", "Pod", "Device"]
    """What has the setting: each node, the network of each daemon's and client's pod, or each OSD device."""
    value: str
    """What the kernel gave back."""
    before: str
    """What it gave before the run."""
    nodes: int
    """On how many nodes."""
    idle_driver: str | None = None
    """For cpuLatency, the kernel's cpuidle driver. With none, as in most virtual machines, it changes nothing."""
