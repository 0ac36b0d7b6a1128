"""Reads the OSDs' counters through a window. An OSD that does not answer only leaves a gap."""

import asyncio
import contextlib
import functools
import time
from collections.abc import Iterable
from itertools import pairwise

from cephbench.analysis.osds import read_counters
from cephbench.analysis.tracks import reading_moments
from cephbench.analysis.window import Window
from cephbench.conductor.ceph import Ceph
from cephbench.conductor.tasks import each
from cephbench.librados.binding import RadosError
from cephbench.protocol.usage import Totals, Track

# Half of the threads, so that OSDs that hang do not keep the monitors from being asked.
_AT_ONCE = 16
_ROUND_MARGIN = 1.25


class Sampler:
    def __init__(self, ceph: Ceph, osds: Iterable[int]) -> None:
        self._ceph = ceph
        self._turns = asyncio.Semaphore(_AT_ONCE)
        self._readings: dict[int, Track] = {osd: [] for osd in osds}

    def tracks(self, window: Window) -> dict[int, Track]:
        """As far as they have got."""
        return {
            osd: [Totals(at=totals.at - window.opens_at, values=totals.values) for totals in readings]
            for osd, readings in self._readings.items()
        }

    async def follow(self, window: Window, interval_seconds: int) -> None:
        moments = reading_moments(window, interval_seconds)
        halfway = (moments[-2] + moments[-1]) / 2
        # How long the first round kept each OSD waiting for its turn.
        waits = dict.fromkeys(self._readings, 0.0)

        @functools.cache
        def last_round() -> float:
            """Thousands of OSDs take seconds to read, and the last of them must still be under load."""
            return max(moments[-1] - _ROUND_MARGIN * max(waits.values()), halfway)

        async def follow_one(osd: int) -> None:
            for moment, following in pairwise(moments):
                if time.monotonic() < following:
                    await asyncio.sleep(moment - time.monotonic())
                    waited = await self.read(osd)
                    waits[osd] = waits[osd] or waited
            await asyncio.sleep(halfway - time.monotonic())
            await asyncio.sleep(min(last_round() + waits[osd], moments[-1]) - time.monotonic())
            await self.read(osd)

        await each(map(follow_one, self._readings))

    async def read(self, osd: int) -> float:
        """Returns how long it waited for its turn."""
        asked_at = time.monotonic()
        async with self._turns:
            waited = time.monotonic() - asked_at
            with contextlib.suppress(RadosError):
                dump = await self._ceph.tell_osd(osd, "perf dump")
                self._readings[osd].append(Totals(at=time.monotonic(), values=read_counters(dump)))
        return waited
