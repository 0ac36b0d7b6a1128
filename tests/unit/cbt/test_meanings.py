"""Each plan must come to the points that CBT would have run."""

import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cephbench.api.units import GIB, KIB, MIB
from tests.support.cbt import ONE_OF_EACH, imported, plan, points
from tests.support.specs import nodes, planned


def only(written, files=None):
    (point,) = points(imported(written, files))
    return point


def spec_of(written, files=None):
    (manifest,) = imported(written, files).manifests
    return manifest["spec"]


def test_radosbench_has_cbts_defaults():
    write, read = points(imported(plan(radosbench={})))
    assert (write.key.operation, read.key.operation) == ("write", "seqRead")
    key = write.key
    assert (key.engine, key.object_size_bytes, key.clients, key.concurrency) == ("radosBench", 4 * MIB, 2, 16)
    assert (write.warmup_seconds, write.duration_seconds, write.repetitions) == (0, 300, 1)


def test_each_rados_process_is_a_client_and_each_phase_has_its_time():
    run = {"concurrent_procs": 3, "concurrent_ops": 8, "time": 20, "read_time": 5, "readmode": "rand"}
    found = points(imported(plan({"iterations": 4}, radosbench=run | {"max_objects": 100, "op_size": 4096})))
    assert [(p.key.operation, p.duration_seconds) for p in found] == [("write", 20), ("randRead", 5)]
    assert {(p.key.clients, p.key.concurrency, p.repetitions, p.data_set_bytes) for p in found} == {(6, 8, 4, 409600)}


def test_rbd_depth_is_for_each_job_on_each_volume():
    run = {"iodepth": 4, "numjobs": 2, "procs_per_volume": 3, "volumes_per_client": 5, "vol_size": 1024}
    point = only(plan(librbdfio=run | {"vol_object_size": 20, "time": 10, "ramp": 3}))
    assert (point.key.clients, point.key.concurrency, point.layer.images) == (2, 120, 5)
    assert (point.data_set_bytes, point.key.object_size_bytes, point.key.block_size_bytes) == (5 * GIB, MIB, 4 * MIB)
    assert (point.key.operation, point.warmup_seconds, point.duration_seconds) == ("seqWrite", 3, 10)


def test_total_iodepth_is_for_a_client_and_may_leave_volumes_out():
    run = {"total_iodepth": [2, 7], "iodepth": 99, "volumes_per_client": 4, "vol_size": 1024}
    found = points(imported(plan(librbdfio=run)))
    assert [(p.key.concurrency, p.layer.images, p.data_set_bytes) for p in found] == [(2, 4, 4 * GIB), (7, 4, 4 * GIB)]


def test_a_workload_overrides_outer_lists_and_inherits_the_rest():
    workloads = {"a": {"mode": "randread", "iodepth": [2]}, "b": {"op_size": 512}}
    found = points(imported(plan(librbdfio={"iodepth": [1, 8], "op_size": 4096, "workloads": workloads})))
    assert [(p.key.workload, p.key.operation, p.key.block_size_bytes, p.key.concurrency) for p in found] == [
        ("a", "randRead", 4096, 2),
        ("b", "seqWrite", 512, 1),
        ("b", "seqWrite", 512, 8),
    ]


def test_a_mix_of_all_or_nothing_is_no_mix():
    found = points(imported(plan(librbdfio={"mode": "randrw", "rwmixread": [0, 30, 100]})))
    expected = {("randWrite", None), ("randMixed", 30), ("randRead", None)}
    assert {(p.key.operation, p.key.read_percent) for p in found} == expected


def test_fio_jobs_share_an_image_but_each_has_its_own_file():
    run = {"client_endpoints": "e", "bs": "64k", "size": 128, "numjobs": 3, "iodepth": 2, "rate_iops": 10}
    rbd = only(plan(endpoint={"driver": "librbd", "endpoints_per_client": 2, "order": 23}, fio=run))
    assert (rbd.key.clients, rbd.key.concurrency, rbd.layer.images, rbd.data_set_bytes) == (2, 12, 2, 256 * MIB)
    assert (rbd.key.block_size_bytes, rbd.key.object_size_bytes) == (64 * KIB, 8 * MIB)
    files = only(plan(endpoint={"driver": "cephfs-fuse", "endpoints_per_client": 2}, fio=run))
    assert (files.key.clients, files.key.concurrency, files.data_set_bytes) == (4, 3, 384 * MIB)
    assert (files.layer.file_size, files.layer.fsync, files.key.stream_bytes_per_second) == (128 * MIB, False, 655360)
    assert (files.key.mount, only(plan(endpoint={"driver": "cephfs-kernel"}, fio=run)).key.mount) == ("fuse", "kernel")


