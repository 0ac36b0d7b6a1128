"""fio's own bytes on a real image, for each operation of a mix."""

import pytest

from tests.support.ceph_run import KIB, conduct
from tests.support.layers import layer_point, served_by


def test_a_mix_on_rbd_counts_whole_blocks_for_each_of_its_operations(ceph, tmp_path):
    mix = layer_point("rbd", "randMixed", "r2", spec={"images": 2, "blockSizes": ["12Ki"]}, dataSet="24Mi")
    with served_by(ceph, mix) as plan, conduct(tmp_path, ceph.conf, plan) as run:
        (row,), (trial,) = run.succeed(), run.trials()
    assert list(trial.by_operation) == ["randRead", "randWrite"]
    for work in (trial.work, *trial.by_operation.values()):
        assert (work.op_bytes, work.bytes) == (12 * KIB, None)
    assert row.bytes_per_second == pytest.approx(row.read.bytes_per_second + row.write.bytes_per_second, abs=1)
    assert (row.loops, row.counter_ratio) == (["fio"], pytest.approx(1, abs=0.02))


@pytest.mark.thorough
def test_a_depth_below_the_number_of_images_keeps_only_so_many_in_flight(ceph, tmp_path):
    reads = layer_point("rbd", "randRead", clients=1, spec={"images": 4}, concurrency=[2], dataSet="16Mi", verify=True)
    with served_by(ceph, reads) as plan, conduct(tmp_path, ceph.conf, plan) as run:
        (row,) = run.succeed()
    assert 1 < row.ops_per_second * row.latency_microseconds.mean / 1e6 < 2.4
    assert row.counter_ratio == pytest.approx(1, abs=0.02)
