"""A conductor runs beside the user's load, so the operator believes nothing about its records."""

import copy
import json
from datetime import UTC, datetime

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from cephbench.analysis.ceilings import ceiling
from cephbench.api.baseline import DeviceResult
from cephbench.api.status.benchmark import MAX_RESULT_BYTES, BenchmarkStatus
from cephbench.controller.decide.benchmark import status
from cephbench.controller.decide.snapshot import Snapshot
from cephbench.controller.decide.state import Ledger, RunState
from cephbench.controller.metrics import gauge
from cephbench.controller.metrics.series import benchmarks
from cephbench.plan.baseline import baseline_plan
from cephbench.protocol.findings import MAX_EVIDENCE_LENGTH, Finding
from cephbench.protocol.records import BaselineRecord
from cephbench.results.record_log import RecordLog
from tests.support import specs
from tests.support.stand_in import whole_run

NOW = datetime(2026, 1, 1, tzinfo=UTC)
FIELDS = {"baseline": {}, "workloads": [specs.workload(repetitions=2)]}
PLAN = specs.planned(FIELDS, policy={"privileged": True})
_TEST = {"operation": "seqWrite", "block_size_bytes": 4 << 20, "concurrency": 1, "ops_per_second": 1}
_DISKS = [DeviceResult(scope="Cluster", use="data", bytes_per_second=10**9, **_TEST)]
_BASELINE = BaselineRecord(at=NOW, devices=_DISKS, ceilings={0: ceiling(baseline_plan(PLAN), 0, _DISKS, [])}, last=True)
_COST = {"userCores": 1, "systemCores": 1, "cpuMicrosecondsPerOp": 1, "rxBytesPerSecond": 1}
RECORDS = [record.to_json() for record in (_BASELINE, *whole_run(PLAN.points))]
RECORDS[1]["pools"] = [
    {
        "name": "p",
        "size": 3,
        "failureDomain": "host",
        "pgs": 8,
        "usableRatio": 0.3,
        "mostOnOneHost": 1,
        "survivesHosts": 2,
    }
]
RECORDS[1] |= {
    "hosts": {"n0": {"kernel": "k", "devices": ["d"]}},
    "provenance": {"tools": {"t": "1"}, "options": {"osd": {"o": "1"}}},
}
RECORDS[2] |= {
    "byOperation": {"randRead": RECORDS[2]["work"] | {"bytes": [1]}},
    "writes": RECORDS[2]["work"],
    "loops": ["c"],
    "files": {"fileBytes": 1, "seconds": 1, "squaredSeconds": 1, "maxSeconds": 1, "histogram": {"5": 3}},
    "usage": {"osd": _COST, "client": _COST, "mds": {"caps": 1}},
    "slowestOsds": [{"id": 1, "latencyMicroseconds": 1, "ratioToPeers": 5}],
    "harm": {"osds": [1], "recoverySeconds": 1},
    "clientOps": 1,
    "osdOps": 1,
    "opBytes": 1,
    "startSkewSeconds": 0,
    "dataSetBytes": 1,
}
ODD = [
    0,
    -1,
    1e-300,
    1e12,
    1e308,
    2**62,
    2**70,
    "",
    "\0",
    "x" * 100_000,
    None,
    [],
    [0],
    [2**62] * 9,
    {},
    {"0": 0},
    {"x" * 100_000: "1"},
    True,
]


def places(value, path=()):
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield (*path, key)
        yield from places(inner, (*path, key))


def shown(texts, plan=PLAN):
    log = RecordLog(plan.points)
    for text in texts:
        if log.is_open:
            log.add(text)
    body = specs.merged(specs.benchmark("test", **FIELDS), {"metadata": {"generation": 1}})
    state = RunState(plan=plan, step="Measure", admitted_at=NOW, stepped_at=NOW)
    return log, status.of_run(
        Snapshot(specs.OWNER, NOW, body, specs.settings(), b"", state, Ledger(), log=log), state, None
    )


def assert_harmless(changes):
    """The status can still be stored, read back and scraped, or the run would never get to its teardown."""
    records = copy.deepcopy(RECORDS)
    for path, value in changes:
        parent = records
        for step in path[:-1]:
            parent = parent[step]
        parent[path[-1]] = value
    _, made = shown(map(json.dumps, records))
    text = json.dumps(made.to_json(), allow_nan=False)
    whole = []
    json.loads(text, parse_int=whole.append)
    stored = json.loads(text)
    assert all(abs(int(digits)) < 2**63 for digits in whole), changes
    assert len(text) < 50_000, str(changes)[:200]
    BenchmarkStatus.model_validate(stored)
    metadata = {"namespace": "n", "name": "b", "creationTimestamp": NOW.isoformat()}
    assert list(gauge.render(benchmarks.samples({"metadata": metadata, "spec": {}, "status": stored})))


def test_the_records_here_are_sound():
    log, made = shown(map(json.dumps, RECORDS))
    assert log.is_complete
    assert made.results[0].efficiency


@pytest.mark.thorough
def test_any_one_value_may_be_anything():
    for path in places(RECORDS[:3]):
        for value in ODD:
            assert_harmless([(path, value)])


NUMBERS = [
    path for path in places(RECORDS) if not any(other[: len(path)] == path != other for other in places(RECORDS))
]


@settings(max_examples=100, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.tuples(st.sampled_from(NUMBERS), st.sampled_from([1e-3, *ODD])), max_size=4))
def test_extremes_together(changes):
    assert_harmless(changes)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.text() | st.sampled_from(["[" * 100_000, "{}", "1" * 800_000]))
def test_what_is_no_record_ends_the_log(text):
    log, _ = shown([text, *map(json.dumps, RECORDS)])
    assert (log.count, bool(log.problem)) == (0, True)


def test_rows_that_would_not_fit_are_left_to_the_records():
    plan = specs.planned(
        {
            "workloads": [
                specs.workload(
                    concurrency=list(range(1, 21)),
                    rados={"objectSizes": [512 * n for n in range(1, 11)]},
                    repetitions=1,
                )
            ]
        }
    )
    wordy = {"findings": list(Finding), "evidence": dict.fromkeys(Finding, "x" * MAX_EVIDENCE_LENGTH)}
    _, made = shown(
        [
            (each.replace(**wordy) if each.kind == "trial" else each).model_dump_json()
            for each in whole_run(plan.points)
        ],
        plan,
    )
    assert len(made.results) + made.results_omitted == 200
    assert MAX_RESULT_BYTES / 2 < len(made.model_dump_json(exclude_none=True)) < MAX_RESULT_BYTES * 1.05
