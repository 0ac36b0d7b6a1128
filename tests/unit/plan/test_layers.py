"""What the layers, baselines and conditions come to, and what is refused before anything is made."""

import pytest

from cephbench.api.refusal import Refusal
from cephbench.objects import clients
from cephbench.objects.namespace import namespace_objects
from cephbench.plan import baseline
from cephbench.plan.run import RunPlan
from cephbench.provisioners.direct import provisioner as direct
from tests.support.specs import erasure, merged, nodes, osds, planned, workload

OPEN = {"privileged": True, "maxMemory": "1Ti", "existingClusters": {"theirs": {"namespaces": ["default"]}}}
EXISTING = {"cluster": {"existing": {"name": "theirs"}}}
FILESTORE_EC = erasure(2, 1) | {"cluster": {"objectStore": "filestore"}}


def load(*others, **fields):
    return {"workloads": [workload(**fields), *others]}


def down(**fields):
    return load(faults=[{"name": "f", "osdDown": fields}])


@pytest.mark.parametrize(
    ("fields", "field", "remedy"),
    [
        (load(rbd={}) | FILESTORE_EC, "workloads[0].pools", "use bluestore"),
        (load(cephfs={}) | FILESTORE_EC, "workloads[0].pools", "use bluestore"),
        (load(cephfs={"objectSizes": ["100Ki"]}), "cephfs.objectSizes", "multiple of 64Ki"),
        (load(cephfs={"blockSizes": ["3Mi"]}), "cephfs.fileSize", "multiple"),
        (load(cephfs={"fileSize": "2000Mi"}), "concurrency", "larger OSDs"),
        (load(cephfs={}, dataSet="100Mi"), "dataSet", "at least 128Mi"),
        (load(rbd={"blockSizes": [1000]}), "rbd.blockSizes", "multiple of 512"),
        (load(rbd={"objectSize": "3Mi"}), "rbd.objectSize", "power of two"),
        (load(rbd={"images": 4}, concurrency=[2]), "concurrency", "lower rbd.images"),
        (load(s3={}, dataSet="1Ti"), "dataSet", "larger OSDs"),
        (load(s3={}) | {"cluster": {"metadataPools": {"size": 4}}}, "metadataPools", "needs 4 hosts"),
        (load(s3={}) | {"cluster": {"metadataPools": {"deviceClass": "ssd"}}}, "deviceClass", "name one"),
        ({"baseline": {}} | EXISTING, "spec.baseline", "never written raw"),
        ({"baseline": {"disk": {"tests": [{"operation": "seqRead", "blockSize": 5000}]}}}, "blockSize", "4Ki"),
        ({"baseline": {"network": {}}, "clients": {"placement": "Shared"}} | osds(nodes=1), "network", "more nodes"),
        ({"baseline": {"disk": {"tests": [{"operation": "seqRead"}] * 2}}}, "tests[1]", "comes twice"),
        (
            {"baseline": {"disk": {"tests": [{"operation": "seqRead", "blockSize": "64Mi", "concurrency": 1024}]}}},
            "tests",
            "lower blockSize",
        ),
        (
            {
                "baseline": {"network": {}},
                "expect": [{"name": "e", "of": "devices", "metric": "opsPerSecond", "atLeast": 1}],
            },
            "of",
            "no devices",
        ),
        ({"baseline": {}, "workloads": []} | erasure(2, 1), "pools", "add a workload"),
        (load(cephfs={}) | EXISTING, "cephfs", "have the admin set"),
        (load(s3={}) | EXISTING, "s3", "have the admin add it"),
        (load(fillPercent=[50]) | EXISTING, "fillPercent", "never filled"),
        (down() | EXISTING, "faults", "never harmed"),
        (down(count=2), "osdDown.count", "more than 1"),
        (down(count=3) | osds(perNode=2), "osdDown.count", "more than 2"),
        (down(count=2) | erasure(4, 2, {"failureDomain": "osd"}) | osds(perNode=3), "osdDown.count", "more than 1"),
        (down(recover=True), "osdDown.recover", "nothing could be rebuilt"),
        (load(faults=[{"name": "f", "slowOsd": {}, "after": "1m"}]), "faults[0].after", "raise duration"),
        (load(steadyState={"giveUpAfter": "10s"}), "giveUpAfter", "at least as long"),
        (load(alongside="w"), "alongside", "another workload"),
        (load(workload(name="b", concurrency=[1, 2]), alongside="b"), "alongside", "has 2 points"),
    ],
)
def test_what_cannot_work_is_refused_with_its_field_and_mend(fields, field, remedy):
    with pytest.raises(Refusal) as refusal:
        planned(fields, policy=OPEN)
    assert refusal.value.field.endswith(field)
    assert remedy in refusal.value.problem


