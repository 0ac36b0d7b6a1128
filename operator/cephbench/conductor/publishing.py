"""Gets records out, in order, without ever holding up a trial."""

import asyncio
import logging
import os
import ssl
from datetime import UTC, datetime
from pathlib import Path
from typing import Protocol, Self

import aiohttp

from cephbench.protocol.records import MAX_RECORD_BYTES, RECORD_KEY, Record, record_name

log = logging.getLogger(__name__)

_SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_LONGEST_RETRY_SECONDS = 5


def now() -> datetime:
    return datetime.now(UTC)


def sentence(text: object) -> str:
    """Cut to what a record takes."""
    return str(text)[:2000]


class Sink(Protocol):
    async def create(self, name: str, text: str) -> None:
        """Raises FileExistsError if another conductor has used the name."""


class FolderSink:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder

    async def create(self, name: str, text: str) -> None:
        # A reader never sees half a record, and a link never replaces one.
        draft = self._folder / f".{name}"
        draft.write_text(text)
        try:
            (self._folder / f"{name}.json").hardlink_to(draft)
        finally:
            draft.unlink()


class ConfigMapSink:
    def __init__(self, server: str, namespace: str, token_file: Path, trust: ssl.SSLContext | bool) -> None:
        self._url = f"{server}/api/v1/namespaces/{namespace}/configmaps"
        self._token_file = token_file
        self._trust = trust

    @classmethod
    def in_pod(cls, namespace: str) -> Self:
        host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ["KUBERNETES_SERVICE_PORT"]
        server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
        trust = ssl.create_default_context(cafile=_SERVICE_ACCOUNT / "ca.crt")
        return cls(server, namespace, _SERVICE_ACCOUNT / "token", trust)

    async def create(self, name: str, text: str) -> None:
        config_map = {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": name},
            "immutable": True,
            "data": {RECORD_KEY: text},
        }
        failures = 0
        while True:
            try:
                status, problem = await self._post(config_map)
            except (aiohttp.ClientError, OSError) as error:
                status, problem = 0, str(error) or type(error).__name__
            if status == 409 and not failures:
                raise FileExistsError(f"ConfigMap {name} exists already")
            # After a failure, a conflict means that the earlier try got through.
            if status in (200, 201, 409):
                return
            failures += 1
            log.warning("Could not create ConfigMap %s, and will try again: %s", name, problem[:300])
            await asyncio.sleep(min(0.25 * failures, _LONGEST_RETRY_SECONDS))

    async def _post(self, config_map: object) -> tuple[int, str]:
        # The kubelet replaces the token from time to time.
        headers = {"Authorization": f"Bearer {self._token_file.read_text().strip()}"}
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=15)) as session,
            session.post(self._url, json=config_map, headers=headers, ssl=self._trust) as reply,
        ):
            return reply.status, await reply.text()


class Publisher:
    def __init__(self, sink: Sink, first_number: int = 0) -> None:
        self._sink = sink
        self._first_number = first_number
        self._queue: asyncio.Queue[str] = asyncio.Queue()

    def publish(self, record: Record) -> None:
        text = record.model_dump_json(exclude_none=True)
        if len(text.encode()) > MAX_RECORD_BYTES:
            raise ValueError(f"a {record.kind} record is larger than {MAX_RECORD_BYTES} bytes")
        self._queue.put_nowait(text)

    async def deliver(self) -> None:
        """Runs until it is cancelled, or the sink fails for good."""
        number = self._first_number
        while True:
            await self._sink.create(record_name(number), await self._queue.get())
            self._queue.task_done()
            number += 1

    async def flush(self) -> None:
        await self._queue.join()
