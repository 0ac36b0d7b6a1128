"""Manifests and `plan`, with no cluster."""

import codecs
import json

import pytest
import yaml

from cephbench.cli.input.settings import chart_defaults
from tests.support.cli import assert_fits, cephbench, succeeding, unwrapped
from tests.support.specs import ALLOWED, ROOT, benchmark, osds

CLEAN = """\
apiVersion: cephbench.io/v1alpha1
kind: CephBenchmark
metadata:
  name: x
spec:
  cluster:
    objectStore: bluestore
  workloads:
    - name: w
      rados:
        objectSizes: [4Mi]
      duration: 30s
      repetitions: 3
"""
CAMPAIGN = """\
apiVersion: cephbench.io/v1alpha1
kind: CephBenchmarkCampaign
metadata: {name: x}
spec:
  builds: 2
  template:
    spec:
      workloads: [{name: w, rados: {}, duration: 10s}]
  variants:
    - name: a
    - name: b
      patch:
        cluster: {osds: {perNode: 2}}
"""


@pytest.fixture
def plan_command(tmp_path):
    def node(name, devices):
        status = {"allocatable": {"cpu": "16", "memory": "256Gi"}, "conditions": [{"type": "Ready", "status": "True"}]}
        labels = ALLOWED | {"topology.kubernetes.io/zone": f"zone-{name}"}
        metadata = {"name": name, "labels": labels, "annotations": {"cephbench.io/scratch-devices": devices}}
        return {"kind": "Node", "metadata": metadata, "status": status}

    nodes = [node("a", "/dev/nvme0n1, SERIAL9"), node("b", "/dev/nvme1n1, /dev/sd*"), node("c", "/dev/nvme2n1")]
    storage_class = {"kind": "StorageClass", "metadata": {"name": "cephbench-lab"}}
    (tmp_path / "nodes.json").write_text(json.dumps({"kind": "List", "items": [*nodes, storage_class]}))
    opened = "privileged: true, maxMemory: 200Gi, maxFileSizePerNode: 100Gi, storageClasses: [cephbench-lab]"
    (tmp_path / "values.yaml").write_text(f"policy: {{{opened}}}")
    return "plan", "--nodes", tmp_path / "nodes.json", "--settings", tmp_path / "values.yaml", "-f", "-"


def test_the_packaged_defaults_are_the_charts():
    values = yaml.safe_load((ROOT / "charts/cephbench/values.yaml").read_text())
    assert chart_defaults() == {key: values[key] for key in ("images", "policy")}, "run make generate"


@pytest.mark.parametrize("path", sorted((ROOT / "manifests/examples").glob("*.yaml")), ids=lambda path: path.name)
def test_every_example_has_a_plan(plan_command, path):
    shown = succeeding(*plan_command, stdin=path.read_bytes())
    assert "Erases:" in shown
    assert_fits(shown)


def test_the_plan_says_what_the_layout_survives(plan_command):
    shown = succeeding(*plan_command, stdin=(ROOT / "manifests/examples/racks.yaml").read_bytes())
    assert "Racks:    zone-a (a), zone-b (b), zone-c (c)" in shown
    assert (
        "by-rack keeps its data through the loss of 2 racks or 2 hosts, and serves through 1 rack or 1 host"
        in unwrapped(shown)
    )
    assert "keep a quorum through 1 rack or 1 host" in unwrapped(shown)
    shown = succeeding(*plan_command, stdin=(ROOT / "manifests/examples/first.yaml").read_bytes())
    assert "can lose their quorum with a single host" in unwrapped(shown)


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n"),
        codecs.BOM_UTF8 + CLEAN.encode(),
        CLEAN.encode("utf-16"),
        "---\n# a comment\n---\n" + CLEAN.replace("30s", "30s\t# half a minute") + "...\n",
        json.dumps(yaml.safe_load(CLEAN), indent="\t"),
        json.dumps({"apiVersion": "v1", "kind": "List", "items": [yaml.safe_load(CLEAN) | {"status": {}}]}),
        CLEAN.replace("name: x", "name: x\n  uid: u\n  labels: &mine {a: b}\n  annotations: *mine"),
        CLEAN.replace("4Mi", '"4194304"').replace("30s", "0.5m").replace("ns: 3", "ns: 3.0") + "  pools:\n",
    ],
    ids=["crlf", "bom", "utf-16", "documents", "json", "list", "anchors", "numbers"],
)
def test_a_manifest_means_the_same_however_it_was_saved(plan_command, saved):
    assert succeeding(*plan_command, "-o", "json", stdin=saved) == succeeding(*plan_command, "-o", "json", stdin=CLEAN)


@pytest.mark.parametrize(
    ("right", "typed", "line", "remedy"),
    [
        *(("4Mi", size, 11, f"write 4{size[1].upper()}i") for size in ("4MB", "4k", "4m", "4K")),
        ("[4Mi]", "4Mi, 8Mi", 11, "as in [4Mi, 8Mi]"),
        ("[4Mi]", "4m", 11, "write 4Mi"),
        ("30s", "30sec", 12, "as in 30s"),
        ("30s", "1:30", 12, "as in 30s"),
        ("bluestore", "BlueStor", 7, "Did you mean bluestore?"),
        ("objectSizes", "objectSize", 11, "Did you mean objectSizes?"),
        ("objectSizes", "object_sizes", 11, "Did you mean objectSizes?"),
        ("workloads", "workload", 8, "Did you mean workloads?"),
        ("spec:", "specs:", 5, "Did you mean spec?"),
        ("ns: 3", 'ns: "3"', 13, "no quotes"),
        ("ns: 3", "ns: 010", 13, "octal"),
        ("ns: 3", "ns: 3\n      duration: 5s", 14, "comes twice"),
        ("name: w", "name: no", 9, "put it in quotes"),
        ("kind: CephBenchmark", "kind: CephBenchmarks", 2, "Did you mean CephBenchmark?"),
        ("objectStore: bluestore", "osds: {nodes: 4}", 7, "needs 4 nodes, and 3 fit"),
    ],
)
def test_a_slip_is_refused_with_its_line_and_its_mend(plan_command, right, typed, line, remedy):
    done = cephbench(*plan_command, stdin=CLEAN.replace(right, typed))
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith(f"error: stdin:{line}: ")
    assert remedy in done.stderr


