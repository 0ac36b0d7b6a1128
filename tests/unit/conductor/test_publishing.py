import asyncio

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from cephbench.conductor.runtime.publishing import ConfigMapSink, FolderSink, Publisher, now
from cephbench.conductor.runtime.waiting import Notices, with_watchdog
from cephbench.protocol.records import RECORD_KEY, WaitingRecord, parse_record


def publish_through(statuses, token_file, stored=()):
    """Publishes two records to an API server that answers with `statuses`. Returns what it was sent.

    With 504 it stores a record, and the answer is lost.
    """
    requests, stored = [], dict(stored)

    async def create(request):
        body, status = await request.json(), statuses[len(requests)]
        requests.append((request.headers["Authorization"], body))
        token_file.write_text(f"token{len(requests)}")
        if status in (201, 504):
            stored[body["metadata"]["name"]] = body
        return web.json_response({}, status=status)

    async def get(request):
        found = stored.get(request.match_info["name"])
        # An outage hides what is stored.
        return web.json_response(
            found or {}, status=503 if statuses[len(requests) - 1] > 500 else 200 if found else 404
        )

    async def scenario():
        application = web.Application()
        application.router.add_post("/api/v1/namespaces/run/configmaps", create)
        application.router.add_get("/api/v1/namespaces/run/configmaps/{name}", get)
        async with TestServer(application) as server:
            publisher = Publisher(ConfigMapSink(f"http://127.0.0.1:{server.port}", "run", token_file, True))
            for what in ("one", "two"):
                publisher.publish(WaitingRecord(at=now(), waiting_for=what))
            await with_watchdog(publisher.flush(), publisher.deliver())

    token_file.write_text("token0")
    asyncio.run(asyncio.wait_for(scenario(), 30))
    return requests


@pytest.mark.parametrize("repeated", [409, 403], ids=["its name is taken", "it has filled the quota"])
def test_records_outlast_an_outage_in_order_and_with_a_fresh_token(tmp_path, repeated):
    requests = publish_through([401, 504, repeated, 201], tmp_path / "token")
    assert [token for token, _ in requests] == [f"Bearer token{number}" for number in range(4)]
    assert [body["metadata"]["name"] for _, body in requests] == ["record-000000"] * 3 + ["record-000001"]
    last = requests[-1][1]
    assert last["immutable"]
    assert parse_record(last["data"][RECORD_KEY]).waiting_for == "two"


@pytest.mark.parametrize("statuses", [[409, 201], [503, 409, 201]])
def test_another_conductors_record_is_not_taken_for_ours(tmp_path, statuses):
    with pytest.raises(FileExistsError):
        publish_through(statuses, tmp_path / "token", {"record-000000": {"data": {RECORD_KEY: "another's"}}})


def test_a_folder_never_has_a_record_replaced(tmp_path):
    sink = FolderSink(tmp_path)
    asyncio.run(sink.create("record", "first"))
    with pytest.raises(FileExistsError):
        asyncio.run(sink.create("record", "second"))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["first"]


def test_a_burst_of_changes_gives_one_notice():
    sent = []
    notices = Notices(sent.append)
    for count in range(100):
        notices.waiting_for(f"{count} PGs")
    assert sent == ["0 PGs"]
