"""The rules that the real stack cannot be made to raise here, and the edges of the others."""

import random
import time
from datetime import UTC, datetime

import pytest

from cephbench.agent.engines.base import LoadSchedule
from cephbench.analysis.compare.expectations import capacities
from cephbench.analysis.findings.data_use import DataUse
from cephbench.analysis.findings.inputs import FindingInputs
from cephbench.analysis.findings.load_rules import findings
from cephbench.analysis.findings.observations import ClusterObservations
from cephbench.analysis.findings.write_rules import overwritten_percent, unlike_overwrites
from cephbench.analysis.measure.counter_series import osd_interval, reading_moments
from cephbench.analysis.measure.osds import ObservedOsd, osd_series, read_counters, slow_osds
from cephbench.analysis.measure.settling import is_within
from cephbench.analysis.measure.window import Window
from cephbench.analysis.rows import summarize
from cephbench.api.spec.workloads import Workload
from cephbench.api.status.diagnosis import Harm
from cephbench.api.status.results import Latency, Result
from cephbench.protocol.findings import MAX_EVIDENCE_LENGTH, Finding
from cephbench.protocol.records import TrialRecord, parse_record
from cephbench.protocol.samples import HISTOGRAM_BUCKETS, MAX_INTERVALS, Counted, Sample, Served, Work
from cephbench.protocol.usage import ClientUse, HostUse, ProcessUse, UsageTotals
from tests.support.ceph_run import point
from tests.support.layers import layer_point

WORK = Work(seconds=4, interval_seconds=1, ops=[500] * 4, op_bytes=4096, latency_seconds=[1] * 4, busy_seconds=4)
ONE = point(clients=1, concurrency=1, duration_seconds=4)


def readings(moments=range(5), **rates):
    return [UsageTotals(at=at, values={name: rate * at for name, rate in rates.items()}) for at in moments]


def osd(milliseconds, kind="ssd", ops=100):
    return ObservedOsd(
        device_class=kind,
        readings=readings(messages=ops, messageSeconds=0, storeOps=ops, storeSeconds=ops * milliseconds / 1e3),
    )


def sample(use=None):
    return Sample(
        started_at=0,
        progress=Counted(work=WORK),
        loops=["c"],
        total_ops=2000,
        total_bytes=2000 * 4096,
        cpu_seconds=0,
        use=use,
    )


def record(work, key=ONE.key, **more):
    identity = {"point": 0, "key": key, "repetition": 0, "attempt": 0}
    return TrialRecord(at=datetime.now(UTC), measuring_seconds=work.seconds, work=work, **identity, **more)


@pytest.mark.parametrize(
    ("osds", "named"),
    [
        ([osd(2), osd(2), osd(30), osd(90), osd(3)], [3, 2]),
        ([osd(0.1), osd(0.1), osd(2)], []),
        ([osd(1), osd(1), osd(1), osd(20, "hdd"), osd(20, "hdd"), osd(25, "hdd")], []),
        ([osd(1), osd(50)], []),
        ([osd(1), osd(1), osd(50, ops=1)], []),
        ([osd(1), osd(1), osd(2000, ops=1), ObservedOsd()], [2]),
    ],
)
def test_an_osd_is_slow_only_against_enough_peers_of_its_class(osds, named):
    assert [each.id for each in slow_osds(dict(enumerate(osds)))] == named


@pytest.mark.parametrize(
    ("seen", "raised"),
    [
        ({"hosts": {"a": HostUse(link="eth0 (1000 Mbit/s)", link_share=0.5, busy_share=0.5)}}, []),
        ({"hosts": {"a": HostUse(link="eth0 (1000 Mbit/s)", link_share=0.94)}}, ["NetworkBound"]),
        ({"hosts": {"a": HostUse(busy_share=0.97)}}, ["HostCpuBound"]),
        ({"hosts": {"a": HostUse(boot_id="theirs")}}, []),
        ({"hosts": {"a": HostUse(boot_id="ours")}}, ["SharedHost"]),
        ({"osds": {0: ObservedOsd(process=ProcessUse(readings=[], busiest_thread_cores=0.99))}}, ["OsdCpuBound"]),
        ({"osds": {0: ObservedOsd(readings=readings(recoveryOps=50))}}, ["Recovery"]),
        ({"osds": {0: ObservedOsd(readings=readings(recoveryOps=1))}}, []),
        ({"osds": {0: ObservedOsd(readings=readings(recoveryOps=50))}, "moves_data": True}, []),
        ({"harm": Harm(osds=[1], recovery_seconds=9), "recovered_in_window": False}, ["NotRecovered"]),
    ],
)
def test_what_was_seen_raises_its_finding(seen, raised):
    client = sample(ClientUse(process=ProcessUse(readings=[]), host=HostUse(boot_id="ours")))
    assert (
        list(findings(FindingInputs(ONE, [client], WORK, ClusterObservations(4, ops_per_second=500, **seen)))) == raised
    )


