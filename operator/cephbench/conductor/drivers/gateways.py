"""The conductor's own requests to S3 gateways: finding them, and removing a run's buckets."""

import base64
import errno
import hashlib
import re
import time
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, urlsplit
from xml.etree import ElementTree
from xml.sax.saxutils import escape

import aiohttp

from cephbench.api.base import Json
from cephbench.conductor.ceph.commands import Ceph
from cephbench.conductor.runtime.errors import RunFailed
from cephbench.conductor.runtime.waiting import gather_or_cancel
from cephbench.librados.binding import RadosError
from cephbench.protocol.names import APPLICATION, Names
from cephbench.protocol.s3 import MOST_LISTED, Keys, S3Refusal, tls_context

_REMOVALS_IN_FLIGHT = 16
_REMOVAL_SECONDS = 120


@dataclass(frozen=True)
class GatewayClient:
    endpoint: str
    # The keys lie beside it.
    conf: Path
    authorities: str | None

    async def call(self, method: str, target: str, body: bytes = b"", seconds: float = 5) -> bytes:
        """Raises OSError, which holds no key."""
        md5 = base64.b64encode(hashlib.md5(body, usedforsecurity=False).digest()).decode()
        more = [("Content-MD5", md5)] if body else []
        headers = Keys.beside(self.conf).headers(method, urlsplit(self.endpoint).netloc, target, time.time(), more)
        try:
            async with aiohttp.request(
                method,
                self.endpoint + target,
                data=body,
                headers=headers,
                skip_auto_headers=["Content-Type"],
                allow_redirects=False,
                ssl=tls_context(self.authorities) if self.endpoint.startswith("https:") else True,
                timeout=aiohttp.ClientTimeout(total=seconds),
            ) as reply:
                answer = await reply.read()
        except aiohttp.ClientConnectorCertificateError as error:
            raise OSError(f"its certificate is not trusted: {error.certificate_error}") from None
        except (aiohttp.ClientError, TimeoutError):
            raise OSError("there is no answer") from None
        if reply.status not in (200, 204):
            raise S3Refusal(reply.status, answer)
        return answer

    async def texts(self, target: str, path: str) -> list[str]:
        answer = ElementTree.fromstring(await self.call("GET", target, seconds=_REMOVAL_SECONDS))
        return [element.text or "" for element in answer.iterfind(path)]


def own_endpoints(daemons: Json, *, tls: bool) -> list[str]:
    """Where each gateway in Ceph's service map listens. One on each host comes before a second on any."""
    found, prefix = dict[str, list[str]](), "ssl_" * tls
    for daemon in (daemon for name, daemon in daemons.items() if name != "summary"):
        settings = dict(re.findall(r"(\w+)=(\S+)", daemon["metadata"].get("frontend_config#0", "")))
        # Rook gives a gateway only a port.
        host, port = daemon["addr"].rpartition(":")[0], settings.get(f"{prefix}port")
        if address := settings.get(f"{prefix}endpoint") or (port and f"{host}:{port}"):
            found.setdefault(daemon["metadata"].get("hostname", ""), []).append(f"http{'s' * tls}://{address}")
    ranked = sorted((rank, each) for alike in found.values() for rank, each in enumerate(sorted(set(alike))))
    return [endpoint for _, endpoint in ranked]


def _note_key(names: Names) -> str:
    return f"{APPLICATION}/{names.run_id}/buckets"


async def note_buckets(ceph: Ceph, names: Names) -> None:
    """Comes before the first bucket. The clean-up then need not wait for a gateway that the run never reached."""
    await ceph.mon("config-key set", key=_note_key(names), val="1")


async def remove_buckets(ceph: Ceph, gateway: GatewayClient, names: Names, most_in_flight: int) -> None:
    """Removes the buckets of the keys' user that have this run's names. It can be run any number of times."""
    try:
        await ceph.mon("config-key get", key=_note_key(names))
        await _remove_all(gateway, names, most_in_flight)
        await ceph.mon("config-key rm", key=_note_key(names))
    except RadosError as error:
        # Whoever may not read the key has stored none.
        if error.errno not in (errno.ENOENT, errno.EACCES):
            raise RunFailed("ClusterLost", f"Ceph did not answer {error}") from None


async def _remove_all(gateway: GatewayClient, names: Names, most_in_flight: int) -> None:
    try:
        while own := list(filter(names.includes_bucket, await gateway.texts("/", "{*}Buckets/{*}Bucket/{*}Name"))):
            for bucket in own:
                await _empty(gateway, bucket, min(most_in_flight, _REMOVALS_IN_FLIGHT))
                await gateway.call("DELETE", f"/{bucket}", seconds=_REMOVAL_SECONDS)
    except (OSError, ElementTree.ParseError) as error:
        problem = f"the buckets {names.bucket_prefix()}* at {gateway.endpoint} cannot be removed: {error}"
        raise RunFailed("ClusterLost", problem) from None


async def _empty(gateway: GatewayClient, bucket: str, at_once: int) -> None:
    async def delete(keys: list[str]) -> None:
        objects = "".join(f"<Object><Key>{escape(key)}</Key></Object>" for key in keys)
        body = f"<Delete><Quiet>true</Quiet>{objects}</Delete>".encode()
        await gateway.call("POST", f"/{bucket}?delete", body, _REMOVAL_SECONDS)

    # Objects that could not be deleted are passed over, and then keep their bucket from going.
    after = ""
    while keys := await gateway.texts(f"/{bucket}?marker={after}&max-keys={MOST_LISTED}", "{*}Contents/{*}Key"):
        await gather_or_cancel(delete(keys[turn::at_once]) for turn in range(min(at_once, len(keys))))
        after = quote(keys[-1], safe="")
