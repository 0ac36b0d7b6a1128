import statistics
import time

import pytest

from tests.support.ceph_run import measurement, point


def test_live_figures_agree_with_the_record_for_both_engines(start):
    points = [point(engine=engine, warmup_seconds=1, duration_seconds=5) for engine in ("native", "radosBench")]
    run, readings = start(measurement(*points)), set()
    while run.conductor.poll() is None:
        readings.add(run.live())
        time.sleep(0.1)
    assert [row.loops for row in run.succeed()] == [["c"], ["radosBench"]]
    for trial in run.trials():
        own = [reading for reading in readings if reading and reading.point == trial.point]
        assert {reading.stage for reading in own} == {"warmup", "window"}
        inside = [reading for reading in own if reading.stage == "window"]
        # They cover only a part of the window, so they are held to its seconds and not to its mean.
        rate = statistics.mean(reading.ops_per_second for reading in inside)
        assert 0.9 * min(trial.work.ops) <= rate <= 1.1 * max(trial.work.ops)
        sizes = [reading.bytes_per_second / reading.ops_per_second for reading in inside]
        assert sizes == pytest.approx([trial.work.op_bytes] * len(inside), rel=1e-3)
        # Little's law holds however noisy the machine: 2 clients keep 4 operations in flight each.
        in_flight = statistics.median(reading.ops_per_second * reading.mean_latency_seconds for reading in inside)
        assert in_flight == pytest.approx(8, rel=0.2)
