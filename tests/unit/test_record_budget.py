"""A run's records stay inside their budget in etcd, and its rows are the same for it."""

import json
import math
import random
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cephbench.analysis.measure.histogram import bucket_of
from cephbench.analysis.thinning import TrialBudget, widened
from cephbench.api.refusal import Refusal
from cephbench.api.units import KIB, MIB
from cephbench.protocol.findings import Finding
from cephbench.protocol.record_sizes import WRAPPING_BYTES, thinned_bytes, whole_bytes
from cephbench.protocol.records import TrialRecord, parse_record
from cephbench.protocol.samples import HISTOGRAM_BUCKETS, MAX_TALLY, DeviceWrites, OsdSeries, Work, packed, unpacked
from cephbench.results.record_log import RecordLog
from tests.support.cli import succeeding
from tests.support.specs import ALLOWED, benchmark, nodes, osds, planned, workload

OSDS, SECONDS = 96, 60
OPEN = {"privileged": True, "maxMemory": "1Ti", "maxFileSizePerNode": "1Ti"}
SIZES = ["4Ki", "16Ki", "64Ki", "256Ki", "1Mi"]


def sweep(depths, repetitions=5, **fields):
    """50 points for each depth."""
    axes = {"concurrency": list(range(1, depths + 1)), "clients": [1, 2, 3, 4, 5]}
    rados = {"operations": ["write", "seqRead"], "objectSizes": SIZES}
    return workload(**{"duration": f"{SECONDS}s", "repetitions": repetitions, "rados": rados} | axes | fields)


def on_96_osds(load, **policy):
    fields = osds(nodes=12, perNode=8, file={"size": "2Gi"}) | {"workloads": [load]}
    return planned(fields, on=nodes(12), policy=OPEN | policy)


def busy_work(draw):
    """Half a million operations a second, with a stall, and latencies from 100 us to a second."""
    ops = [0 if second == 7 else draw.randint(450_000, 550_000) for second in range(SECONDS)]
    first, peak, last = map(bucket_of, (10**5, 10**6, 10**9))
    usual = {bucket: 2e5 * math.exp(-abs(bucket - peak) / 50) + 2 for bucket in range(first, last)}
    return Work(
        seconds=SECONDS,
        interval_seconds=1,
        ops=ops,
        op_bytes=4096,
        latency_seconds=[round(count * draw.uniform(0.001, 0.002), 6) for count in ops],
        busy_seconds=40_000.123456,
        histogram={bucket: round(count * draw.uniform(0.5, 1.5)) for bucket, count in usual.items()},
        max_latency_seconds=1.0,
    )


def trials_of(points):
    draw = random.Random(1)

    def figures(count):
        return [draw.randint(10**7, 10**9) for _ in range(count)]

    tables = {name: [figures(20) for _ in range(OSDS)] for name in ("read_bytes_per_second", "rx_bytes_per_second")}
    tables |= {"written_bytes_per_second": tables["rx_bytes_per_second"], "millicores": [[1500] * 20] * OSDS}
    series = OsdSeries(ids=list(range(OSDS)), interval_seconds=3, **tables)
    writes = {"device_bytes_series": figures(SECONDS)}
    works, now = [busy_work(draw) for _ in range(7)], datetime.now(UTC)
    for index, point in enumerate(points):
        for repetition in range(point.repetitions):
            yield TrialRecord(
                at=now,
                started_at=now,
                ended_at=now,
                point=index,
                key=point.key,
                repetition=repetition,
                attempt=0,
                measuring_seconds=65,
                work=draw.choice(works),
                osd_series=series,
                device_writes=DeviceWrites(device_bytes=3 * 10**11, client_bytes=10**11, **writes),
                findings=[Finding.STALLED, Finding.LATE_START, Finding.SHORT_WINDOW],
                evidence=dict.fromkeys([Finding.STALLED, Finding.LATE_START, Finding.SHORT_WINDOW], "x" * 240),
            )


def stored(plan, records):
    budget = TrialBudget(plan.points, plan.measurement(60).trial_record_bytes)
    return [budget.text_of(record) for record in records]


def size_of(texts):
    return sum(len(text) + WRAPPING_BYTES for text in texts)


