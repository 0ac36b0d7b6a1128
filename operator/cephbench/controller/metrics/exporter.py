"""Gathers every source of metrics, and answers scrapes."""

import asyncio
import functools
import logging

from aiohttp import hdrs, web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, disable_created_metrics, generate_latest

from cephbench.api import API_VERSION
from cephbench.api.base import Json
from cephbench.api.reference import Ref
from cephbench.api.spec import benchmark
from cephbench.api.status import campaign
from cephbench.controller.decide.snapshot import Snapshot
from cephbench.controller.metrics.gauge import render
from cephbench.controller.metrics.health import Health
from cephbench.controller.metrics.live import Live
from cephbench.controller.metrics.resources import ExportedResource, Mirror, ResourceTable, exported, past_the_bound
from cephbench.controller.metrics.series import benchmarks, campaigns
from cephbench.controller.metrics.series.claims import Claims
from cephbench.kube.client import Kube

logger = logging.getLogger(__name__)
_LARGEST_COMPRESSED_IN_LOOP = 2**16
_SAMPLES_OF = {benchmark.KIND: benchmarks.samples, campaign.KIND: campaigns.samples}


@functools.lru_cache(maxsize=1)
def _text_of(resources: tuple[ExportedResource, ...], omitted: frozenset[ExportedResource]) -> bytes:
    """The text is rendered again only after a resource has changed."""
    return render(exported(resources, omitted))


class Exporter:
    def __init__(self, kube: Kube, most_finished_series: int) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.health = Health()
        self._claims = Claims()
        self._live = Live(kube)
        self._most_finished_series = most_finished_series
        self._rendering = asyncio.Lock()
        self._tables = {kind: ResourceTable(samples_of) for kind, samples_of in _SAMPLES_OF.items()}
        self._mirrors = {kind: Mirror(kube, Ref(API_VERSION, kind), table) for kind, table in self._tables.items()}

    def on_event(self, kind: str, event_type: str | None, body: Json) -> None:
        self._mirrors[kind].on_event(event_type, body)

    def on_pass(self, seen: Snapshot) -> None:
        # No fault in the metrics may keep a run from being torn down.
        try:
            self._claims.note(seen)
            self._live.note(seen)
        except Exception:
            logger.exception("the metrics of %s could not be updated", seen.owner)

    async def run(self) -> None:
        await asyncio.gather(self._live.run(), *(mirror.run() for mirror in self._mirrors.values()))

    async def _page(self) -> bytes:
        by_kind = {kind: table.current() for kind, table in self._tables.items()}
        resources = tuple(resource for own in by_kind.values() for resource in own)
        omitted = past_the_bound(resources, self._most_finished_series)
        for kind, own in by_kind.items():
            self.health.unreadable.labels(kind).set(sum(not resource.series for resource in own))
            self.health.omitted.labels(kind).set(len(omitted.intersection(own)))
        # It takes long enough to hold up the passes, unless it has a thread.
        stored = await asyncio.to_thread(_text_of, resources, omitted)
        fresh = render([*self._claims.samples(), *self._live.samples()])
        return generate_latest(self.health.registry) + fresh + stored

    async def live(self, request: web.Request) -> web.Response:
        """Answers the command line, whose token the API server's proxy does not pass on."""
        if (samples := self._live.samples_for(request.match_info["key"])) is None:
            return web.Response(status=404, text="no running benchmark has this status.progress.liveKey")
        return web.Response(text=render(samples).decode())

    async def scrape(self, request: web.Request) -> web.StreamResponse:
        # A part would pass for the whole, and every count over it would be wrong.
        if not all(mirror.is_loaded for mirror in self._mirrors.values()):
            return web.Response(status=503, text="the operator is still reading its resources")
        async with self._rendering:
            page = await self._page()
        headers = {hdrs.CONTENT_TYPE: CONTENT_TYPE_PLAIN_0_0_4}
        response = web.Response(body=page, headers=headers, zlib_executor_size=_LARGEST_COMPRESSED_IN_LOOP)
        response.enable_compression()
        return response
