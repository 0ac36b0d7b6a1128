"""A regression on real clusters."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.support.campaigns import campaign, campaign_when
from tests.support.kubectl import condition, eventually
from tests.support.lab import brief

pytestmark = pytest.mark.only_on("direct")
NAME, PATIENCE = "e2e-history", 600


@pytest.fixture
def gate_after(kubectl):
    def round_(number):
        def has_ended(status):
            return any(each["number"] == number and "finishedAt" in each for each in status.get("rounds", ()))

        return condition(campaign_when(kubectl, NAME, has_ended, f"round {number}", PATIENCE, pause=2), "Ready")

    kubectl("delete", "cbc", NAME, "--ignore-not-found")
    yield round_
    kubectl("delete", "cbc", NAME, "--ignore-not-found")
    eventually(lambda: NAME not in kubectl("get", "cb,configmaps,namespaces"), "its builds to go", PATIENCE, 1)


@pytest.mark.thorough
def test_a_regression_keeps_the_gate_closed_until_it_is_accepted(kubectl, gate_after):
    """Write amplification follows the copies, and hardly depends on how busy the machine is."""

    def pools(copies):
        return [{"name": "p", "replicated": {"size": copies}, "pgs": 8}]

    template = {"cluster": {"provisioner": "direct", "osds": {"nodes": 3, "file": {"size": "4Gi"}}}, "pools": pools(1)}
    template["workloads"] = [brief(clients=[1])]
    far = datetime.now(UTC) + timedelta(hours=12)
    fields = {"metrics": ["writeAmplification"], "builds": 1, "history": 1, "failOn": ["Worse"]}
    kubectl.apply(campaign(NAME, template, schedule=f"0 {far.hour} * * *", **fields))
    for number in range(1, 6):
        if number > 1:
            kubectl.patch("cbc", NAME, {"spec": {"trigger": f"run-{number}"}})
        assert (gate := gate_after(number))["reason"] == "Succeeded", gate

    kubectl.patch("cbc", NAME, {"spec": {"template": {"spec": {"pools": pools(3)}}}})
    assert gate_after(6)["status"] == "False"
    kubectl.patch("cbc", NAME, {"spec": {"trigger": "run-7"}})
    gate = gate_after(7)
    assert gate["reason"] == "GateFailed", gate
    assert "pools.p.replicated.size: 3, against 1" in gate["message"]
    (series,) = kubectl.get("cbc", NAME)["status"]["history"]["series"]
    (change,) = series["changes"]
    assert (series["rounds"], change["beganIn"], change["state"]) == ([1, 2, 3, 4, 5, 6, 7], 6, "Open")
    assert change["after"] / change["before"] == pytest.approx(3, rel=0.15)

    kubectl.patch("cbc", NAME, {"spec": {"acceptRegressions": [change["name"]]}})
    assert gate_after(7)["reason"] == "Succeeded"
    assert kubectl.get("cbc", NAME)["status"]["rounds"][0]["number"] == 7