@pytest.mark.parametrize(
    ("limit", "interval", "histogram"), [("8Mi", 3, dict), ("3Mi", 6, dict), ("1Mi", None, dict), ("560Ki", None, str)]
)
def test_records_fit_and_give_the_same_rows(limit, interval, histogram):
    plan = on_96_osds(sweep(1, 5, clients=[1]), maxRecordSizePerRun=limit)
    whole = list(trials_of(plan.points))
    texts = stored(plan, whole)
    assert size_of(texts) <= plan.record_budget.for_trials < plan.record_budget.limit
    first = parse_record(texts[0])
    assert (first.osd_series and first.osd_series.interval_seconds) == interval
    assert isinstance(json.loads(texts[0])["work"]["histogram"], histogram)
    before, after = RecordLog(plan.points), RecordLog(plan.points)
    for record, text in zip(whole, texts, strict=True):
        before.take(record)
        after.add(text)
    assert after.done == 50
    assert (after.rows, after.measured()) == (before.rows, before.measured())
    assert after.rows[0].stability.stall_seconds == 5


def test_a_week_of_trials_on_96_osds_has_room_for_each_of_them():
    plan = on_96_osds(sweep(20))
    budget, point = plan.record_budget, plan.points[0]
    assert (budget.limit, sum(each.repetitions for each in plan.points)) == (32 * MIB, 5000)
    record = next(trials_of(plan.points))
    assert 5000 * size_of(stored(plan, [record])) <= budget.for_trials
    # The sizes that the plan goes by hold for such a record.
    assert size_of([TrialBudget([point], 0).text_of(record)]) <= thinned_bytes(point)
    assert size_of([record.model_dump_json(exclude_none=True)]) <= whole_bytes(point, OSDS)


def test_a_trial_is_kept_even_if_nothing_is_left():
    (point,) = planned().points
    record = next(trials_of([point]))
    assert parse_record(TrialBudget([point], -KIB).text_of(record)).work == record.work


def test_trials_that_cannot_fit_are_refused_with_a_budget_that_would_do():
    hours = sweep(4, duration="1h")
    with pytest.raises(Refusal, match=r"1000 trials need .*maxRecordSizePerRun is 32Mi: split .* to 69Mi") as refused:
        on_96_osds(hours)
    assert (refused.value.reason, refused.value.field) == ("TooLarge", "spec.workloads")
    assert on_96_osds(hours, maxRecordSizePerRun="69Mi").record_budget.limit == 69 * MIB


@pytest.mark.parametrize(("load", "thinned"), [(workload(), False), (sweep(20), True)])
def test_plan_shows_the_budget(tmp_path, load, thinned):
    status = {"allocatable": {"cpu": "16", "memory": "64Gi"}, "conditions": [{"type": "Ready", "status": "True"}]}
    listed = [{"kind": "Node", "metadata": {"name": name, "labels": ALLOWED}, "status": status} for name in "abc"]
    (tmp_path / "nodes.json").write_text(json.dumps({"kind": "List", "items": listed}))
    (tmp_path / "values.yaml").write_text("policy: {}")
    words = ("plan", "-f", "-", "--settings", tmp_path / "values.yaml", "--nodes", tmp_path / "nodes.json")
    manifest = benchmark("b", workloads=[load])
    (line,) = [line for line in succeeding(*words, stdin=manifest).splitlines() if line.startswith("Records:")]
    assert ("32Mi" in line, "thinned" in line) == (True, thinned)
    (plan,) = json.loads(succeeding(*words, "-o", "json", stdin=manifest))
    assert plan["plan"]["recordBudgetBytes"] == 32 * MIB


def test_a_wider_interval_is_the_mean_over_the_time_that_is_known():
    series = OsdSeries(ids=[0, 1], interval_seconds=2, millicores=[[10, 30, 100, 400], [None, 7, None, None]])
    # The last interval has one second.
    assert widened(series, 2, 7) == series.replace(interval_seconds=4, millicores=[[20, 200], [7, None]])


@given(st.dictionaries(st.integers(0, HISTOGRAM_BUCKETS - 1), st.integers(0, MAX_TALLY)))
def test_packing_loses_nothing(histogram):
    assert unpacked(packed(histogram)) == histogram


@pytest.mark.parametrize(
    "text", ["", "é", "AAAA", packed({1: 1})[:-4], packed({HISTOGRAM_BUCKETS: 1}), packed({1: -1})]
)
def test_a_damaged_histogram_is_refused(text):
    body = next(trials_of(planned().points)).to_json()
    body["work"]["histogram"] = text
    with pytest.raises(ValueError, match="histogram"):
        parse_record(json.dumps(body))
