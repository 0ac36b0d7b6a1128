"""Each kind of setting as something that can be read and written."""

import os
import struct
from dataclasses import dataclass
from pathlib import Path

from cephbench.api.tuning import CPU_LATENCY
from cephbench.node.media.attached import check_identity
from cephbench.node.media.blockdev import opened
from cephbench.protocol.node.media import Medium
from cephbench.protocol.node.tuning import Setting, sysctl_path

_LATENCY_DEVICE = "/dev/cpu_dma_latency"
_MICROSECONDS = struct.Struct("i")


@dataclass(frozen=True)
class KernelFile:
    path: Path

    def read(self) -> str:
        return " ".join(self.path.read_text().split())

    def write(self, value: str) -> None:
        self.path.write_text(f"{value}\n")


class CpuLatency:
    """The kernel keeps the lowest of all requests, and drops each when its descriptor closes, however that happens."""

    def __init__(self) -> None:
        self._descriptor = os.open(_LATENCY_DEVICE, os.O_RDWR)

    def read(self) -> str:
        return str(_MICROSECONDS.unpack(os.pread(self._descriptor, _MICROSECONDS.size, 0))[0])

    def write(self, value: str) -> None:
        os.write(self._descriptor, _MICROSECONDS.pack(int(value)))


Knob = KernelFile | CpuLatency


def _read_aheads(medium: Medium) -> list[Knob]:
    """The disk's read-ahead, which its partitions share, and then that of each logical volume on it."""
    with opened(str(medium.path), exclusive=False) as device:
        check_identity(device, medium)
        volumes = [holder for part in (device.sysfs, *device.partitions) for holder in part.glob("holders/*")]
        return [KernelFile(folder / "queue/read_ahead_kb") for folder in (device.disk, *volumes)]


def knobs_of(setting: Setting) -> list[Knob]:
    """Only the first knob outlives the run."""
    if setting.medium:
        return _read_aheads(setting.medium)
    return [CpuLatency() if setting.name == CPU_LATENCY else KernelFile(Path(sysctl_path(setting.name)))]
