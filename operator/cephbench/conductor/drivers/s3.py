"""Waits for the S3 gateways of a cluster that was built for the run."""

import time
from urllib.parse import urlsplit

import aiohttp

from cephbench.conductor.ceph.commands import Ceph
from cephbench.conductor.runtime.errors import RunFailed
from cephbench.conductor.runtime.waiting import Wait
from cephbench.protocol.s3 import Keys, S3Refusal


async def await_ready(ceph: Ceph, endpoint: str, gateways: int, wait: Wait) -> None:
    try:
        keys = Keys.beside(ceph.credentials.conf)
    except OSError as error:
        raise RunFailed("ConductorError", f"the S3 keys cannot be read: {error}") from None
    what = "the S3 gateway to accept the run's keys"

    async def refused() -> str | None:
        headers = keys.headers("GET", urlsplit(endpoint).netloc, "/", time.time())
        try:
            async with aiohttp.request(
                "GET", endpoint, headers=headers, allow_redirects=False, timeout=aiohttp.ClientTimeout(total=5)
            ) as reply:
                return None if reply.status == 200 else f"{what} ({S3Refusal(reply.status, await reply.read())})"
        except (aiohttp.ClientError, TimeoutError):
            return f"the S3 gateway to answer at {endpoint}"

    async def absent() -> str | None:
        daemons = (await ceph.mon("service dump"))["services"].get("rgw", {}).get("daemons", {})
        found = len(daemons.keys() - {"summary"})
        return None if found >= gateways else f"{gateways} S3 gateways ({found} are up)"

    await wait.until(what, refused)
    if gateways > 1:
        await wait.until(f"{gateways} S3 gateways", absent)
