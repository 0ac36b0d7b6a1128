"""Plans of loads on volumes: what they need, what a profile and a ladder stand for, and what is refused."""

import re

import pytest
import yaml

from cephbench.analysis.ceilings import ceiling
from cephbench.api.reference import Ref
from cephbench.api.refusal import Refusal, parse
from cephbench.api.spec.benchmark import BenchmarkSpec
from cephbench.api.status.results import describe
from cephbench.api.units import GIB
from cephbench.objects import clients
from cephbench.plan.baseline import baseline_plan
from cephbench.plan.points import points_of_keys
from cephbench.plan.run import RunPlan
from cephbench.provisioners.resolve import leaves_the_choice
from cephbench.provisioners.rook.provisioner import RookProvisioner
from tests.support.specs import ROOK, ROOT, planned, spec, workload

CLUSTERS = {name: {"namespaces": ["default"], "rook": {"namespace": name}} for name in ("rook-ceph", "other")}
OPEN = {"storageClasses": ["fast", "block", "absent"], "existingClusters": CLUSTERS}
ON_CEPH = {"cluster": {"existing": {"name": "rook-ceph"}}}


def written(pvc=None, top=None, **fields):
    return {"workloads": [workload(pvc={"storageClasses": ["fast"]} | (pvc or {}), **fields)]} | (top or {})


def plan_of(*arguments, **fields):
    return planned(written(*arguments, **fields), policy=OPEN, rook=ROOK)


def test_it_needs_no_ceph_no_key_and_no_privilege():
    plan = plan_of({"volumeModes": ["Filesystem", "Block"], "operations": ["randRead", "randWrite"]})
    assert (plan.provisioner, plan.image, plan.pools, plan.placement.osd, plan.reaches_hosts) == (
        "none",
        None,
        [],
        [],
        False,
    )
    assert not leaves_the_choice(written())
    made = [*clients.inputs(plan, None, 60, b""), *clients.client_objects(plan, "10.96.0.2")]
    assert [body["metadata"]["name"] for body in made if body["kind"] == "Secret"] == ["token"]
    (job,) = (body for body in made if body["metadata"]["name"] == "clients-0")
    assert job["spec"]["completions"] == 3
    volumes = job["spec"]["template"]["spec"]["volumes"]
    claims = [each["ephemeral"]["volumeClaimTemplate"]["spec"] for each in volumes if "ephemeral" in each]
    assert [(each["volumeMode"], each["resources"]["requests"]["storage"]) for each in claims] == [
        ("Filesystem", 10 * GIB),
        ("Block", 10 * GIB),
    ]


def test_a_shared_volume_is_one_claim_that_the_run_makes():
    made = clients.client_objects(plan_of({"shared": True}), "10.96.0.2")
    (claim,) = (body for body in made if body["kind"] == "PersistentVolumeClaim")
    assert claim["spec"]["accessModes"] == ["ReadWriteMany"]
    (job,) = (body for body in made if body["metadata"]["name"] == "clients-0")
    assert job["spec"]["template"]["spec"]["volumes"][-1]["persistentVolumeClaim"] == {
        "claimName": claim["metadata"]["name"]
    }


def test_with_no_knobs_it_is_measured_as_real_media_within_the_policys_limits():
    fields = written()
    fields["workloads"].append(workload(name="in-ram"))
    on_volumes, in_ram = planned(fields, policy=OPEN).points
    assert (on_volumes.key.concurrency, on_volumes.open_warmup, on_volumes.needs_ageing) == (None, True, False)
    assert on_volumes.loads * on_volumes.depth <= 256
    assert (in_ram.key.concurrency, in_ram.open_warmup) == (16, False)


def test_with_sync_the_depth_is_one_and_only_writes_are_flushed():
    points = plan_of({"operations": ["seqWrite", "randRead"], "sync": True}).points
    assert [(each.key.sync, each.key.concurrency) for each in points] == [("fdatasync", 1), (None, 1)]


@pytest.mark.parametrize(
    ("profile", "points"),
    [
        ("etcd", ["seqWrite 2.2Ki 1x1, class fast, with fdatasync, buffered"]),
        (
            "postgres",
            [f"seqWrite 8Ki 1x{n}, class fast, with fdatasync" for n in (1, 8)]
            + [f"randRead 8Ki 1x{n}, class fast" for n in (1, 8)],
        ),
        (
            "vm",
            [
                f"randMixed {size} 3x{n}, 70% reads, class fast, Block volumes"
                for size in ("4Ki", "64Ki")
                for n in (1, 32)
            ],
        ),
        (
            "kubestr",
            [
                f"{name} {size} 1x64, class fast, one of 4 loads"
                for name in ("randRead", "randWrite")
                for size in ("4Ki", "128Ki")
            ],
        ),
    ],
)
def test_a_profile_is_its_points_under_the_default_limits_and_after_it_was_stored(profile, points):
    plan = plan_of({"profile": profile})
    assert [describe(point.key).removeprefix("w, ") for point in plan.points] == points
    assert RunPlan.model_validate(plan.to_json()) == plan


