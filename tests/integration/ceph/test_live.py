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
    for index, row in enumerate(run.succeed()):
        own = [reading for reading in readings if reading and reading.point == index]
        assert {reading.stage for reading in own} == {"warmup", "window"}
        inside = [reading for reading in own if reading.stage == "window"]
        # They cover only a part of the window. One client of the two would be 50% off.
        assert statistics.mean(reading.ops_per_second for reading in inside) == pytest.approx(row.ops_per_second, 0.35)
        # Little's law holds however noisy the machine: 2 clients keep 4 operations in flight each.
        in_flight = statistics.median(reading.ops_per_second * reading.mean_latency_seconds for reading in inside)
        assert in_flight == pytest.approx(8, rel=0.2)
