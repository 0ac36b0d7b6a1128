"""Tuning and profiles. The nodes share this machine's kernel, so only their own networks and disks are changed."""

import struct
from pathlib import Path

import pytest

from tests.support.kubectl import eventually
from tests.support.lab import SYSTEM, WORKERS, brief, on_node, stalled, succeeded
from tests.support.scratch import add_disk

ONE = WORKERS[0]
RCVBUF, RCVBUF_FILE = "net.ipv4.tcp_moderate_rcvbuf", "/proc/sys/net/ipv4/tcp_moderate_rcvbuf"
TUNING = {"cpuLatency": "7us", "sysctls": {RCVBUF: 0}, "readAhead": "4Mi"}
PROFILED = brief(rados={"operations": ["write"], "objectSizes": ["64Ki"]}, duration="4s", concurrency=[8], profile={})


def latency_limit():
    with Path("/dev/cpu_dma_latency").open("rb", buffering=0) as device:
        return struct.unpack("i", device.read(4))[0]


def on_host_network(lab):
    """A cluster, and a way to read what its tuning changes."""
    disk = add_disk(lab, ONE, "6G")

    def values():
        return latency_limit(), on_node(ONE, f"cat {RCVBUF_FILE}"), on_node(ONE, f"blockdev --getra {disk.path}")

    osds = {"nodes": 1, "devices": {"fast": {}}}
    return {"osds": osds, "network": {"hostNetwork": True}, "tuning": TUNING}, values


def assert_profiled(lab, ended):
    (row,) = ended["status"]["results"]
    assert "profile" in row, row["evidence"]
    profile = row["profile"]
    assert (row["trials"], len(lab.records(ended, "trial"))) == (1, 1)
    assert min(profile["kernelNetworkShare"], profile["messengerShare"]) > 0
    assert profile["networkShare"] < 0.9
    assert profile["unresolvedShare"] < 0.5
    (record,) = lab.records(ended, "profile")
    assert {"tp_osd_tp", "OSD::dequeue_op", "tcp_sendmsg_[k]"} <= set(record["stacks"]["names"])


@pytest.mark.thorough
def test_the_nodes_are_tuned_for_the_run_and_then_restored(lab):
    cluster, values = on_host_network(lab)
    before = values()
    lab.start("tuned", cluster=cluster, clients={"nodes": 1}, workloads=[PROFILED])
    lab.until_phase("tuned", "Running")
    assert values() == (7, "0", "8192")
    status = succeeded(ended := lab.finished("tuned"))
    assert values() == before
    assert {(each["setting"], each["scope"], each["value"], each["before"]) for each in status["tuning"]} == {
        (RCVBUF, "Node", "0", before[1]),
        ("cpuLatency", "Node", "7us", "unlimited"),
        ("readAhead", "Device", "4096Ki", f"{int(before[2]) // 2}Ki"),
    }
    assert status["teardown"]["nodesRestored"] == len(status["nodes"])
    assert_profiled(lab, ended)


@pytest.mark.only_on("direct")
@pytest.mark.thorough
def test_without_the_hosts_network_each_pod_is_tuned_and_no_node(lab):
    cluster = {"osds": {"nodes": 2}, "tuning": {"sysctls": {RCVBUF: 0}}}
    lab.start("pods", cluster=cluster, clients={"nodes": 1}, workloads=[PROFILED])
    namespace = lab.until_phase("pods", "Running")["status"]["runNamespace"]
    for pod in ("osd-1", "job/clients-0"):
        assert lab.kubectl("-n", namespace, "exec", pod, "--", "cat", RCVBUF_FILE).strip() == "0"
    assert on_node(ONE, f"cat {RCVBUF_FILE}") == "1"
    ended = lab.finished("pods")
    assert [each["scope"] for each in succeeded(ended)["tuning"]] == ["Pod"]
    assert_profiled(lab, ended)


@pytest.mark.only_on("direct")
@pytest.mark.thorough
def test_the_nodes_are_restored_after_the_operator_the_pods_and_the_benchmark_are_all_lost(lab):
    cluster, values = on_host_network(lab)
    before = values()
    lab.start("lost", cluster=cluster, clients={"nodes": 1}, workloads=[brief(duration="5m")])
    namespace = lab.until("lost", lambda status: "tuning" in status, "the tuning")["status"]["runNamespace"]
    lab.undo.callback(lab.scale, "cephbench", 1)
    lab.scale("cephbench", 0)
    eventually(lambda: not lab.kubectl.items("-n", SYSTEM, "pods", "-l", "app.kubernetes.io/name=cephbench"), "its end")
    lab.kubectl("delete", "namespace", namespace)
    lab.kubectl.patch("cb", "lost", {"metadata": {"finalizers": None}})
    lab.kubectl("delete", "cb", "lost")
    assert values() == (before[0], "0", "8192")
    lab.scale("cephbench", 1)
    eventually(lambda: "-run-" not in lab.kubectl("-n", SYSTEM, "get", "configmaps"), "the teardown", lab.patience)
    assert values() == before


@pytest.mark.only_on("direct")
@pytest.mark.thorough
def test_a_setting_that_something_else_changes_ends_the_run(lab):
    cluster, values = on_host_network(lab)
    before = values()
    lab.start("crossed", cluster=cluster, clients={"nodes": 1}, workloads=[brief(duration="5m")])
    lab.until("crossed", lambda status: "tuning" in status, "the tuning")
    on_node(ONE, f"echo 1 >{RCVBUF_FILE}")
    reason, message = stalled(lab.finished("crossed"))
    assert reason == "TuningFailed"
    assert f"on {ONE}" in message
    assert f"{RCVBUF} was set to 0, and something else has changed it to 1" in message
    assert values() == before
