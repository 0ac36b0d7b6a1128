"""Disks and links, measured before there is a Ceph."""

import pytest

from cephbench.api.units import MIB
from tests.support.lab import WORKERS, brief, stalled, succeeded
from tests.support.limits import needs_block_throttle, shape, throttle_writes
from tests.support.scratch import add_disk

pytestmark = pytest.mark.only_on("direct")
ONE, TWO, THREE = WORKERS


@needs_block_throttle
@pytest.mark.thorough
def test_a_slow_link_and_a_slow_device_are_found_named_and_set_the_ceilings(lab):
    link, device = 30 * MIB, 24 * MIB
    shape(lab, THREE, link)
    tests = [{"operation": operation, "blockSize": "256Ki"} for operation in ("seqWrite", "seqRead")]
    uid = lab.start(
        "lemons",
        pools=[{"name": "r2", "replicated": {"size": 2}}],
        baseline={
            "disk": {"scopes": ["Device", "Cluster"], "duration": "3s", "tests": tests},
            "network": {"duration": "2s"},
        },
        workloads=[
            brief(rados={"operations": ["write", "seqRead"], "objectSizes": ["1Mi"]}, duration="6s", dataSet="64Mi")
        ],
        expect=[
            {"name": of, "of": of, "metric": "bytesPerSecond", "relativeTo": "Peers", "atLeast": "0.2"}
            for of in ("devices", "links")
        ],
    )
    throttle_writes(lab, uid, "data-1", device)
    ended = lab.finished("lemons")
    status, (reason, message) = ended["status"], stalled(ended)
    assert reason == "ExpectationsNotMet", message

    (slow,) = [each for each in status["baseline"]["devices"] if each.get("ratioToPeers", 1) < 0.2]
    assert (slow["node"], slow["operation"], slow["findings"]) == (TWO, "seqWrite", ["SlowDevice"])
    assert slow["bytesPerSecond"] == pytest.approx(device, rel=0.1)
    shaped = [each for each in status["baseline"]["links"] if each.get("ratioToPeers", 1) < 0.2]
    assert {(each["sender"], *each["findings"]) for each in shaped} == {(THREE, "SlowLink")}
    assert [each["bytesPerSecond"] for each in shaped] == pytest.approx([link] * len(shaped), rel=0.1)
    assert f"{slow['device']} on {TWO}" in message
    assert f"at {THREE} to " in message

    write, read = (row["efficiency"] for row in status["results"])
    assert (write["ceiling"], write["limitedBy"]) == ("disk", f"{slow['device']} on {TWO}")
    # Two copies on three equal devices.
    assert write["ceilingBytesPerSecond"] == pytest.approx(1.5 * device, rel=0.1)
    assert (read["ceiling"], read["limitedBy"]) == ("network", f"the link out of {THREE}")
    assert 0.3 < write["ratio"] < 1.15
    assert "NetworkBound" in status["results"][1]["findings"]


def test_a_baseline_alone_builds_no_cluster_and_gives_the_disks_back(lab):
    disks = [add_disk(lab, ONE, "1100M") for _ in range(2)]
    neighbour = add_disk(lab, ONE, "600M", listed=False)
    untouched = neighbour.checksum()
    tests = [{"operation": "randWrite", "blockSize": "4Ki", "concurrency": 4}]
    ended = lab.run(
        "acceptance",
        cluster={"osds": {"nodes": 1, "perDevice": 2, "devices": {"fast": {}}}},
        baseline={"disk": {"scopes": ["Device", "Cluster"], "duration": "1s", "tests": tests}},
        workloads=[],
        expect=[{"name": "alive", "of": "devices", "metric": "opsPerSecond", "atLeast": 1}],
    )
    status = succeeded(ended)
    assert not status.keys() & {"cluster", "pools", "results"}
    # A device that noise makes look slow is listed first.
    together, *alone = sorted(status["baseline"]["devices"], key=lambda each: each["scope"] != "Cluster")
    assert sorted(each["device"] for each in alone) == sorted(disk.path for disk in disks)
    assert status["baseline"]["diskWriteBytesPerSecond"] == together["bytesPerSecond"]
    assert "diskReadBytesPerSecond" not in status["baseline"]
    assert status["expectations"][0]["matched"] == status["teardown"]["devicesWiped"] == 2
    assert all(disk.is_blank() for disk in disks)
    assert neighbour.checksum() == untouched

    stricter = {"name": "alive", "of": "devices", "metric": "opsPerSecond", "atLeast": 10**9}
    lab.kubectl.patch("cb", "acceptance", {"spec": {"expect": [stricter]}})
    again = lab.until("acceptance", lambda status: status["phase"] == "Failed", "a new verdict from the records")
    assert again["status"]["expectations"][0]["failed"] == 2
