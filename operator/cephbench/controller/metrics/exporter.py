"""Gathers every source of metrics, and answers scrapes."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable
from typing import Any

from aiohttp import hdrs, web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, disable_created_metrics, generate_latest

from cephbench.api import API_VERSION
from cephbench.api.base import Json
from cephbench.api.reference import Ref
from cephbench.api.spec import benchmark
from cephbench.api.status import campaign
from cephbench.controller.decide.snapshot import Snapshot
from cephbench.controller.metrics import exposition
from cephbench.controller.metrics.board import Board, page
from cephbench.controller.metrics.gauge import render
from cephbench.controller.metrics.health import Health
from cephbench.controller.metrics.live import Live
from cephbench.controller.metrics.mirror import Mirror
from cephbench.controller.metrics.series import benchmarks, campaigns
from cephbench.controller.metrics.series.claims import Claims
from cephbench.controller.runtime.work_queue import WorkQueue
from cephbench.kube.client import Kube

logger = logging.getLogger(__name__)
_Pass = Callable[[Any], Awaitable[float | None]]


class Exporter:
    def __init__(self, kube: Kube) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._health = Health()
        self._claims = Claims()
        self._live = Live(kube)
        self._boards = {benchmark.KIND: Board(benchmarks.samples), campaign.KIND: Board(campaigns.samples)}
        self._mirrors = {kind: Mirror(kube, Ref(API_VERSION, kind), board) for kind, board in self._boards.items()}

    def on_event(self, kind: str, event_type: str | None, body: Json) -> None:
        self._mirrors[kind].on_event(event_type, body)

    def on_pass(self, seen: Snapshot) -> None:
        # No fault in the metrics may keep a run from being torn down.
        try:
            self._claims.note(seen)
            self._live.note(seen)
        except Exception:
            logger.exception("the metrics of %s could not be updated", seen.owner)

    def measured(self, kind: str, queue: WorkQueue[Any], handle: _Pass) -> _Pass:
        """`handle`, with its passes and their queue in the metrics."""
        self._health.queue_depth.labels(kind).set_function(lambda: queue.depth)
        self._health.longest_pass.labels(kind).set_function(lambda: queue.longest_pass_seconds)
        self._health.unreadable.labels(kind).set_function(lambda: self._boards[kind].unreadable)
        return self._health.timed(kind, handle)

    async def run(self) -> None:
        await asyncio.gather(self._live.run(), *(mirror.run() for mirror in self._mirrors.values()))

    def _blocks(self) -> list[exposition.Block]:
        fresh = [gauge.header + lines for gauge, lines in render([*self._claims.samples(), *self._live.samples()])]
        own = exposition.pack(generate_latest(self._health.registry) + b"".join(fresh))
        return [own, *page(self._boards.values())]

    async def live(self, request: web.Request) -> web.Response:
        """For the command line, whose token the API server's proxy does not pass on."""
        if (samples := self._live.samples_for(request.match_info["key"])) is None:
            return web.Response(status=404, text="no running benchmark has this status.progress.liveKey")
        return web.Response(text="".join(lines.decode() for _, lines in render(samples)))

    async def scrape(self, request: web.Request) -> web.StreamResponse:
        # A part would pass for the whole, and every count over it would be wrong.
        if not all(mirror.is_loaded for mirror in self._mirrors.values()):
            return web.Response(status=503, text="the operator is still reading its resources")
        zipped = "gzip" in request.headers.get(hdrs.ACCEPT_ENCODING, "")
        response = web.StreamResponse(headers={hdrs.CONTENT_TYPE: CONTENT_TYPE_PLAIN_0_0_4})
        if zipped:
            response.headers[hdrs.CONTENT_ENCODING] = "gzip"
        with contextlib.suppress(ConnectionError):
            await response.prepare(request)
            for chunk in (exposition.as_gzip if zipped else exposition.as_text)(self._blocks()):
                await response.write(chunk)
                await asyncio.sleep(0)
        return response
