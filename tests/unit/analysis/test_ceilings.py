"""Ceilings and efficiency, on hardware whose answer can be worked out by hand."""

from datetime import UTC, datetime

import pytest

from cephbench.analysis.baseline import Hardware, with_peers
from cephbench.analysis.ceilings import ceiling
from cephbench.analysis.compare.expectations import judge
from cephbench.api.baseline import DeviceResult, LinkResult
from cephbench.api.spec.rules import Expect
from cephbench.api.status.results import Result
from cephbench.plan.baseline import baseline_plan
from cephbench.protocol.records import BaselineRecord
from tests.support.specs import merged, nodes, planned, workload

MB = 10**6
R3 = {"name": "p", "replicated": {"size": 3}}
EC42 = {"name": "p", "erasureCoded": {"k": 4, "m": 2}}
POLICY = {"privileged": True, "maxMemory": "1Ti", "hostNetwork": True}


def planned_baseline(pool=R3, load=None, **fields):
    """Six OSD nodes with a disk each, and three client nodes."""
    spec = {
        "cluster": {"osds": {"nodes": 6}},
        "clients": {"nodes": 3},
        "pools": [pool],
        "baseline": {},
        "workloads": [workload(**load or {}, concurrency=[1])],
    }
    return baseline_plan(planned(merged(spec, fields), on=nodes(9), policy=POLICY))


def disks(asked, write=500, read=1000, slow=None):
    test = {"scope": "Device", "block_size_bytes": 2**22, "concurrency": 1, "ops_per_second": 1}
    return [
        DeviceResult(
            **test,
            node=disk.node,
            device=disk.device,
            use=disk.use,
            operation=operation,
            bytes_per_second=(slow or {}).get(disk.node, rate) * MB,
        )
        for operation, rate in (("seqWrite", write), ("seqRead", read))
        for disk in asked.disks
    ]


def links(asked, rate=1000, slow=None):
    return [
        LinkResult(scope="Pair", **dict(pair), bytes_per_second=(slow or {}).get(pair.sender, rate) * MB)
        for pair in asked.pairs
    ]


READS = {"rados": {"operations": ["seqRead"]}}
MIXED = {"rbd": {"operations": ["randMixed"], "readPercent": [50]}}
FILESTORE = {"cluster": {"objectStore": "filestore"}}


@pytest.mark.parametrize(
    ("pool", "load", "fields", "expected"),
    [
        (R3, None, {}, 6 * 500 / 3),
        (EC42, None, {}, 6 * 500 * 4 / 6),
        (R3, None, FILESTORE, 6 * 500 / 3 / 2),
        (R3, READS, FILESTORE, 6 * 1000),
        (R3, MIXED, {}, 6 / (0.5 * 3 / 500 + 0.5 / 1000)),
    ],
)
def test_the_disks_ceiling_allows_for_copies_coding_and_the_journal(pool, load, fields, expected):
    asked = planned_baseline(pool, load, **fields)
    found = ceiling(asked, 0, disks(asked), [])
    assert (found.kind, found.bytes_per_second) == ("disk", pytest.approx(expected * MB))


TWO_NETWORKS = {
    "cluster": {"network": {"hostNetwork": True, "publicCIDR": "10.1.0.0/16", "clusterCIDR": "10.2.0.0/16"}}
}


@pytest.mark.parametrize(
    ("pool", "load", "fields", "expected", "where"),
    [
        (R3, None, {}, 6 * 1000 / 3, "the link into n"),
        (R3, {"clients": [1]}, {}, 1000, "the link out of n6"),
        (R3, READS, {}, 3 * 1000, "the link into n"),
        (EC42, {"clients": [3]}, {}, 6 * 1000 / (1 + 5 / 4), "the link into n"),
        (R3 | {"replicated": {"size": 5}}, None, TWO_NETWORKS, 6 * 1000 / 4, "on the cluster network"),
    ],
)
def test_the_networks_ceiling_counts_what_osds_send_each_other(pool, load, fields, expected, where):
    asked = planned_baseline(pool, load, **fields)
    found = ceiling(asked, 0, disks(asked, 9000, 9000), links(asked))
    assert (found.kind, found.bytes_per_second) == ("network", pytest.approx(expected * MB))
    assert where in found.limited_by


