import asyncio
import gzip
import json

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from cephbench.controller.metrics import live

GOOD = {"point": 1, "stage": "window", "opsPerSecond": 5, "bytesPerSecond": 50}


def ask(reply):
    async def answer(request):
        if request.query:
            return web.json_response(GOOD)
        return await asyncio.sleep(1) if reply is None else web.Response(**reply)

    async def main():
        application = web.Application()
        application.router.add_get("/", answer)
        async with TestServer(application) as server, aiohttp.ClientSession() as session:
            return await live.ask(session, str(server.make_url("/")), "token", points=2)

    return asyncio.run(main())


def test_a_good_answer_is_taken():
    assert ask({"text": json.dumps(GOOD)}).ops_per_second == 5


@pytest.mark.parametrize(
    "reply",
    [
        {"status": 204},
        {"text": "<html>"},
        {"text": json.dumps(GOOD | {"point": 2})},
        {"text": json.dumps(GOOD | {"opsPerSecond": -1})},
        {"text": json.dumps(GOOD | {"opsPerSecond": float("nan")})},
        {"text": json.dumps(GOOD | {"stage": "anything"})},
        {"text": json.dumps(GOOD) + " " * 2000},
        {"body": gzip.compress(json.dumps(GOOD).encode() + b" " * 10**5), "headers": {"Content-Encoding": "gzip"}},
        {"status": 302, "headers": {"Location": "/?moved=1"}},
        None,
    ],
)
def test_any_other_gives_no_figure(monkeypatch, reply):
    monkeypatch.setattr(live, "_TIMEOUT_SECONDS", 0.3)
    assert ask(reply) is None
