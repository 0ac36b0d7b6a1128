"""Reads how much has been written to block devices. It needs no privilege."""

import time
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from cephbench.agent.task import StepFailed, Task
from cephbench.analysis.window import Window
from cephbench.protocol.steps import AwaitQuiet, DeviceSeries, DeviceTotals, WatchDevices

_BLOCK_DEVICES = Path("/sys/class/block")
# Whatever the device's own sector size.
_SECTOR_BYTES = 512
# Discards have fields of their own.
_SECTORS_WRITTEN, _IN_FLIGHT = 6, 8
_QUIET_SECONDS = 0.2


def _field(devices: Sequence[str], index: int) -> dict[str, int]:
    return {name: int((_BLOCK_DEVICES / name / "stat").read_text().split()[index]) for name in devices}


def _written_bytes(devices: Sequence[str]) -> dict[str, int]:
    return {name: sectors * _SECTOR_BYTES for name, sectors in _field(devices, _SECTORS_WRITTEN).items()}


def await_quiet(step: AwaitQuiet, task: Task) -> DeviceTotals:
    totals, changed_at = _written_bytes(step.devices), time.monotonic()
    deadline = changed_at + step.within_seconds
    while (now := time.monotonic()) < deadline:
        latest = _written_bytes(step.devices)
        if latest != totals or any(_field(step.devices, _IN_FLIGHT).values()):
            totals, changed_at = latest, now
        elif now - changed_at >= _QUIET_SECONDS:
            return DeviceTotals(written_bytes=totals)
        task.sleep_until(now + _QUIET_SECONDS / 8)
    raise StepFailed(f"the devices were still being written after {step.within_seconds:g} s")


def watch(step: WatchDevices, task: Task) -> DeviceSeries:
    totals = []
    for edge in Window(time.monotonic() + step.opens_in_seconds, step.duration_seconds).edges():
        task.sleep_until(edge)
        totals.append(sum(_written_bytes(step.devices).values()))
    if totals != sorted(totals):
        raise StepFailed("a device's counter went backwards")
    return DeviceSeries(written_bytes=[after - before for before, after in pairwise(totals)])
