"""Small helpers for running things side by side."""

import asyncio
from collections.abc import Awaitable, Iterable
from typing import TypeVar

T = TypeVar("T")


async def gather_or_cancel(awaitables: Iterable[Awaitable[T]]) -> list[T]:
    """Like `gather`, but the first failure cancels the rest."""
    tasks = [asyncio.ensure_future(awaitable) for awaitable in awaitables]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()


async def with_watchdog(work: Awaitable[T], guard: Awaitable[object]) -> T:
    """The result of `work`, unless `guard` raises first. Work that is cut short gets to clean up."""
    working, guarding = asyncio.ensure_future(work), asyncio.ensure_future(guard)
    try:
        await asyncio.wait([working, guarding], return_when=asyncio.FIRST_COMPLETED)
        if guarding.done():
            guarding.result()
        return await working
    finally:
        working.cancel()
        guarding.cancel()
        await asyncio.wait([working])