def test_hsbench_counts_in_1024s_and_cosbench_in_1000s():
    run = {"client_endpoints": "e", "size": "4K", "threads": 5, "objects": 100, "modes": "cxip", "loop": 2}
    hs = only(plan({"iterations": 3}, {"driver": "s3", "endpoints_per_client": 2}, hsbench=run))
    assert (hs.key.operation, hs.key.object_size_bytes, hs.key.clients, hs.key.concurrency) == ("put", 4096, 4, 5)
    assert (hs.data_set_bytes, hs.repetitions, hs.duration_seconds) == (409600, 6, 60)
    run = {"obj_size": "4KB", "workers": 7, "runtime": 9, "rampup": 2, "mode": "mix", "ratio": 100}
    cos = only(plan(cosbench=run | {"containers": "u(1,3)", "containers_max": 9, "objects_max": 10}))
    assert (cos.key.operation, cos.key.object_size_bytes, cos.key.clients, cos.key.concurrency) == ("get", 4000, 1, 7)
    assert (cos.layer.buckets, cos.data_set_bytes, cos.warmup_seconds, cos.duration_seconds) == (3, 120_000, 2, 9)
    assert only(plan(cosbench=run | {"ratio": 80, "objects_max": 10})).mix == {"get": 80, "put": 20}


def test_a_code_spreads_over_osds_and_its_metadata_follows_the_other_profile():
    cluster = {
        "osds_per_node": 3,
        "pool_profiles": {"EC wide": {"replication": "erasure", "erasure_profile": "p", "pg_size": 100}},
        "erasure_profiles": {"p": {}},
    }
    spec = spec_of(plan(cluster, librbdfio={"data_pool_profile": "EC wide"}))
    assert spec["pools"] == [{"name": "ec-wide", "erasureCoded": {"k": 6, "m": 2}, "failureDomain": "osd", "pgs": 128}]
    assert spec["cluster"]["metadataPools"] == {"size": 2}


def test_recovery_counts_its_wait_from_the_start_of_the_load():
    cluster = {"recovery_test": {"osds": [0, 3], "pre_time": 50, "post_time": 20}}
    point = only(plan(cluster, librbdfio={"time": 100, "ramp": 10}))
    assert (point.fault.osd_down.count, point.fault.osd_down.recover, point.fault.after) == (2, True, 40)
    assert only(plan(cluster, librbdfio={"time": 5})).duration_seconds == 70
    assert only(plan(cluster, librbdfio={"time": 5, "recov_test_type": "background"})).fault.after == 0


def test_the_store_comes_from_ceph_conf_and_not_from_fs():
    written = plan({"fs": "xfs", "mount_opts": "-o noatime", "conf_file": "/etc/x/old.conf"}, radosbench={})
    assert "objectStore" not in spec_of(written)["cluster"]
    conf = '\ufeff[global]\r\n  osd objectstore = filestore ; old\r\n\tdebug-ms = "0/0"\r\n[osd]\r\nosd max backfills=2'
    cluster = spec_of(written, {"old.conf": conf})["cluster"]
    assert (cluster["objectStore"], cluster["filestore"]) == ("filestore", {"mountOptions": "noatime"})
    assert cluster["config"] == {"global": {"debug_ms": "0/0"}, "osd": {"osd_max_backfills": 2}}
    written = plan({"fs": "btrfs", "conf_file": "old.conf"}, radosbench={})
    assert spec_of(written, {"old.conf": conf})["cluster"]["filestore"] == {"fileSystem": "btrfs"}


def test_a_pool_of_no_stated_size_follows_ceph_conf():
    written = plan({"pool_profiles": {"default": {"replication": "replicated"}}}, radosbench={})
    assert spec_of(written)["pools"][0]["replicated"] == {"size": 3}
    conf = {"ceph.conf": "[global]\nosd pool default size = 1"}
    assert spec_of(written, conf)["pools"][0]["replicated"] == {"size": 1}


def test_small_plans_can_be_placed_as_they_are():
    narrow = plan({"osds": "one", "osds_per_node": 1, "pool_profiles": None}, librbdfio={"vol_size": 256})
    for written in (*ONE_OF_EACH.values(), narrow):
        assert planned(spec_of(written), on=nodes(5), policy={"privileged": True}).points


def test_a_plan_past_the_limits_is_split_and_loses_nothing():
    converted = imported(plan(radosbench={"write_only": True, "time": list(range(1, 41))}))
    assert [manifest["metadata"]["name"] for manifest in converted.manifests] == ["plan-1", "plan-2"]
    assert sorted(point.duration_seconds for point in points(converted)) == list(range(1, 41))


def _some(*values):
    return st.lists(st.sampled_from(values), min_size=1, max_size=3, unique=True)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(_some(512, 4096, 5120), _some(1, 2, 4), _some(1, 2, 3), _some(1, 2), _some("read", "randwrite"))
