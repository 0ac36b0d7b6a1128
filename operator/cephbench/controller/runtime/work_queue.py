"""A keyed work queue: one pass at a time for each key, duplicates merged, failures backed off."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Awaitable, Callable

from cephbench.controller.runtime.store import Unreadable
from cephbench.kube.client import ApiError
from cephbench.plan.run import Owner

logger = logging.getLogger(__name__)
# A pass returns the seconds until the next one, or None if only an event calls for one.
Pass = Callable[[Owner], Awaitable[float | None]]
_MAX_BACKOFF_SECONDS = 10
GIVE_UP_SECONDS = 60


class WorkQueue:
    def __init__(self) -> None:
        self._ready: asyncio.Queue[Owner] = asyncio.Queue()
        self._wanted: set[Owner] = set()
        self._started_at: dict[Owner, float] = {}
        self._timers: dict[Owner, asyncio.TimerHandle] = {}
        self._failures: Counter[Owner] = Counter()

    def add(self, key: Owner) -> None:
        if timer := self._timers.pop(key, None):
            timer.cancel()
        if key not in self._wanted:
            self._wanted.add(key)
            # A key that is being worked on is queued when that pass ends.
            if key not in self._started_at:
                self._ready.put_nowait(key)

    @property
    def depth(self) -> int:
        return len(self._wanted)

    @property
    def longest_pass_seconds(self) -> float:
        now = time.monotonic()
        return now - min(self._started_at.values(), default=now)

    async def work(self, handle: Pass) -> None:
        while True:
            key = await self._ready.get()
            self._wanted.discard(key)
            self._started_at[key] = time.monotonic()
            again_in = await self._attempt(key, handle)
            del self._started_at[key]
            if key in self._wanted:
                self._ready.put_nowait(key)
            elif again_in is not None:
                self._timers[key] = asyncio.get_running_loop().call_later(again_in, self.add, key)

    async def _attempt(self, key: Owner, handle: Pass) -> float | None:
        try:
            again_in = await handle(key)
        except ApiError as error:
            # A conflict only means that someone else wrote first.
            logger.log(logging.DEBUG if error.status == 409 else logging.WARNING, "%s: %s", key, error)
        except Unreadable as error:
            logger.warning("%s: %s", key, error)
        except Exception:
            logger.exception("a pass over %s failed", key)
        else:
            del self._failures[key]
            return again_in
        self._failures[key] += 1
        return min(_MAX_BACKOFF_SECONDS, 0.05 * (1 << min(self._failures[key], 10)))


class FailedPasses:
    """Since when each resource's passes have failed. An error may pass, so nothing is given up for it at once."""

    def __init__(self) -> None:
        self._since: dict[Owner, float] = {}

    def has_lasted(self, owner: Owner) -> bool:
        """Notes a pass that failed, and says whether it is time to give up."""
        now = time.monotonic()
        return now - self._since.setdefault(owner, now) > GIVE_UP_SECONDS

    def forget(self, owner: Owner) -> None:
        self._since.pop(owner, None)
