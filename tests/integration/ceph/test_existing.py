"""A cluster that is not ours is as it was afterwards."""

from collections import Counter

import pytest

from cephbench.protocol.measurement import ErasureCode, PoolPlan
from tests.support.ceph import Osd, ceph_release, loopback_ceph, wait_until
from tests.support.ceph_run import KIB, conduct, measurement, point

OSDS = [Osd(f"host-{name}", kind) for name in "abc" for kind in ("ssd", "hdd")]
# A manager makes its pool when it likes.
MANAGERS_POOLS = (".mgr", "device_health_metrics")
ON_HDD = PoolPlan(name="r2", size=2, device_class="hdd")
WIDE = PoolPlan(
    name="ec42",
    size=6,
    pgs=8,
    erasure_code=ErasureCode(k=4, m=2, plugin="isa", technique="cauchy", stripe_unit_bytes=16 * KIB, chunks_per_host=2),
)


@pytest.fixture(scope="module")
def theirs():
    with loopback_ceph(OSDS, extra_conf="osd_pool_default_pg_autoscale_mode = off") as cluster:
        cluster.await_up()
        cluster.ceph("config", "set", "mon", "mon_allow_pool_delete", "true")
        cluster.ceph("osd", "pool", "create", "precious", 8)
        cluster.rados("-p", "precious", "put", "object", cluster.conf)
        yield cluster


def state(cluster):
    dump = cluster.ceph("osd", "dump")
    kept = ("flags", "erasure_code_profiles", "pg_upmap_items", "require_min_compat_client", "full_ratio")
    return {
        **{key: dump[key] for key in kept},
        "pools": [
            (pool["pool"], pool["pool_name"], pool["size"], pool["crush_rule"])
            for pool in dump["pools"]
            if pool["pool_name"] not in MANAGERS_POOLS
        ],
        "crush": cluster.ceph("osd", "crush", "dump"),
        "users": [(user["entity"], user["caps"]) for user in cluster.ceph("auth", "ls")["auth_dump"]],
        "config": cluster.ceph("config", "dump"),
        "objects": cluster.rados("-p", "precious", "ls"),
    }


def plan(*points, **changes):
    return measurement(*points, **{"cluster": None, "pools": [ON_HDD, WIDE], **changes})


def test_a_finished_run_placed_data_as_asked_and_leaves_nothing(theirs, tmp_path):
    before = state(theirs)
    points = point(verify=True), point("seqRead", 64 * KIB, pool="ec42", verify=True, data_set_bytes=2**20)
    with conduct(tmp_path, theirs.conf, plan(*points), clean_up=False) as run:
        rows = run.succeed()
        on_hdd, wide = run.await_ready().pools

        def placed(index):
            listed = theirs.ceph("pg", "ls-by-pool", f"cephbench-{run.plan.run_id}.{index}")
            return [[OSDS[osd] for osd in pg["acting"]] for pg in listed["pg_stats"]]

        wait_until(lambda: all(placed(0) + placed(1)), "the manager's statistics")
        assert {osd.device_class for pg in placed(0) for osd in pg} == {"hdd"}
        assert all(sorted(Counter(osd.host for osd in pg).values()) == [2, 2, 2] for pg in placed(1))
        during = state(theirs)
        assert [run.clean_up(), run.clean_up()] == [0, 0]

    assert all(row.valid and row.counter_ratio is None for row in rows)
    assert on_hdd.pgs == 64
    assert (wide.most_on_one_host, wide.survives_hosts, wide.usable_ratio) == (2, 1, 0.6667)
    code = wide.erasure_coded
    assert (code.plugin, code.technique, code.stripe_unit_bytes) == ("isa", "cauchy", 16 * KIB)
    assert all(during[key] == before[key] for key in ("flags", "config", "users", "pg_upmap_items"))
    assert state(theirs) == before


@pytest.mark.parametrize("moment", ["Creating pool", "Starting point"])
def test_a_run_that_was_killed_leaves_nothing(theirs, tmp_path, moment):
    before = state(theirs)
    with conduct(tmp_path, theirs.conf, plan(point(duration_seconds=60)), clean_up=False) as run:
        wait_until(lambda: moment in run.log(), moment)
        run.stop()
        assert run.clean_up() == 0
    assert state(theirs) == before


def test_ec_optimizations_are_on_or_the_pool_is_refused(theirs, tmp_path):
    code = ErasureCode(k=2, m=1, plugin="isa", optimizations=True)
    pools = [PoolPlan(name="r2", size=3, pgs=8, erasure_code=code)]
    with conduct(tmp_path, theirs.conf, plan(point(verify=True), pools=pools)) as run:
        if ceph_release() >= 20:
            assert run.await_ready().pools[0].erasure_coded.optimizations
            assert run.succeed()[0].valid
        else:
            outcome = run.outcome()
            assert outcome.failure == "PoolRejected"
            assert "allow_ec_optimizations" in outcome.message


def test_nothing_is_created_where_it_could_not_be_removed(theirs, tmp_path):
    theirs.ceph("config", "set", "mon", "mon_allow_pool_delete", "false")
    try:
        before = state(theirs)
        with conduct(tmp_path, theirs.conf, plan(point(clients=1)), clean_up=False) as run:
            outcome = run.outcome()
            assert state(theirs) == before
            assert run.clean_up() == 0
    finally:
        theirs.ceph("config", "set", "mon", "mon_allow_pool_delete", "true")
    assert outcome.failure == "PoolRejected"
    assert "ceph config set mon mon_allow_pool_delete true" in outcome.message


def test_a_strangers_pool_with_our_name_is_neither_adopted_nor_deleted(theirs, tmp_path):
    theirs.ceph("osd", "pool", "create", "cephbench-taken.0", 1)
    before = state(theirs)
    with conduct(tmp_path, theirs.conf, plan(point(clients=1), run_id="taken"), clean_up=False) as run:
        assert "nothing is adopted" in run.outcome().message
        assert run.clean_up() == 0
    assert state(theirs) == before


def test_cleanup_fails_with_the_reason_if_something_stays(theirs, tmp_path):
    with conduct(tmp_path, theirs.conf, plan(point(clients=1), pools=[ON_HDD])) as run:
        run.await_ready()
        run.stop()
        theirs.ceph("config", "set", "mon", "mon_allow_pool_delete", "false")
        try:
            assert run.clean_up() == 1
        finally:
            theirs.ceph("config", "set", "mon", "mon_allow_pool_delete", "true")
        assert f"Still there: cephbench-{run.plan.run_id}.0" in run.log()
