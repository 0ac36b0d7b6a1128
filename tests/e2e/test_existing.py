"""Measuring a cluster that is already there. A kept one plays that part."""

import base64
import json
import subprocess

import pytest

from tests.support.lab import SYSTEM, brief, stalled, succeeded
from tests.support.specs import ROOT

QUESTIONS = (
    "osd pool ls",
    "osd crush rule ls",
    "osd erasure-code-profile ls",
    "auth ls",
    "config dump",
    "balancer status",
)


def helm(verb, *words):
    subprocess.run(
        ["helm", verb, "cephbench", *words, "-n", SYSTEM, "--wait", "--force-conflicts"], check=True, timeout=300
    )


def allow(lab, cluster):
    value = f"policy.existingClusters.production={json.dumps({'namespaces': ['default'], **cluster})}"
    helm("upgrade", ROOT / ".lab/chart", "--reuse-values", "--set-json", value)
    lab.undo.callback(helm, "rollback")


def way_in(lab, namespace):
    if lab.provisioner == "rook":
        return {"rook": {"namespace": namespace}}
    data = lab.kubectl.get("-n", namespace, "secret", "ceph")["data"]
    values = (
        f"--from-literal={k}={base64.b64decode(data[v]).decode()}"
        for k, v in (("monHost", "mon-host"), ("key", "admin-key"))
    )
    lab.kubectl("-n", namespace, "create", "secret", "generic", "access", *values)
    return {"secret": {"namespace": namespace, "name": "access"}}


def state_of(lab, host):
    flags = lab.ceph(host, "osd", "dump")
    answers = {question: lab.ceph(host, *question.split()) for question in QUESTIONS}
    return answers | {key: flags[key] for key in ("flags", "pg_upmap_items", "full_ratio")}


@pytest.mark.thorough
def test_an_existing_cluster_is_as_before_however_the_run_ends(lab):
    host = lab.run("host", keepCluster={"when": "Always"})
    namespace = succeeded(host)["runNamespace"]
    # To the operator it is now someone else's cluster, on nodes that no benchmark holds.
    lab.forget_claims()
    allow(lab, way_in(lab, namespace))
    before = state_of(lab, host)

    cluster = {"provisioner": "existing", "existing": {"name": "production"}}
    pools = [{"name": "r2", "replicated": {"size": 2}}, {"name": "ec21", "erasureCoded": {"k": 2, "m": 1}}]
    # Its OSDs are too small for a set that no cache could hold.
    load = brief(rados={"operations": ["write", "randRead"], "objectSizes": ["64Ki"]}, cache="Keep")
    status = succeeded(lab.run("guest", cluster=cluster, pools=pools, workloads=[load]))
    assert status["cluster"]["fsid"] == host["status"]["cluster"]["fsid"]
    assert len(status["results"]) == 4
    assert not any("writeAmplification" in row for row in status["results"])
    assert state_of(lab, host) == before

    too_deep = lab.run("too-deep", cluster=cluster, workloads=[brief(concurrency=[256])])
    assert "maxInFlight" in stalled(too_deep)[1]

    def start_long(name):
        lab.start(name, cluster=cluster, pools=pools, workloads=[brief(duration="2m")])
        lab.until_phase(name, "Running")
        assert "client.cephbench-" in json.dumps(lab.ceph(host, "auth", "ls"))
        return lab.kubectl.get("cb", name)["status"]["runNamespace"]

    try:
        clients = lab.kubectl.items("-n", start_long("cut-short"), "pods", "-l", "cephbench.io/role=client")
        assert clients
        assert not any("keyring" in json.dumps(pod["spec"]) for pod in clients)
    finally:
        # Before the host, without which it could not remove its pools.
        lab.kubectl("delete", "cb", "cut-short")
    assert state_of(lab, host) == before

    try:
        conductor = ("pods", "-l", "cephbench.io/role=conductor")
        lab.kubectl("-n", start_long("orphaned"), "delete", *conductor, "--force", "--grace-period=0")
        assert stalled(lab.finished("orphaned"))[0] in ("ConductorLost", "ConductorError")
    finally:
        lab.kubectl("delete", "cb", "orphaned")
    assert state_of(lab, host) == before