@pytest.mark.parametrize(
    ("right", "typed", "line"), [("10s", "10sec", 8), ("perNode", "perNodes", 13), ("ds: 2", "ds: 0", 5)]
)
def test_a_campaigns_slip_is_traced_to_where_it_was_written(plan_command, right, typed, line):
    assert cephbench(*plan_command, stdin=CAMPAIGN.replace(right, typed)).stderr.startswith(f"error: stdin:{line}: ")


def test_a_campaign_is_planned_for_each_variant(plan_command):
    plans = json.loads(succeeding(*plan_command, "-o", "json", stdin=CAMPAIGN))
    assert [(p["buildOf"], p["builds"], p["nodes"][0]["osds"]) for p in plans] == [("a", 2, 1), ("b", 2, 2)]
    # Each build has three trials of 2 + 10 + 2 s, and 15 s to 5 min of provisioning.
    shown = succeeding(*plan_command, stdin=CAMPAIGN)
    assert "4 builds, in 4 min to 23 min" in shown
    assert "(Rook is not installed" in shown
    assert plans[0]["smallestDifferencePercent"]["5"] > 100


def test_a_campaign_with_no_builds_is_planned_from_the_least_to_the_most(plan_command):
    manifest = CAMPAIGN.replace("  builds: 2\n", "")
    first, _ = json.loads(succeeding(*plan_command, "-o", "json", stdin=manifest))
    assert (first["builds"], first["maxBuilds"]) == (3, 12)
    assert first["smallestDifferencePercent"] == pytest.approx({"2": 3.5, "5": 9, "10": 19}, rel=0.1)
    assert "6 to 24 builds" in succeeding(*plan_command, stdin=manifest)


def test_every_listed_device_of_the_osd_nodes_is_named_and_no_other(plan_command):
    manifest = benchmark("x", **osds(nodes=2, devices={"fast": {"match": {"path": "/dev/nvme*", "minSize": "1Ti"}}}))
    (plan,) = json.loads(succeeding(*plan_command, "-o", "json", stdin=manifest))
    assert [(device["node"], device["device"], device["onlyIf"]) for device in plan["mayErase"]] == [
        ("a", "/dev/nvme0n1", ["minSize 1Ti"]),
        ("a", "SERIAL9", ["it also goes by a path like /dev/nvme*", "minSize 1Ti"]),
        ("b", "/dev/nvme1n1", ["minSize 1Ti"]),
    ]
    assert "up to these 3 devices" in succeeding(*plan_command, stdin=manifest)
    assert "Erases:   no device" in succeeding(*plan_command, stdin=CLEAN)


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        (osds(devices={"hdd": {}}), "cluster.osds.devices"),
        (osds(volumes={"storageClassName": "fast", "size": "5Gi"}), "cluster.osds.volumes"),
        (osds(memory={"driver": "zram"}), "cluster.osds.memory.driver"),
        (osds(resources={"limits": {"cpu": 1}}), "cluster.osds.resources"),
        (osds(memory={"size": "1Pi"}), "cluster.osds"),
        ({"cluster": {"existing": {"name": "production"}}}, "cluster.existing"),
        ({"cluster": {"provisioner": "rook"}}, "cluster.provisioner"),
        ({"cluster": {"objectStore": "filestore"}}, "cluster.objectStore"),
        ({"cluster": {"image": "reef"}}, "cluster.image"),
        ({"cluster": {"config": {"mon": {"crushtool": "other"}}}}, "cluster.config.mon"),
        ({"baseline": {}}, "baseline"),
        ({"keepCluster": {"when": "Always"}}, "keepCluster"),
    ],
)
def test_what_cannot_be_done_locally_is_refused_by_field(fields, field):
    done = cephbench("run", "--local", "-f", "-", stdin=benchmark("x", **fields))
    assert done.returncode == 2
    assert f": spec.{field}" in done.stderr


def test_without_ceph_it_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    done = cephbench("run", "--local", "-f", "-", stdin=benchmark("x", **osds(file={"size": "512Mi"}, nodes=1)))
    assert done.returncode == 4
    assert "apt-get install --no-install-recommends ceph-mon ceph-mgr ceph-osd" in done.stderr


FILES = {"osds": {"file": {"size": "4Gi"}}}


@pytest.mark.parametrize(
    ("cluster", "operation", "timing", "void"),
    [
        (FILES, "write", {}, False),
        (FILES, "write", {"warmup": "10s"}, True),
        (FILES, "write", {"warmup": "1m"}, False),
        (FILES, "write", {"duration": "10s"}, False),
        (FILES, "seqRead", {}, False),
        ({}, "write", {}, False),
    ],
)
def test_a_write_that_would_lie_in_the_burst_is_named(plan_command, cluster, operation, timing, void):
    spec = {"cluster": cluster, "workloads": [{"name": "w", "rados": {"operations": [operation]}, **timing}]}
    shown = succeeding(*plan_command, stdin=yaml.safe_dump(benchmark("b") | {"spec": spec}))
    assert ("the writes of w, since the stated warm-up" in shown) == void