def test_folding_neither_gains_nor_loses_a_point(sizes, depths, jobs, volumes, modes):
    run = {"op_size": sizes, "iodepth": depths, "numjobs": jobs, "volumes_per_client": volumes, "mode": modes}
    names = {"read": "seqRead", "randwrite": "randWrite"}
    expected = {(s, d * j * v, v, names[m]) for s, d, j, v, m in itertools.product(*run.values())}
    found = points(imported(plan(librbdfio=run)))
    assert sorted((p.key.op_bytes, p.key.concurrency, p.layer.images, p.key.operation) for p in found) == sorted(
        expected
    )


@pytest.mark.parametrize(
    "written",
    [
        plan(librbdfio={"total_iodepth": [1, 2, 8, 16], "volumes_per_client": 8, "vol_size": 16}),
        plan(radosbench={"concurrent_ops": [1, 2, 8, 16], "max_objects": 4, "write_only": True}),
        plan(endpoint={"driver": "cephfs-fuse"}, fio={"client_endpoints": "e", "size": 8, "numjobs": [1, 2, 8, 16]}),
    ],
)
def test_a_curve_of_depths_is_one_workload(written):
    (workload,) = spec_of(written)["workloads"]
    assert workload["concurrency"] == [1, 2, 8, 16]


def test_fios_mixes_skews_and_rates_carry_over():
    run = {"client_endpoints": "e", "size": 64, "mode": "randrw", "rwmixread": 70, "numjobs": 3}
    run |= {"bssplit": "4k/75:64k/", "random_distribution": "zipf:1.2"}
    endpoint = {"driver": "librbd", "endpoints_per_client": 2}
    key = only(plan(endpoint=endpoint, fio=run)).key
    assert (key.block_size_mix, key.skew, key.read_percent) == ("4Ki/75:64Ki/25", "zipf:1.2", 70)
    # Each of 2 hosts x 2 images x 3 jobs reads 10 times a second, and writes as often.
    key = only(plan(endpoint=endpoint, fio=run | {"rate_iops": 10})).key
    assert (key.offered_ops_per_second, key.read_percent) == (240, 50)


def test_a_teuthology_job_gives_its_hosts_and_options_and_its_overrides_win():
    own = {"osd": {"osd op num shards": 2, "osd max backfills": 3}, "global": {"osd pool default size": 2}}
    overrides = {"osd": {"osd_op_num_shards": 4, "bluestore block path": "/x"}, "global": {"ms crc data": False}}
    overrides["global"] |= {"debug leveldb": "0/0", "debug xio": "0/0"}
    converted = imported(
        {
            "roles": [["mon.a", "osd.0", "client.0"], ["ceph.osd.1"], ["mgr.x"]],
            "overrides": {"ceph": {"conf": overrides}},
            "tasks": [{"install": None}, {"ceph": {"conf": own}}, {"cbt": {"benchmarks": {"radosbench": {}}}}],
        }
    )
    spec = converted.manifests[0]["spec"]
    config = {"osd": {"osd_op_num_shards": 4, "osd_max_backfills": 3}, "global": {"ms_crc_data": "false"}}
    assert (spec["cluster"]["config"], spec["pools"][0]["replicated"]) == (config, {"size": 2})
    assert (spec["cluster"]["osds"]["nodes"], spec["clients"]) == (2, {"nodes": 1, "placement": "Shared"})
    for name in ("bluestore_block_path", "debug_leveldb", "debug_xio"):
        assert any(f"dropped {name}" in note for note in converted.notes)


def test_hsbench_lists_and_deletes_and_cosbench_mixes():
    found = points(imported(plan(endpoint={"driver": "s3"}, hsbench={"client_endpoints": "e", "max_keys": 100})))
    expected = [("put", None), ("get", None), ("list", 100), ("delete", None)]
    assert sorted((p.key.operation, p.key.keys_per_operation) for p in found) == sorted(expected)
    run = {"obj_size": "64KB", "workers": 2, "runtime": 9, "mode": "mix", "ratio": 60, "objects_max": 100}
    assert only(plan(cosbench=run)).mix == {"get": 60, "put": 40}


def test_random_io_on_cephfs_carries_over():
    run = {
        "client_endpoints": "e",
        "bs": "4k",
        "size": 16,
        "mode": ["randread", "randwrite", "randrw"],
        "rwmixread": 70,
    }
    found = points(imported(plan(endpoint={"driver": "cephfs-fuse"}, fio=run)))
    expected = {("randRead", None), ("randWrite", None), ("randMixed", 70)}
    assert {(p.key.operation, p.key.read_percent) for p in found} == expected
