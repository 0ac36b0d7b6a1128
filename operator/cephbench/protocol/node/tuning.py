"""The operator's orders to the pods that tune a node, and their reports."""

from typing import Literal

from cephbench.api.base import Model
from cephbench.api.tuning import CPU_LATENCY
from cephbench.protocol.node.media import Medium

# `read` changes nothing but its own pod's network. `hold` sets, and stays to watch. `set` sets, and ends.
TuningAction = Literal["read", "hold", "set", "restore"]
# In microseconds, what /dev/cpu_dma_latency gives while nobody asks for a limit.
_NO_LATENCY_LIMIT = "2000000000"


class Setting(Model):
    # cpuLatency, readAhead, or a sysctl.
    name: str
    # In the kernel's own units: microseconds, and KiB.
    value: str
    # The device that a read-ahead belongs to.
    medium: Medium | None = None
    # It belongs to a pod's own network, and goes with the pod.
    in_pod: bool = False

    @property
    def title(self) -> str:
        return f"{self.name} of {self.medium.path}" if self.medium else self.name

    @property
    def shown(self) -> str:
        """The value as a spec would have it."""
        if self.name == CPU_LATENCY:
            return "unlimited" if self.value == _NO_LATENCY_LIMIT else f"{self.value}us"
        return f"{self.value}Ki" if self.medium else self.value

    @property
    def lasts(self) -> bool:
        """Whether it outlives the run's pods, and the media that the run made."""
        return self.medium.is_attached if self.medium else not self.in_pod and self.name != CPU_LATENCY


class TuningOrder(Model):
    action: TuningAction
    settings: list[Setting]
    # For `restore`: the boot in which these values were read.
    boot_id: str | None = None


class TuningReport(Model):
    # After `read`: the present values, in the order's order, and then those of any settings that change with them.
    settings: list[Setting] = []
    boot_id: str | None = None
    idle_driver: str | None = None
    problems: list[str] = []

    @property
    def lasting(self) -> list[Setting]:
        return [setting for setting in self.settings if setting.lasts]


def sysctl_path(name: str) -> str:
    return f"/proc/sys/{name.replace('.', '/')}"
