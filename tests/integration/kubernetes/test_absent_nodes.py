"""Nodes that are cordoned, not ready or missing make work wait. They neither fail it nor make it smaller."""

import contextlib

import pytest

from tests.support.campaigns import campaign, campaign_ended, campaign_when, variants
from tests.support.control_plane import add_node
from tests.support.kubectl import condition, eventually
from tests.support.specs import benchmark, osds, workload
from tests.support.stand_in import StandIn

pytestmark = pytest.mark.usefixtures("operator")


@contextlib.contextmanager
def away(kubectl, how):
    if how == "cordoned":
        taint = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}
        kubectl.patch("node", "c", {"spec": {"unschedulable": True, "taints": [taint]}})
    elif how == "not ready":
        down = {"conditions": [{"type": "Ready", "status": "Unknown"}]}
        kubectl.patch("node", "c", {"status": down}, "--subresource=status")
    else:
        kubectl("delete", "node", "c")
    try:
        yield
    finally:
        kubectl("delete", "node", "c", "--ignore-not-found")
        add_node(kubectl, "c")


def after_the_queue(kubectl, name):
    """Its Ready condition, once it waits for no other benchmark."""

    def check(status):
        waiting_for = status.get("progress", {}).get("waitingFor", "")
        return status["phase"] != "Queued" or not waiting_for.startswith(("its turn", "admission"))

    return condition(kubectl.until(name, check, "its turn to come"), "Ready")


def node_names(found):
    return [node["name"] for node in found["status"]["nodes"]]


@pytest.mark.parametrize("how", ["cordoned", pytest.param("missing", marks=pytest.mark.thorough)])
def test_queued_and_suspended_work_waits_for_a_node_even_over_a_restart(kubectl, operator, how):
    kubectl.apply(benchmark("first"))
    kubectl.until_phase("first", "Provisioning")
    kubectl.apply(benchmark("open"), benchmark("stated", **osds(nodes=3)))
    kubectl.apply(benchmark("held", suspend=True, **osds(nodes=3)))
    for name, phase in (("open", "Queued"), ("stated", "Queued"), ("held", "Suspended")):
        kubectl.until_phase(name, phase)
    with away(kubectl, how):
        operator.kill()
        operator.start()
        kubectl("delete", "cb", "first")
        for name in ("open", "stated"):
            ready = after_the_queue(kubectl, name)
            assert ready["reason"] == "WaitingForNodes"
            assert "missing: c" in ready["message"]
        assert kubectl.get("cb", "held")["status"]["phase"] == "Suspended"
    assert node_names(kubectl.until_phase("open", "Provisioning")) == ["a", "b", "c"]
    assert kubectl.get("cb", "stated")["status"]["phase"] == "Queued"


def test_a_new_benchmark_waits_only_for_nodes_that_exist_and_holds_up_no_other(kubectl):
    with away(kubectl, "not ready"):
        kubectl.apply(benchmark("all", **osds(nodes=3)), benchmark("never", **osds(nodes=4)))
        assert condition(kubectl.finished("never"), "Stalled")["reason"] == "NotEnoughNodes"
        assert after_the_queue(kubectl, "all")["reason"] == "WaitingForNodes"
        kubectl.apply(benchmark("two", **osds(nodes=2)))
        assert node_names(kubectl.until_phase("two", "Provisioning")) == ["a", "b"]


@pytest.mark.thorough
def test_all_builds_of_a_round_get_the_same_nodes(kubectl):
    def build(position):
        found = eventually(lambda: kubectl.items("cb")[position:], "the next build")
        return found[0]["metadata"]["name"]

    kubectl.apply(campaign("c", {"workloads": [workload(repetitions=1)]}, variants=variants(a={}, b={}), builds=1))
    first = StandIn(kubectl, build(0))
    with away(kubectl, "cordoned"):
        first.finish()
        assert after_the_queue(kubectl, build(1))["reason"] == "WaitingForNodes"
        assert campaign_when(kubectl, "c", lambda _: True, "a status")["status"]["phase"] == "Running"
        add_node(kubectl, "0-new")
    try:
        StandIn(kubectl, build(1)).finish()
    finally:
        kubectl("delete", "node", "0-new")
    assert campaign_ended(kubectl, "c")["status"]["phase"] == "Succeeded"
    assert list(map(node_names, kubectl.items("cb"))) == [["a", "b", "c"]] * 2
