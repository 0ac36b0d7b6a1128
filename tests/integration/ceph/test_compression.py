"""storedRatio against what the data's compressibility predicts."""

import asyncio

import pytest

from cephbench.agent.engines.connection import CephConnection
from cephbench.agent.engines.rados import native
from cephbench.agent.runtime.step import StepContext
from cephbench.api.spec.pools import Compression
from cephbench.conductor.ceph.pool_stats import PoolBytes, SetBytes
from cephbench.conductor.runtime.waiting import Wait
from cephbench.conductor.setup.cleanup import clean_up
from cephbench.librados.client import Credentials
from tests.support.ceph_run import EC21, R2, conduct, measurement
from tests.support.layers import client_load, established, layer_point, needs_fuse, served_by

LZ4 = Compression(algorithm="lz4")
POOLS = [R2.replace(compression=LZ4), EC21.replace(compression=Compression(mode="force", algorithm="zstd"))]
COUNTED = {"pools": POOLS, "compressing_pools": ["r2", "ec21"], "counts_stored": True}
PERCENTS = (0, 50, 75)
LARGE = {"objectSizes": ["256Ki"]}


def compressible(layer, operation, percent, pool="r2", **changes):
    changes = {"dataSet": "16Mi", "warmup": "0s", "verify": True, "compressiblePercent": percent} | changes
    return layer_point(layer, operation, pool, clients=1, name=f"{layer}-{percent}", **changes)


def assert_as_predicted(points, rows):
    print([(row.workload, row.operation, row.pool, row.stored_ratio) for row in rows])
    assert [(row.errors, "PoorlyCompressed" in row.findings) for row in rows] == [(0, False)] * len(points)
    predicted = [1 - point.compressible_percent / 100 for point in points]
    assert [row.stored_ratio for row in rows] == pytest.approx(predicted, abs=0.1)


@pytest.fixture
def large_pieces(ceph):
    """As on flash from Ceph 18 on. Ceph 16 compresses pieces of 8Ki, which rounding undoes."""
    ceph.ceph("config", "set", "osd", "bluestore_compression_min_blob_size", 65536)
    yield
    ceph.ceph("config", "rm", "osd", "bluestore_compression_min_blob_size")


def test_ceph_stores_what_the_compressibility_predicts(ceph):
    points = [compressible("rados", "write", percent, spec=LARGE, dataSet="2Mi") for percent in PERCENTS]

    async def ratios():
        prepared = await established(ceph, measurement(*points, pools=[POOLS[0].replace(pgs=4)]))
        cluster, before, found = CephConnection(Credentials(ceph.conf, "admin")), PoolBytes(), []
        try:
            for point in points:
                native.fill(cluster, client_load(prepared, point).data, StepContext())
                stored, after = SetBytes(), await PoolBytes.of(prepared.ceph, prepared.osds, prepared.pools["r2"])
                stored.add(before, after)
                before, found = after, [*found, stored.stored_ratio]
        finally:
            await clean_up(prepared.ceph, prepared.pool_factory.names, Wait(60, "ClusterLost"))
        return found

    assert asyncio.run(ratios()) == pytest.approx([1, 0.5, 0.25], abs=0.1)


@pytest.mark.thorough
def test_each_row_has_the_ratio_of_its_own_data_though_all_share_a_pool(start):
    loads = zip(("seqRead", "write", "randRead"), PERCENTS, strict=True)
    points = [compressible("rados", operation, percent, spec=LARGE) for operation, percent in loads]
    run = start(measurement(*points, **COUNTED | {"pools": POOLS[:1]}))
    assert_as_predicted(points, run.succeed())
    assert run.await_ready().pools[0].compression.label == "aggressive lz4"


@pytest.mark.thorough
@pytest.mark.usefixtures("large_pieces")
@pytest.mark.parametrize(
    ("layer", "operation", "pool", "changes"),
    [
        ("rados", "write", "ec21", {"spec": LARGE}),
        ("rbd", "seqWrite", "r2", {"spec": {"blockSizes": ["128Ki"]}, "verify": False}),
        ("rbd", "seqWrite", "r2", {"spec": {"blockSizes": ["128Ki"]}}),
        ("rbd", "seqWrite", "r2", {"spec": {"blockSizes": ["128Ki"]}, "verify": False, "offeredOpsPerSecond": [150]}),
        ("s3", "put", "r2", {"spec": {"objectSizes": ["1Mi"]}}),
        pytest.param("cephfs", "write", "r2", {"spec": {"fileSize": "4Mi"}}, marks=needs_fuse),
    ],
    ids=["coded", "rbd", "rbd-verified", "rbd-open-loop", "s3", "cephfs"],
)
def test_every_layer_stores_what_is_predicted(ceph, tmp_path, layer, operation, pool, changes):
    points = [compressible(layer, operation, percent, pool, **changes) for percent in PERCENTS]
    with served_by(ceph, *points, **COUNTED) as plan, conduct(tmp_path, ceph.conf, plan) as run:
        assert_as_predicted(points, run.succeed())


@pytest.mark.thorough
def test_rows_that_say_nothing_about_real_data_have_a_finding(start):
    points = [
        compressible("rados", "write", None, spec=LARGE),
        compressible("rados", "write", None, spec=LARGE | {"engine": "radosBench"}, verify=False, dataSet=None),
        compressible("rados", "write", 50, spec={"objectSizes": ["4Ki"]}),
        compressible("rados", "write", 50, "ec21", spec=LARGE),
        compressible("omap", "set", 50, dataSet="1Mi"),
    ]
    plan = measurement(*points, pools=[POOLS[0], EC21], compressing_pools=["r2"], counts_stored=True)
    noise, letters, small, plain, keys = rows = start(plan).succeed()
    found = [[name for name in row.findings if "Compress" in name] for row in rows]
    assert found == [["CompressibilityNotStated"]] * 2 + [["PoorlyCompressed"], [], []]
    assert [row.stored_ratio for row in (noise, small, plain)] == pytest.approx([1, 1, 1], abs=0.01)
    assert letters.stored_ratio < 0.15
    assert (keys.stored_ratio, keys.errors) == (None, 0)
