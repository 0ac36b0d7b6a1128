"""Cost, steady state, open loops and faults above RADOS."""

import pytest

from cephbench.api.spec.conditions import Fault
from tests.support.ceph_run import R2, conduct, expected, metered
from tests.support.layers import layer_point, needs_fuse, served_by

STEADY = {"steadyState": {"window": "4s", "tolerancePercent": 100, "giveUpAfter": "60s"}, "dataSet": "8Mi"}


@needs_fuse
@pytest.mark.thorough
def test_every_layer_follows_a_moved_window_and_counts_its_tools(ceph, tmp_path):
    down = layer_point("rbd", "randWrite", spec={"blockSizes": ["16Ki"]}, dataSet="8Mi", duration="3s", verify=True)
    points = [
        layer_point("rbd", "randRead", clients=1, spec={"blockSizes": ["64Ki"]}, **STEADY),
        layer_point("cephfs", "create", clients=1, **STEADY),
        layer_point("s3", "get", spec={"objectSizes": ["256Ki"]}, offeredOpsPerSecond=[40], **STEADY),
        down.replace(fault=Fault(name="down", osd_down={}, after="1s")),
    ]
    with served_by(ceph, *points, cluster=metered(), pools=[R2]) as plan, conduct(tmp_path, ceph.conf, plan) as run:
        rbd, created, paced, degraded = run.succeed()

    for row in (rbd, created, paced):
        assert (row.valid, row.void_trials) == (True, None), row
        assert row.stability.warmup_seconds < 50
    # fio and ceph-fuse hold the connections and do the work.
    assert rbd.usage.client.rx_bytes_per_second == pytest.approx(rbd.bytes_per_second, rel=0.3)
    assert created.usage.client.cpu_microseconds_per_op > 20
    assert created.usage.mds.caps > 0
    assert created.usage.mds.memory_bytes > 10**7
    assert paced.ops_per_second == pytest.approx(40, rel=0.3)
    assert (degraded.valid, len(degraded.harm.osds)) == (True, 1)
    assert {"osd", "mon", "mgr", "mds"} <= run.await_ready().provenance.options.keys()


@needs_fuse
@pytest.mark.thorough
def test_an_option_that_the_metadata_server_does_not_run_with_fails_the_run(ceph, tmp_path):
    cluster, files = expected(config={"mds": {"mds_max_caps_per_client": "12345"}}), layer_point("cephfs", "create")
    with served_by(ceph, files, cluster=cluster, pools=[R2]) as plan, conduct(tmp_path, ceph.conf, plan) as run:
        outcome = run.outcome()
    assert outcome.failure == "OptionNotApplied"
    assert "mds_max_caps_per_client to be '12345' on mds." in outcome.message
    assert "runs with '1048576'" in outcome.message