def test_a_stated_field_wins_over_the_profiles():
    plan = plan_of({"profile": "postgres", "sync": False, "blockSizes": ["16Ki"]}, concurrency=[2])
    assert {(point.key.sync, point.key.op_bytes, point.depth) for point in plan.points} == {(None, 16384, 2)}
    assert RunPlan.model_validate(plan.to_json()) == plan


def test_etcd_has_its_limit_unless_the_spec_sets_another():
    (rule,) = plan_of({"profile": "etcd"}).spec.expect
    assert (rule.metric, rule.at_most, rule.where.workload) == ("syncLatencyMicroseconds.p99", "10ms", "w")
    own = {"name": "mine", "metric": "syncLatencyMicroseconds.p99", "atMost": "20ms"}
    assert [rule.name for rule in plan_of({"profile": "etcd"}, {"expect": [own]}).spec.expect] == ["mine"]
    narrow = own | {"where": {"storageClass": "fast"}}
    assert len(plan_of({"profile": "etcd", "storageClasses": ["fast", "block"]}, {"expect": [narrow]}).spec.expect) == 2


def test_the_manuals_manifests_have_plans():
    text = (ROOT / "docs/volumes.md").read_text().replace("ceph-block", "block").replace("local-nvme", "fast")
    manifests = re.findall(r"```yaml\n(.*?)```", text.replace("production", "rook-ceph"), re.DOTALL)
    *on_classes, on_own_class = (yaml.safe_load(each)["spec"] for each in manifests)
    assert [len(planned(each, policy=OPEN).points) for each in on_classes] == [8, 12]
    files = {"privileged": True, "maxFileSizePerNode": "8Gi"}
    assert len(planned(on_own_class, policy=files, rook=WITH_DRIVER).points) == 6


def test_a_ladder_has_the_same_load_on_each_layer_and_its_records_open_without_the_plan():
    fields = written({"storageClasses": ["block"], "profile": "etcd"}, ON_CEPH, ladder=True)
    plan = planned(fields, policy=OPEN)
    assert [(p.key.workload, p.key.operation, p.key.op_bytes, p.key.sync) for p in plan.points] == [
        ("w", "seqWrite", 2300, "fdatasync"),
        ("w.rados", "write", 4096, None),
        ("w.rbd", "seqWrite", 4096, None),
    ]
    assert {(point.key.clients, point.depth, point.data_set_bytes) for point in plan.points} == {(1, 1, GIB)}
    assert plan.class_pools == {"default": "p"}
    keys = dict(enumerate(point.key for point in plan.points))
    assert [point.layer for point in points_of_keys(parse(BenchmarkSpec, spec(**fields)), keys)] == [
        point.layer for point in plan.points
    ]


def test_the_ladder_of_a_build_tests_the_disks_if_there_are_any():
    fields = {"workloads": [workload(rbd={}, ladder=True)]}
    assert planned(fields).spec.baseline is None
    on_files = planned(
        fields | {"cluster": {"osds": {"file": {"size": "2Gi"}}}},
        policy={"privileged": True, "maxFileSizePerNode": "2Gi"},
    )
    test = on_files.spec.baseline.disk.tests[-1]
    assert (test.operation, test.block_size, test.concurrency, test.sync) == ("randWrite", 4096, 1, "fdatasync")


