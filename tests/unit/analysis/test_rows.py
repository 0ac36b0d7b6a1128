import json
from datetime import UTC, datetime

import pytest

from cephbench.analysis.measure.histogram import bucket_of
from cephbench.analysis.rows import median_interval, summarize
from cephbench.protocol.findings import Finding
from cephbench.protocol.records import TrialRecord, parse_record
from cephbench.protocol.samples import MAX_TALLY, Work
from tests.support.ceph_run import point

POINT = point(repetitions=3)


def trial(ops=None, milliseconds=1, **changes):
    work = None
    if ops is not None:
        work = Work(
            seconds=2,
            interval_seconds=1,
            ops=[ops, 0],
            op_bytes=4096,
            latency_seconds=[ops * milliseconds / 1e3, 0],
            busy_seconds=16,
            histogram={bucket_of(milliseconds * 10**6): ops},
            max_latency_seconds=milliseconds / 1e3,
        )
    identity = {"point": 0, "key": POINT.key, "repetition": 0, "attempt": 0}
    return TrialRecord(at=datetime.now(UTC), measuring_seconds=2, work=work, **identity, **changes)


def test_rates_are_medians_and_latencies_are_merged():
    row = summarize(POINT, [trial(200), trial(20, 100), trial(400, client_ops=100, osd_ops=99)])
    assert (row.ops_per_second, row.bytes_per_second, row.counter_ratio) == (100, 409600, 0.99)
    assert (row.spread.low, row.spread.high, row.spread.confidence) == (40960, 819200, 0.75)
    latency = row.latency_microseconds
    assert latency.mean == round((600 * 1000 + 20 * 100_000) / 620)
    assert (latency.p50, latency.p99) == pytest.approx((1000, 100_000), rel=0.01)
    assert (latency.p999, latency.max) == (None, 100_000)


def test_a_void_attempt_enters_no_figure():
    row = summarize(POINT, [trial(2, void_reason="lost", findings=[Finding.IO_ERRORS]), trial(200)])
    assert (row.ops_per_second, row.trials, row.void_trials, row.valid, row.spread) == (100, 1, 1, True, None)


@pytest.mark.parametrize("only", [trial(void_reason="lost"), trial(0), trial()])
def test_nothing_measured_is_absent_and_not_valid(only):
    row = summarize(POINT, [only])
    assert (row.valid, row.bytes_per_second, row.latency_microseconds) == (False, None, None)


@pytest.mark.parametrize("finding", Finding)
def test_a_finding_reaches_the_row(finding):
    row = summarize(POINT, [trial(2000), trial(2000, findings=[finding])])
    assert (row.findings, row.valid) == ([finding.value], not finding.voids_row)


@pytest.mark.parametrize(
    ("count", "ends", "confidence"), [(2, (1, 2), 0.5), (6, (1, 6), 0.9688), (9, (2, 8), 0.9609), (20, (6, 15), 0.9586)]
)
def test_the_interval_is_the_sign_tests(count, ends, confidence):
    spread = median_interval(range(1, count + 1))
    assert ((spread.low, spread.high), spread.confidence) == (ends, confidence)


@pytest.mark.parametrize("damage", [{"seconds": 0}, {"ops": [-1]}, {"histogram": {"999999": 1}}, {"ops": [1] * 4000}])
def test_a_record_out_of_bounds_is_refused(damage):
    record = trial(200).to_json()
    record["work"] |= damage
    with pytest.raises(ValueError, match="validation error"):
        parse_record(json.dumps(record))


def test_the_largest_record_gives_integers_that_fit_a_status():
    record = trial(200).to_json()
    record["work"] |= {"seconds": 1e-3, "opBytes": MAX_TALLY, "ops": [MAX_TALLY] * 3600}
    assert summarize(POINT, [parse_record(json.dumps(record))]).bytes_per_second < 2**63


def test_a_ready_record_too_large_for_a_status_is_refused():
    ready = {"kind": "ready", "at": "2026-01-01T00:00:00Z", "fsid": "", "cephVersion": "", "objectStore": None}
    ready |= {"osds": 1, "pools": []}
    assert parse_record(json.dumps(ready)).fits
    options = {kind: {f"option{number}": "x" * 300 for number in range(200)} for kind in "abcd"}
    with pytest.raises(ValueError, match="at most 204800 bytes"):
        parse_record(json.dumps(ready | {"provenance": {"options": options}}))
    with pytest.raises(ValueError, match="at most 300 characters"):
        parse_record(json.dumps(ready | {"provenance": {"tools": {"x" * 301: "1"}}}))
