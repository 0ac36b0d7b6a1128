"""Sets up what RBD, CephFS and S3 need beside the pools under test, and tells clients where it is."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field

from cephbench.api.results import Mount
from cephbench.conductor import filesystem, gateway
from cephbench.conductor.capacity import Shape
from cephbench.conductor.pools import Pool, PoolMaker
from cephbench.conductor.tasks import each
from cephbench.conductor.waiting import Wait
from cephbench.protocol.data import Buckets, DataSet, Folders, Images
from cephbench.protocol.measurement import Measurement, PoolPlan
from cephbench.protocol.names import Names

_HEADERS, _METADATA, _FIRST_DATA, _GATEWAY = "RBD headers", "CephFS metadata", "CephFS backtraces", "RGW metadata"
# On a cluster that is not ours, where only a few image headers lie in the pool.
_FEWEST_PGS = 8


@dataclass(frozen=True)
class Layers:
    # By what they are for.
    side_pools: dict[str, Pool] = field(default_factory=dict)
    metadata_servers: int = 0
    s3_endpoint: str = ""
    # The CephFS client for what is not measured.
    upkeep: Mount = "fuse"
    # Of all clients together, on an existing cluster.
    most_in_flight: int | None = None

    def data_sets(self, shape: Shape, pool: Pool, prefix: str, owner: str) -> list[DataSet]:
        """For each client. `prefix` is new with each set."""
        return [
            DataSet(
                pool=pool.name,
                namespace=f"{prefix}.{client}",
                engine=shape.engine,
                object_bytes=shape.object_bytes,
                objects=shape.objects,
                most_in_flight=self.most_in_flight and max(self.most_in_flight // shape.clients, 1),
                images=self._images(shape, pool) if shape.engine == "rbd" else None,
                folders=self._folders(shape, client, owner) if shape.engine == "cephfs" else None,
                buckets=self._buckets(shape, pool, prefix) if shape.engine == "s3" else None,
            )
            for client in range(shape.clients)
        ]

    def _images(self, shape: Shape, pool: Pool) -> Images:
        headers = self.side_pools[_HEADERS] if pool.plan.erasure_code else pool
        return Images(count=shape.parts, header_pool=headers.name, stamped=shape.stamped)

    def _folders(self, shape: Shape, client: int, owner: str) -> Folders:
        assert shape.piece_bytes
        rank = client % self.metadata_servers
        return Folders(
            count=shape.parts, layout_bytes=shape.piece_bytes, rank=rank, fsync=True, owner=owner, upkeep=self.upkeep
        )

    def _buckets(self, shape: Shape, pool: Pool, prefix: str) -> Buckets:
        # Few characters are allowed in a bucket's name.
        stem = hashlib.sha256(prefix.encode()).hexdigest()[:12]
        names = [f"{stem}-{number}" for number in range(shape.parts)]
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
    return {purpose: form.but(name=purpose) for purpose in purposes if form}


async def establish(maker: PoolMaker, measurement: Measurement, pools: Sequence[Pool], wait: Wait) -> Layers:
    plans, names = side_pools(measurement), {_GATEWAY: maker.names.gateway_pool()}
    made = await each(
        maker.create(index, plan, plan.pgs or _FEWEST_PGS, wait, names.get(purpose, ""))
        for index, (purpose, plan) in enumerate(plans.items(), len(pools))
    )
    side, servers = dict(zip(plans, made, strict=True)), 0
    if _METADATA in side:
        servers = max(measurement.metadata_servers, 1)
        loaded = [pools[index] for index in _loaded_by("cephfs", measurement)]
        await filesystem.create(maker.ceph, side[_METADATA], side[_FIRST_DATA], loaded, servers, wait)
    if _GATEWAY in side:
        assert measurement.s3_endpoint, "the plan gives no address for the gateways"
        await gateway.await_ready(maker.ceph, measurement.s3_endpoint, measurement.gateways, wait)
    # Only then is it known that the clients' nodes have it.
    on_kernel = any(point.key.runs_in_kernel for point in measurement.points)
    most_in_flight = None if measurement.cluster else measurement.limits.max_in_flight
    return Layers(side, servers, measurement.s3_endpoint or "", "kernel" if on_kernel else "fuse", most_in_flight)
