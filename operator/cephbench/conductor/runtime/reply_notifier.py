"""Wakes a wait for agents' answers, without a look at a thousand agents for each one that comes."""

import asyncio
import contextlib
import time
from collections.abc import Collection

_LOOK_SECONDS = 0.5


class ReplyNotifier:
    """Whom a wait has to look at: those who have spoken, and now and then everyone, for silence."""

    def __init__(self) -> None:
        self._spoken: list[str] = []
        self._event = asyncio.Event()
        self._everyone_at = 0.0

    def add(self, agent: str) -> None:
        self._spoken.append(agent)
        self._event.set()

    def take(self, awaited: Collection[str]) -> list[str]:
        spoken, self._spoken = self._spoken, []
        self._event.clear()
        if time.monotonic() < self._everyone_at:
            return [agent for agent in dict.fromkeys(spoken) if agent in awaited]
        self._everyone_at = time.monotonic() + _LOOK_SECONDS
        return list(awaited)

    async def wait(self) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_LOOK_SECONDS):
                await self._event.wait()
