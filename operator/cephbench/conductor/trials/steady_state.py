"""Ends a warm-up once the rate of all clients together has settled."""

import asyncio
import time
from collections.abc import Sequence

from cephbench.analysis.measure.stability import has_settled
from cephbench.analysis.measure.window import Window, totals_at
from cephbench.conductor.runtime.agent_pool import AgentPool
from cephbench.protocol import steps
from cephbench.protocol.measurement import Point
from cephbench.protocol.samples import ProgressSample

_GLANCE_SECONDS = 0.25
_NOTICE_SECONDS = steps.MOVE_NOTICE_SECONDS + 0.5


async def await_steady(
    agent_pool: AgentPool, point: Point, agents: Sequence[str], starts_at: float, latest: Window
) -> tuple[Window, bool]:
    """The window, before it opens, and whether the rate had settled."""
    assert point.steady_state
    steady, start = point.steady_state, ProgressSample(at=starts_at, ops=0, latency_seconds=0)
    # All clients' operations so far, at each second since the start.
    totals = [0.0]
    while latest.opens_at - time.monotonic() > _GLANCE_SECONDS:
        logs = [[start, *(mark for mark in agent_pool.marks(agent) if mark.at > starts_at)] for agent in agents]
        while (moment := starts_at + len(totals)) <= min(marks[-1].at for marks in logs):
            totals.append(sum(totals_at(marks, moment)[0] for marks in logs))
        opens_at = time.monotonic() + _NOTICE_SECONDS
        warm = opens_at >= min(starts_at + point.warmup_seconds, latest.opens_at)
        if warm and has_settled(totals, steady.window, steady.tolerance_percent):
            return Window(min(opens_at, latest.opens_at), latest.seconds), True
        await asyncio.sleep(_GLANCE_SECONDS / 2)
    return latest, False
