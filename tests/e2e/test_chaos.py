"""Each fault in each phase. A run ends in a true result or a named failure, and leaves nothing."""

import contextlib
import random
import subprocess
import time

import pytest

from tests.support.control_plane import SYSTEM
from tests.support.kubectl import KubectlError, assert_coherent, condition, eventually
from tests.support.lab import WORKERS, brief, on_node
from tests.support.specs import ROOT

CONTROL_PLANE = "cephbench-control-plane"
TRIALS = 3
# On loop devices and in a host folder, so that there is something to leave behind.
SPEC = {
    "cluster": {"osds": {"nodes": 2, "file": {"size": "5Gi"}}},
    "clients": {"nodes": 1},
    "workloads": [brief(rados={"objectSizes": ["64Ki"]}, repetitions=TRIALS)],
}


def kill(*labels):
    def fault(lab, namespace):
        selector = labels[lab.provisioner == "rook"] if len(labels) > 1 else labels[0]
        for pod in lab.kubectl.items("-n", namespace, "pods", "-l", selector)[:1]:
            lab.kubectl(
                "-n", namespace, "delete", "pod", pod["metadata"]["name"], "--now", "--wait=false", "--ignore-not-found"
            )

    return fault


def kill_rook(lab, _):
    lab.kubectl("-n", SYSTEM, "delete", "pods", "-l", "app=rook-ceph-operator", "--now", "--wait=false")


def restart_api_server(lab, _):
    def answers():
        with contextlib.suppress(KubectlError):
            return lab.kubectl("get", "--raw", "/readyz") and lab.kubectl("get", "cb") is not None

    (server,) = lab.kubectl.items("-n", "kube-system", "pods", "-l", "component=kube-apiserver")
    container = server["status"]["containerStatuses"][0]["containerID"].rpartition("/")[2]
    on_node(CONTROL_PLANE, f"ctr --namespace k8s.io task kill --signal KILL {container}")
    time.sleep(1)
    eventually(answers, "the API server", 400, 1)


def stop_node(lab, _):
    """For longer than the conductor waits for an agent."""
    subprocess.run([ROOT / "lab/pause-node", WORKERS[1], "15"], check=True, timeout=120)


def delete_namespace(lab, namespace):
    lab.kubectl("delete", "namespace", namespace, "--wait=false", "--ignore-not-found")


def upgrade_chart(lab, _):
    change = f"policy.extraCephOptions={{debug_upgrade_{time.monotonic_ns()}}}"
    command = ["helm", "upgrade", "cephbench", ROOT / ".lab/chart", "-n", SYSTEM, "--reuse-values", "--force-conflicts"]
    subprocess.run([*command, "--set", change], check=True, capture_output=True, timeout=300)


def second_operator(lab, _):
    lab.undo.callback(lab.scale, "cephbench", 1)
    lab.kubectl("-n", SYSTEM, "scale", "deployment", "cephbench", "--replicas=2")


ROLE = "cephbench.io/role="
LOST = {"DaemonLost", "ClusterLost"}
# What each may end in, beside success.
FAULTS = {
    "conductor": (kill(ROLE + "conductor"), {"ConductorLost", "ConductorError"}),
    "agent": (kill(ROLE + "client"), set()),
    "osd": (kill(ROLE + "osd", "app=rook-ceph-osd"), LOST),
    "mon": (kill(ROLE + "mon", "app=rook-ceph-mon"), LOST),
    "rook": (kill_rook, set()),
    "api-server": (restart_api_server, set()),
    "node": (stop_node, set()),
    "namespace": (delete_namespace, {"RunNamespaceLost"}),
    "upgrade": (upgrade_chart, set()),
    "second-operator": (second_operator, set()),
}
PHASES = {
    "Provisioning": lambda status: (
        "OSD" in (awaited := status["progress"].get("waitingFor", "")) or "conductor" in awaited
    ),
    "Running": lambda status: status["progress"]["done"] >= 1,
    "TearingDown": lambda status: status["progress"]["done"] == TRIALS and status["phase"] != "Running",
}
CASES = [(fault, phase) for phase in PHASES for fault in FAULTS]
QUICK = random.Random(3).choice([case for case in CASES if case[0] in ("conductor", "namespace")])


def marks(case):
    return [pytest.mark.thorough] * (case != QUICK) + [pytest.mark.only_on("rook")] * (case[0] == "rook")


@pytest.mark.parametrize(("fault", "phase"), [pytest.param(*case, marks=marks(case)) for case in CASES])
def test_a_fault(lab, fault, phase, record_property):
    strike, failures = FAULTS[fault]
    lab.start("chaos", **SPEC)
    before = lab.until("chaos", lambda status: "progress" in status and PHASES[phase](status), phase)["status"]
    strike(lab, before["runNamespace"])

    def ended():
        with contextlib.suppress(KubectlError):
            found = lab.kubectl.get("cb", "chaos")
            return found if "finishedAt" in found["status"] else None

    found = eventually(ended, "the end", lab.patience, 1)
    assert_coherent(found)
    status, verdict = found["status"], condition(found, "Finished")
    record_property("ended", verdict["reason"])
    assert verdict["reason"] in {"Succeeded", *failures}, verdict
    assert status["teardown"]["leftovers"] == []

    counted = [record for record in lab.records(found, "trial") if not record.get("voidReason")]
    assert len({record["repetition"] for record in counted}) == len(counted) == status["progress"]["done"]
    assert before["progress"]["done"] <= len(counted) == sum(row["trials"] for row in status.get("results", ()))
    assert all(record["osdOps"] == pytest.approx(record["clientOps"], rel=0.02) for record in counted)
    assert len(counted) == TRIALS or verdict["reason"] != "Succeeded"
