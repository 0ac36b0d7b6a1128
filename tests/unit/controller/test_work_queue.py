import asyncio

from cephbench.controller.runtime.work_queue import WorkQueue
from cephbench.kube.client import ApiError


def passes_until_done(script, keys):
    """Runs two workers until a pass sets `done`, and returns the keys in the order handled."""

    async def main():
        queue, done, handled = WorkQueue(), asyncio.Event(), []

        async def handle(key):
            handled.append(key)
            return await script(queue, handled, done)

        for key in keys:
            queue.add(key)
        workers = [asyncio.create_task(queue.work(handle)) for _ in range(2)]
        await asyncio.wait_for(done.wait(), 30)
        for worker in workers:
            worker.cancel()
        return handled

    return asyncio.run(main())


def test_duplicates_merge_and_a_key_marked_during_its_pass_runs_once_more_afterwards():
    async def script(queue, handled, done):
        if len(handled) == 1:
            queue.add("a")
            queue.add("a")
            await asyncio.sleep(0.01)
            assert handled == ["a"]
        else:
            done.set()

    assert passes_until_done(script, ["a", "a"]) == ["a", "a"]


def test_a_key_comes_back_after_a_delay_an_api_error_or_a_bug():
    async def script(queue, handled, done):
        if len(handled) == 1:
            return 0.01
        if len(handled) < 4:
            raise ApiError(500, "away") if len(handled) == 2 else KeyError("bug")
        return done.set()

    assert passes_until_done(script, ["a"]) == ["a"] * 4
