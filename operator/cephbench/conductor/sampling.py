"""Reads the OSDs' counters through a window. An OSD that does not answer only leaves a gap."""

import asyncio
import contextlib
import time
from collections.abc import Iterable

from cephbench.analysis.osds import read_counters
from cephbench.analysis.tracks import reading_moments
from cephbench.analysis.window import Window
from cephbench.conductor.ceph import Ceph
from cephbench.conductor.tasks import each
from cephbench.librados.binding import RadosError
from cephbench.protocol.usage import Totals, Track

# Half of the threads, so that OSDs that hang do not keep the monitors from being asked.
_AT_ONCE = 16


class Sampler:
    def __init__(self, ceph: Ceph, osds: Iterable[int]) -> None:
        self._ceph = ceph
        self._turns = asyncio.Semaphore(_AT_ONCE)
        self._readings: dict[int, Track] = {osd: [] for osd in osds}

    def tracks(self, window: Window) -> dict[int, Track]:
        """As far as they have got."""
        return {
            osd: [totals.but(at=totals.at - window.opens_at) for totals in readings]
            for osd, readings in self._readings.items()
        }

    async def follow(self, window: Window, interval_seconds: int) -> None:
        moments = reading_moments(window, interval_seconds)

        async def follow_one(osd: int) -> None:
            for moment, following in zip(moments, [*moments[1:], float("inf")], strict=True):
                if time.monotonic() < following:
                    await asyncio.sleep(moment - time.monotonic())
                    await self.read(osd)

        await each(map(follow_one, self._readings))

    async def read(self, osd: int) -> None:
        async with self._turns:
            with contextlib.suppress(RadosError):
                dump = await self._ceph.tell_osd(osd, "perf dump")
                self._readings[osd].append(Totals(at=time.monotonic(), values=read_counters(dump)))