BLOCK = {"storageClasses": ["block"]}
REFUSED = [
    (written({"storageClasses": ["secret"]}), "pvc.storageClasses", "policy.storageClasses"),
    (written({"storageClasses": ["absent"]}), "pvc.storageClasses", "there is no storage class"),
    (written({"size": "1Ti"}), "pvc.size", "policy.volumeLimits.maxBytes"),
    (written(concurrency=[128]), "concurrency", "policy.volumeLimits.maxInFlight"),
    (written(duration="1h"), "spec.workloads", "policy.volumeLimits.maxDuration"),
    (written({"size": "1Gi"}, dataSet="1Gi"), "pvc.size", "raise size"),
    (written({"size": "1Gi", "shared": True}, dataSet="512Mi"), "pvc.size", "raise size"),
    (written({"blockSizes": [2300]}), "pvc.blockSizes", "direct: false"),
    (written({"direct": False}), "pvc.direct", "page cache"),
    (written({"direct": False, "sync": True, "operations": ["randWrite", "randRead"]}), "pvc.direct", "page cache"),
    (written({"direct": False, "sync": True, "blockSizes": ["1Mi"], "syncEvery": 17}), "pvc.direct", "lower syncEvery"),
    (written({"profile": "etcd", "direct": True, "blockSizes": ["4Ki"]}), "pvc.profile", "page cache"),
    (
        written({"profile": "etcd"}, {"expect": [{"name": "e", "metric": "latencyMicroseconds.p99", "atMost": "1s"}]}),
        "expect[0]",
        "another metric",
    ),
    (written({"size": "300Gi"}), "pvc.size", "smaller dataSet"),
    (written(BLOCK | {"blockSizes": ["128Mi"]}, ON_CEPH, ladder=True), "spec.workloads", "a load that ladder adds"),
    (written({"newFile": True}), "pvc.newFile", "seqWrite"),
    (written({"together": True}), "pvc.together", "2 to 8"),
    (written({"sync": 1}), "pvc.sync", "add syncEvery"),
    (written({"syncEvery": 2}), "pvc.syncEvery", "add sync"),
    (written({"sync": True, "operations": ["randRead"]}), "pvc.sync", "only writes"),
    (written({"sync": True, "operations": ["randWrite", "randMixed"]}), "pvc.sync", "a workload of its own"),
    (written(fillPercent=[10]), "fillPercent", "remove it"),
    (written(top={"cluster": {"provisioner": "rook"}}), "spec.cluster", "no Ceph of its own"),
    (written(top={"baseline": {}}), "spec.baseline", "no Ceph of its own"),
    (written(top=ON_CEPH, ladder=True), "ladder", "is not Ceph's"),
    (written(BLOCK, ladder=True), "ladder", "existing: {name: rook-ceph}"),
    (written(BLOCK, {"cluster": {"existing": {"name": "other"}}}, ladder=True), "ladder", "name: rook-ceph"),
    (written(BLOCK, ON_CEPH, ladder=True, concurrency="Auto"), "concurrency", "one depth"),
    ({"workloads": [workload(rbd={"sync": True}, concurrency=[4])]}, "concurrency", "set rbd.images"),
    ({"workloads": [workload(ladder=True)]}, "ladder", "only pvc and rbd"),
]


@pytest.mark.parametrize(("fields", "field", "remedy"), REFUSED)
def test_a_refusal_names_the_field_and_the_fix(fields, field, remedy):
    with pytest.raises(Refusal) as refused:
        planned(fields, policy=OPEN)
    assert refused.value.field.endswith(field)
    assert remedy in refused.value.problem


WITH_DRIVER = ROOK.replace(volume_driver="rook-ceph.rbd.csi.ceph.com")


def with_own_class(rook=WITH_DRIVER, data_set="64Mi", **top):
    own = workload(pvc={"size": "1Gi"}, ladder=True, dataSet=data_set)
    return planned({"workloads": [own]} | top, rook=rook, policy={"privileged": True, "maxFileSizePerNode": "8Gi"})


def test_a_ladder_with_no_class_has_rook_make_one_on_the_pool_under_test():
    plan = with_own_class(cluster={"osds": {"file": {"size": "5Gi"}}})
    assert (plan.provisioner, [point.key.engine for point in plan.points]) == ("rook", ["pvc", "native", "rbd"])
    (made,) = RookProvisioner(plan).storage_classes()
    assert made["parameters"]["pool"] == f"cephbench-{plan.owner.run_id}.0"
    assert Ref.of(made) in [each.ref for each in RookProvisioner(plan).leftovers()]
    (job,) = (body for body in clients.client_objects(plan, "10.96.0.2") if body["metadata"]["name"] == "clients-0")
    (claim,) = (each["ephemeral"] for each in job["spec"]["template"]["spec"]["volumes"] if "ephemeral" in each)
    assert claim["volumeClaimTemplate"]["spec"]["storageClassName"] == made["metadata"]["name"]
    assert ceiling(baseline_plan(plan), 0, [], []) is None


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"rook": ROOK}, "rbd.csi.ceph.com is not installed"),
        ({"rook": None}, "Rook is not installed"),
        ({"cluster": {"provisioner": "direct"}}, "only Rook gives"),
        (ON_CEPH, "no class is made on an existing cluster"),
        ({"pools": [{"name": "ec", "erasureCoded": {"k": 2, "m": 1}}]}, "one replicated pool"),
        ({"workloads": [workload(pvc={}, ladder=True)]}, "may have half"),
        ({"workloads": [workload(pvc={})]}, "name the classes"),
    ],
)
def test_a_class_is_made_only_where_it_can_work(fields, words):
    with pytest.raises(Refusal, match=words):
        with_own_class(**fields)
