"""OSDs that freeze shortly before a window closes, and thaw long after."""

import os
import signal
import time

import pytest

from cephbench.agent.system.processes import find_daemons
from cephbench.analysis.compare.expectations import judge
from cephbench.api.spec.rules import Expect
from tests.support.ceph import wait_until
from tests.support.ceph_run import KIB, MIB, R2, conduct, point
from tests.support.layers import layer_point, needs_fuse, needs_xrootd, served_by

FROZEN_SECONDS = 9
TIMES = {"warmup_seconds": 0.5, "duration_seconds": 4, "clients": 1, "data_set_bytes": 8 * MIB}


def layer(name, operation, **spec):
    return layer_point(name, operation, clients=1, spec=spec, duration="4s", dataSet="16Mi")


def slow(load, name, *marks):
    return pytest.param(load, id=name, marks=[pytest.mark.thorough, *marks])


def row_with_frozen_osds(ceph, folder, load, after):
    osds = [daemon for name, daemon in ceph.daemons.items() if name.startswith("osd")]
    with served_by(ceph, load, pools=[R2]) as plan, conduct(folder, ceph.conf, plan) as run:
        run.await_load(seconds_in=after)
        try:
            for osd in osds:
                osd.send_signal(signal.SIGSTOP)
            time.sleep(FROZEN_SECONDS)
        finally:
            for osd in osds:
                osd.send_signal(signal.SIGCONT)
        (row,) = run.succeed()
    assert not row.void_trials
    return row


def fails(row, metric, limit):
    verdict = judge(Expect.model_validate({"name": "quick", "metric": metric, "atMost": limit}), [row])
    return (verdict.met, verdict.failed) == (False, 1)


@pytest.mark.parametrize(
    "load",
    [
        pytest.param(point("randRead", 4 * KIB, **TIMES), id="native-c"),
        slow(point("randRead", 128 * KIB, **TIMES), "native-python"),
        slow(point("randRead", 4 * KIB, processes=2, **TIMES), "native-processes"),
        slow(point("randRead", 4 * KIB, offered_ops_per_second=50, **TIMES), "native-open"),
        slow(layer("rbd", "randWrite"), "rbd"),
        slow(layer("rbd", "randMixed"), "rbd-mixed"),
        slow(
            layer_point("rbd", "randMixed", clients=1, duration="4s", dataSet="16Mi", offeredOpsPerSecond=[50]),
            "rbd-open",
        ),
        slow(layer("cephfs", "write", fileSize="1Mi"), "cephfs-write", needs_fuse),
        slow(layer("cephfs", "write", fileSize="1Mi", fsync=False), "cephfs-cached", needs_fuse),
        slow(layer("cephfs", "seqRead", fileSize="2Mi"), "cephfs-read", needs_fuse),
        slow(layer("cephfs", "write", fileSize="1Mi", via=["xrootd"]), "xrootd", needs_fuse, needs_xrootd),
        slow(layer("s3", "put", objectSizes=["64Ki"]), "s3"),
    ],
)
def test_the_stall_is_the_maximum_and_fails_an_expectation(ceph, tmp_path, load):
    row = row_with_frozen_osds(ceph, tmp_path, load, after=3)
    assert 8e6 < row.latency_microseconds.max < 30e6
    assert fails(row, "latencyMicroseconds.max", "1s")
    if row.files and load.layer.fsync:
        assert row.files.seconds.max > 8


@pytest.mark.thorough
def test_rados_bench_has_the_stall_in_its_mean_and_gives_no_maximum(ceph, tmp_path):
    load = point("randRead", 4 * KIB, engine="radosBench", **TIMES)
    row = row_with_frozen_osds(ceph, tmp_path, load, after=3.5)
    latency, ops = row.latency_microseconds, row.ops_per_second * row.window_seconds
    assert (latency.max, latency.p99) == (None, None)
    # Each slot waited out the stall. Within the window alone, the slots were busy for under half of that.
    assert latency.mean / 1e6 * (ops + load.key.concurrency) > 8 * load.key.concurrency


@pytest.mark.thorough
@pytest.mark.parametrize("load", [point("randRead", 4 * KIB, **TIMES), layer("rbd", "randRead")], ids=["native", "rbd"])
def test_a_stall_that_began_in_the_warm_up_counts_whole(ceph, tmp_path, load):
    row = row_with_frozen_osds(ceph, tmp_path, load.replace(warmup_seconds=8, duration_seconds=6), after=2)
    assert 8e6 < row.latency_microseconds.max < 30e6


@pytest.mark.thorough
def test_an_operation_that_never_ends_voids_the_row_though_the_trial_is_repeated(ceph, tmp_path):
    load = layer("s3", "put", objectSizes=["64Ki"])
    with served_by(ceph, load, pools=[R2]) as plan, conduct(tmp_path, ceph.conf, plan) as run:
        run.await_load(seconds_in=2)
        ((_, gateway),) = find_daemons("radosgw", ceph.fsid)
        os.kill(int(gateway.name), signal.SIGSTOP)
        wait_until(run.trials, "the attempt to be given up", 120)
        os.kill(int(gateway.name), signal.SIGCONT)
        run.outcome()
    (row,) = run.rows()
    assert (row.trials, row.void_trials, row.valid, "NeverEnded" in row.findings) == (1, 1, False, True)
