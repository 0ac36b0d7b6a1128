"""From apply to results."""

import itertools
import statistics

import pytest

from tests.support.lab import WORKERS, brief, succeeded

POOLS = [{"name": "r2", "replicated": {"size": 2}}, {"name": "ec21", "erasureCoded": {"k": 2, "m": 1}}]


def test_a_sweep_gives_true_figures_though_the_operator_is_killed(lab):
    operations, sizes = ["write", "seqRead", "randRead"], [4096, 1 << 20]
    native = brief(rados={"operations": operations, "objectSizes": sizes}, clients=[3], concurrency=[4], verify=True)
    tool = brief(name="tool", rados={"engine": "radosBench", "objectSizes": ["4Ki"]}, pools=["r2"], duration="4s")
    config = {"osd": {"osd op num shards": 2, "bluestore_cache_meta_ratio": 0.4, "osd_enable_op_tracker": False}}
    lab.start("sweep", cluster={"config": config}, pools=POOLS, workloads=[native, tool])

    early = lab.until_done("sweep", 2)["status"]
    pods = lab.kubectl.items("-n", early["runNamespace"], "pods", "-l", "cephbench.io/role=client")
    assert sorted(pod["spec"]["nodeName"] for pod in pods) == list(WORKERS)
    lab.kill_operator()
    ended = lab.finished("sweep")
    status = succeeded(ended)
    lab.assert_nothing_left()

    assert status["cluster"].items() >= {"provisioner": lab.provisioner, "osds": 3, "objectStore": "bluestore"}.items()
    assert status["cluster"]["messenger"] == "tcp"
    assert status["cluster"]["imageDigest"].startswith("sha256:")
    assert [(p["name"], p["size"], p["survivesHosts"]) for p in status["pools"]] == [("r2", 2, 1), ("ec21", 3, 1)]
    assert all(row in status["results"] for row in early["results"])

    *rows, by_tool = status["results"]
    keys = [(row["pool"], row["operation"], row["objectSizeBytes"]) for row in rows]
    assert keys == list(itertools.product(["r2", "ec21"], operations, sizes))
    for row in (*rows, by_tool):
        assert (row["trials"], row["errors"], row.get("voidTrials")) == (1, 0, None)
        assert row["counterRatio"] == pytest.approx(1, rel=0.02)
        assert row["bytesPerSecond"] == pytest.approx(row["opsPerSecond"] * row["objectSizeBytes"], rel=0.01)
    in_flight = [row["opsPerSecond"] * row["latencyMicroseconds"]["mean"] / 1e6 for row in rows]
    assert statistics.median(in_flight) == pytest.approx(3 * 4, rel=0.1)
    assert "p99" not in by_tool["latencyMicroseconds"]

    assert sorted(record["point"] for record in lab.records(ended, "trial")) == list(range(13))
    story = ["Planned", "Provisioning", "ClusterReady", "TearingDown", "TornDown", "Succeeded"]
    assert lab.kubectl.event_reasons(ended) == story


@pytest.mark.only_on("direct")
@pytest.mark.thorough
def test_two_benchmarks_applied_together_take_turns(lab):
    """The second is the other shapes that daemons can have: several mons and mgrs, on the host's network."""
    tolerant = {"tolerations": [{"key": "node-role.kubernetes.io/control-plane", "operator": "Exists"}]}
    shapes = {"daemons": {"mon": {"count": 3}, "mgr": {"count": 2}}, "network": {"hostNetwork": True}}
    lab.start("one", cluster={"osds": {"nodes": 1, "perNode": 2}}, clients={"placement": "Separate", **tolerant})
    lab.start("two", cluster=shapes, workloads=[brief(clients=[5])])
    first, second = (succeeded(lab.finished(name)) for name in ("one", "two"))
    assert first["finishedAt"] <= second["startedAt"]
    assert first["pools"][0].items() >= {"size": 2, "failureDomain": "osd"}.items()
    assert [node["roles"] for node in first["nodes"]] == [["osd", "mon", "mgr"], ["client"]]
    assert second["results"][0]["clients"] == 5
    assert "Queued" in lab.kubectl.event_reasons(lab.kubectl.get("cb", "two"))


@pytest.mark.only_on("rook")
@pytest.mark.thorough
def test_auto_takes_rook_when_it_can_and_says_why_not_otherwise(lab):
    for name, cluster in {"able": {}, "small": {"osds": {"memory": {"size": "1Gi"}}}}.items():
        lab.start(name, cluster={"provisioner": "auto", **cluster}, suspend=True)
    able, small = (lab.until_phase(name, "Suspended")["status"]["cluster"] for name in ("able", "small"))
    assert (able["provisioner"], small["provisioner"]) == ("rook", "direct")
    assert "5Gi" in small["reason"]
