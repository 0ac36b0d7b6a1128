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
