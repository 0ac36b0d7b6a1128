"""One run measures the disks, the links and every layer of Ceph. Its cluster is kept, and plays an existing one."""

import base64
import json

import pytest
import yaml

from tests.support.existing import ExistingCluster
from tests.support.lab import brief, stalled, succeeded, tidy_lab
from tests.support.metrics import assert_scraped
from tests.support.specs import ROOT, merged

# The rows of manifests/examples/every-layer.yaml and omap.yaml, by engine.
OPERATIONS = {
    "native": ["write", "seqRead"],
    "rbd": ["seqWrite", "randMixed"],
    "cephfs": ["write", "seqRead"],
    "s3": ["put", "get"],
    "omap": ["set", "list"],
}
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


@pytest.fixture(scope="module")
def lab(kubectl, provisioner):
    with tidy_lab(kubectl, provisioner) as running:
        yield running


@pytest.fixture(scope="module")
def ended(lab):
    spec = yaml.safe_load((ROOT / "manifests/examples/every-layer.yaml").read_text())["spec"]
    (omap,) = yaml.safe_load((ROOT / "manifests/examples/omap.yaml").read_text())["spec"]["workloads"]
    # An erasure code holds no omap.
    spec["pools"].append({"name": "r2", "replicated": {"size": 2}})
    omap = merged(omap, {"omap": {"operations": OPERATIONS["omap"]}, "pools": ["r2"], "dataSet": "2Mi", "warmup": "1s"})
    workloads = [*(each | {"pools": ["ec21"]} for each in spec["workloads"]), omap]
    spec["workloads"] = [each | {"duration": "3s", "verify": True} for each in workloads]
    spec["baseline"]["disk"] = {"scopes": ["Cluster"], "duration": "1s"}
    found = lab.run("every-layer", **spec, keepCluster={"when": "Always"})
    succeeded(found)
    return found


@pytest.fixture(scope="module")
def existing(lab, ended):
    return ExistingCluster(lab, ended)


def test_the_disks_the_links_and_every_layer_are_measured(ended):
    status = ended["status"]
    assert all(status["baseline"][f"{what}BytesPerSecond"] for what in ("diskRead", "diskWrite", "network"))
    measured = [(engine, operation) for engine, operations in OPERATIONS.items() for operation in operations]
    assert [(row["engine"], row["operation"]) for row in status["results"]] == measured


@pytest.mark.parametrize("engine", OPERATIONS)
def test_a_layer_has_percentiles_and_an_efficiency_and_agrees_with_ceph(ended, engine):
    rows = [row for row in ended["status"]["results"] if row["engine"] == engine]
    assert rows
    for row in rows:
        ceiling = row["efficiency"]["ceilingBytesPerSecond"]
        assert row["efficiency"]["ratio"] == pytest.approx(row["bytesPerSecond"] / ceiling, rel=1e-3)
        assert 0 < row["latencyMicroseconds"]["p50"] <= row["latencyMicroseconds"]["max"]
        assert row["counterRatio"] == pytest.approx(1, abs=0.02), row
        assert ("files" in row, "read" in row) == (engine == "cephfs", row["operation"] == "randMixed")


def test_prometheus_shows_what_status_says(ended, scraping):
    assert_scraped(
        scraping, ended, "Throughput by block size", "Efficiency", "Devices", "Links", "Mixed loads", "Time for a file"
    )


@pytest.mark.only_on("rook")
def test_rooks_gateways_run_with_the_options_that_ours_have(lab, ended):
    assert rooks_gateway_options(lab, ended["status"]["runNamespace"]) == GATEWAY


def test_no_key_is_in_a_log_a_record_or_the_status(lab, ended):
    namespace = ended["status"]["runNamespace"]
    secrets = lab.kubectl.get("-n", namespace, "secret", "s3")["data"]
    keys = [base64.b64decode(secrets[name]).decode() for name in ("access", "secret")]
    keys.append(
        base64.b64decode(lab.kubectl.get("-n", namespace, "secret", "clients")["data"]["keyring"]).decode().split()[-1]
    )
    logs = lab.kubectl("-n", namespace, "logs", "--all-containers", "--tail=-1", "-l", "cephbench.io/role")
    told = logs + json.dumps([ended, lab.records(ended, "trial"), lab.records(ended, "ready")])
    assert not [key for key in keys if key in told]


def test_as_an_existing_cluster_it_is_measured_and_left_as_it_was(existing):
    # Its OSDs are too small for a set that no cache could hold.
    load = brief(rados={"operations": ["write", "randRead"], "objectSizes": ["64Ki"]}, cache="Keep")
    status = succeeded(existing.run("guest", load))
    assert status["cluster"]["fsid"] == existing.fsid
    assert len(status["results"]) == 4
    assert not any("writeAmplification" in row for row in status["results"])
    existing.assert_as_before()


def test_as_an_existing_cluster_it_is_spared_a_load_beyond_its_limits(existing):
    assert "maxInFlight" in stalled(existing.run("too-deep", brief(concurrency=[256])))[1]
