"""Points and runs on RBD, CephFS and S3."""

import contextlib
import os
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from cephbench.api.spec.workloads import Workload
from cephbench.api.status.results import PointKey
from cephbench.conductor.ceph.commands import connect
from cephbench.conductor.cluster import PreparedCluster
from cephbench.conductor.data.sizing import size_data_sets
from cephbench.conductor.runtime.waiting import Wait
from cephbench.conductor.setup.prepare import prepare_cluster
from cephbench.librados.client import Credentials
from cephbench.plan.points import point_of
from cephbench.protocol.data import ClientLoad
from cephbench.protocol.measurement import Measurement, Point, PoolPlan
from cephbench.protocol.names import extra_agent_id
from tests.support.ceph import LoopbackCeph
from tests.support.ceph_run import EC21, R2, measurement

METADATA = PoolPlan(name="metadata", size=2, pgs=4)

needs_fuse = pytest.mark.skipif(
    os.geteuid() != 0 or not Path("/dev/fuse").exists() or not shutil.which("ceph-fuse"),
    reason="mounting CephFS needs root, /dev/fuse and ceph-fuse",
)
needs_xrootd = pytest.mark.skipif(not shutil.which("xrootd"), reason="it needs the package xrootd-server")


def layer_point(
    layer: str, operation: str, pool: str = "r2", clients: int = 2, spec: dict[str, Any] | None = None, **changes: Any
) -> Point:
    """`spec` is the layer's part of a manifest, and `changes` are the workload's."""
    defaults = {"name": "w", "concurrency": [4], "warmup": "500ms", "duration": "1s", "repetitions": 1}
    workload = Workload.model_validate(defaults | changes | {layer: {"operations": [operation], **(spec or {})}})
    axes = {
        **workload.layer.axes(operation),
        "concurrency": [None] if workload.concurrency == "Auto" else workload.concurrency,
        "offered_ops_per_second": workload.offered_ops_per_second or [None],
    }
    key = {
        "workload": workload.name,
        "pool": pool,
        "engine": workload.engine,
        "operation": operation,
        "clients": clients,
    }
    key |= {name: values[0] for name, values in axes.items()}
    return point_of(workload, PointKey.model_validate(key), in_ram=True)


@contextlib.contextmanager
def served_by(ceph: LoopbackCeph, *points: Point, daemons: int = 1, **changes: Any) -> Iterator[Measurement]:
    """A measurement, with the metadata servers and gateways that its points need."""
    plan = measurement(*points, **{"pools": [R2, EC21], "metadata_pools": METADATA} | changes)
    with contextlib.ExitStack() as gateways:
        if any(point.key.engine == "cephfs" for point in points):
            for name in "abc"[:daemons]:
                ceph.start_mds(name)
            plan = plan.replace(metadata_servers=daemons)
        if any(point.key.via == "xrootd" for point in points):
            plan = plan.replace(
                extra_agents={"xrootd": [extra_agent_id("gateway", "xrootd", rank) for rank in range(2)]}
            )
        if any(point.key.engine == "s3" for point in points):
            tls = any(point.key.engine == "s3" and point.layer.tls for point in points)
            endpoints = [
                gateways.enter_context(ceph.gateway(plan.run_id, len(plan.pools), tls=tls)) for _ in range(daemons)
            ]
            plan = plan.replace(gateways=daemons, s3_endpoint=endpoints[-1])
        yield plan


async def established(ceph: LoopbackCeph, plan: Measurement) -> PreparedCluster:
    """For driving the engines in this process."""
    wait = Wait(plan.ready_timeout_seconds, "ClusterNotReady")
    return await prepare_cluster(await connect(Credentials(ceph.conf, "admin"), wait), plan, wait)


def client_load(prepared: PreparedCluster, point: Point) -> ClientLoad:
    """The first client's, on a new data set that is not yet filled."""
    key, pool = point.key, prepared.pools[point.key.pool]
    (spec,) = size_data_sets([point], {key.pool: pool.layout}, prepared.room)
    return ClientLoad(
        data=prepared.drivers[key.engine].data_sets(spec, pool, uuid.uuid4().hex[:6], "test")[0],
        operation=key.operation,
        concurrency=key.concurrency,
        verify=point.verify,
        bypass_cache=point.drop_cache,
        seed=1,
        block_bytes=key.block_size_bytes,
        block_mix=point.block_mix,
        skew=key.skew if key.is_skewed else None,
        read_percent=key.read_percent,
        mix=point.mix,
        keys_per_operation=key.keys_per_operation,
    )
