"""Object stores, codes, releases and networks."""

from collections import Counter

import pytest

from tests.support.lab import WORKERS, brief, has_image, needs_image, on_node, stalled, succeeded
from tests.support.scratch import add_disk

POOLS = [{"name": "r2", "replicated": {"size": 2}}, {"name": "ec21", "erasureCoded": {"k": 2, "m": 1}}]


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("store", "expected"),
    [
        ("bluestore", [2, 1.5]),
        pytest.param("filestore", [4, 3], marks=[pytest.mark.only_on("direct"), needs_image("filestore")]),
    ],
)
def test_write_amplification_on_files(lab, store, expected):
    # Rook cannot run the release that has both stores.
    image = "filestore" if lab.provisioner == "direct" and has_image("filestore") else "default"
    cluster = {"objectStore": store, "image": image, "osds": {"file": {"size": "5Gi"}}}
    status = succeeded(lab.run(store, cluster=cluster, pools=POOLS, workloads=[brief(duration="3s")]))
    assert status["cluster"]["objectStore"] == store
    assert [row["writeAmplification"] for row in status["results"]] == pytest.approx(expected, rel=0.1)


@pytest.mark.only_on("direct")
@pytest.mark.thorough
def test_a_code_wider_than_the_cluster_lies_as_asked_in_cephs_own_map(lab):
    code = {"k": 4, "m": 2, "chunksPerHost": 2, "plugin": "isa", "technique": "cauchy", "stripeUnit": "16Ki"}
    pools = [{"name": "wide", "erasureCoded": code | {"optimizations": True}}]
    ended = lab.run("wide", cluster={"osds": {"perDevice": 2}}, pools=pools, keepCluster={"when": "Always"})
    (pool,) = succeeded(ended)["pools"]
    asked = {"k": 4, "m": 2, "plugin": "isa", "technique": "cauchy", "stripeUnitBytes": 16384, "optimizations": True}
    assert pool["erasureCoded"] == asked
    assert (pool["survivesHosts"], round(pool["usableRatio"], 2)) == (1, 0.67)

    crush_host = {
        osd: n["name"] for n in lab.ceph(ended, "osd", "tree")["nodes"] if n["type"] == "host" for osd in n["children"]
    }
    assert len(crush_host) == 6
    groups = [pg["acting"] for pg in lab.ceph(ended, "pg", "ls")["pg_stats"] if len(pg["acting"]) == 6]
    assert len(groups) == pool["pgs"]
    assert all(Counter(crush_host[osd] for osd in acting) == dict.fromkeys(WORKERS, 2) for acting in groups)


@pytest.mark.only_on("direct")
@pytest.mark.thorough
@needs_image("reef")
def test_reef_on_zram(lab):
    if not on_node(WORKERS[0], "test ! -w /sys/block/zram0/disksize || echo usable"):
        pytest.skip("the nodes have no zram device that they may set up")
    status = succeeded(lab.run("reef", cluster={"image": "reef", "osds": {"nodes": 1, "memory": {"driver": "zram"}}}))
    assert status["cluster"]["cephVersion"].startswith("18.")
    assert status["results"][0]["writeAmplification"] == pytest.approx(1, rel=0.1)


@pytest.mark.only_on("direct")
@pytest.mark.thorough
@needs_image("filestore")
@pytest.mark.parametrize(("file_system", "option"), [("xfs", "swalloc"), ("ext4", "commit=7"), ("btrfs", "commit=7")])
def test_filestore_on_each_file_system(lab, file_system, option):
    if file_system not in on_node(WORKERS[0], "cat /proc/filesystems").split():
        pytest.skip(f"the nodes' kernel has not loaded {file_system}")
    disk = add_disk(lab, WORKERS[0], "4G")
    cluster = {
        "objectStore": "filestore",
        "filestore": {"fileSystem": file_system, "mountOptions": f"noatime,{option}"},
        "osds": {"nodes": 1, "devices": {"ssd": {}}},
    }
    ended = lab.run(file_system, cluster=cluster, keepCluster={"when": "Always"})
    status = succeeded(ended)
    assert status["cluster"]["fileSystem"] == file_system
    # Once to the journal, and once to the object's file.
    assert status["results"][0]["writeAmplification"] == pytest.approx(2, rel=0.1)
    mount = lab.kubectl("-n", status["runNamespace"], "exec", "osd-0", "--", "grep", " /data/osd ", "/proc/mounts")
    assert mount.split()[2] == file_system
    assert option in mount.split()[3].split(",")
    lab.delete_benchmarks()
    assert on_node(disk.node, f"wipefs --no-act {disk.path}") == ""


@pytest.mark.only_on("direct")
@pytest.mark.thorough
@pytest.mark.parametrize(
    ("osds", "module", "start"),
    [
        ({"layout": "LVM"}, "dm_mod", f"spec.cluster.osds.layout: {', '.join(WORKERS)} lack"),
        ({"nodes": 1, "memory": {"driver": "brd"}}, "brd", f"spec.cluster.osds.memory.driver: {WORKERS[0]} lacks"),
    ],
    ids=["lvm", "brd"],
)
def test_a_node_without_the_module_is_named(lab, osds, module, start):
    if on_node(WORKERS[0], f"ls -d /sys/module/{module} /lib/modules/$(uname -r)/modules.dep 2>/dev/null || true"):
        pytest.skip(f"the nodes' kernel may well have {module}")
    reason, message = stalled(lab.run("lacking", cluster={"osds": osds}))
    assert reason == "NodeUnable"
    assert message.startswith(f"{start} the kernel module {module}: ")


@pytest.mark.thorough
def test_public_and_cluster_networks(lab):
    """The conductor fails a run whose OSDs have addresses outside the ranges."""
    for number, node in enumerate(WORKERS, 1):
        for network in (1, 2):
            address = f"172.31.{network}.{number}/24 dev eth0"
            on_node(node, f"ip address add {address}")
            lab.undo.callback(on_node, node, f"ip address delete {address}")
    network = {"hostNetwork": True, "publicCIDR": "172.31.1.0/24", "clusterCIDR": "172.31.2.0/24"}
    succeeded(lab.run("networks", cluster={"network": network}, keepCluster={"when": "Always"}))
    for number, node in enumerate(WORKERS, 1):
        listening = on_node(node, "ss -Hltn")
        assert all(f"172.31.{network}.{number}:68" in listening for network in (1, 2))
