"""A cluster that is not what was asked for is never measured."""

import re

import pytest

from cephbench.protocol.measurement import ErasureCode, PoolPlan
from cephbench.protocol.records import WaitingRecord
from tests.support.ceph import THREE_HOSTS, Osd
from tests.support.ceph_run import conduct, expected, measurement, point

CLASSED = [host.model_copy(update={"classes": {"nvme": 1}}) for host in expected().hosts]
BAD_TECHNIQUE = PoolPlan(name="r2", size=3, pgs=8, erasure_code=ErasureCode(k=2, m=1, technique="none"))


def without_agents(**changes):
    """These runs end before they need a client."""
    return measurement(point(clients=1), agents=[], **changes)


def config(section, **options):
    return {"cluster": expected(config={section: options})}


@pytest.mark.parametrize(
    ("changes", "reason", "message"),
    [
        ({"cluster": expected(object_store="filestore")}, "ClusterMismatch", "runs bluestore, not filestore"),
        ({"cluster": expected(cluster_cidr="10.9.0.0/16")}, "ClusterMismatch", "not in 10.9.0.0/16"),
        ({"cluster": expected(rdma_scope="All")}, "ClusterMismatch", "started with no RDMA messenger"),
        ({"cluster": expected(separate_metadata=True)}, "ClusterMismatch", "no device of its own"),
        ({"cluster": expected(hosts=CLASSED)}, "ClusterMismatch", "{'ssd': 1}, not {'nvme': 1}"),
        ({"pools": [PoolPlan(name="r2", size=4, pgs=8)]}, "PoolRejected", "needs 4 OSDs"),
        ({"pools": [BAD_TECHNIQUE]}, "PoolRejected", "technique"),
        (config("osd", osd_memory_targit="1G"), "OptionNotApplied", "no option osd_memory_targit"),
        (config("osd", osd_memory_target="2G"), "OptionNotApplied", "runs with '1073741824'"),
    ],
)
def test_a_difference_fails_with_its_reason(start, ceph, changes, reason, message):
    ceph.await_up()
    run = start(without_agents(**changes))
    outcome = run.outcome()
    assert outcome.failure == reason
    assert message in outcome.message
    assert not run.trials()


def test_a_data_set_that_does_not_fit_fails_before_any_trial(start):
    run = start(measurement(point(), point("seqRead", data_set_bytes=2**30)))
    outcome = run.outcome()
    assert outcome.failure == "DataSetTooLarge"
    assert "lower dataSet" in outcome.message
    assert not run.trials()


def test_a_missing_osd_is_named_while_waiting_and_at_the_deadline(start, ceph):
    ceph.await_up()
    four = expected([*THREE_HOSTS, Osd("host-d")])
    run = start(without_agents(cluster=four, ready_timeout_seconds=5))
    outcome = run.outcome()
    phrase = "4 OSDs up and in (3 up; missing on host host-d)"
    assert (outcome.failure, outcome.message) == ("ClusterNotReady", f"waited 5 s for {phrase}")
    assert [each.waiting_for for each in run.records() if isinstance(each, WaitingRecord)] == [phrase]


def test_pgs_that_never_go_clean_are_reported_by_state(start, ceph):
    ceph.await_up()
    # CRUSH gets one try at each copy, so it often finds only two of the three hosts.
    ceph.set_choose_total_tries(0)
    try:
        pools = [PoolPlan(name="r2", size=3, pgs=16)]
        outcome = start(without_agents(pools=pools, ready_timeout_seconds=7)).outcome()
    finally:
        ceph.set_choose_total_tries(50)
    assert outcome.failure == "ClusterNotReady"
    assert re.search(r"pool r2 to be active\+clean \(\d+ \S*undersized", outcome.message)


def test_a_key_that_librados_cannot_read_fails_once_and_is_not_logged(ceph, tmp_path):
    key = "CQAAAAAAAAAAAAEA/w=="
    (tmp_path / "keyring").write_text(f"[client.admin]\nkey = {key}\n")
    conf = tmp_path / "ceph.conf"
    conf.write_text(ceph.conf.read_text().replace(str(ceph.folder), str(tmp_path)))
    with conduct(tmp_path, conf, without_agents(), clean_up=False) as run:
        outcome = run.outcome(20)
    assert outcome.failure == "ClusterMismatch"
    assert "client image" in outcome.message
    assert key not in run.log() + outcome.message
