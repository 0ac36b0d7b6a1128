"""Waits for the S3 gateways, and tells clients where their buckets are."""

import hashlib
import math

from cephbench.api.base import Json
from cephbench.api.spec.engines.s3 import S3
from cephbench.api.status.results import PointKey
from cephbench.api.units import KIB
from cephbench.conductor.ceph.pools import CephPool
from cephbench.conductor.drivers.counting import CountsBytes, osd_operations, pool_sums
from cephbench.conductor.drivers.data_set import DataSetSpec
from cephbench.conductor.drivers.gateways import GatewayClient, note_buckets, own_endpoints
from cephbench.conductor.runtime.errors import RunFailed
from cephbench.conductor.runtime.waiting import Wait
from cephbench.protocol.data import Buckets, DataSet
from cephbench.protocol.measurement import Point
from cephbench.protocol.names import Names
from cephbench.protocol.s3 import Keys
from cephbench.protocol.samples import MAX_TALLY, Served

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

    async def _refusal(self, endpoint: str) -> str | None:
        try:
            await GatewayClient(endpoint, self.ceph.credentials.conf, self.measurement.gateway_authorities).call(
                "GET", "/"
            )
        except OSError as error:
            return f"the S3 gateway at {endpoint} to accept the run's keys ({error})"
        return None

    async def set_up(self, wait: Wait) -> None:
        try:
            Keys.beside(self.ceph.credentials.conf)
        except OSError as error:
            raise RunFailed("ConductorError", f"the S3 keys cannot be read: {error}") from None
        await wait.until("the S3 gateway to accept the run's keys", lambda: self._refusal(self._endpoint))
        if not self.measurement.cluster:
            names = Names(self.measurement.run_id)
            await wait.until("the monitors to note the run's buckets", lambda: note_buckets(self.ceph, names))
        gateways = self.measurement.gateways

        async def absent() -> str | None:
            found = len((await self._daemons()).keys() - {"summary"})
            return None if found >= gateways else f"{gateways} S3 gateways ({found} are up)"

        if gateways > 1:
            await wait.until(f"{gateways} S3 gateways", absent)

    async def _daemons(self) -> Json:
        return dict((await self.ceph.mon("service dump"))["services"].get("rgw", {}).get("daemons", {}))

    async def _await_gateways(self, count: int, wait: Wait, *, tls: bool) -> list[str]:
        """Returns the addresses of so many that answer. Ceph still lists a gateway for a while after it has gone."""
        found: list[str] = []

        async def absent() -> str | None:
            listed = own_endpoints(await self._daemons(), tls=tls)
            found[:] = [each for each in listed if not await self._refusal(each)]
            return None if len(found) >= count else f"{count} S3 gateways ({len(found)} answer)"

        await wait.until(f"{count} S3 gateways", absent)
        return found[:count]

    def address(self, spec: DataSetSpec, pool: CephPool, prefix: str, client: int, owner: str) -> Buckets:
        # Few characters are allowed in a bucket's name.
        stem, names = hashlib.sha256(prefix.encode()).hexdigest()[:12], Names(self.measurement.run_id)
        is_ours = self.measurement.cluster is not None
        return Buckets(
            names=[names.bucket(stem, number) for number in range(spec.parts)],
            endpoints=[self._endpoint],
            authorities=self.measurement.gateway_authorities,
            placement=Names.placement(pool.index) if is_ours else None,
            head_bytes=int(self.ceph.client_option("rgw_max_chunk_size") or 0) if is_ours else None,
            part_bytes=spec.upload_part_bytes,
            size_mix=dict(spec.size_mix),
        )

    async def before_trial(self, point: Point, data: list[DataSet], wait: Wait) -> list[DataSet]:
        """A Service cannot be held to some of its gateways, so clients then go to each by its own address."""
        tls = bool(point.layer_as(S3).tls)
        if not (self.measurement.cluster and (point.key.gateways or tls)):
            return data
        found = await self._await_gateways(point.key.gateways or self.measurement.gateways, wait, tls=tls)
        # Each client goes on dealing its connections where the one before it stopped.
        firsts = (client * point.depth % len(found) for client in range(len(data)))
        return [
            own.replace(address=own.address_as(Buckets).replace(endpoints=found[first:] + found[:first]))
            for own, first in zip(data, firsts, strict=True)
        ]

    async def served(self, key: PointKey) -> Served:
        if key.operation == "delete":
            # The total has to grow as the objects go.
            return Served(ops=MAX_TALLY - (await pool_sums(self))[self.pools[key.pool].id]["num_objects"])
        # A stat is one read of an object's head. What idle gateways poll would show beside a limited rate.
        if key.operation == "stat" and not key.offered_ops_per_second:
            return await osd_operations(self, "op_r")
        return await super().served(key)

    def counts_together(self, key: PointKey, other: PointKey) -> bool | None:
        are_plain = all(each.operation in ("put", "get") and not each.object_size_mix for each in (key, other))
        return super().counts_together(key, other) if are_plain else None

    def counted_kib(self, key: PointKey) -> float | None:
        if not key.op_bytes:
            return None
        layer = self.measurement.point_like(key).layer_as(S3)
        sizes = layer.object_size_mix or {key.op_bytes: 100}
        data_kib = sum(math.ceil(size / KIB) * percent for size, percent in sizes.items()) / 100
        if key.only_writes:
            return data_kib
        shares = layer.shares if key.operation == "mixed" else {"get": 100}
        # For each operation that moves data, so many read an object's attributes.
        lookups = (100 - shares.get("list", 0)) / (shares.get("get", 0) + shares.get("put", 0))
        return data_kib + lookups * _ATTRIBUTE_KIB if key.op_bytes >= lookups * _SMALLEST_GET_BYTES else None
