"""Loads with sync on RBD and CephFS, and a ladder down from a volume that lies in Ceph."""

import pytest

from cephbench.analysis.compare.ladder import ladders
from tests.support.ceph_run import measurement
from tests.support.ladder import PLANTED, ladder_on
from tests.support.layers import layer_point, needs_fuse, served_by
from tests.support.volumes import needs_rbd_fuse


def assert_flushed(run, every):
    rows = run.succeed()
    for row, trial in zip(rows, sorted(run.trials(), key=lambda trial: trial.point), strict=True):
        assert row.valid, row.evidence
        assert row.counter_ratio == pytest.approx(1, abs=0.02)
        assert sum(trial.flushes.ops) == pytest.approx(sum(trial.work.ops) / every, rel=0.05, abs=row.concurrency + 1)
        assert 0 < row.sync_latency_microseconds.p50 <= row.sync_latency_microseconds.max
    return rows


def test_each_image_is_flushed_after_so_many_writes(start):
    spec = {"sync": "fdatasync", "syncEvery": 2, "images": 2}
    point = layer_point("rbd", "randWrite", clients=1, spec=spec, concurrency=[2], dataSet="8Mi")
    assert_flushed(start(measurement(point)), 2)


@needs_fuse
@pytest.mark.thorough
def test_on_cephfs_a_flush_waits_for_the_osds(ceph, start):
    spec = {"sync": "fsync", "blockSizes": ["8Ki"], "fileSize": "1Mi"}
    with served_by(ceph, layer_point("cephfs", "write", clients=1, spec=spec, concurrency=[1], dataSet="8Mi")) as plan:
        (row,) = assert_flushed(start(plan), 1)
    assert row.sync_latency_microseconds.mean > row.latency_microseconds.mean / 2


@needs_rbd_fuse
@pytest.mark.thorough
def test_a_delay_in_the_volume_is_laid_to_the_volume(ceph, tmp_path):
    with ladder_on(ceph, tmp_path) as climb:
        workloads, rows = climb("volume")
    (ladder,) = ladders(workloads, rows, [])
    assert [step.layer for step in ladder.steps] == ["rados", "rbd", "volume"]
    assert ladder.largest_loss == "volume", ladder.message
    assert ladder.steps[-1].microseconds > PLANTED * 1e6 * 0.9


@needs_rbd_fuse
@pytest.mark.thorough
def test_a_ladder_is_refused_on_a_pool_unlike_that_of_the_class(ceph, tmp_path):
    with ladder_on(ceph, tmp_path) as climb, pytest.raises(AssertionError, match="pool p, which has 2 copies"):
        climb(None, copies=3)
