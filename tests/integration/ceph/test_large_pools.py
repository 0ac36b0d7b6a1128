from tests.support.ceph_run import R2, measurement, point


def test_a_built_cluster_makes_a_pool_whole_and_not_by_splitting(ceph, start):
    ceph.ceph("config", "set", "mon", "mon_osd_max_initial_pgs", 8)
    run = start(measurement(point(clients=1), pools=[R2.replace(pgs=32)]))
    assert run.await_ready().pools[0].pgs == 32
    pool = ceph.ceph("osd", "map", f"cephbench-{run.plan.run_id}.0", "object")["pool_id"]
    assert ceph.ceph("pg", f"{pool}.1f", "query")["info"]["history"]["last_epoch_split"] == 0
