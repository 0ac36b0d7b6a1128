"""XRootD gateways as pods, and the kernel's CephFS client where the nodes have one or lack it."""

import pytest

from tests.support.lab import WORKERS, brief, on_node, stalled, succeeded

FILES = {"fileSize": "4Mi", "objectSizes": ["1Mi"]}
SMALL = {"dataSet": "32Mi", "verify": True, "clients": [2]}
BY_KERNEL = brief(cephfs=FILES | {"mounts": ["kernel"]}, **SMALL)


@pytest.mark.thorough
def test_clients_stream_through_gateways_and_one_that_is_lost_costs_an_attempt(lab):
    both = FILES | {"operations": ["write", "seqRead"], "via": ["mount", "xrootd"]}
    ahead = FILES | {"operations": ["seqRead"], "via": ["xrootd"], "mountOptions": {"rasize": "2Mi"}}
    workloads = [
        brief(name="both", cephfs=both, **SMALL),
        # Its second trial is the run's last.
        brief(name="ahead", cephfs=ahead, **SMALL, duration="12s", repetitions=2),
    ]
    lab.start(
        "xrootd",
        cluster={"daemons": {"xrootd": {"count": 2}}},
        workloads=workloads,
        compare=[{"axis": "via", "reference": "mount"}],
        expect=[{"name": "served", "where": {"via": "xrootd"}, "metric": "bytesPerSecond", "atLeast": 1}],
    )
    namespace = lab.until_done("xrootd", 5)["status"]["runNamespace"]
    gateways = lab.kubectl.get("-n", namespace, "pods", "-l", "cephbench.io/role=xrootd")["items"]
    lab.kubectl("-n", namespace, "delete", "pod", gateways[0]["metadata"]["name"])
    ended = lab.finished("xrootd")

    status = succeeded(ended)
    assert sum("xrootd" in node["roles"] for node in status["nodes"]) == 2
    assert [row["via"] for row in status["results"]] == ["mount", "xrootd", "mount", "xrootd", "xrootd"]
    for row in status["results"]:
        assert (row["counterRatio"], row["files"]["count"] > 0) == (pytest.approx(1, abs=0.02), True), row
    assert status["expectations"][0]["matched"] == 3
    assert [each["referencePoint"]["via"] for each in status["comparisons"] if "referencePoint" in each] == [
        "mount"
    ] * 2
    reasons = [trial["voidReason"] for trial in lab.records(ended, "trial") if trial.get("voidReason")]
    assert reasons
    assert all("xrootd" in reason.lower() for reason in reasons), reasons


def has_kernel_client():
    known = "grep -qw ceph /proc/filesystems || grep -qs 'alias fs-ceph ' /lib/modules/$(uname -r)/modules.alias"
    return bool(on_node(WORKERS[0], f"if {known}; then echo yes; fi"))


@pytest.mark.only_on("direct")
def test_the_kernel_client_agrees_with_ceph(lab):
    if not has_kernel_client():
        pytest.skip("THE KERNEL'S CEPHFS CLIENT WAS NOT RUN: the nodes lack it. `make e2e-guest` runs it.")
    (row,) = succeeded(lab.run("kernel", workloads=[BY_KERNEL]))["results"]
    assert row["counterRatio"] == pytest.approx(1, abs=0.02)


@pytest.mark.only_on("direct")
def test_nodes_without_the_kernel_client_are_named_and_no_cluster_is_built(lab):
    if has_kernel_client():
        pytest.skip("the nodes have the kernel's CephFS client")
    ended = lab.run("kernel", workloads=[BY_KERNEL])
    reason, message = stalled(ended)
    assert reason == "NodeUnable"
    assert f"spec.workloads[0].cephfs.mounts: {WORKERS[0]}, {WORKERS[1]} lack the file system ceph" in message
    assert "cephVersion" not in ended["status"].get("cluster", {})
