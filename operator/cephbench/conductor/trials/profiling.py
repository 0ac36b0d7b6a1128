"""The profile of one point, taken in a trial of its own. A profiler that fails costs the profile, never the run."""

import asyncio
import time
from collections.abc import Sequence

from cephbench.api.refusal import listing
from cephbench.conductor.observers.base import ObservedTrial, Observer
from cephbench.conductor.runtime.publishing import now
from cephbench.conductor.trials.context import RunContext
from cephbench.protocol.measurement import profiler_id
from cephbench.protocol.profiles import FOLDING_SECONDS, Profiled, TakeProfile
from cephbench.protocol.records import ProfileRecord, TrialRecord


class Profiling(Observer):
    def __init__(self, context: RunContext, index: int) -> None:
        self._context = context
        self._index = index
        self._point = context.measurement.points[index]
        self._asked: list[str] = []
        self._answers: asyncio.Future[dict[str, Profiled]] | None = None

    async def during(self, trial: ObservedTrial) -> None:
        """Only gives the order. The profilers fold their stacks while the other observers finish."""
        context, point, window = self._context, self._point, trial.window
        assert point.profile
        osd, self._asked = None, context.measurement.profilers
        if point.profile.daemon == "osd":
            shares = context.prepared.pools[point.key.pool].layout.shares
            osd = max(sorted(shares), key=lambda number: (number not in trial.harmed, shares[number]))
            self._asked = [profiler_id(context.places[osd].node or "")]
        starts_at = window.opens_at + (point.fault.after if point.fault else 0)
        step = TakeProfile(
            fsid=context.fsid,
            daemon=point.profile.daemon,
            osd=osd,
            opens_in_seconds=starts_at - time.monotonic(),
            duration_seconds=point.profile_seconds,
        )
        orders = dict.fromkeys(self._asked, step)
        self._answers = asyncio.ensure_future(
            context.agent_pool.request_best_effort(orders, Profiled, window.closes_at + FOLDING_SECONDS)
        )

    async def record(self, trial: Sequence[TrialRecord]) -> ProfileRecord:
        answers = await self._answers if self._answers else {}
        blank = ProfileRecord(at=now(), point=self._index, key=self._point.key)
        if trouble := trial[0].void_reason or trial[0].first_error:
            return blank.replace(problem=f"its trial went wrong: {trouble}"[:1000])
        if silent := [agent for agent in self._asked if agent not in answers]:
            return blank.replace(problem=f"no answer came from {listing(silent)}"[:1000])
        agent, best = max(answers.items(), key=lambda each: _worth(each[1]))
        node = agent.partition("/")[0]
        if best.problem:
            return blank.replace(node=node, problem=f"on {node}, {best.problem}"[:1000])
        return blank.replace(node=node, daemon=best.daemon, hertz=best.hertz, seconds=best.seconds, stacks=best.stacks)


def _worth(answer: Profiled) -> tuple[bool, int]:
    """A node may have a profiler for another kind of daemon, and none of this kind."""
    return not answer.problem, answer.stacks.samples if answer.stacks else 0