@pytest.mark.parametrize(("fields", "field"), [({"baseline": {}}, "baseline.disk"), (load(cephfs={}), "cephfs")])
def test_raw_media_and_mounts_need_the_admins_leave(fields, field):
    with pytest.raises(Refusal, match=f"{field}: .* policy.privileged"):
        planned(fields)


def test_each_layer_has_only_its_own_axes():
    rbd = {"operations": ["randRead", "randMixed"], "blockSizes": ["4Ki", "64Ki"], "readPercent": [30, 70]}
    files = workload(name="f", cephfs={"operations": ["write", "stat"], "objectSizes": ["1Mi", "4Mi"]}, concurrency=[2])
    plan = planned(load(files, rbd=rbd), policy=OPEN)
    assert [(p.key.operation, p.key.op_bytes, p.key.read_percent) for p in plan.points] == [
        *(("randRead", size, None) for size in (4096, 65536)),
        *(("randMixed", size, share) for size in (4096, 65536) for share in (30, 70)),
        *[("write", 2**20, None)] * 2,
        ("stat", 0, None),
    ]
    assert RunPlan.model_validate_json(plan.model_dump_json(exclude_none=True)) == plan


def test_daemons_pools_and_privilege_come_only_with_the_layer_that_needs_them():
    def needs(fields):
        plan = planned(fields, policy=OPEN)
        jobs = [body for body in clients.client_objects(plan, "10.0.0.1") if body["kind"] == "Job"]
        level = namespace_objects(plan)[0]["metadata"]["labels"]["pod-security.kubernetes.io/enforce"]
        privileged = [job["metadata"]["name"] for job in jobs if "'privileged': True" in str(job)]
        return (
            [name for name in direct.DirectProvisioner(plan).vital_pods() if name[:3] in ("mds", "rgw")],
            bool(plan.metadata_pools),
            level,
            privileged,
        )

    assert needs(load(rbd={})) == ([], False, "restricted", [])
    assert needs(load(rbd={}) | erasure(2, 1)) == ([], True, "restricted", [])
    assert needs(load(s3={})) == (["rgw-0"], True, "restricted", [])
    assert needs(load(cephfs={})) == (["mds-a"], True, "privileged", ["clients-0"])


def test_a_background_load_gets_clients_of_its_own_and_a_row_for_each_point():
    plan = planned(load(workload(name="noise", clients=[1]), alongside="noise", clients=[1, 2], duration="7s"))
    first, beside_first, second, beside_second, alone = plan.points
    assert (first.alongside, second.alongside, plan.placement.agents) == (1, 3, 3)
    assert len({beside_first.key, beside_second.key, alone.key}) == 3
    assert (beside_first.duration_seconds, beside_first.open_window, alone.open_window) == (7, False, True)


def test_a_baseline_has_every_node_in_a_few_links_and_none_with_itself():
    fields = merged(osds(nodes=40), {"clients": {"nodes": 50}, "baseline": {"network": {}}, "workloads": []})
    plan = planned(fields, on=nodes(60), policy=OPEN)
    pairs = baseline.baseline_plan(plan).pairs
    outward = [pair for pair in pairs if pair.kind == "ClientToOsd"]
    assert {pair.sender for pair in outward} == set(plan.placement.client)
    assert {pair.receiver for pair in outward} == set(plan.placement.osd)
    assert all(pair.sender != pair.receiver for pair in pairs)
    assert (len(pairs), plan.placement.mon, plan.pools) == (50 + 50 + 40, [], [])
