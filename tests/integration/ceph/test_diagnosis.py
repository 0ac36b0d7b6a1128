"""Cost, series, provenance, open loops and loads side by side, on a healthy cluster."""

import signal
import time

import pytest

from cephbench.api.spec.conditions import SteadyState
from tests.support.ceph_run import KIB, MIB, conduct, measurement, metered, point

SMALL = {"data_set_bytes": MIB, "warmup_seconds": 0.3}
STEADY = SteadyState(window="4s", tolerance_percent=10, give_up_after="60s")
POINTS = {
    "write": point("write", 64 * KIB, **SMALL, duration_seconds=2),
    "cached": point("randRead", 64 * KIB, **SMALL, drop_cache=False, duration_seconds=1),
    "missed": point("randRead", **SMALL, offered_ops_per_second=10**9, duration_seconds=1),
    # A busy machine can still keep these two paces.
    "paced": point("randRead", **SMALL, offered_ops_per_second=50, steady_state=STEADY, alongside=4),
    "beside": point("write", **SMALL, offered_ops_per_second=25, steady_state=STEADY, clients=1, beside="paced"),
}


@pytest.fixture(scope="module")
def run(ceph, tmp_path_factory):
    cluster = metered()
    # One host's meter stands beside its OSD.
    cluster.hosts[0].meters[0] += "/0"
    with conduct(tmp_path_factory.mktemp("run"), ceph.conf, measurement(*POINTS.values(), cluster=cluster)) as run:
        run.succeed()
        yield run


@pytest.fixture(scope="module")
def rows(run):
    return dict(zip(POINTS, run.rows(), strict=True))


def trial(run, name):
    return next(record for record in run.trials() if record.point == list(POINTS).index(name))


def test_nothing_voids_a_healthy_row_and_each_finding_has_its_evidence(rows):
    for row in rows.values():
        assert row.valid, row
        assert list(row.evidence) == row.findings
        assert "SharedHost" in row.findings


def test_the_network_carried_what_the_pool_implies(rows):
    row = rows["write"]
    assert row.usage.client.tx_bytes_per_second == pytest.approx(row.bytes_per_second, rel=0.2)
    assert row.usage.osd.rx_bytes_per_second == pytest.approx(2 * row.bytes_per_second, rel=0.2)
    assert row.usage.osd.tx_bytes_per_second == pytest.approx(row.bytes_per_second, rel=0.2)
    for cost in (row.usage.osd, row.usage.client):
        cores = cost.user_cores + cost.system_cores
        assert cost.cpu_microseconds_per_op == pytest.approx(cores / row.ops_per_second * 1e6, rel=0.05)
        assert cores > 0


def test_each_osd_has_its_series(run, rows):
    series = trial(run, "write").osd_series
    assert (series.ids, series.interval_seconds) == ([0, 1, 2], 1)
    for table in (series.latency_microseconds, series.millicores, series.rx_bytes_per_second):
        assert all(len(row) == 2 and any(row) for row in table), series
    written = sum(max(filter(None, row)) for row in series.written_bytes_per_second)
    assert 1.6 < written / rows["write"].bytes_per_second < 4


def test_only_cached_reads_are_called_so(rows):
    assert [name for name, row in rows.items() if "ServedFromCache" in row.findings] == ["cached"]


def test_an_open_loop_keeps_its_pace_or_is_missed(rows):
    assert rows["paced"].ops_per_second == pytest.approx(50, rel=0.1)
    assert "LoadMissed" in rows["missed"].findings
    # The operations that ended were due at the very start.
    assert rows["missed"].latency_microseconds.p50 > 300_000


def test_a_load_alongside_shares_the_window_that_the_steady_state_chose(run, rows):
    paced, beside = trial(run, "paced"), trial(run, "beside")
    assert abs((paced.ended_at - beside.ended_at).total_seconds()) < 0.05
    assert rows["beside"].ops_per_second == pytest.approx(25, rel=0.1)
    assert rows["paced"].stability.steady
    assert 4 < rows["paced"].stability.warmup_seconds < 50
    assert rows["paced"].counter_ratio == pytest.approx(1, abs=0.02)


def test_the_run_says_what_it_was_made_of(run):
    ready = run.await_ready()
    assert ready.provenance.tools["ceph"] == ready.ceph_version
    options = ready.provenance.options
    assert options["osd"]["osd_max_write_size"] == options["mon"]["osd_max_write_size"] == "64"
    assert not {"keyring", "mon_host", "osd_data", "fsid"} & options["osd"].keys()
    assert set(ready.hosts) == {"client", "host-a", "host-b", "host-c"}
    assert all(host.kernel and host.cpu for host in ready.hosts.values())
    assert ready.hosts["host-a"].devices == ["1 x ssd 1 GiB file"]


def test_frozen_osds_show_in_the_series_and_in_the_open_loops_tail_and_a_lost_meter_costs_only_its_figures(start, ceph):
    shared = {**SMALL, "duration_seconds": 6, "clients": 1}
    points = point(**shared, alongside=1), point("randRead", **shared, offered_ops_per_second=100, beside="w")
    run = start(measurement(*points, cluster=metered()))
    run.await_load(seconds_in=1.5)
    run.meters["host-b/meter"].kill()
    osds = [daemon for name, daemon in ceph.daemons.items() if name.startswith("osd")]
    try:
        for osd in osds:
            osd.send_signal(signal.SIGSTOP)
        time.sleep(2)
    finally:
        for osd in osds:
            osd.send_signal(signal.SIGCONT)

    closed, paced = run.succeed()

    ops = run.trials()[0].work.ops
    print(ops, closed.ops_per_second, closed.latency_microseconds, paced.latency_microseconds)
    assert (closed.valid, paced.valid, "Stalled" in closed.findings) == (True, True, True)
    assert closed.stability.stall_seconds in (1, 2)
    assert closed.ops_per_second < 0.8 * max(ops)
    assert paced.latency_microseconds.p99 > 1_800_000 > closed.latency_microseconds.p99
    assert closed.usage.osd.user_cores is None
    assert [any(row) for row in run.trials()[0].osd_series.millicores] == [True, False, True]
