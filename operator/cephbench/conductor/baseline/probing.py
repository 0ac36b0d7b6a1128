"""The probes of a baseline, and what they are busy with."""

import time
from collections.abc import Collection

from cephbench.conductor.runtime.agent_pool import AgentPool
from cephbench.conductor.runtime.publishing import Publisher, now, truncate
from cephbench.conductor.runtime.waiting import Notices, Wait
from cephbench.protocol import steps
from cephbench.protocol.baseline.plan import BaselinePlan
from cephbench.protocol.records import WaitingRecord


class Probing:
    def __init__(self, baseline_plan: BaselinePlan, agent_pool: AgentPool, publisher: Publisher) -> None:
        self.baseline_plan = baseline_plan
        self.agent_pool = agent_pool
        self.subject = "the probes' clocks"
        self._notices = Notices(lambda what: publisher.publish(WaitingRecord(at=now(), waiting_for=truncate(what))))

    async def await_probes(self) -> None:
        async def pending_reason() -> str | None:
            return self.agent_pool.absent(self.baseline_plan.nodes)

        await Wait(self.baseline_plan.ready_timeout_seconds, "BaselineFailed", self._notices).until(
            "the probes", pending_reason
        )

    def turn_to(self, subject: str) -> None:
        self.subject = subject
        self._notices.waiting_for(f"the baseline of {subject}")

    async def common_start(self, nodes: Collection[str]) -> float:
        """A moment that an order can reach all of them by, once each has measured its clock."""
        await self.agent_pool.request_all(dict.fromkeys(nodes, steps.Connect()), steps.Done)
        return time.monotonic() + 0.1 + 0.002 * len(nodes)