def test_one_slow_device_holds_back_all_the_others():
    asked = planned_baseline()
    found = ceiling(asked, 0, disks(asked, slow={"n4": 50}), links(asked))
    assert (found.bytes_per_second, found.limited_by) == (pytest.approx(100 * MB), "data-4 on n4")


def test_no_host_is_charged_more_than_the_one_copy_that_it_holds():
    asked = planned_baseline(cluster={"osds": {"nodes": 3}})
    lopsided = asked.replace(osds=[osd.replace(size=size) for osd, size in zip(asked.osds, (4, 1, 1), strict=True)])
    assert ceiling(lopsided, 0, disks(asked), []).bytes_per_second == pytest.approx(500 * MB)


def test_a_client_is_as_fast_as_all_its_partners_together_showed():
    asked = planned_baseline(load=READS | {"clients": [1]})
    assert [len(fan) for fan in asked.fans] == [6, 6]
    fan = LinkResult(scope="Node", kind="OsdToClient", receiver="n6", bytes_per_second=5000 * MB)
    assert ceiling(asked, 0, [], [*links(asked), fan]).utmost_bytes_per_second == pytest.approx(5000 * MB)


def test_a_background_load_has_the_ceiling_of_its_own_clients():
    loads = [workload(name=name, clients=[1], concurrency=[1]) for name in ("front", "back")]
    asked = planned_baseline(workloads=[loads[0] | {"alongside": "back"}, loads[1]])
    found = [ceiling(asked, point, [], links(asked, slow={"n6": 100})) for point in (0, 1)]
    assert [each.limited_by for each in found] == ["the link out of n6", "the link out of n7"]


def test_what_was_not_measured_gives_no_ceiling():
    asked = planned_baseline(load=READS)
    only_writes = [disk for disk in disks(asked) if disk.operation == "seqWrite"]
    assert ceiling(asked, 0, only_writes, []) is None
    assert ceiling(asked, 0, [disk.replace(block_size_bytes=4096) for disk in disks(asked)], []) is None
    asked = planned_baseline(load={"cephfs": {"operations": ["create"]}})
    assert ceiling(asked, 0, disks(asked), links(asked)) is None


def rated(asked, devices, measured_links, rate):
    hardware, key = Hardware(), asked.points[0]
    hardware.add(
        BaselineRecord(at=datetime.now(UTC), ceilings={0: ceiling(asked, 0, devices, measured_links)}, last=True)
    )
    return hardware.rated(0, Result(**dict(key), trials=1, errors=0, valid=True, bytes_per_second=rate * MB))


def test_a_rate_above_the_disks_or_the_clients_links_is_flagged_as_cache():
    asked = planned_baseline(load=READS)
    fair = rated(asked, disks(asked), [], 4800)
    assert (fair.efficiency.ratio, fair.findings) == (0.8, [])
    for cached in (rated(asked, disks(asked), [], 8000), rated(asked, [], links(asked), 4000)):
        assert cached.findings == ["ServedFromCache"]
        assert "133%" in cached.evidence["ServedFromCache"]


def test_clients_that_outrun_a_slow_one_are_not_taken_for_a_cache():
    asked = planned_baseline()
    row = rated(asked, [], links(asked, slow={"n6": 100}), 1500)
    assert (row.efficiency.limited_by, row.efficiency.ratio, row.findings) == (
        "the link out of n6",
        5,
        ["NetworkBound"],
    )


def test_rules_name_the_device_or_link_that_is_far_from_its_peers():
    asked = planned_baseline()
    hardware = Hardware(
        devices=with_peers(disks(asked, slow={"n2": 100}), lambda each: each.operation, "SlowDevice"),
        links=with_peers(links(asked, slow={"n7": 300}), lambda each: each.kind, "SlowLink"),
    )
    status = hardware.status()
    assert [(each.node, each.findings) for each in status.devices[:3]] == [*[("n2", ["SlowDevice"])] * 2, ("n0", None)]
    rule = {"name": "even", "metric": "bytesPerSecond", "relativeTo": "Peers", "atLeast": "0.9"}

    def verdict(**fields):
        return judge(Expect.model_validate(rule | fields), [], hardware)

    assert (verdict(of="devices").failed, verdict(of="devices").worst) == (2, 0.1)
    assert "data-2 on n2, seqRead" in verdict(of="devices").message
    assert "at n7 to " in verdict(of="links").message
    assert verdict(of="links", where={"kind": "OsdToOsd"}).met
    assert not verdict(of="links", where={"pool": "p"}).met
