"""When the metadata servers count as idle. Which removed folder an MDS keeps cannot be caused at will."""

import asyncio
from types import SimpleNamespace

import pytest

from cephbench.conductor.ceph import filesystem


@pytest.mark.parametrize(
    ("strays", "queued", "idle_at"),
    [
        ([2, 1, 0], [0], 2),
        ([2, 1], [0], 11),
        ([1], [1] * 20 + [0], 29),
    ],
)
def test_a_stray_that_nothing_is_done_about_does_not_hold_up_the_run(monkeypatch, strays, queued, idle_at):
    clock = SimpleNamespace(second=0)

    def now(counts):
        return counts[min(clock.second, len(counts) - 1)]

    async def tell_all(*_):
        cache = {"num_strays": now(strays), "num_strays_enqueuing": 0}
        return [{"mds_cache": cache, "purge_queue": {"pq_item_in_journal": now(queued), "pq_executing": 0}}]

    async def until(_, pending_reason):
        while await pending_reason() and clock.second < 100:
            clock.second += 1

    monkeypatch.setattr(filesystem, "tell_all", tell_all)
    monkeypatch.setattr(filesystem, "time", SimpleNamespace(monotonic=lambda: clock.second))
    asyncio.run(filesystem.await_idle(None, SimpleNamespace(until=until)))
    assert clock.second == idle_at
