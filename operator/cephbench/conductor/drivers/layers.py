"""Sets up what RBD, CephFS and S3 need beside the pools under test, and tells clients where it is."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field

from cephbench.api.status.results import Mount
from cephbench.conductor.ceph import filesystem
from cephbench.conductor.ceph.pools import CephPool, PoolFactory
from cephbench.conductor.drivers import s3
from cephbench.conductor.drivers.data_set import DataSetSpec
from cephbench.conductor.runtime.concurrency import gather_or_cancel
from cephbench.conductor.runtime.waiting import Wait
from cephbench.protocol.data import Buckets, DataSet, Folders, Images
from cephbench.protocol.measurement import Measurement, PoolPlan
from cephbench.protocol.names import Names

_HEADERS, _METADATA, _FIRST_DATA, _GATEWAY = "RBD headers", "CephFS metadata", "CephFS backtraces", "RGW metadata"
# On a cluster that is not ours, where only a few image headers lie in the pool.
_FEWEST_PGS = 8


@dataclass(frozen=True)
class Layers:
    # By what they are for.
    side_pools: dict[str, CephPool] = field(default_factory=dict)
    metadata_servers: int = 0
    s3_endpoint: str = ""
    # The CephFS client for what is not measured.
    maintenance_mount: Mount = "fuse"
    # Of all clients together, on an existing cluster.
    most_in_flight: int | None = None

    def data_sets(self, spec: DataSetSpec, pool: CephPool, prefix: str, owner: str) -> list[DataSet]:
        """For each client. `prefix` is new with each set."""
        return [
            DataSet(
                pool=pool.name,
                namespace=f"{prefix}.{client}",
                engine=spec.engine,
                object_bytes=spec.object_bytes,
                objects=spec.objects,
                most_in_flight=self.most_in_flight and max(self.most_in_flight // spec.clients, 1),
                images=self._images(spec, pool) if spec.engine == "rbd" else None,
                folders=self._folders(spec, client, owner) if spec.engine == "cephfs" else None,
                buckets=self._buckets(spec, pool, prefix) if spec.engine == "s3" else None,
            )
            for client in range(spec.clients)
        ]

    def _images(self, spec: DataSetSpec, pool: CephPool) -> Images:
        headers = self.side_pools[_HEADERS] if pool.plan.erasure_code else pool
        return Images(count=spec.parts, header_pool=headers.name, stamped=spec.stamped)

    def _folders(self, spec: DataSetSpec, client: int, owner: str) -> Folders:
        assert spec.piece_bytes
        rank = client % self.metadata_servers
        return Folders(
            count=spec.parts,
            layout_bytes=spec.piece_bytes,
            rank=rank,
            fsync=True,
            owner=owner,
            maintenance_mount=self.maintenance_mount,
        )

    def _buckets(self, spec: DataSetSpec, pool: CephPool, prefix: str) -> Buckets:
        # Few characters are allowed in a bucket's name.
        stem = hashlib.sha256(prefix.encode()).hexdigest()[:12]
        names = [f"{stem}-{number}" for number in range(spec.parts)]
        return Buckets(names=names, endpoint=self.s3_endpoint, placement=Names.placement(pool.index))


def _loaded_by(engine: str, measurement: Measurement) -> list[int]:
    names = {point.key.pool for point in measurement.points if point.key.engine == engine}
    return [index for index, plan in enumerate(measurement.pools) if plan.name in names]


def side_pools(measurement: Measurement) -> dict[str, PoolPlan]:
    wanted = {
        _HEADERS: any(measurement.pools[index].erasure_code for index in _loaded_by("rbd", measurement)),
        _METADATA: _loaded_by("cephfs", measurement),
        _FIRST_DATA: _loaded_by("cephfs", measurement),
        _GATEWAY: _loaded_by("s3", measurement),
    }
    purposes, form = [purpose for purpose, needed in wanted.items() if needed], measurement.metadata_pools
    assert form or not purposes, "the plan gives no form for the metadata pools"
    return {purpose: form.replace(name=purpose) for purpose in purposes if form}


async def establish(
    pool_factory: PoolFactory, measurement: Measurement, pools: Sequence[CephPool], wait: Wait
) -> Layers:
    plans, names = side_pools(measurement), {_GATEWAY: pool_factory.names.gateway_pool()}
    made = await gather_or_cancel(
        pool_factory.create(index, plan, plan.pgs or _FEWEST_PGS, wait, names.get(purpose, ""))
        for index, (purpose, plan) in enumerate(plans.items(), len(pools))
    )
    side, servers = dict(zip(plans, made, strict=True)), 0
    if _METADATA in side:
        servers = max(measurement.metadata_servers, 1)
        loaded = [pools[index] for index in _loaded_by("cephfs", measurement)]
        await filesystem.create(pool_factory.ceph, side[_METADATA], side[_FIRST_DATA], loaded, servers, wait)
    if _GATEWAY in side:
        assert measurement.s3_endpoint, "the plan gives no address for the gateways"
        await s3.await_ready(pool_factory.ceph, measurement.s3_endpoint, measurement.gateways, wait)
    # Only then is it known that the clients' nodes have it.
    on_kernel = any(point.key.runs_in_kernel for point in measurement.points)
    most_in_flight = None if measurement.cluster else measurement.limits.max_in_flight
    return Layers(side, servers, measurement.s3_endpoint or "", "kernel" if on_kernel else "fuse", most_in_flight)
