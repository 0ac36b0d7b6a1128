"""Starts the loads together, and follows everything through their window."""

import asyncio
import contextlib
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from cephbench.analysis.findings.load_rules import missed_seconds
from cephbench.analysis.measure.counter_series import osd_interval
from cephbench.analysis.measure.live import Underway
from cephbench.analysis.measure.osds import ObservedOsd
from cephbench.analysis.measure.window import Window
from cephbench.api.status.diagnosis import MdsCost
from cephbench.conductor.observers import counters
from cephbench.conductor.observers.meters import Metered
from cephbench.conductor.observers.osd_counters import OsdSampler
from cephbench.conductor.runtime.concurrency import gather_or_cancel, with_watchdog
from cephbench.conductor.runtime.errors import AttemptVoid
from cephbench.conductor.runtime.waiting import Wait
from cephbench.conductor.trials.context import RunContext
from cephbench.conductor.trials.faults import InjectedFault
from cephbench.conductor.trials.loads import TrialLoad
from cephbench.conductor.trials.profiling import Profiling
from cephbench.conductor.trials.steady_state import await_steady
from cephbench.protocol import steps
from cephbench.protocol.samples import Sample

# Time for the order to start to reach every agent.
_LEAD_SECONDS, _LEAD_SECONDS_PER_AGENT = 0.1, 0.002
# How long the last readings are waited for.
_STRAGGLER_SECONDS = 2
_SAME_MOMENT_SECONDS = 1e-3


@dataclass
class WindowRun:
    context: RunContext
    loads: Sequence[TrialLoad]
    injected: InjectedFault | None
    profiling: Profiling | None = None
    # When the loads were ordered to start.
    starts_at: float | None = None
    # The latest possible, until the rate has settled.
    window: Window = field(init=False)
    settled: bool | None = None
    metered: Metered = field(default_factory=Metered)
    mds: MdsCost | None = None

    def __post_init__(self) -> None:
        down = (
            self.injected.osds
            if self.injected and self.injected.fault.osd_down and not self.injected.fault.after
            else ()
        )
        self._sampler = OsdSampler(self.context.prepared.ceph, self.context.osds.keys() - down)
        self._agents = [agent for load in self.loads for agent in load.agents]
        self._point = self.loads[0].point
        self.interval_seconds = osd_interval(len(self.context.osds), self._point.duration_seconds)

    @property
    def osds(self) -> dict[int, ObservedOsd]:
        """Without those that were down all along."""
        return {
            number: replace(self.context.places[number], track=track, process=self.metered.osds.get(number))
            for number, track in sorted(self._sampler.tracks.items())
        }

    async def run(self, wait: Wait) -> list[list[Sample]]:
        """Each load's samples."""
        agent_pool, point, injected = self.context.agent_pool, self._point, self.injected
        if injected:
            if injected.fault.slow_osd and not injected.fault.after:
                # Once slow, an OSD may not get to answer again until the window has closed.
                await self._sampler.read(injected.osds)
            await injected.before_load(wait)
        starts_at = self.starts_at = time.monotonic() + _LEAD_SECONDS + _LEAD_SECONDS_PER_AGENT * len(self._agents)
        steady = point.steady_state
        warmup = steady.give_up_after if steady else point.warmup_seconds
        self.window = Window(starts_at + warmup, point.duration_seconds)
        start = steps.Start(
            at=starts_at, warmup_seconds=warmup, duration_seconds=self.window.seconds, movable=bool(steady)
        )
        orders = {agent: step for load in self.loads for agent, step in load.starts(start).items()}
        agent_pool.underway = Underway(self.loads[0].index, list(self.loads[0].agents), starts_at, self.window)
        asking = asyncio.ensure_future(agent_pool.request_all(orders, Sample, busy_until=self.window.closes_at))
        try:
            samples = dict(zip(orders, await self._follow(asking, starts_at, wait), strict=True))
        finally:
            asking.cancel()
            agent_pool.underway = None
        return [[samples[agent] for agent in load.agents] for load in self.loads]

    async def _follow(self, asking: asyncio.Future[list[Sample]], starts_at: float, wait: Wait) -> list[Sample]:
        if self._point.steady_state:
            await with_watchdog(self._settle(starts_at), asyncio.shield(asking))
        if self.profiling:
            self.profiling.begin(self.window, self.injected.osds if self.injected else ())
        reading = asyncio.ensure_future(self._sampler.follow(self.window, self.interval_seconds))
        metering = asyncio.ensure_future(gather_or_cancel([self._meter(), self._read_mds()]))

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
            await gather_or_cancel([answers(), *([self.injected.during(self.window, wait)] if self.injected else [])])
        finally:
            reading.cancel()
            metering.cancel()
        return asking.result()

    async def _settle(self, starts_at: float) -> None:
        agent_pool, latest = self.context.agent_pool, self.window
        self.window, self.settled = await await_steady(agent_pool, self._point, self.loads[0].agents, starts_at, latest)
        if self.window != latest:
            agent_pool.move(self._agents, self.window)

    async def _meter(self) -> None:
        self.metered = await self.context.meters.watch(self.window, self.interval_seconds)

    async def _read_mds(self) -> None:
        if any(load.point.cephfs for load in self.loads):
            # Clients give their caps back as they unmount.
            await asyncio.sleep(self.window.closes_at - 0.25 - time.monotonic())
            memory, caps = await counters.mds_usage(self.context.prepared)
            self.mds = None if memory is None and caps is None else MdsCost(memory_bytes=memory, caps=caps)

    def _check(self, samples: Sequence[Sample]) -> None:
        for agent, sample in zip(self._agents, samples, strict=True):
            if missed := missed_seconds(self.window, sample):
                raise AttemptVoid("TrialFailed", f"agent {agent} started {missed:.3f} s into the window")
            if sample.opened_at and abs(sample.opened_at - self.window.opens_at) > _SAME_MOMENT_SECONDS:
                raise AttemptVoid("TrialFailed", f"agent {agent} never heard that the warm-up was over")
