"""Someone who holds only cephbench-user in one namespace, against the real API server and operator."""

import dataclasses
import json

import pytest

from tests.support.control_plane import SYSTEM, write_kubeconfig
from tests.support.kubectl import KubectlError, condition, eventually
from tests.support.specs import benchmark, merged, osds

pytestmark = pytest.mark.usefixtures("operator")


@pytest.fixture
def tenant(kubectl, tmp_path):
    kubectl("create", "serviceaccount", "tenant")
    kubectl(
        "create",
        "rolebinding",
        "tenant",
        "--clusterrole=cephbench-user",
        f"--serviceaccount={kubectl.namespace}:tenant",
    )
    server = json.loads(kubectl.kubeconfig.read_text())["clusters"][0]["cluster"]["server"]
    config = write_kubeconfig(tmp_path / "tenant", server, kubectl("create", "token", "tenant").strip())
    return dataclasses.replace(kubectl, kubeconfig=config)


def config(name, value="x"):
    return {"cluster": {"config": {"global": {name: value}}}}


WISHES = {
    "image": ({"cluster": {"image": "example.org/shell"}}, "NotAllowed"),
    "hook": (config("crush_location_hook", "/bin/sh"), "NotAllowed"),
    "spelt-otherwise": (config("erasure-code dir", "/tmp"), "NotAllowed"),
    "line-break": (config("debug_ms", "0\nosd_class_dir = /tmp"), "InvalidSpec"),
    "unlisted-device": (osds(devices={"ssd": {"match": {"path": "/dev/vda"}}}), "NotEnoughNodes"),
    "host-network": ({"cluster": {"network": {"hostNetwork": True}}}, "NotAllowed"),
    "tainted-node": (osds(tolerations=[{"key": "node-role.kubernetes.io/control-plane"}]), "NotAllowed"),
    "storage-class": (osds(volumes={"storageClassName": "production", "size": "10Gi"}), "NotAllowed"),
    "their-cluster": ({"cluster": {"existing": {"name": "production"}}}, "NotAllowed"),
}


def test_a_spec_gets_nothing_that_the_policy_does_not_give(tenant):
    tenant.apply(*(benchmark(name, **fields) for name, (fields, _) in WISHES.items()))
    for name, (_, reason) in WISHES.items():
        ended = tenant.finished(name)
        assert (condition(ended, "Stalled")["reason"], "runNamespace" in ended["status"]) == (reason, False), name
    for field in ("command", "volumes", "secretName", "serviceAccountName"):
        with pytest.raises(KubectlError, match="unknown field"):
            tenant.apply(benchmark("extra", clients={field: "x"}))


def test_a_tenant_reaches_no_run_not_even_its_own(tenant, kubectl):
    mine = tenant.apply(benchmark("mine"))
    run = tenant.until("mine", lambda status: "conductor" in status.get("progress", {}).get("waitingFor", ""), "pods")
    namespace = run["status"]["runNamespace"]
    for where, words in (
        (namespace, "get secret token"),
        (namespace, "create configmap record-000000"),
        (namespace, "delete pod osd-0"),
        (SYSTEM, "get configmap cephbench-ledger"),
        ("default", "get cb"),
        (tenant.namespace, """patch cb mine --subresource status --type merge -p {"status":{"phase":"Succeeded"}}"""),
    ):
        with pytest.raises(KubectlError, match=r"[Ff]orbidden"):
            tenant("-n", where, *words.split())

    # Another's identity in every field that a tenant can write.
    uid = mine["metadata"]["uid"]
    claims = {"labels": {"cephbench.io/benchmark-uid": uid}, "annotations": {"cephbench.io/abandon-leftovers": "true"}}
    forged = merged(benchmark("mine-too"), {"metadata": claims, "status": run["status"]})
    tenant.apply(forged)
    assert tenant.until_phase("mine-too", "Queued")["status"].get("runNamespace") is None
    tenant("delete", "cb", "mine-too")
    assert kubectl.get("namespace", namespace)["status"]["phase"] == "Active"

    (policy,) = kubectl.items("-n", namespace, "networkpolicies")
    own, operator = policy["spec"]["ingress"]
    assert (policy["spec"]["podSelector"], own) == ({}, {"from": [{"podSelector": {}}]})
    template = kubectl.get("-n", SYSTEM, "deployment", "cephbench")["spec"]["template"]
    assert operator["from"][0]["podSelector"]["matchLabels"].items() <= template["metadata"]["labels"].items()


def test_the_operators_pod_passes_restricted(kubectl):
    kubectl("label", "namespace", kubectl.namespace, "pod-security.kubernetes.io/enforce=restricted")
    kubectl("create", "serviceaccount", "cephbench")
    spec = kubectl.get("-n", SYSTEM, "deployment", "cephbench")["spec"]["template"]["spec"]
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "operator"}, "spec": spec}

    def admitted(body):
        try:
            return kubectl.apply(body, flags=["--dry-run=server"])
        except KubectlError as error:
            assert "PodSecurity" in str(error)  # noqa: PT017

    eventually(lambda: not admitted(merged(pod, {"spec": {"hostPID": True}})), "the label to take hold")
    assert admitted(pod)["spec"]["containers"][0]["securityContext"]["readOnlyRootFilesystem"]
