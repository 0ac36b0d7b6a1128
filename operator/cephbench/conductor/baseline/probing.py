"""The probes of a baseline, and what they are busy with."""

import logging
import time
from collections.abc import Awaitable, Callable, Collection
from typing import TypeVar

from cephbench.conductor.errors import AttemptVoid
from cephbench.conductor.fleet import Fleet
from cephbench.conductor.publishing import Publisher, now, sentence
from cephbench.conductor.waiting import Notices, Wait
from cephbench.protocol import steps
from cephbench.protocol.records import WaitingRecord
from cephbench.protocol.survey import Survey

log = logging.getLogger(__name__)
T = TypeVar("T")

_MOST_ATTEMPTS = 3


class Probing:
    def __init__(self, survey: Survey, fleet: Fleet, publisher: Publisher) -> None:
        self.survey = survey
        self.fleet = fleet
        self.subject = "the probes' clocks"
        self._notices = Notices(lambda what: publisher.publish(WaitingRecord(at=now(), waiting_for=sentence(what))))

    async def await_probes(self) -> None:
        async def missing() -> str | None:
            return self.fleet.absent(self.survey.nodes)

        await Wait(self.survey.ready_timeout_seconds, "BaselineFailed", self._notices).until("the probes", missing)

    def turn_to(self, subject: str) -> None:
        self.subject = subject
        self._notices.waiting_for(f"the baseline of {subject}")

    async def common_start(self, nodes: Collection[str]) -> float:
        """A moment that an order can reach all of them by, once each has measured its clock."""
        await self.fleet.ask(dict.fromkeys(nodes, steps.Connect()), steps.Done)
        return time.monotonic() + 0.1 + 0.002 * len(nodes)


async def retried(test: Callable[[], Awaitable[T]]) -> T:
    """A probe that started late or stood still spoils one attempt."""
    for _ in range(_MOST_ATTEMPTS - 1):
        try:
            return await test()
        except AttemptVoid as problem:
            log.warning("A test is repeated: %s", problem)
    return await test()