def test_a_counter_that_a_release_lacks_is_absent_and_so_is_a_total_with_a_part_missing():
    assert read_counters({"osd": {"recovery_ops": 3}, "bluestore": {"write_big_bytes": 7}}) == {"recoveryOps": 3}
    whole = ObservedOsd(
        readings=readings(rxBytes=10, txBytes=5), process=ProcessUse(readings=readings(userSeconds=1, systemSeconds=1))
    )
    cost = (
        ClusterObservations(4, osds={0: whole, 1: ObservedOsd(readings=whole.readings)})
        .usage(point().key, [sample()], WORK)
        .osd
    )
    assert cost.to_json() == {"rxBytesPerSecond": 20, "txBytesPerSecond": 10}
    assert ClusterObservations(4, osds={0: whole}, built_for_run=False).usage(point().key, [sample()], WORK) is None


def test_traffic_that_the_counters_missed_is_absent():
    observed = ClusterObservations(
        4, osds={0: ObservedOsd(readings=readings(rxBytes=10, txBytes=5))}, bytes_per_second=10**6
    )
    assert observed.usage(point().key, [sample()], WORK) is None


def test_a_reading_that_came_late_leaves_a_gap():
    series = osd_series({7: ObservedOsd(readings=readings([0, 1, 2.6, 3.01, 3.95], rxBytes=10))}, 4, 1, first=[])
    assert (series.rx_bytes_per_second, series.millicores) == ([[10, None, None, 10]], None)


@pytest.mark.parametrize("count", [3, 1000, 3000])
def test_a_day_of_a_mixed_load_fits_a_record_however_many_osds(count):
    day = Window(0, 86400)
    interval = osd_interval(count, day.seconds)
    moments = reading_moments(day, interval)
    traffic = dict.fromkeys(("rxBytes", "txBytes", "readBytes", "writtenBytes"), 2e10)
    seen = ObservedOsd(
        readings=readings(moments, messages=1, messageSeconds=30, storeOps=1, storeSeconds=30, **traffic),
        process=ProcessUse(readings=readings(moments, userSeconds=64, systemSeconds=64)),
    )
    work = Work(
        seconds=day.seconds,
        interval_seconds=day.interval_seconds,
        ops=[10**11] * MAX_INTERVALS,
        latency_seconds=[98304000.123456] * MAX_INTERVALS,
        busy_seconds=1e11,
        histogram=dict.fromkeys(range(HISTOGRAM_BUCKETS), 10**12),
    )
    series = osd_series(dict.fromkeys(range(count), seen), day.seconds, interval, first=[count - 1])
    said = dict.fromkeys(Finding, "x" * MAX_EVIDENCE_LENGTH)
    whole = record(
        work, by_operation={"randRead": work, "write": work}, osd_series=series, findings=list(Finding), evidence=said
    )
    assert parse_record(whole.model_dump_json(exclude_none=True)) == whole
    assert (len(series.ids), series.ids[-1]) == (min(count, 2400), count - 1)
    assert None not in series.millicores[0]


def test_a_rate_has_settled_once_its_decay_is_out_of_the_last_two_spans():
    noise, rates, settled_at = random.Random(1), [], None
    for second in range(100):
        rates.append(max(2000 - 50 * second, 1000) * noise.uniform(0.97, 1.03))
        settled_at = settled_at or (is_within(rates, 20, 5) and second)
    assert 40 < settled_at <= 60
    assert not is_within([0] * 100, 20, 5)


