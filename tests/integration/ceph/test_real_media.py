"""Caches, bursts and overwrites, on a real Ceph."""

import pytest

from cephbench.protocol.measurement import PoolPlan
from tests.support.ceph import Osd, loopback_ceph
from tests.support.ceph_devices import loop_device, needs_loop_devices
from tests.support.ceph_run import KIB, MIB, conduct, expected, measurement, point
from tests.support.layers import layer_point

GIB = 2**30
BRIEF = {"warmup_seconds": 0, "duration_seconds": 1, "clients": 1}


def test_what_a_cache_or_a_burst_served_is_void_unless_the_spec_asked_for_it(start):
    points = [
        point("randRead", data_set_bytes=MIB, **BRIEF),
        point("randRead", data_set_bytes=MIB, drop_cache=False, **BRIEF),
        point("write", length_stated=False, **BRIEF),
        point("write", **BRIEF),
        point("write", 64 * KIB, data_set_bytes=MIB, workload="short", **BRIEF),
    ]
    run = start(measurement(*points, media="devices"))
    dropped, kept, default, stated, overwriting = run.succeed()
    assert [(row.valid, "ServedFromCache" in row.findings) for row in (dropped, kept)] == [(False, True), (True, True)]
    assert "Use a dataSet of 3Gi." in dropped.evidence["ServedFromCache"]
    assert [(row.valid, "WriteBurst" in row.findings) for row in (default, stated)] == [(False, True), (True, True)]
    assert (stated.overwritten_percent, "Overwrote" in stated.findings) == (0, False)
    assert (overwriting.valid, overwriting.overwritten_percent, "Overwrote" in overwriting.findings) == (
        True,
        100,
        True,
    )
    assert run.await_ready().prefill_seconds > 0


@needs_loop_devices
@pytest.mark.thorough
def test_on_a_disk_the_default_set_is_larger_than_the_caches_and_alike_for_all_clients(tmp_path):
    # Held to a rate, so that the machine's speed decides nothing.
    points = [point("randRead", 256 * KIB, pool="one", clients=count, offered_ops_per_second=50) for count in (1, 2)]
    points.append(layer_point("rbd", "seqRead", "one", 1, {"blockSizes": ["1Mi"]}, dataSet="8Mi"))
    with loop_device(tmp_path / "disk", 3 * GIB) as device:
        osds = [Osd("host-a", "hdd", block=device)]
        pools = [PoolPlan(name="one", size=1, pgs=8)]
        plan = measurement(*points, cluster=expected(osds), pools=pools, media="devices")
        with loopback_ceph(osds) as ceph, conduct(tmp_path, ceph.conf, plan, clean_up=False) as run:
            alone, two, images = run.succeed()
    assert alone.data_set_bytes == 2 * two.data_set_bytes >= GIB
    assert [(row.valid, "ServedFromCache" in row.findings) for row in (alone, two)] == [(True, False)] * 2
    assert (images.valid, "ServedFromCache" in images.findings) == (False, True)
