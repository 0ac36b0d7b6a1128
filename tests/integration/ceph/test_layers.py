"""RBD, CephFS and S3 from end to end, held against Ceph's own counters and objects."""

import contextlib
import itertools
import zlib

import pytest

from cephbench.protocol.data import S3_KEYS_FILE
from cephbench.protocol.findings import Finding
from cephbench.protocol.names import Names
from cephbench.scheduling.trials import trial_order
from tests.support.ceph import wait_until
from tests.support.ceph_run import KIB, MIB, conduct, objects_in
from tests.support.layers import layer_point, needs_fuse, served_by

CHECKED = {"verify": True, "dataSet": "8Mi"}
FILES = {"fileSize": "1Mi", "blockSizes": ["256Ki"], "objectSizes": ["512Ki"]}
POOLS = ["r2", "ec21"]


@contextlib.contextmanager
def running(ceph, folder, *points, **changes):
    with served_by(ceph, *points, **changes) as plan, conduct(folder, ceph.conf, plan) as run:
        try:
            yield run
        finally:
            print(run.log())


def assert_sound(row):
    assert (row.valid, row.errors) == (True, 0), row.evidence
    assert row.counter_ratio == pytest.approx(1, abs=0.02), row
    assert row.latency_microseconds.p50 <= row.latency_microseconds.max * 1.01


@needs_fuse
@pytest.mark.parametrize(("written", "read"), [("ec21", "r2"), pytest.param("r2", "ec21", marks=pytest.mark.thorough)])
def test_each_layer_agrees_with_ceph_and_finds_one_corrupted_object(ceph, tmp_path, written, read):
    writes = [
        layer_point("rbd", "randMixed", written, spec={"images": 2}, **CHECKED),
        layer_point("cephfs", "write", written, spec=FILES, **CHECKED),
        layer_point("s3", "put", written, spec={"objectSizes": ["5000"], "buckets": 2}, **CHECKED),
    ]
    small = {"clients": 1, "verify": True, "dataSet": "4Mi"}
    reads = [
        layer_point("rbd", "seqRead", read, spec={"blockSizes": ["64Ki"]}, **small),
        layer_point("cephfs", "seqRead", read, spec=FILES, **small),
        layer_point("s3", "get", read, **small),
    ]
    points = writes + reads
    # The writes come first, and leave time to do the damage.
    seed = next(
        n
        for n in itertools.count()
        if max(index for index, _ in list(trial_order(points, [each.repetitions for each in points], n))[:3]) == 2
    )
    with running(ceph, tmp_path, *points, seed=seed) as run:
        pool = Names(run.plan.run_id).pool(POOLS.index(read))
        run.await_ready()
        wait_until(lambda: "Starting point" in run.log() or run.conductor.poll() is not None, "the prefill")
        found, content = objects_in(ceph, pool), tmp_path / "content"
        for namespace, name in [
            next(each for each in found if each[1].startswith("rbd_data.")),
            next(each for each in found if each[0]),
            next(each for each in found if each[1].endswith("/0000000001")),
        ]:
            ceph.rados("-p", pool, "-N", namespace, "get", name, content)
            assert len(zlib.compress(content.read_bytes())) > 0.9 * content.stat().st_size >= 0.9 * 512 * KIB
            content.write_bytes(b"not what was written")
            ceph.rados("-p", pool, "-N", namespace, "put", name, content, "--offset", 70000)
        run.outcome()
        mixed, streams, puts, *damaged = run.rows()

    for row in (mixed, streams, puts):
        assert_sound(row)
        in_flight = row.ops_per_second * row.latency_microseconds.mean / 1e6
        assert in_flight == pytest.approx(8, rel=0.3), row
    assert mixed.read.ops_per_second > mixed.write.ops_per_second > 0
    assert streams.files.count * MIB == pytest.approx(streams.bytes_per_second, abs=8 * MIB)
    assert sum(bool(namespace) for namespace, _ in found) == 8, "4 files of 2 objects, by the layout"
    for row in damaged:
        assert (row.valid, "VerifyMismatch" in row.findings, "CounterMismatch" in row.findings) == (False, True, False)
    said = run.log() + "".join(record.model_dump_json() for record in run.records())
    said += "".join(path.read_text() for path in ceph.folder.glob("rgw-*/output"))
    assert not any(key in said for key in (ceph.folder / S3_KEYS_FILE).read_text().split())
    assert not [name for name in ceph.ceph("osd", "pool", "ls") if run.plan.run_id in name]


