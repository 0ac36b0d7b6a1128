"""Racks in a real CRUSH map."""

import pytest

from cephbench.protocol.measurement import PoolPlan
from tests.support.ceph import Osd, loopback_ceph, wait_until
from tests.support.ceph_run import conduct, expected, measurement, point

pytestmark = pytest.mark.thorough
# The last rack is named as a host is, which CRUSH would refuse.
RACKS = {"host-a": "left", "host-b": "left", "host-c": "host-a", "host-d": "host-a"}
OSDS = [Osd(host) for host in RACKS]
BY_RACK = PoolPlan(name="r2", size=2, pgs=32, failure_domain="rack")
BY_HOST = PoolPlan(name="by-host", size=2, pgs=32)


def racks_of_pgs(ceph, run, index):
    pgs = ceph.ceph("pg", "ls-by-pool", f"cephbench-{run.plan.run_id}.{index}")["pg_stats"]
    return {len({RACKS[OSDS[osd].host] for osd in pg["up"]}) for pg in pgs}


def test_each_copy_lies_in_another_rack_in_a_cluster_that_is_built_and_in_one_that_is_there(tmp_path):
    with loopback_ceph(OSDS, extra_conf="osd_pool_default_pg_autoscale_mode = off") as ceph:
        ceph.await_up()
        ceph.ceph("config", "set", "mon", "mon_allow_pool_delete", "true")
        theirs = {"cluster": None, "pools": [BY_RACK.replace(pgs=8)]}
        with conduct(tmp_path, ceph.conf, measurement(point(clients=1), **theirs)) as run:
            assert "it needs 2 racks with OSDs of class ssd and the CRUSH map has 0" in run.outcome().message

        cluster = expected(hosts=[host.replace(rack=RACKS[host.node]) for host in expected(OSDS).hosts])
        with conduct(
            tmp_path, ceph.conf, measurement(point(clients=1), cluster=cluster, pools=[BY_RACK, BY_HOST])
        ) as run:
            pools = run.await_ready().pools
            assert [(pool.survives_racks, pool.survives_hosts) for pool in pools] == [(1, 1), (0, 1)]
            assert run.succeed()[0].valid
            assert (racks_of_pgs(ceph, run, 0), racks_of_pgs(ceph, run, 1)) == ({2}, {1, 2})

        # It starts with a location that names no rack, as under both provisioners.
        before = ceph.ceph("osd", "dump")["osds"][0]["up_from"]
        ceph.kill_daemon("osd.0")
        ceph.start_daemon("osd.0")
        wait_until(lambda: ceph.ceph("osd", "dump")["osds"][0]["up_from"] > before, "the OSD to be back")
        found = [ceph.ceph("osd", "find", number)["crush_location"] for number in range(len(OSDS))]
        assert found == [{"root": "default", "rack": f"rack_{rack}", "host": host} for host, rack in RACKS.items()]

        with conduct(tmp_path, ceph.conf, measurement(point(clients=1), **theirs)) as run:
            assert run.await_ready().pools[0].survives_racks == 1
            run.succeed()
