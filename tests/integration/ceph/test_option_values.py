"""The user's options, as the real librados and real OSDs take them."""

from cephbench.agent.engines.connection import CephConnection
from cephbench.librados.client import Client, Credentials
from cephbench.plan.options.schema import schemas
from cephbench.plan.options.values import read_value
from tests.support.ceph_run import expected, measurement, point


def test_a_size_that_passes_the_plan_is_read_in_powers_of_1024(ceph):
    of_each = [{name for name, option in each.options.items() if option.type == "size"} for each in schemas().values()]
    sizes = sorted(set.intersection(*of_each) - {"osd_max_write_size"})
    assert len(sizes) > 20
    with Client(Credentials(ceph.conf, "admin")) as client:
        for name, value in [*((name, "1G") for name in sizes), ("bluestore_min_alloc_size", "1Gi")]:
            client.set_option(name, read_value(name, value, name))
            assert (name, client.option(name)) == (name, str(2**30))


def test_a_throttle_that_is_set_to_cephs_default_is_kept(ceph, tmp_path):
    (tmp_path / "ceph.conf").write_text(f"{ceph.conf.read_text()}[client]\nobjecter_inflight_op_bytes = 100Mi\n")
    with CephConnection(Credentials(tmp_path / "ceph.conf", "admin")).client as client:
        assert client.option("objecter_inflight_op_bytes") == str(100 * 2**20)
        assert client.option("objecter_inflight_ops") == "0"


def test_an_option_of_mclock_fails_the_run_on_osds_with_another_scheduler(start, ceph):
    ceph.await_up()
    # Ceph 16's default value, so that only the scheduler can be what differs.
    cluster = expected(config={"osd": {"osd_mclock_profile": "high_client_ops"}})
    outcome = start(measurement(point(clients=1), cluster=cluster)).outcome()
    assert outcome.failure == "OptionNotApplied"
    assert "osd_op_queue to be 'mclock_scheduler'" in outcome.message
