"""The profile of one point, taken in a trial of its own. A profiler that fails costs the profile, never the run."""

import asyncio
import time

from cephbench.api.refusal import listing
from cephbench.conductor.observers.base import ObservedTrial, Observer
from cephbench.conductor.runtime.agent_pool import AgentPool
from cephbench.conductor.runtime.publishing import now
from cephbench.protocol.names import profiler_id
from cephbench.protocol.profiles import FOLDING_SECONDS, Profiled, TakeProfile
from cephbench.protocol.records import ProfileRecord, TrialRecord


class Profiling(Observer):
    def __init__(self, agent_pool: AgentPool) -> None:
        self._agent_pool = agent_pool
        self._asked: list[str] = []
        self._answers: asyncio.Future[dict[str, Profiled]] | None = None

    async def during(self, trial: ObservedTrial) -> None:
        """Only gives the order. The profilers fold their stacks while the other observers finish."""
        prepared, point, window = trial.prepared, trial.point, trial.window
        assert point.profile
        osd, self._asked = None, prepared.measurement.profilers
        if point.profile.daemon == "osd":
            shares = prepared.pools[point.key.pool].layout.shares
            osd = max(sorted(shares), key=lambda number: (number not in trial.harmed, shares[number]))
            self._asked = [profiler_id(prepared.locations[osd].node or "")]
        starts_at = window.opens_at + (point.fault.after if point.fault else 0)
        step = TakeProfile(
            fsid=prepared.fsid,
            daemon=point.profile.daemon,
            osd=osd,
            opens_in_seconds=starts_at - time.monotonic(),
            duration_seconds=point.profile_seconds,
        )
        orders, until = dict.fromkeys(self._asked, step), window.closes_at + FOLDING_SECONDS
        self._answers = asyncio.ensure_future(self._agent_pool.request_best_effort(orders, Profiled, until))

    async def record(self, trial: TrialRecord) -> ProfileRecord:
        answers = await self._answers if self._answers else {}
        blank = ProfileRecord(at=now(), point=trial.point, key=trial.key)
        if trouble := trial.void_reason or trial.first_error:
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
