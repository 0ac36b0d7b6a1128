"""Starts the loads together, and takes the observers through their window."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass

from cephbench.analysis.measure.live import Underway
from cephbench.analysis.measure.window import Window
from cephbench.conductor.observers.base import ObservedTrial, Observer
from cephbench.conductor.runtime.agent_pool import AgentPool
from cephbench.conductor.runtime.concurrency import gather_or_cancel, with_watchdog
from cephbench.conductor.runtime.waiting import Wait
from cephbench.conductor.trials import voiding
from cephbench.conductor.trials.faults import InjectedFault
from cephbench.conductor.trials.loads import TrialLoad
from cephbench.conductor.trials.steady_state import await_steady
from cephbench.protocol import steps
from cephbench.protocol.samples import Sample

log = logging.getLogger(__name__)

# Time for the order to start to reach every agent.
_LEAD_SECONDS, _LEAD_SECONDS_PER_AGENT = 0.1, 0.002


@dataclass
class WindowRun:
    agent_pool: AgentPool
    loads: Sequence[TrialLoad]
    injected: InjectedFault | None
    observers: Sequence[Observer]
    trial: ObservedTrial
    # When the loads were ordered to start.
    starts_at: float | None = None
    settled: bool | None = None

    @property
    def _agents(self) -> list[str]:
        return [agent for load in self.loads for agent in load.agents]

    async def run(self, repetition: int, wait: Wait) -> list[list[Sample]]:
        """Returns each load's samples."""
        for observer in self.observers:
            await observer.before(self.trial)
        log.info("Starting point %d, repetition %d", self.loads[0].index, repetition)
        samples = await self._load(wait)
        for observer in reversed(self.observers):
            await observer.after(self.trial)
        return [[samples[agent] for agent in load.agents] for load in self.loads]

    async def _load(self, wait: Wait) -> dict[str, Sample]:
        agent_pool, front = self.agent_pool, self.loads[0]
        if self.injected:
            await self.injected.before_load(wait)
        starts_at = self.starts_at = time.monotonic() + _LEAD_SECONDS + _LEAD_SECONDS_PER_AGENT * len(self._agents)
        steady = front.point.steady_state
        warmup = steady.give_up_after if steady else front.point.warmup_seconds
        # It is the latest possible, until the rate has settled.
        window = self.trial.window = Window(starts_at + warmup, front.point.duration_seconds)
        start = steps.Start(at=starts_at, warmup_seconds=warmup, duration_seconds=window.seconds, movable=bool(steady))
        orders = {agent: step for load in self.loads for agent, step in load.starts(start).items()}
        agent_pool.underway = Underway(front.index, list(front.agents), starts_at, window)
        asking = asyncio.ensure_future(agent_pool.request_all(orders, Sample, busy_until=window.closes_at))
        try:
            if steady:
                await with_watchdog(self._settle(starts_at), asyncio.shield(asking))
            await self._follow(asking, wait)
            return dict(zip(orders, asking.result(), strict=True))
        finally:
            asking.cancel()
            agent_pool.underway = None

    async def _follow(self, asking: asyncio.Future[list[Sample]], wait: Wait) -> None:
        window = self.trial.window
        watching = [asyncio.ensure_future(observer.during(self.trial)) for observer in self.observers]

        async def answers() -> None:
            for agent, sample in zip(self._agents, await asking, strict=True):
                if problem := voiding.out_of_step(window, agent, sample):
                    raise problem
            # A tool that ran out of data ends early, and the window is not waited for.
            if time.monotonic() >= window.closes_at:
                for observer, task in zip(self.observers, watching, strict=True):
                    with contextlib.suppress(TimeoutError):
                        await asyncio.wait_for(task, observer.straggler_seconds)

        try:
            await gather_or_cancel([answers(), *([self.injected.during(window, wait)] if self.injected else [])])
        finally:
            for task in watching:
                task.cancel()

    async def _settle(self, starts_at: float) -> None:
        front, latest = self.loads[0], self.trial.window
        window, self.settled = await await_steady(self.agent_pool, front.point, front.agents, starts_at, latest)
        if window != latest:
            self.trial.window = window
            self.agent_pool.move(self._agents, window)
