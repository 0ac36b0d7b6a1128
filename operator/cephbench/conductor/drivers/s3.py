"""Waits for the S3 gateways, and tells clients where their buckets are."""

import hashlib
import math
import time
from urllib.parse import urlsplit

import aiohttp

from cephbench.api.status.results import PointKey
from cephbench.api.units import KIB
from cephbench.conductor.ceph.pools import CephPool
from cephbench.conductor.drivers.counting import CountsBytes
from cephbench.conductor.drivers.data_set import DataSetSpec
from cephbench.conductor.runtime.errors import RunFailed
from cephbench.conductor.runtime.waiting import Wait
from cephbench.protocol.data import Buckets
from cephbench.protocol.names import Names
from cephbench.protocol.s3 import Keys, S3Refusal

# With each object, a gateway reads its attributes: 1 or 2 KiB, which is too much to guess beside a small object.
_ATTRIBUTE_KIB, _SMALLEST_GET_BYTES = 1, 64 * KIB


class S3Driver(CountsBytes):
    @staticmethod
    def side_pool_name(names: Names) -> str:
        return names.gateway_pool()

    @property
    def _endpoint(self) -> str:
        assert self.measurement.s3_endpoint, "the plan gives no address for the gateways"
        return self.measurement.s3_endpoint

    async def set_up(self, wait: Wait) -> None:
        try:
            keys = Keys.beside(self.ceph.credentials.conf)
        except OSError as error:
            raise RunFailed("ConductorError", f"the S3 keys cannot be read: {error}") from None
        endpoint, gateways = self._endpoint, self.measurement.gateways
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
            daemons = (await self.ceph.mon("service dump"))["services"].get("rgw", {}).get("daemons", {})
            found = len(daemons.keys() - {"summary"})
            return None if found >= gateways else f"{gateways} S3 gateways ({found} are up)"

        await wait.until(what, refused)
        if gateways > 1:
            await wait.until(f"{gateways} S3 gateways", absent)

    def address(self, spec: DataSetSpec, pool: CephPool, prefix: str, client: int, owner: str) -> Buckets:
        # Few characters are allowed in a bucket's name.
        stem = hashlib.sha256(prefix.encode()).hexdigest()[:12]
        return Buckets(
            names=[f"{stem}-{number}" for number in range(spec.parts)],
            endpoint=self._endpoint,
            placement=Names.placement(pool.index),
            head_bytes=int(self.ceph.client_option("rgw_max_chunk_size") or 0),
        )

    def counted_kib(self, key: PointKey) -> float | None:
        if key.only_writes:
            return super().counted_kib(key)
        return math.ceil(key.op_bytes / KIB) + _ATTRIBUTE_KIB if key.op_bytes >= _SMALLEST_GET_BYTES else None
