"""RDMA on nodes that have none."""

from pathlib import Path

import pytest

from tests.support.lab import WORKERS, stalled

pytestmark = [pytest.mark.only_on("direct"), pytest.mark.thorough]


def on_rdma(**rdma):
    network = {"hostNetwork": True, "messenger": "rdma", "rdma": {"type": "roce", **rdma}}
    return {"provisioner": "auto", "network": network, "config": {"global": {"ms_async_rdma_receive_queue_len": 256}}}


@pytest.mark.skipif(any(Path("/sys/class/infiniband").glob("*")), reason="this machine has an RDMA device")
def test_nodes_with_no_device_are_named_and_no_cluster_is_built(lab):
    ended = lab.run("no-device", cluster=on_rdma())

    reason, message = stalled(ended)
    assert reason == "NodeUnable"
    assert f"{', '.join(WORKERS)} lack an RDMA device" in message
    assert ended["status"]["cluster"]["provisioner"] == "direct"
    assert not ended["status"]["cluster"].keys() & {"messenger", "fsid"}


def test_nodes_without_the_resource_are_named_before_admission(lab):
    ended = lab.run("no-resource", cluster=on_rdma(resource="rdma/hca"))

    reason, message = stalled(ended)
    assert reason == "NodeUnable"
    assert all(f"{node} offers 0" in message for node in WORKERS)
    assert "runNamespace" not in ended["status"]
