"""Bytes written to the OSDs' devices. A meter that fails costs this one figure, never the trial."""

import logging
import time
from collections.abc import Mapping, Sequence
from typing import TypeVar

from cephbench.analysis.window import Window
from cephbench.conductor.errors import AttemptVoid
from cephbench.conductor.fleet import Fleet
from cephbench.protocol import steps
from cephbench.protocol.measurement import Measurement, meter_id

log = logging.getLogger(__name__)

Reading = TypeVar("Reading", steps.DeviceTotals, steps.DeviceSeries)
# Meter and device → bytes.
Totals = dict[tuple[str, str], int]

_QUIET_WITHIN_SECONDS = 20


def metered_devices(measurement: Measurement) -> dict[str, list[str]]:
    """For each meter. Empty unless every host can be metered, since a part would pass for the whole."""
    hosts = measurement.cluster.hosts if measurement.cluster else []
    if not all(host.metered_devices for host in hosts):
        return {}
    devices: dict[str, list[str]] = {}
    for host in hosts:
        devices.setdefault(meter_id(host.node), []).extend(host.metered_devices)
    return devices


def written_between(before: Totals | None, after: Totals | None) -> int | None:
    if before is None or after is None or any(after[device] < before[device] for device in before):
        return None
    # No bytes at all means that these devices are not the ones under the OSDs.
    return sum(after.values()) - sum(before.values()) or None


class Meters:
    def __init__(self, fleet: Fleet, devices: Mapping[str, list[str]]) -> None:
        self._fleet = fleet
        self._devices = devices

    async def when_quiet(self) -> Totals | None:
        readings = await self._ask(
            {
                meter: steps.AwaitQuiet(devices=devices, within_seconds=_QUIET_WITHIN_SECONDS)
                for meter, devices in self._devices.items()
            },
            steps.DeviceTotals,
        )
        if not readings:
            return None
        return {
            (meter, device): written
            for meter, reading in zip(self._devices, readings, strict=True)
            for device, written in reading.written_bytes.items()
        }

    async def series(self, window: Window) -> list[int]:
        opens_in = window.opens_at - time.monotonic()
        readings = await self._ask(
            {
                meter: steps.WatchDevices(devices=devices, opens_in_seconds=opens_in, duration_seconds=window.seconds)
                for meter, devices in self._devices.items()
            },
            steps.DeviceSeries,
            window.closes_at,
        )
        return [sum(column) for column in zip(*(reading.written_bytes for reading in readings), strict=True)]

    async def _ask(
        self, orders: Mapping[str, steps.Step], expected: type[Reading], busy_until: float = 0
    ) -> Sequence[Reading]:
        try:
            return await self._fleet.ask(orders, expected, busy_until=busy_until)
        except AttemptVoid as problem:
            log.warning("No device counters for this trial: %s", problem)
            return []
