"""Resources that come back from `kubectl get -o json`, with or without their status."""

import json

import pytest

from tests.support.campaigns import campaign, campaign_ended, campaign_when
from tests.support.kubectl import condition, eventually
from tests.support.operator_state import at_rest
from tests.support.specs import benchmark, merged, workload
from tests.support.stand_in import StandIn

pytestmark = pytest.mark.usefixtures("operator")
SMALL = {"cluster": {"osds": {"nodes": 1}}, "workloads": [workload(repetitions=1)]}
GATE = benchmark("gate", **SMALL, expect=[{"name": "fast", "metric": "opsPerSecond", "atLeast": 2000}])


def restore(kubectl, backup, verb="create"):
    kubectl(verb, "-f", "-", stdin=json.dumps(backup))


def put_status_back(kubectl, backup):
    patch = json.dumps([{"op": "replace", "path": "/status", "value": backup["status"]}])
    kubectl("patch", backup["kind"], backup["metadata"]["name"], "--subresource=status", "--type=json", "-p", patch)


def seen(kubectl, kind, name):
    """The resource, once the operator has said what becomes of it."""

    def look():
        found = kubectl.get(kind, name)
        return found if found["status"].get("phase") not in (None, "Queued") else None

    return eventually(look, "a phase")


def shown_as_restored(kubectl, kind, name):
    eventually(lambda: condition(kubectl.get(kind, name), "Restored"), "the condition Restored")
    return kubectl.get(kind, name)


def run_namespaces(kubectl):
    return kubectl.items("namespaces", "-l", "cephbench.io/benchmark-uid")


def finished_and_deleted(kubectl):
    kubectl.apply(GATE)
    StandIn(kubectl, "gate").finish(ops=3000)
    backup = at_rest(kubectl, "gate")
    assert backup["status"]["phase"] == "Succeeded"
    assert not kubectl("diff", "-f", "-", stdin=json.dumps(GATE))
    kubectl("delete", "cb", "gate")
    return backup


def test_a_restored_benchmark_runs_nothing_and_a_copy_under_another_name_does(kubectl):
    backup = finished_and_deleted(kubectl)
    for verb in ("create", "apply"):
        restore(kubectl, backup, verb)
        assert condition(seen(kubectl, "cb", "gate"), "Ready")["reason"] == "Restored"
        put_status_back(kubectl, backup)
        shown = shown_as_restored(kubectl, "cb", "gate")
        assert (shown["status"]["phase"], shown["status"]["results"]) == ("Succeeded", backup["status"]["results"])
        assert not run_namespaces(kubectl)
        kubectl("delete", "cb", "gate")
    restore(kubectl, merged(backup, {"metadata": {"name": "again"}}))
    kubectl.until_phase("again", "Provisioning")


@pytest.mark.thorough
def test_a_restored_status_is_not_taken_for_that_of_a_new_run(kubectl):
    backup = finished_and_deleted(kubectl)
    kubectl.apply(GATE)
    conductor = StandIn(kubectl, "gate")
    put_status_back(kubectl, backup)
    conductor.finish(ops=300)
    eventually(lambda: not run_namespaces(kubectl), "the teardown")
    ended = at_rest(kubectl, "gate")
    assert [(rule["met"], rule["worst"]) for rule in ended["status"]["expectations"]] == [(False, 300)]
    assert condition(ended, "Ready")["reason"] == "ExpectationsNotMet"
    selector = f"cephbench.io/benchmark-uid={ended['metadata']['uid']}"
    assert len(kubectl.items("configmaps", "-l", selector)) == 3


def test_a_restored_campaign_and_its_builds_run_nothing_until_asked(kubectl):
    written = campaign("c", SMALL, builds=1)
    kubectl.apply(written, flags=["--server-side"])
    name = eventually(lambda: kubectl.items("cb"), "its build")[0]["metadata"]["name"]
    StandIn(kubectl, name).finish()
    backup, build = campaign_ended(kubectl, "c"), at_rest(kubectl, name)
    assert not kubectl("diff", "--server-side", "-f", "-", stdin=json.dumps(written))
    kubectl("delete", "cbc", "c")
    kubectl("delete", "cb", name, "--ignore-not-found")

    restore(kubectl, backup)
    # Without its owner, which is gone, so that it is not collected before it is seen.
    restore(kubectl, merged(build, {"metadata": {"ownerReferences": []}}))
    for kind, own in (("cbc", "c"), ("cb", name)):
        assert condition(seen(kubectl, kind, own), "Ready")["reason"] == "Restored"
    put_status_back(kubectl, backup)
    shown = shown_as_restored(kubectl, "cbc", "c")
    assert (shown["status"]["phase"], shown["status"]["rounds"]) == ("Succeeded", backup["status"]["rounds"])
    assert len(kubectl.items("cb")) == 1
    assert not run_namespaces(kubectl)

    kubectl("annotate", "cbc", "c", "cephbench.io/identity-")
    campaign_when(kubectl, "c", lambda status: status["phase"] == "Running", "a round of its own")
    put_status_back(kubectl, backup)
    anew = campaign_when(kubectl, "c", lambda status: status["phase"] == "Running", "that status to be passed over")
    assert "finishedAt" not in anew["status"]["rounds"][0]
    eventually(lambda: len(kubectl.items("cb")) == 2, "its own build")
