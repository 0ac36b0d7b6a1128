"""What follows a spoiled attempt at work that leaves no record. For a trial, the schedule says it."""

import logging
from collections.abc import Awaitable, Callable
from typing import TypeVar

from cephbench.conductor.runtime.errors import AttemptVoid
from cephbench.librados.binding import RadosError
from cephbench.scheduling.trials import MOST_ATTEMPTS

log = logging.getLogger(__name__)
T = TypeVar("T")


async def retried(work: Callable[[], Awaitable[T]], recover: Callable[[], Awaitable[None]] | None = None) -> T:
    for _ in range(MOST_ATTEMPTS - 1):
        try:
            return await work()
        except (AttemptVoid, RadosError) as problem:
            log.warning("Trying again: %s", problem)
        if recover:
            await recover()
    return await work()
