"""Faults, open loops and neighbours in pods, with what the meters and Ceph say of them."""

import pytest
import yaml

from tests.support.lab import WORKERS, brief, succeeded
from tests.support.metrics import assert_scraped
from tests.support.specs import ROOT


@pytest.mark.thorough
def test_causes_cost_capacity_and_provenance_reach_status_and_dashboards(lab, scraping):
    spec = yaml.safe_load((ROOT / "manifests/examples/hard-times.yaml").read_text())["spec"]
    spec["workloads"] = [each | {"warmup": "1s", "duration": "3s"} for each in spec["workloads"]]
    spec["workloads"][1]["latencyTarget"] = {"p99": "2s"}
    spec["cluster"]["config"] = {"osd": {"osd_op_num_shards": 2}}
    ended = lab.run("hard-times", **spec)
    status = succeeded(ended)
    healthy, sick, rebuilding, modest, excessive, _, crowded, beside = status["results"]

    (named,) = sick["slowestOsds"]
    assert ([named["id"]], named["node"] in WORKERS) == (sick["harm"]["osds"], True)
    assert f"osd.{named['id']}" in sick["evidence"]["SlowOsd"]
    assert sick["opsPerSecond"] < healthy["opsPerSecond"]
    assert rebuilding["harm"]["recoverySeconds"] > 0
    assert "LoadMissed" in excessive["findings"]
    assert [(each["offeredOpsPerSecond"], each["opsPerSecond"]) for each in status["capacity"]] == [
        (100, modest["opsPerSecond"])
    ]
    assert (beside["workload"], beside["beside"].startswith("crowded"), "beside" in crowded) == (
        "neighbour",
        True,
        False,
    )

    assert "SharedHost" in healthy["findings"]
    assert all(healthy["usage"][party]["cpuMicrosecondsPerOp"] > 0 for party in ("osd", "client"))
    (record,) = (each for each in lab.records(ended, "trial") if each["key"].get("fault") == "healthy")
    assert len(record["osdSeries"]["millicores"]) == 3
    assert status["provenance"]["options"]["osd"]["osd_op_num_shards"] == "2"
    assert status["provenance"]["clientImageDigest"].startswith("sha256:")
    assert all(node["cpu"] and node["kernel"] for node in status["nodes"])
    assert_scraped(scraping, ended, "Cost and stability", "Slow OSDs", "Capacity", "Findings")


@pytest.mark.only_on("direct")
@pytest.mark.thorough
def test_a_cluster_on_block_devices_is_filled_and_each_osds_device_is_watched(lab):
    load = brief(rados={"objectSizes": ["64Ki"]}, fillPercent=[30], steadyState={"window": "4s", "giveUpAfter": "8s"})
    ended = lab.run("filled", cluster={"osds": {"nodes": 2, "file": {"size": "2Gi"}}}, workloads=[load])
    (row,), (record,) = succeeded(ended)["results"], lab.records(ended, "trial")
    assert row["filledPercent"] == pytest.approx(30, abs=3)
    assert 4 <= row["stability"]["warmupSeconds"] <= 8.1
    assert row["usage"]["osd"]["userCores"] > 0
    # Each of the two holds a copy.
    assert all(sum(series) > row["bytesPerSecond"] for series in record["osdSeries"]["writtenBytesPerSecond"])
