"""Racks from a node label, and options that the image itself has to check."""

import pytest

from tests.support.lab import WORKERS, brief, stalled, succeeded

pytestmark = pytest.mark.thorough
LABEL = "cephbench.io/e2e-rack"
ANNEX = "bluestore_rocksdb_options_annex"


def test_each_copy_lies_in_another_rack_by_cephs_own_map(lab):
    racks = dict(zip(WORKERS, ("left", "left", "right"), strict=True))
    for node, rack in racks.items():
        lab.kubectl("label", "node", node, f"{LABEL}={rack}", "--overwrite")
        lab.undo.callback(lab.kubectl, "label", "node", node, f"{LABEL}-")
    cluster = {"osds": {"rackLabel": LABEL}, "config": {"osd": {ANNEX: "max_background_jobs=3"}}}
    pools = [{"name": name, "replicated": {"size": 2}, "failureDomain": name, "pgs": 32} for name in ("rack", "host")]
    workloads = [brief(pools=["rack"], rados={"objectSizes": ["4Ki"]})]
    ended = lab.run("racks", cluster=cluster, pools=pools, workloads=workloads, keepCluster={"when": "Always"})
    assert [(pool["name"], pool["survivesRacks"]) for pool in succeeded(ended)["pools"]] == [("rack", 1), ("host", 0)]

    buckets = {bucket["id"]: bucket for bucket in lab.ceph(ended, "osd", "tree")["nodes"]}
    in_racks = (bucket for bucket in buckets.values() if bucket["type"] == "rack")
    found = {buckets[host]["name"]: rack["name"] for rack in in_racks for host in rack["children"]}
    assert found == {node: f"rack_{rack}" for node, rack in racks.items()}


@pytest.mark.only_on("direct")
def test_a_value_that_only_rocksdb_can_judge_is_refused_before_any_daemon_starts(lab):
    reason, message = stalled(lab.run("typo", cluster={"config": {"osd": {ANNEX: "compression=kLZ5Compression"}}}))
    assert reason == "InvalidSpec"
    assert f"spec.cluster.config.osd.{ANNEX}: Ceph " in message
