"""One manifest for the disks, the links and every layer of Ceph."""

import base64
import json

import pytest
import yaml

from tests.support.lab import succeeded
from tests.support.metrics import assert_scraped
from tests.support.specs import ROOT

# What the gateways run with on direct. Left to itself, Rook sets the first five otherwise.
GATEWAY = {
    "tcp_nodelay": True,
    "debug_rgw": "0/0",
    "rgw_enable_usage_log": "false",
    "rgw_log_nonexistent_bucket": "false",
    "rgw_run_sync_thread": "false",
    "rgw_enable_gc_threads": "false",
    "rgw_dynamic_resharding": "false",
}


def rooks_gateway_options(lab, namespace):
    pod = lab.kubectl.items("-n", namespace, "pods", "-l", "app=rook-ceph-rgw")[0]["metadata"]["name"]
    ask = "timeout 60 ceph --admin-daemon $(find /run/ceph/ -name 'ceph-client*.asok' | head -1) config show"
    shown = json.loads(lab.kubectl("-n", namespace, "exec", pod, "--", "bash", "-ec", ask))
    shown["tcp_nodelay"] = "tcp_nodelay=1" in shown["rgw_frontends"].split()
    return {name: shown[name] for name in GATEWAY}


def test_every_layer_has_percentiles_and_an_efficiency_and_agrees_with_ceph(lab, scraping):
    spec = yaml.safe_load((ROOT / "manifests/examples/every-layer.yaml").read_text())["spec"]
    spec["workloads"] = [each | {"duration": "3s", "verify": True} for each in spec["workloads"]]
    spec["baseline"]["disk"] = {"scopes": ["Cluster"], "duration": "1s"}
    ended = lab.run("every-layer", **spec, keepCluster={"when": "Always"})
    status = succeeded(ended)

    assert [row["engine"] for row in status["results"]][::2] == ["native", "rbd", "cephfs", "s3"]
    assert all(status["baseline"][f"{what}BytesPerSecond"] for what in ("diskRead", "diskWrite", "network"))
    for row in status["results"]:
        ceiling = row["efficiency"]["ceilingBytesPerSecond"]
        assert row["efficiency"]["ratio"] == pytest.approx(row["bytesPerSecond"] / ceiling, rel=1e-3)
        assert 0 < row["latencyMicroseconds"]["p50"] <= row["latencyMicroseconds"]["max"]
        assert row["counterRatio"] == pytest.approx(1, abs=0.02), row
        assert ("files" in row, "read" in row) == (row["engine"] == "cephfs", row["operation"] == "randMixed")

    assert_scraped(
        scraping, ended, "Throughput by block size", "Efficiency", "Devices", "Links", "Mixed loads", "Time for a file"
    )

    namespace = status["runNamespace"]
    if lab.provisioner == "rook":
        assert rooks_gateway_options(lab, namespace) == GATEWAY
    secrets = lab.kubectl.get("-n", namespace, "secret", "s3")["data"]
    keys = [base64.b64decode(secrets[name]).decode() for name in ("access", "secret")]
    keys.append(
        base64.b64decode(lab.kubectl.get("-n", namespace, "secret", "clients")["data"]["keyring"]).decode().split()[-1]
    )
    logs = lab.kubectl("-n", namespace, "logs", "--all-containers", "--tail=-1", "-l", "cephbench.io/role")
    told = logs + json.dumps([ended, lab.records(ended, "trial"), lab.records(ended, "ready")])
    assert not [key for key in keys if key in told]
