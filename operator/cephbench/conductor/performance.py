"""Starts the loads together, and follows everything through their window."""

import asyncio
import contextlib
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from cephbench.analysis.live import Underway
from cephbench.analysis.osds import SeenOsd
from cephbench.analysis.tracks import osd_interval
from cephbench.analysis.trials import missed_seconds
from cephbench.analysis.window import Window
from cephbench.api.diagnosis import MdsCost
from cephbench.conductor import counters
from cephbench.conductor.errors import AttemptVoid
from cephbench.conductor.faults import Strike
from cephbench.conductor.loads import Load
from cephbench.conductor.metering import Metered
from cephbench.conductor.profiling import Profiling
from cephbench.conductor.rig import Rig
from cephbench.conductor.sampling import Sampler
from cephbench.conductor.steady import await_steady
from cephbench.conductor.tasks import each, guarded
from cephbench.conductor.waiting import Wait
from cephbench.protocol import steps
from cephbench.protocol.samples import Sample

# Time for the order to start to reach every agent.
_LEAD_SECONDS, _LEAD_SECONDS_PER_AGENT = 0.1, 0.002
# How long the last readings are waited for.
_STRAGGLER_SECONDS = 2
_SAME_MOMENT_SECONDS = 1e-3


@dataclass
class Performance:
    rig: Rig
    loads: Sequence[Load]
    strike: Strike | None
    profiling: Profiling | None = None
    # When the loads were ordered to start.
    starts_at: float | None = None
    # The latest possible, until the rate has settled.
    window: Window = field(init=False)
    settled: bool | None = None
    metered: Metered = field(default_factory=Metered)
    mds: MdsCost | None = None

    def __post_init__(self) -> None:
        down = self.strike.osds if self.strike and self.strike.fault.osd_down and not self.strike.fault.after else ()
        self._sampler = Sampler(self.rig.site.ceph, self.rig.osds.keys() - down)
        self._agents = [agent for load in self.loads for agent in load.agents]
        self._point = self.loads[0].point
        self.interval_seconds = osd_interval(len(self.rig.osds), self._point.duration_seconds)

    @property
    def osds(self) -> dict[int, SeenOsd]:
        """Without those that were down all along."""
        return {
            number: replace(self.rig.places[number], track=track, process=self.metered.osds.get(number))
            for number, track in sorted(self._sampler.tracks.items())
        }

    async def give(self, wait: Wait) -> list[list[Sample]]:
        """Each load's samples."""
        fleet, point, strike = self.rig.fleet, self._point, self.strike
        if strike:
            if strike.fault.slow_osd and not strike.fault.after:
                # Once slow, an OSD may not get to answer again until the window has closed.
                await self._sampler.read(strike.osds)
            await strike.before_load(wait)
        starts_at = self.starts_at = time.monotonic() + _LEAD_SECONDS + _LEAD_SECONDS_PER_AGENT * len(self._agents)
        steady = point.steady_state
        warmup = steady.give_up_after if steady else point.warmup_seconds
        self.window = Window(starts_at + warmup, point.duration_seconds)
        start = steps.Start(
            at=starts_at, warmup_seconds=warmup, duration_seconds=self.window.seconds, movable=bool(steady)
        )
        orders = {agent: step for load in self.loads for agent, step in load.starts(start).items()}
        fleet.underway = Underway(self.loads[0].index, list(self.loads[0].agents), starts_at, self.window)
        asking = asyncio.ensure_future(fleet.ask(orders, Sample, busy_until=self.window.closes_at))
        try:
            samples = dict(zip(orders, await self._follow(asking, starts_at, wait), strict=True))
        finally:
            asking.cancel()
            fleet.underway = None
        return [[samples[agent] for agent in load.agents] for load in self.loads]

    async def _follow(self, asking: asyncio.Future[list[Sample]], starts_at: float, wait: Wait) -> list[Sample]:
        if self._point.steady_state:
            await guarded(self._settle(starts_at), asyncio.shield(asking))
        if self.profiling:
            self.profiling.begin(self.window, self.strike.osds if self.strike else ())
        reading = asyncio.ensure_future(self._sampler.follow(self.window, self.interval_seconds))
        metering = asyncio.ensure_future(each([self._meter(), self._read_mds()]))

        async def answers() -> list[Sample]:
            samples = await asking
            self._check(samples)
            # A tool that ran out of data ends early, and the window is not waited for.
            if time.monotonic() >= self.window.closes_at:
                await metering
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(reading, _STRAGGLER_SECONDS)
            return samples

        try:
            await each([answers(), *([self.strike.during(self.window, wait)] if self.strike else [])])
        finally:
            reading.cancel()
            metering.cancel()
        return asking.result()

    async def _settle(self, starts_at: float) -> None:
        fleet, latest = self.rig.fleet, self.window
        self.window, self.settled = await await_steady(fleet, self._point, self.loads[0].agents, starts_at, latest)
        if self.window != latest:
            fleet.move(self._agents, self.window)

    async def _meter(self) -> None:
        self.metered = await self.rig.meters.watch(self.window, self.interval_seconds)

    async def _read_mds(self) -> None:
        if any(load.point.cephfs for load in self.loads):
            # Clients give their caps back as they unmount.
            await asyncio.sleep(self.window.closes_at - 0.25 - time.monotonic())
            memory, caps = await counters.mds_usage(self.rig.site)
            self.mds = None if memory is None and caps is None else MdsCost(memory_bytes=memory, caps=caps)

    def _check(self, samples: Sequence[Sample]) -> None:
        for agent, sample in zip(self._agents, samples, strict=True):
            if missed := missed_seconds(self.window, sample):
                raise AttemptVoid("TrialFailed", f"agent {agent} started {missed:.3f} s into the window")
            if sample.opened_at and abs(sample.opened_at - self.window.opens_at) > _SAME_MOMENT_SECONDS:
                raise AttemptVoid("TrialFailed", f"agent {agent} never heard that the warm-up was over")
