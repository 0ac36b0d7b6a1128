"""Random, shared and small-file loads on CephFS, as far as a plan goes."""

import pytest

from cephbench.analysis.compare.metrics import applies
from cephbench.api.refusal import Refusal
from cephbench.api.spec.workloads import Workload
from cephbench.api.status.results import describe
from cephbench.api.units import GIB, MIB
from cephbench.plan.points import point_of
from tests.support.specs import planned, workload

OPEN = {"privileged": True, "maxMemory": "1Ti"}
LENT = {"name": "home", "dataPool": "home-data"}
READ_FILE = {"operations": ["readFile"], "smallFileSizes": ["4Ki"]}


def files(cephfs, **more):
    load = workload(cephfs=cephfs, clients=[1], concurrency=[1], **more)
    return planned({"cluster": {"osds": {"memory": {"size": "4Gi"}}}, "workloads": [load]}, policy=OPEN)


def on_existing(load, **opened):
    clusters = {"theirs": {"namespaces": ["default"], "rook": {"namespace": "rook-ceph"}, **opened}}
    spec = {"cluster": {"existing": {"name": "theirs"}}, "workloads": [load]}
    return planned(spec, policy=OPEN | {"existingClusters": clusters})


@pytest.mark.parametrize(
    ("profile", "loads"),
    [
        ("iorEasy", [(name, 2 * MIB, None, None) for name in ("write", "seqRead")]),
        ("iorHard", [(name, 47008, None, "file") for name in ("write", "seqRead")]),
        ("mdtestEasy", [(name, 0, None, None) for name in ("create", "stat", "unlink")]),
        ("mdtestHard", [(name, 0, 3901, "folder") for name in ("create", "stat", "readFile", "unlink")]),
    ],
)
def test_a_profile_stands_for_the_tools_pattern(profile, loads):
    keys = [point.key for point in files({"profile": profile}).points]
    assert [(key.operation, key.op_bytes, key.small_file_bytes, key.shared) for key in keys] == loads


def test_a_stated_field_wins_over_the_profile():
    (point,) = files({"profile": "iorEasy", "operations": ["write"], "blockSizes": ["4Ki"]}).points
    assert (point.key.op_bytes, point.layer.file_size) == (4096, GIB)


def test_a_row_says_what_was_shared_and_a_shared_file_has_no_time_for_a_file():
    small, shared = (files({"profile": name}).points[0].key for name in ("mdtestHard", "iorHard"))
    assert describe(small).endswith("files of 3.8Ki, one shared folder")
    assert not applies("files.seconds.mean", shared)


@pytest.mark.parametrize(
    ("cephfs", "more", "field"),
    [
        ({"shared": True, "fileSize": "1Gi"}, {}, "cephfs.fileSize"),
        ({"shared": True, "operations": ["readdir"]}, {}, "cephfs.shared"),
        ({"shared": True, "via": ["xrootd"]}, {}, "cephfs.shared"),
        ({"operations": ["randRead"], "via": ["xrootd"]}, {}, "cephfs.via"),
        ({"operations": ["readFile"]}, {}, "cephfs.smallFileSizes"),
        ({"smallFileSizes": ["4Ki"]}, {}, "cephfs.smallFileSizes"),
        ({"operations": ["randRead"], "mountOptions": {"rasize": "1Mi"}}, {}, "cephfs.mountOptions.rasize"),
        ({"operations": ["randMixed"], "sync": True}, {}, "cephfs.sync"),
        ({"operations": ["unlink"]}, {"steadyState": {}}, "steadyState"),
    ],
)
def test_a_field_that_could_not_work_is_refused(cephfs, more, field):
    with pytest.raises(Refusal) as refused:
        files(cephfs, **more)
    assert refused.value.field == f"spec.workloads[0].{field}"


def test_unlink_has_short_trials_of_a_known_length_also_on_real_media():
    load = Workload.model_validate({"name": "w", "cephfs": {"profile": "mdtestEasy"}})
    create, _, unlink = (point_of(load, point.key, in_ram=False) for point in files({"profile": "mdtestEasy"}).points)
    assert (create.open_warmup, create.open_window) == (True, True)
    assert (unlink.open_warmup, unlink.open_window, unlink.warmup_seconds, unlink.duration_seconds) == (
        False,
        False,
        1,
        10,
    )


@pytest.mark.parametrize(
    "load",
    [
        {"cephfs": READ_FILE, "dataSet": "64Mi"},
        {"cephfs": READ_FILE, "cache": "Keep"},
        {"cephfs": {"profile": "mdtestHard"}},
    ],
)
def test_a_bounded_number_of_small_files_is_read_on_an_existing_file_system(load):
    assert "readFile" in [point.key.operation for point in on_existing(workload(**load), fileSystem=LENT).points]


def test_an_existing_file_system_is_closed_until_the_admin_opens_it():
    with pytest.raises(Refusal, match=r"policy\.existingClusters\.theirs\.fileSystem"):
        on_existing(workload(cephfs={}))
    assert on_existing(workload(cephfs={}), fileSystem=LENT).measurement(60).limits.file_system.name == "home"
    assert on_existing(workload(rados={}), fileSystem=LENT).measurement(60).limits.file_system is None


@pytest.mark.parametrize(
    ("load", "field"),
    [
        ({"cephfs": {"mounts": ["kernel"]}}, "cephfs.mounts"),
        ({"cephfs": {"via": ["xrootd"]}}, "cephfs.via"),
        ({"cephfs": {}, "concurrency": [200]}, "concurrency"),
        ({"cephfs": {}, "dataSet": "1Ti"}, "dataSet"),
        ({"cephfs": READ_FILE}, "dataSet"),
    ],
)
def test_an_existing_file_system_is_loaded_only_within_the_limits(load, field):
    with pytest.raises(Refusal) as refused:
        on_existing(workload(**load), fileSystem=LENT)
    assert refused.value.field == f"spec.workloads[0].{field}"


@pytest.mark.parametrize("folder", ["scratch", "/a/../b", "/a, allow *", "/a b"])
def test_a_folder_cannot_widen_the_clients_key(folder):
    with pytest.raises((Refusal, ValueError), match="folder"):
        on_existing(workload(cephfs={}), fileSystem=LENT | {"folder": folder})
