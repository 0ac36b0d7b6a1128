"""Benchmarks beside a production Ceph on the same Rook and the same nodes, and against it."""

import pytest

from tests.support.kubectl import eventually
from tests.support.lab import Lab, brief, on_node, policy, stalled, succeeded
from tests.support.production import NAMESPACE, Production

pytestmark = [pytest.mark.only_on("rook"), pytest.mark.thorough, pytest.mark.timeout(1800)]
EXISTING = {"provisioner": "existing", "existing": {"name": "production"}}


def opened_for_load():
    return policy("existingClusters.production", {"namespaces": ["default"], "rook": {"namespace": NAMESPACE}})


@pytest.fixture(scope="module")
def lab(kubectl, provisioner):
    running = Lab(kubectl, provisioner)
    with running.undo:
        yield running


@pytest.fixture(scope="module")
def production(lab):
    return Production(lab)


@pytest.fixture
def _unharmed(lab, production):
    before = production.state()
    yield
    lab.delete_benchmarks()
    lab.assert_nothing_left()
    assert production.state() == before


@pytest.mark.usefixtures("_unharmed")
def test_by_default_its_rook_is_left_alone(lab):
    cluster = succeeded(lab.run("beside", cluster={"provisioner": "auto"}))["cluster"]
    assert cluster["provisioner"] == "direct"
    assert f"also serves {NAMESPACE}/main, and policy.sharedRook is off" in cluster["reason"]
    assert stalled(lab.run("insisting"))[0] == "RookUnable"


@pytest.mark.usefixtures("_unharmed")
def test_a_blank_disk_that_it_would_take_is_refused(lab, production):
    spare = production.spare
    on_node(spare.node, f"wipefs --all {spare.path}")
    try:
        before = spare.checksum()
        osds = {"nodes": 1, "devices": {"new": {}}}
        reason, message = stalled(lab.run("new-disk", cluster={"provisioner": "direct", "osds": osds}))
        assert (reason, spare.checksum()) == ("DevicesRefused", before)
        assert f"the CephCluster {NAMESPACE}/main would take {spare.path.removeprefix('/dev/')}" in message
    finally:
        production.cover_spare()


@pytest.mark.usefixtures("_unharmed")
def test_a_shared_rook_builds_beside_it_but_never_on_its_ports(lab):
    with policy("sharedRook", True):
        reason, message = stalled(lab.run("ports", cluster={"network": {"hostNetwork": True}}))
        assert reason == "RookUnable"
        assert "3300" in message
        shared = lab.run("shared", cluster={"provisioner": "auto", "osds": {"nodes": 1}})
        assert succeeded(shared)["cluster"]["provisioner"] == "rook"


@pytest.mark.usefixtures("_unharmed")
def test_it_is_measured_and_left_as_it_was(lab, production):
    objects = brief(rados={"operations": ["write", "randRead"], "objectSizes": ["64Ki"]}, dataSet="64Mi", cache="Keep")
    with opened_for_load():
        status = succeeded(lab.run("against", cluster=EXISTING, workloads=[objects]))
    assert status["cluster"]["fsid"] == production.ceph("fsid")["fsid"]
    assert len(status["results"]) == 2


def test_it_is_refused_while_it_is_degraded(lab, production):
    pools = production.ceph("osd pool ls")
    with opened_for_load():
        production.kubectl("scale", "deployment", "rook-ceph-osd-0", "--replicas=0")
        try:
            eventually(lambda: "PG_DEGRADED" in production.ceph("health")["checks"], "it to be degraded", 120, 1)
            ended = lab.run("degraded", cluster=EXISTING)
        finally:
            production.kubectl("scale", "deployment", "rook-ceph-osd-0", "--replicas=1")
    reason, message = stalled(ended)
    assert reason == "ClusterUnhealthy"
    assert "OSD_DOWN" in message
    assert "results" not in ended["status"]
    assert production.ceph("osd pool ls") == pools
    lab.delete_benchmarks()
    production.until_healthy()
