"""The daemons between clients and OSDs, each starved of CPU and then named."""

import contextlib
import os

import pytest

from cephbench.agent.system.processes import find_daemons
from cephbench.protocol.measurement import PoolPlan
from cephbench.protocol.names import meter_id
from tests.support.ceph_run import KIB, MIB, R2, conduct, measurement, point
from tests.support.cgroups import cgroup_around, needs_cgroups
from tests.support.layers import layer_point, needs_fuse, needs_xrootd, served_by

pytestmark = pytest.mark.thorough
CORES = 0.03


def starved(ceph, folder, load, victim):
    meters = [meter_id("server", "rgw.0" if load.key.engine == "s3" else "mds")]
    with (
        served_by(ceph, load, pools=[R2], server_meters=meters) as plan,
        conduct(folder, ceph.conf, plan) as run,
        contextlib.ExitStack() as limits,
    ):
        run.await_ready()
        for pid in victim(run):
            limits.enter_context(cgroup_around(pid, cores=CORES))
        (row,) = run.succeed()
    return row


def layer(name, operation, **spec):
    return layer_point(name, operation, clients=1, spec=spec, duration="5s", concurrency=[16], dataSet="32Mi")


@needs_cgroups
@pytest.mark.parametrize(
    ("load", "program", "code"),
    [
        (layer("s3", "put", objectSizes=["4Ki"]), "radosgw", "GatewayBound"),
        pytest.param(layer("cephfs", "create"), "ceph-mds", "MdsBound", marks=needs_fuse),
    ],
    ids=["rgw", "mds"],
)
def test_a_starved_server_is_named_with_its_cpu(ceph, tmp_path, load, program, code):
    row = starved(ceph, tmp_path, load, lambda _: [int(path.name) for _, path in find_daemons(program, ceph.fsid)])
    assert (row.valid, {"ClientBound", "GatewayBound", "MdsBound"} & set(row.findings)) == (True, {code})
    assert "on server" in row.evidence[code]
    used = row.usage.gateway or row.usage.mds
    assert used.user_cores + used.system_cores == pytest.approx(CORES, rel=0.5)


@needs_fuse
@needs_xrootd
def test_the_xrootd_gateways_are_metered_with_their_mounts(ceph, tmp_path):
    row = starved(ceph, tmp_path, layer("cephfs", "write", fileSize="1Mi", via=["xrootd"]), lambda _: [])
    assert 0 < row.usage.gateway.user_cores + row.usage.gateway.system_cores < os.cpu_count()


def test_one_primary_for_a_whole_pool_is_named_for_reads(start):
    small = {"clients": 1, "data_set_bytes": MIB}
    points = point("randRead", 16 * KIB, **small), point("write", 16 * KIB, **small)
    read, written = start(measurement(*points, pools=[PoolPlan(name="r2", size=3, pgs=1)])).succeed()
    assert "primary for 3.00 times its share" in read.evidence["UnevenPrimaries"]
    assert "UnevenData" not in read.findings
    assert "UnevenPrimaries" not in written.findings
