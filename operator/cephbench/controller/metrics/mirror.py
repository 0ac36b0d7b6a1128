"""Keeps a table of resources equal to the API server."""

import asyncio
import contextlib
import logging

from cephbench.api.base import Json
from cephbench.api.reference import Ref
from cephbench.controller.metrics.resources import ResourceTable
from cephbench.kube.client import ApiError, Kube

logger = logging.getLogger(__name__)
_CHECK_SECONDS = 900
_SETTLE_SECONDS = 10


class Mirror:
    """kopf tells neither when its listing is whole nor what was deleted while a watch was down. A list of UIDs does."""

    def __init__(self, kube: Kube, kind: Ref, table: ResourceTable) -> None:
        self._kube = kube
        self._kind = kind
        self._table = table
        self._awaited: set[str] | None = None
        self._relisted = asyncio.Event()

    @property
    def is_loaded(self) -> bool:
        return self._awaited is not None and not self._awaited

    def on_event(self, event_type: str | None, body: Json) -> None:
        uid = body["metadata"]["uid"]
        if event_type == "DELETED":
            self._table.by_uid.pop(uid, None)
        else:
            self._table.put(body)
        if event_type is None and self.is_loaded:
            self._relisted.set()
        if self._awaited:
            self._awaited.discard(uid)

    async def _check(self) -> None:
        self._relisted.clear()
        # These are taken first: a resource that appears during the listing may be missing from it.
        shown = set(self._table.by_uid)
        existing = await self._kube.uids(self._kind)
        for uid in shown - existing:
            self._table.by_uid.pop(uid, None)
        if not self.is_loaded:
            self._awaited = (existing if self._awaited is None else self._awaited & existing) - set(self._table.by_uid)

    async def run(self) -> None:
        while True:
            try:
                await self._check()
            except ApiError as error:
                logger.warning("cannot list each %s: %s", self._kind.kind, error)
                await asyncio.sleep(2)
                continue
            await asyncio.sleep(_SETTLE_SECONDS)
            if self.is_loaded:
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._relisted.wait(), _CHECK_SECONDS)