@pytest.mark.parametrize("offered", [1000, 10**9])
def test_operations_that_never_ended_count_against_the_latency(offered):
    began = time.monotonic() - 10
    schedule = LoadSchedule(began, Window(began, 10), 0, interval=1 / offered)
    counter = schedule.counter()
    for number in range(9000):
        counter.add(round((began + number / 1000) * 1e9) + 1, round((began + number / 1000) * 1e9) + 10**6, 4096)
    schedule.abandon_from(9 * offered, counter)
    work = counter.work()
    assert sum(work.unfinished.histogram.values()) == pytest.approx(offered, abs=1)
    row = summarize(ONE, [record(work)])
    assert row.ops_per_second == 900
    assert row.latency_microseconds.p99 > 850_000


def test_capacity_is_the_highest_load_that_was_reached_and_kept_to_the_target():
    spec = {"name": "w", "rados": {}, "offeredOpsPerSecond": [1], "latencyTarget": {"p99": "10ms"}}
    workloads = [Workload.model_validate(spec | {"rados": {"operations": ["write"]}})]

    def row(offered, p99, pool="a", **changes):
        key = ONE.key.replace(offered_ops_per_second=offered, pool=pool)
        figures = {"trials": 1, "errors": 0, "valid": True, "ops_per_second": offered - 1} | changes
        return Result(**dict(key), latency_microseconds=Latency(mean=1, p99=p99), **figures)

    rows = [row(300, 10_001), row(100, 900), row(200, 10_000), row(400, 5, findings=["LoadMissed"])]
    rows += [row(100, None, "b"), row(200, 5, "b", valid=False)]
    found, none = capacities(workloads, rows)
    assert (found.offered_ops_per_second, found.ops_per_second, found.p99_microseconds) == (200, 199, 10_000)
    assert found.message == "200 op/s met the target; at 300 op/s p99 was 10.001 ms, over 10 ms."
    assert (none.pool, none.ops_per_second) == ("b", None)
    assert "too few operations" in none.message
    assert capacities(workloads, rows, unfinished=[row(500, 1).key]) == [none]


@pytest.mark.parametrize(
    ("operation", "axes", "share", "copies", "raised"),
    [
        ("randWrite", {"clientCaches": ["writeback"]}, 0.5, None, ["ClientCache"]),
        ("randWrite", {"clientCaches": ["writethrough"]}, 0.5, None, ["CounterMismatch"]),
        ("randRead", {"clientCaches": ["writearound"]}, 0.5, None, ["CounterMismatch"]),
        ("randWrite", {"imageStates": ["clone"]}, 9, 2, ["CopiedOnWrite"]),
        ("randWrite", {"imageStates": ["snapshot"]}, 1, 0, ["CounterMismatch"]),
        ("randRead", {"imageStates": ["clone"]}, 9, None, ["OtherTraffic"]),
    ],
)
def test_only_a_cache_or_a_copy_excuses_a_count_that_is_not_cephs(operation, axes, share, copies, raised):
    load = layer_point("rbd", operation, clients=1, spec=axes, concurrency=[1], duration="4s")
    served, seen = Served(bytes=round(share * 2000 * 4096), copies=copies), ClusterObservations(seconds=4)
    assert list(findings(FindingInputs(load, [sample()], WORK, seen, served, data=DataUse(set_bytes=2**24)))) == raised


def test_clones_with_unlike_shares_of_first_writes_are_not_compared():
    load = layer_point("rbd", "randWrite", clients=1, spec={"imageStates": ["clone"]}, concurrency=[1], duration="4s")
    seen, data = ClusterObservations(seconds=4), DataUse(set_bytes=2**33)
    most, few = (
        overwritten_percent(FindingInputs(load, [sample()], WORK, seen, Served(copies=copies), data=data))
        for copies in (1800, 400)
    )
    assert (most, few) == (10, 80)
    assert unlike_overwrites(most, few)


@pytest.mark.parametrize(("skew", "raised"), [("uniform", "ServedFromCache"), ("zipf:1.2", "HotData")])
def test_the_cached_reads_of_a_skewed_load_are_told_apart(skew, raised):
    load = layer_point("rbd", "randRead", clients=1, spec={"skews": [skew]}, concurrency=[1], duration="4s")
    seen = ClusterObservations(seconds=4, osds={0: ObservedOsd(readings=readings(readBytes=4096))})
    assert list(findings(FindingInputs(load, [sample()], WORK, seen))) == [raised]
