"""Racks from a node label: which nodes are taken, which pools fit, and what the layout survives."""

import pytest

from cephbench.api.refusal import Refusal
from cephbench.plan.features.survival import survival
from tests.support.specs import ALLOWED, erasure, merged, nodes, osds, planned, workload

LABEL = "example.org/rack"
OPEN = {"maxMemory": "1Ti", "privileged": True}


def in_racks(racks, fields=None, **of_osds):
    """A letter for each node's rack, or a dash for a node without the label."""
    on = [
        node.replace(labels=ALLOWED | ({} if rack == "-" else {LABEL: rack}), scratch_devices=["/dev/a"])
        for node, rack in zip(nodes(len(racks)), racks, strict=True)
    ]
    return planned(merged(osds(**{"rackLabel": LABEL, "nodes": "All"} | of_osds), fields or {}), on=on, policy=OPEN)


def copies(size, domain):
    return {"pools": [{"name": "p", "replicated": {"size": size}, "failureDomain": domain}]}


def test_nodes_and_monitors_are_taken_from_each_rack_in_turn():
    plan = in_racks("-aaabbcc", {"cluster": {"daemons": {"mon": {"count": 3}}}}, nodes=4)
    assert (plan.placement.osd, plan.placement.mon) == (["n1", "n2", "n4", "n6"], ["n1", "n4", "n6"])
    assert [host.rack for host in plan.measurement(60).cluster.hosts] == list("aabc")
    assert survival(plan).keeps_quorum.to_json() == {"hosts": 1, "racks": 1}


@pytest.mark.parametrize(("racks", "domain", "size"), [("aabbcc", "rack", 3), ("aabb", "host", 3), ("ab", "rack", 2)])
def test_the_default_pool_and_the_metadata_go_by_rack_where_that_costs_no_copy(racks, domain, size):
    plan = in_racks(racks, {"workloads": [workload(s3={})]})
    assert [(pool.failure_domain, pool.size) for pool in (*plan.pools, plan.metadata_pools)] == [(domain, size)] * 2


@pytest.mark.parametrize(
    ("racks", "fields", "said"),
    [
        ("aabb", copies(3, "rack"), r"pools\[0\]: pool p needs 3 racks and would have 2 \(a, b\)"),
        ("aabbc", erasure(2, 2, {"failureDomain": "rack"}), "needs 4 racks"),
        ("aaaaaabbbbbbc", {}, "the 2 largest racks have 92% of the capacity"),
        ("---", {}, f"n0, n1, n2: no label {LABEL}"),
        ("abc", osds(rackLabel="no spaces"), "osds.rackLabel"),
        (
            "aabbcc",
            {"workloads": [workload(faults=[{"name": "f", "osdDown": {"count": 3}}])]},
            "more than 2 of its OSDs down",
        ),
        (
            "abc",
            {"workloads": [workload(faults=[{"name": "f", "osdDown": {"recover": True}}])]},
            "nothing could be rebuilt",
        ),
    ],
)
def test_what_the_racks_cannot_hold_is_refused(racks, fields, said):
    with pytest.raises(Refusal, match=said):
        in_racks(racks, fields)


def test_a_pool_by_rack_needs_the_label_unless_the_cluster_is_there_already():
    with pytest.raises(Refusal, match=r"failureDomain.*osds\.rackLabel"):
        planned(copies(3, "rack"))
    policy = {"existingClusters": {"prod": {"namespaces": ["default"], "rook": {"namespace": "r"}}}}
    assert planned(copies(3, "rack") | {"cluster": {"existing": {"name": "prod"}}}, policy=policy).pools


@pytest.mark.parametrize("media", [{}, {"devices": {"ssd": {}}}], ids=["ram", "devices"])
@pytest.mark.parametrize(
    ("racks", "fields", "data", "serving"),
    [
        ("aabbcc", {}, (2, 2), (1, 1)),
        ("aabbcc", copies(3, "host"), (1, 2), (0, 1)),
        ("aaabbb", copies(3, "host"), (0, 2), (0, 1)),
        ("aabb", copies(1, "rack"), (0, 0), (0, 0)),
        ("aabbcc", erasure(4, 2), (1, 2), (0, 1)),
        ("aabbcc", erasure(2, 1, {"failureDomain": "rack"}), (1, 1), (1, 1)),
    ],
)
def test_the_racks_and_hosts_that_a_pool_survives(media, racks, fields, data, serving):
    (pool,) = survival(in_racks(racks, fields, **media)).pools
    assert [(each.racks, each.hosts) for each in (pool.keeps_data, pool.keeps_serving)] == [data, serving]


def test_without_racks_only_hosts_are_spoken_of():
    def kept(fields):
        return survival(planned(osds(perNode=2) | fields, policy=OPEN)).pools[0].keeps_data.to_json()

    assert kept(erasure(4, 2, chunksPerHost=2)) == kept(copies(3, "osd")) == {"hosts": 1}
    assert kept(copies(2, "osd")) == {"hosts": 0}
