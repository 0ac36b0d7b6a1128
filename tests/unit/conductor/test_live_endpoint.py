import asyncio

import pytest
from aiohttp.test_utils import TestClient, TestServer

from cephbench.conductor.runtime.agent_pool import AgentPool
from cephbench.protocol.live import LIVE_PATH


@pytest.mark.parametrize(("token", "status"), [(None, 401), ("another run's", 401), ("ours", 204)])
def test_only_the_runs_token_gets_the_live_rate(token, status):
    async def request_all():
        async with TestClient(TestServer(AgentPool([], "ours").application())) as client:
            return (await client.get(LIVE_PATH, headers={"Authorization": f"Bearer {token}"} if token else {})).status

    assert asyncio.run(request_all()) == status
