"""Clients of two processes, under a real conductor."""

import os
import signal
import time

import pytest

from cephbench.agent.system.processes import own_cores
from cephbench.api.spec.conditions import SteadyState
from tests.support.ceph import wait_until
from tests.support.ceph_run import KIB, MIB, measurement, point
from tests.support.processes import children_of, is_alive

pytestmark = [pytest.mark.thorough, pytest.mark.skipif(own_cores() < 2, reason="a split load needs two cores")]


def split(operation="randRead", size=4 * KIB, **changes):
    common = {"clients": 1, "concurrency": 7, "processes": 2, "data_set_bytes": 4 * MIB, "duration_seconds": 3}
    return point(operation, size, **common | changes)


def test_the_figures_are_those_of_one_client(start):
    settling = SteadyState(window="4s", tolerance_percent=50, give_up_after="40s")
    run = start(
        measurement(
            split("write", verify=True),
            split("write", 128 * KIB, verify=True),
            split("seqRead", verify=True, steady_state=settling),
            split(offered_ops_per_second=200),
        )
    )
    *closed, offered = rows = run.succeed()

    for row in rows:
        assert (row.valid, row.errors, row.void_trials or 0) == (True, 0, 0), row
        assert row.counter_ratio == pytest.approx(1, abs=0.01) or "OtherTraffic" in row.findings
    for row in closed:
        assert row.ops_per_second * row.latency_microseconds.mean / 1e6 == pytest.approx(7, rel=0.07), row
    assert closed[-1].stability.warmup_seconds < 40
    assert offered.ops_per_second == pytest.approx(200, rel=0.05)
    assert [trial.client_processes for trial in run.trials()] == [2] * 4
    # The agent itself has no connection to an OSD.
    assert closed[-1].usage.client.rx_bytes_per_second >= 0.9 * closed[-1].bytes_per_second


@pytest.mark.parametrize(
    ("sent", "reason"), [(signal.SIGKILL, "ended with status -9"), (signal.SIGSTOP, "stood still")]
)
def test_trouble_in_one_process_voids_the_attempt(start, sent, reason):
    run = start(measurement(split()))
    run.await_load()
    children = children_of(run.agents[0].pid)
    os.kill(children[1], sent)
    (row,) = run.succeed()
    assert reason in run.trials()[0].void_reason
    assert (row.valid, row.trials, row.void_trials) == (True, 1, 1)
    assert not any(map(is_alive, children))


@pytest.mark.parametrize(
    ("who", "sent"), [("conductor", signal.SIGKILL), ("agent", signal.SIGKILL), ("agent", signal.SIGSTOP)]
)
def test_no_process_goes_on_without_orders(start, who, sent):
    run = start(measurement(split(duration_seconds=600)))
    run.await_load()
    children, began = children_of(run.agents[0].pid), time.monotonic()
    assert len(children) == 2
    (run.conductor if who == "conductor" else run.agents[0]).send_signal(sent)
    wait_until(lambda: not any(map(is_alive, children)), "the load to stop", 20)
    # Before the conductor would give the agent up.
    assert time.monotonic() - began < 12