@needs_fuse
@pytest.mark.thorough
@pytest.mark.parametrize("pool", POOLS)
def test_sound_reads_and_odd_sizes_agree_with_ceph(ceph, tmp_path, pool):
    points = [
        layer_point("rbd", "randRead", pool, spec={"blockSizes": ["1536"]}, **CHECKED),
        layer_point("rbd", "randWrite", pool, spec={"blockSizes": ["512"]}, **CHECKED),
        layer_point("rbd", "seqWrite", pool, **CHECKED),
        layer_point("cephfs", "seqRead", pool, spec=FILES, **CHECKED),
        layer_point("cephfs", "seqRead", pool, spec=FILES | {"blockSizes": ["512"]}, **CHECKED),
        layer_point("cephfs", "write", pool, spec=FILES | {"blockSizes": ["512"], "fsync": False}, **CHECKED),
        layer_point("s3", "get", pool, spec={"objectSizes": ["64Ki"]}, verify=True, dataSet="1Mi"),
        layer_point("s3", "get", pool, spec={"objectSizes": ["5Mi"]}, verify=True, dataSet="20Mi"),
    ]
    with running(ceph, tmp_path, *points) as run:
        for row in run.succeed():
            assert_sound(row)


@pytest.mark.thorough
def test_rbd_on_an_existing_cluster_leaves_nothing(ceph, tmp_path):
    def state():
        dump = ceph.ceph("osd", "dump")
        return dump["pools"], dump["erasure_code_profiles"], dump["blocklist"], ceph.ceph("osd", "crush", "rule", "ls")

    ceph.await_up()
    wait_until(lambda: ceph.ceph("osd", "pool", "ls"), "the manager's pool")
    before = state()
    points = [layer_point("rbd", "randWrite", pool, **CHECKED) for pool in POOLS]
    with running(ceph, tmp_path, *points, cluster=None) as run:
        rows = run.succeed()
    assert [(row.valid, row.counter_ratio) for row in rows] == [(True, None)] * 2
    after = state()
    assert ([pool["pool"] for pool in after[0]], *after[1:]) == ([pool["pool"] for pool in before[0]], *before[1:])


@needs_fuse
@pytest.mark.thorough
def test_streams_keep_their_limit_on_two_metadata_servers(ceph, tmp_path):
    limited = FILES | {"streamBytesPerSecond": ["1Mi"], "fileSize": "4Mi"}
    points = [
        layer_point("cephfs", "write", spec=limited, duration="2s"),
        layer_point("cephfs", "seqRead", spec=limited, duration="2s", dataSet="16Mi"),
    ]
    with running(ceph, tmp_path, *points, daemons=2) as run:
        writes, reads = run.succeed()
    for row in (writes, reads):
        assert_sound(row)
        assert row.bytes_per_second == pytest.approx(8 * MIB, rel=0.15)


@pytest.mark.thorough
def test_large_s3_puts_that_use_up_their_data_leave_no_tails_and_are_void(ceph, tmp_path):
    big = {"spec": {"objectSizes": ["9Mi"]}, "concurrency": [1], "dataSet": "9Mi", "verify": True}
    with running(ceph, tmp_path, layer_point("s3", "put", duration="3s", repetitions=2, **big), daemons=2) as run:
        (row,) = run.succeed()
        assert len(objects_in(ceph, Names(run.plan.run_id).pool(0))) == 2 * 3, "of the last trial, a head and 2 tails"
    assert (row.valid, row.errors) == (False, 0)
    assert [found for found in row.findings if Finding(found).voids_row] == ["OwnDeletes"]
    assert min(trial.client_ops for trial in run.trials()) > 4


@pytest.mark.thorough
def test_large_s3_puts_of_new_objects_are_valid(ceph, tmp_path):
    slow = {"spec": {"objectSizes": ["5Mi"]}, "concurrency": [1], "dataSet": "60Mi", "offeredOpsPerSecond": [2]}
    with running(ceph, tmp_path, layer_point("s3", "put", duration="3s", **slow)) as run:
        (row,) = run.succeed()
    assert_sound(row)


@needs_fuse
@pytest.mark.thorough
def test_streams_that_miss_their_limit_or_seldom_flush_say_only_what_was_measured(ceph, tmp_path):
    unreachable = FILES | {"streamBytesPerSecond": ["100Gi"]}
    cached = FILES | {"fsync": False, "streamBytesPerSecond": ["1Mi"]}
    points = [
        layer_point("cephfs", "write", spec=unreachable, duration="2s", **CHECKED),
        layer_point("cephfs", "write", spec=cached, duration="4s", dataSet="32Mi"),
    ]
    with running(ceph, tmp_path, *points) as run:
        behind, blurred = run.succeed()
    assert_sound(behind)
    assert behind.void_trials is None
    assert ("CoarseSeries" in blurred.findings, blurred.stability) == (True, None)
