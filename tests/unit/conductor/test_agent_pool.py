import asyncio
import time

import pytest
from aiohttp.test_utils import TestClient, TestServer

from cephbench.conductor.observers.meters import metered_devices, written_between
from cephbench.conductor.runtime import agent_pool as pool_module
from cephbench.conductor.runtime.agent_pool import AgentPool
from cephbench.conductor.runtime.errors import AttemptVoid
from cephbench.protocol import steps
from tests.support.ceph_run import expected, measurement


class Agent:
    """Speaks the protocol one message at a time."""

    def __init__(self, client, incarnation="first"):
        self._client = client
        self._sender = {"agent": "a/0", "incarnation": incarnation}

    async def poll(self):
        reply = await self._client.post(steps.POLL_PATH, json=self._sender)
        return steps.AgentOrder.model_validate_json(await reply.read()) if reply.status == 200 else reply.status

    async def report(self, tag, answer=None):
        report = steps.AgentReport(**self._sender, tag=tag, answer=answer or steps.Done())
        await self._client.post(steps.REPORT_PATH, json=report.to_json())


def play(scenario, step=None):
    """Runs `scenario` once agent a/0 has taken an order whose answer is awaited."""

    async def main():
        agent_pool = AgentPool(["a/0"], "secret")
        async with TestClient(
            TestServer(agent_pool.application()), headers={"Authorization": "Bearer secret"}
        ) as client:
            await Agent(client).poll()
            asking = asyncio.ensure_future(agent_pool.request_all({"a/0": step or steps.Connect()}, steps.Done))
            await scenario(client, asking, await Agent(client).poll())

    asyncio.run(main())


@pytest.fixture(autouse=True)
def quick_polls(monkeypatch):
    monkeypatch.setattr(steps, "POLL_SECONDS", 0.05)


def test_an_answer_to_another_order_is_dropped():
    async def scenario(client, asking, order):
        for stale in ({"epoch": "earlier"}, {"attempt": 7}, {"serial": 0}):
            await Agent(client).report(order.tag.model_copy(update=stale))
        assert not asking.done()
        await Agent(client).report(order.tag)
        assert await asking == [steps.Done()]

    play(scenario)


def test_a_replaced_process_is_turned_away_and_its_successor_gets_no_old_order():
    async def scenario(client, asking, order):
        assert await Agent(client, "second").poll() == 204
        assert await Agent(client).poll() == 403
        with pytest.raises(AttemptVoid, match="restarted"):
            await asking

    play(scenario)


@pytest.mark.parametrize(("comes_back", "named"), [("first", ["a/0"]), ("second", []), (None, [])])
def test_only_the_same_process_speaking_after_a_silence_shows_that_its_node_had_stopped(monkeypatch, comes_back, named):
    async def main():
        agent_pool = AgentPool(["a/0"], "secret")
        async with TestClient(
            TestServer(agent_pool.application()), headers={"Authorization": "Bearer secret"}
        ) as client:
            since = time.monotonic()
            await Agent(client).poll()
            await Agent(client).poll()
            assert await agent_pool.interrupted(["a/0"], since) == []
            monkeypatch.setattr(steps, "LOST_SECONDS", 0.01)
            if comes_back:
                await Agent(client, comes_back).poll()
            assert await agent_pool.interrupted(["a/0"], since) == named
            assert await agent_pool.interrupted(["a/0"], time.monotonic()) == []

    asyncio.run(main())


@pytest.mark.parametrize(
    ("module", "limit", "reason"), [(steps, "LOST_SECONDS", "silent"), (pool_module, "_STUCK_SECONDS", "no further")]
)
def test_a_silent_or_stuck_agent_voids_the_attempt_and_is_told_to_stop(monkeypatch, module, limit, reason):
    monkeypatch.setattr(module, limit, 0.4)

    async def scenario(client, asking, order):
        with pytest.raises(AttemptVoid, match=reason):
            await asking
        assert (await Agent(client).poll()).step == steps.Idle()

    play(scenario)


@pytest.mark.parametrize(
    ("answer", "finding"),
    [(None, "NeverEnded"), (steps.Failed(reason="x", timed_out=True), "NeverEnded"), (steps.Failed(reason="x"), None)],
)
def test_a_load_whose_operation_hangs_leaves_a_finding(monkeypatch, answer, finding):
    monkeypatch.setattr(pool_module, "_STUCK_SECONDS", 60 if answer else 0.4)

    async def scenario(client, asking, order):
        if answer:
            await Agent(client).report(order.tag, answer)
        with pytest.raises(AttemptVoid) as void:
            await asking
        assert void.value.finding == finding

    play(scenario, steps.Start(at=0, warmup_seconds=0, duration_seconds=1))


def test_devices_are_metered_on_all_hosts_or_none():
    first, *others = expected().hosts
    some = [first.replace(metered_devices=["vdz"], meters=["host-a/meter"]), *others]
    assert metered_devices(measurement(cluster=expected(hosts=some))) == {}
    assert metered_devices(measurement(cluster=expected(hosts=some[:1]))) == {"host-a/meter": ["vdz"]}


def test_a_counter_that_went_backwards_gives_no_figure():
    assert written_between({"a": 5, "b": 5}, {"a": 9, "b": 6}) == 5
    assert written_between({"a": 5, "b": 5}, {"a": 99, "b": 4}) is None
