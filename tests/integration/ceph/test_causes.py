"""Findings, each raised by causing it."""

import os
import signal
import subprocess
import time

import pytest

from cephbench.api.spec.conditions import SteadyState
from cephbench.protocol.measurement import PoolPlan
from tests.support.ceph_run import KIB, MIB, measurement, metered, point
from tests.support.cgroups import cgroup_around, needs_cgroups

pytestmark = pytest.mark.thorough


def reading(**changes):
    return point("randRead", 16 * KIB, **{"data_set_bytes": 2 * MIB, "clients": 1, **changes})


def pool_of(run):
    return f"cephbench-{run.plan.run_id}.0"


@needs_cgroups
@pytest.mark.parametrize(
    ("who", "name", "bound", "stated", "valid"),
    [
        ("agent", "client client/0", "ClientBound", None, False),
        ("agent", "client client/0", "ClientBound", 0.05, True),
        ("osd", "osd.1", "OsdCpuBound", None, True),
    ],
)
def test_a_cpu_limit_is_named(start, ceph, who, name, bound, stated, valid):
    load = reading(duration_seconds=5, warmup_seconds=1.5, concurrency=16)
    run = start(measurement(load, cluster=metered(), client_cpu_limit=stated))
    run.await_ready()
    process = run.agents[0] if who == "agent" else ceph.daemons["osd.1"]
    with cgroup_around(process.pid, cores=0.05):
        (row,) = run.succeed()
    assert row.valid == valid
    assert {"ClientBound", "OsdCpuBound"} & set(row.findings) == {bound}
    assert name in row.evidence[bound]
    assert name in row.evidence["CpuThrottled"]


def test_neighbours_that_take_every_core_make_the_host_the_limit(start):
    run = start(measurement(reading(duration_seconds=4, offered_ops_per_second=50), cluster=metered()))
    run.await_ready()
    neighbours = [subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in range(os.cpu_count())]
    try:
        (row,) = run.succeed()
    finally:
        for neighbour in neighbours:
            neighbour.kill()
            neighbour.wait()
    assert (row.valid, "HostCpuBound" in row.findings) == (True, True)


def test_osds_that_are_frozen_for_the_whole_window_void_the_row(start, ceph):
    run = start(measurement(reading(warmup_seconds=4, duration_seconds=1)))
    run.await_load(seconds_in=1.5)
    osds = [daemon for name, daemon in ceph.daemons.items() if name.startswith("osd")]
    try:
        for osd in osds:
            osd.send_signal(signal.SIGSTOP)
        time.sleep(6)
    finally:
        for osd in osds:
            osd.send_signal(signal.SIGCONT)
    assert run.outcome().failure == "TrialFailed"
    (row,) = run.rows()
    assert (row.valid, "NoOperations" in row.findings, row.ops_per_second) == (False, True, None)


@needs_cgroups
def test_a_rate_that_falls_is_not_steady_and_makes_the_repetitions_noisy(start, ceph):
    run = start(measurement(reading(duration_seconds=6, repetitions=2), cluster=metered()))
    run.await_load(seconds_in=3)
    with cgroup_around(ceph.daemons["osd.1"].pid, cores=0.02):
        (row,) = run.succeed()
    assert {"NotSteady", "NoisyRepetitions", "CpuThrottled"} <= set(row.findings)
    assert row.stability.steady is False


def test_a_rate_that_never_settles_is_measured_all_the_same(start):
    exacting = SteadyState(window="6s", tolerance_percent=0.1, give_up_after="8s")
    (row,) = start(measurement(reading(steady_state=exacting))).succeed()
    assert (row.valid, row.stability.steady, row.stability.warmup_seconds) == (True, False, 8)
    assert "never stayed within 0.1%" in row.evidence["NotSteady"]


def test_data_that_someone_moves_during_the_window_voids_the_row(start, ceph):
    run = start(
        measurement(point(size=16 * KIB, offered_ops_per_second=100, data_set_bytes=2 * MIB, duration_seconds=10))
    )
    run.await_load(seconds_in=1)
    ceph.ceph("osd", "pool", "set", pool_of(run), "size", 3)
    (row,) = run.succeed()
    assert not row.valid
    assert {"Recovery", "PgsChanged"} <= set(row.findings)


def test_a_scrub_and_a_new_manager_are_told_and_void_nothing(start, ceph):
    run = start(measurement(reading(duration_seconds=15, offered_ops_per_second=50), cluster=metered(scrub=True)))
    run.await_load()
    ceph.ceph("osd", "pool", "deep-scrub", pool_of(run))
    time.sleep(1)
    ceph.kill_daemon("mgr.a")
    # On a busy machine the next one can take longer than the window to announce itself.
    ceph.ceph("mgr", "fail", "a")
    ceph.start_daemon("mgr.a")
    (row,) = run.succeed()
    assert row.valid
    assert {"Scrub", "DaemonRestarted", "TooFewSamples"} <= set(row.findings)


def test_a_pool_with_too_few_placement_groups_is_uneven(start):
    (row,) = start(measurement(reading(), pools=[PoolPlan(name="r2", size=2, pgs=1)])).succeed()
    assert "1.50 times its share" in row.evidence["UnevenData"]


def test_a_fill_that_the_empty_osds_have_passed_voids_the_row(start, ceph, tmp_path):
    (tmp_path / "block").write_bytes(bytes(range(256)) * (60 * MIB // 256))
    run = start(measurement(reading(fill_percent=1, warmup_seconds=0, repetitions=2, duration_seconds=5)))
    run.await_ready()
    for name in "abc":
        ceph.rados("-p", pool_of(run), "put", name, tmp_path / "block")
    (row,) = run.succeed()
    assert not row.valid
    assert "FillMissed" in row.findings
