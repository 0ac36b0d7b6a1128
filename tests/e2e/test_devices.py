"""Other people's disks: used only if listed and blank, and given back wiped."""

import pytest

from tests.support.campaigns import variants
from tests.support.kubectl import condition
from tests.support.lab import WORKERS, needs_image, on_node, stalled, succeeded
from tests.support.scratch import add_disk, make_foreign_osd, offer_as_volume, with_ceph_tools

ONE = WORKERS[0]


def test_a_campaign_builds_twice_on_the_same_disks_and_leaves_their_neighbours_alone(lab):
    # Past 10 GiB, for BlueStore's third label.
    ours = [add_disk(lab, ONE, "11G") for _ in range(3)]
    filesystem, foreign = add_disk(lab, ONE, "6G"), add_disk(lab, ONE, "6G")
    unlisted = add_disk(lab, ONE, "6G", listed=False)
    with_ceph_tools(lab, ONE, f"mkfs.xfs -q {filesystem.path}")
    make_foreign_osd(lab, foreign)
    before = [disk.checksum() for disk in (filesystem, foreign, unlisted)]

    def on(group):
        return {"cluster": {"osds": {"nodes": 1, "devices": {"fast": group}}}}

    reason, message = stalled(lab.run("greedy", **on({"perNode": 4})))
    assert reason == "DevicesRefused"
    assert f"{filesystem.path} on {ONE}: it holds a filesystem (xfs)" in message
    assert f"{foreign.path} on {ONE}: it holds a Ceph OSD" in message

    def copies(size):
        return {"pools": [{"name": "p", "replicated": {"size": size}, "failureDomain": "osd"}]}

    template = on({"match": {"path": "/dev/loop*", "transport": "loop"}}) | copies(2)
    sizes = variants(two={}, three=copies(3))
    ended, builds = lab.run_campaign("copies", template, variants=sizes, metrics=["writeAmplification"], builds=1)

    (comparison,) = succeeded(ended)["comparisons"]
    assert (comparison["variant"], comparison["ratio"]) == ("three", pytest.approx(3 / 2, rel=0.1))
    # One build of each gives no interval.
    assert comparison["verdict"] == "Inconclusive"
    first, second = sorted(map(succeeded, builds), key=lambda status: status["startedAt"])
    assert first["finishedAt"] <= second["startedAt"]
    for status in (first, second):
        assert [device["path"] for device in status["devices"]] == [disk.path for disk in ours]
        assert (status["cluster"]["osds"], status["teardown"]["devicesWiped"]) == (3, 3)
    assert all(disk.is_blank() for disk in ours)
    assert [disk.checksum() for disk in (filesystem, foreign, unlisted)] == before


@pytest.mark.only_on("direct")
@pytest.mark.thorough
@pytest.mark.parametrize("store", ["bluestore", pytest.param("filestore", marks=needs_image("filestore"))])
def test_classes_partitions_and_metadata_on_other_devices(lab, store):
    disks = [add_disk(lab, ONE, size) for size in ("4G", "3G", "2G")]
    osds = {
        "nodes": 1,
        "perDevice": 2,
        "devices": {"large": {"match": {"minSize": "4Gi"}}, "small": {"match": {"minSize": "3Gi", "maxSize": "3Gi"}}},
        "metadata": {"match": {"maxSize": "2Gi"}, "size": "500Mi"},
    }
    pool = {"name": "p", "replicated": {"size": 2}, "failureDomain": "osd", "deviceClass": "small"}
    status = succeeded(lab.run("tiers", cluster={"objectStore": store, "osds": osds}, pools=[pool]))
    assert [device["use"] for device in status["devices"]] == ["large", "small", "metadata"]
    assert (status["cluster"]["osds"], status["pools"][0]["deviceClass"]) == (4, "small")
    assert status["results"][0]["writeAmplification"] == pytest.approx(2 if store == "bluestore" else 4, rel=0.1)
    assert all(disk.is_blank() for disk in disks)


@pytest.mark.only_on("direct")
@pytest.mark.thorough
def test_mclock_measures_a_large_device_and_takes_a_limit_on_backfills(lab):
    add_disk(lab, WORKERS[0], "17G")
    cluster = {"osds": {"nodes": 1, "devices": {"big": {}}}, "config": {"osd": {"osd_max_backfills": 4}}}
    kept = lab.run("large", cluster=cluster, clients={"nodes": 1}, keepCluster={"when": "Always"})
    succeeded(kept)
    shown = lab.ceph(kept, "tell", "osd.0", "config", "show")
    assert (shown["osd_op_queue"], shown["osd_max_backfills"]) == ("mclock_scheduler", "4")
    assert shown["osd_mclock_skip_benchmark"] == "false"


@pytest.mark.thorough
def test_partitioned_volumes_from_a_storage_class(lab):
    disk = add_disk(lab, ONE, "11G", listed=False)
    offer_as_volume(lab, disk, "cephbench-lab")
    osds = {"nodes": 1, "perDevice": 2, "volumes": {"storageClassName": "cephbench-lab", "size": "11Gi"}}
    status = succeeded(lab.run("claimed", cluster={"osds": osds}))
    assert (status["cluster"]["osds"], status["teardown"]["devicesWiped"]) == (2, 1)
    assert disk.is_blank()


@pytest.mark.only_on("direct")
@pytest.mark.thorough
def test_a_name_that_comes_to_mean_another_disk_is_not_wiped_and_ours_stays_claimed(lab):
    disk, other = add_disk(lab, ONE, "2G"), add_disk(lab, ONE, "2G", listed=False)
    fields = {"cluster": {"osds": {"nodes": 1, "devices": {"ssd": {}}}}}
    succeeded(lab.run("moved", **fields, keepCluster={"when": "Always"}, timeouts={"teardown": "20s"}))
    untouched = other.checksum()

    swap = f"mv {disk.path} /dev/aside; mv {other.path} {disk.path}; mv /dev/aside {other.path}"
    on_node(ONE, swap)
    lab.kubectl.patch("cb", "moved", {"spec": {"keepCluster": {"when": "Never"}}})
    left = lab.until("moved", lambda status: status["teardown"]["leftovers"], "the deadline")
    on_node(ONE, swap)
    assert condition(left, "Stalled")["reason"] == "TeardownIncomplete"
    assert "not the loop:" in left["status"]["teardown"]["leftovers"][0]
    assert left["status"]["teardown"]["devicesWiped"] == 0
    assert other.checksum() == untouched

    healed = lab.until("moved", lambda status: "teardownSeconds" in status["timings"], "another try")
    assert succeeded(healed)["teardown"] == {"devicesWiped": 1, "leftovers": []}
    assert disk.is_blank()
