"""What is imported passes `plan`, or says what the admin has to allow."""

import os
import re
from pathlib import Path

import pytest

from tests.support.cbt import ONE_OF_EACH, plan
from tests.support.cli import cephbench, succeeding
from tests.support.imports import plan_on_large_nodes, specs_in

WIDE = {"osds_per_node": 12, "pool_profiles": {"default": {"replication": 3, "pg_size": 2048}}}


def assert_planned(folder, manifests, **policy):
    done = plan_on_large_nodes(folder, manifests, **policy)
    assert done.returncode == 0, done.stderr


@pytest.mark.skipif("CBT_PLANS_DIR" not in os.environ, reason="CBT_PLANS_DIR does not name a folder of CBT's own plans")
def test_each_of_cbts_own_plans_passes_under_the_default_policy(tmp_path):
    paths = sorted(Path(os.environ["CBT_PLANS_DIR"]).glob("*.y*ml"))
    assert paths
    for path in paths:
        assert_planned(tmp_path, succeeding("import", "cbt", path))


def test_a_cluster_that_ram_cannot_hold_is_scaled_down_and_says_so(tmp_path):
    done = cephbench("import", "cbt", "-", stdin=plan(WIDE, librbdfio={"vol_size": 64}))
    (spec,) = specs_in(done.stdout)
    assert (spec["cluster"]["osds"], spec["workloads"][0]["dataSet"]) == ({"nodes": 3, "perNode": 1}, "64Mi")
    assert all("36 OSDs in RAM would pass policy.maxMemory, 24Gi" in text for text in (done.stdout, done.stderr))
    assert_planned(tmp_path, done.stdout)


def test_scaling_down_leaves_the_osds_that_a_code_and_a_recovery_need(tmp_path):
    coded = {"pool_profiles": {"default": {"replication": "erasure"}}, "recovery_test": {"osds": [0]}}
    manifests = succeeding("import", "cbt", "-", stdin=plan(WIDE | coded, radosbench={"op_size": 4096}))
    assert specs_in(manifests)[0]["cluster"]["osds"] == {"nodes": 3, "perNode": 2}
    assert_planned(tmp_path, manifests)


def test_data_that_ram_cannot_hold_is_left_to_the_run(tmp_path):
    done = cephbench("import", "cbt", "-", stdin=plan(librbdfio={"vol_size": 262144}))
    (spec,) = specs_in(done.stdout)
    assert (spec["cluster"]["osds"]["perNode"], "dataSet" in spec["workloads"][0]) == (2, False)
    assert "RAM cannot hold the data" in done.stderr
    assert_planned(tmp_path, done.stdout)


def test_a_curve_over_many_large_volumes_stays_whole(tmp_path):
    written = plan(librbdfio={"op_size": 4096, "total_iodepth": [1, 4, 64], "volumes_per_client": 8})
    manifests = succeeding("import", "cbt", "-", stdin=written)
    (workload,) = specs_in(manifests)[0]["workloads"]
    assert (workload["concurrency"], workload["rbd"]["images"], workload["dataSet"]) == ([1, 4, 64], 8, "256Mi")
    assert_planned(tmp_path, manifests)


def test_a_policy_with_more_memory_keeps_the_cluster(tmp_path):
    (values := tmp_path / "own.yaml").write_text("policy: {maxMemory: 1Ti}")
    manifests = succeeding("import", "cbt", "-", "--settings", values, stdin=plan(WIDE, librbdfio={"vol_size": 8192}))
    (spec,) = specs_in(manifests)
    assert (spec["cluster"]["osds"]["perNode"], spec["pools"][0]["pgs"]) == (12, 2048)
    assert spec["workloads"][0]["dataSet"] == "8Gi"
    assert_planned(tmp_path, manifests, maxMemory="1Ti")


@pytest.mark.parametrize(
    ("written", "words", "needed"),
    [
        (plan(WIDE, librbdfio={"vol_size": 262144}), ["--devices", "ssd"], {"privileged", "maxMemory"}),
        (plan(radosbench={"concurrent_ops": 1024, "concurrent_procs": 4}), [], {"maxMemory"}),
        (ONE_OF_EACH["fio"], [], {"privileged"}),
    ],
)
def test_what_the_admin_must_allow_is_named_and_is_enough(tmp_path, written, words, needed):
    done = cephbench("import", "cbt", "-", *words, stdin=written)
    (line,) = (line for line in done.stderr.splitlines() if "once the admin has set" in line)
    policy = {name: value == "true" or value for name, value in re.findall(r"policy\.(\w+): (\w+)", line)}
    assert policy.keys() == needed
    assert plan_on_large_nodes(tmp_path, done.stdout).returncode == 2
    assert_planned(tmp_path, done.stdout, **policy)


def test_on_devices_the_plan_keeps_its_size():
    written = plan(WIDE, librbdfio={"vol_size": 262144})
    (spec,) = specs_in(succeeding("import", "cbt", "-", "--devices", "ssd", stdin=written))
    assert spec["cluster"]["osds"] == {"nodes": 3, "perNode": 12, "devices": {"ssd": {}}}
    assert (spec["pools"][0]["pgs"], spec["workloads"][0]["dataSet"]) == (2048, "256Gi")


def test_a_plan_whose_records_have_no_room_is_split_and_its_curves_stay_whole(tmp_path):
    (values := tmp_path / "own.yaml").write_text("policy: {maxRecordSizePerRun: 4Mi}")
    lists = {"op_size": [4096, 8192, 16384, 32768], "iodepth": [1, 2, 4, 8, 16, 32], "vol_size": 16}
    manifests = succeeding("import", "cbt", "-", "--settings", values, stdin=plan({"iterations": 50}, librbdfio=lists))
    specs = specs_in(manifests)
    workloads = [workload for spec in specs for workload in spec["workloads"]]
    assert len(specs) > 1
    assert [size for each in workloads for size in each["rbd"]["blockSizes"]] == ["4Ki", "8Ki", "16Ki", "32Ki"]
    assert all(each["concurrency"] == lists["iodepth"] for each in workloads)
    assert_planned(tmp_path, manifests, maxRecordSizePerRun="4Mi")
