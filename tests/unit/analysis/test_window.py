from datetime import UTC, datetime
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cephbench.analysis.findings.inputs import FindingInputs
from cephbench.analysis.findings.load_rules import findings, missed_seconds
from cephbench.analysis.findings.observations import ClusterObservations
from cephbench.analysis.measure.window import Window, WindowCounter, shared_window, total_work
from cephbench.protocol.findings import Finding
from cephbench.protocol.records import TrialRecord, parse_record
from cephbench.protocol.samples import (
    HISTOGRAM_BUCKETS,
    MAX_INTERVALS,
    Counted,
    DeviceWrites,
    Logged,
    ProgressSample,
    Sample,
    Served,
    Work,
)
from tests.support.ceph_run import point

SECOND = 10**9
WINDOW = Window(10, 4)


def sample(progress, **changes):
    return Sample(
        progress=progress,
        **{"started_at": 9, "loops": ["c"], "total_ops": 100, "total_bytes": 409600, "cpu_seconds": 0} | changes,
    )


def counted(operations, window=WINDOW, **changes):
    counter = WindowCounter(window)
    for began, ended in operations:
        counter.add(began, ended, 4096)
    return sample(Counted(work=counter.work()), **changes)


def logged(start, seconds, rate, op_bytes=4096):
    marks = [ProgressSample(at=start + n, ops=n * rate, latency_seconds=n * 2.0) for n in range(seconds + 1)]
    return sample(Logged(totals=marks, op_bytes=op_bytes))


def back_to_back(*moments):
    return [(round(began * SECOND), round(ended * SECOND)) for began, ended in pairwise(moments)]


operations = st.lists(st.tuples(st.integers(0, 20 * SECOND), st.integers(1, 6 * SECOND)), max_size=60)


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(operations, min_size=1, max_size=3), st.integers(1, 32))
def test_the_window_holds_exactly_what_ended_inside_it(clients, quarters):
    window = Window(10, quarters / 4)
    opens, closes = 10 * SECOND, 10 * SECOND + quarters * SECOND // 4
    spans = [[(began, began + latency) for began, latency in client] for client in clients]
    work = total_work(window, [counted(client, window) for client in spans])

    everything = [span for client in spans for span in client]
    inside = [ended - began for began, ended in everything if opens <= ended < closes]
    overlap = sum(max(min(ended, closes) - max(began, opens), 0) for began, ended in everything)
    assert sum(work.ops) == sum(work.histogram.values()) == len(inside)
    assert sum(work.latency_seconds) == pytest.approx(sum(inside) / SECOND, abs=1e-5)
    assert work.busy_seconds == pytest.approx(overlap / SECOND)
    assert work.max_latency_seconds == (max(inside) / SECOND if inside else None)


def test_a_stalled_second_stays_in_the_window():
    work = total_work(WINDOW, [counted(back_to_back(9.5, 10.5, 12.5, 13.5, 14.5))])
    assert (work.ops, work.seconds) == ([1, 0, 1, 1], 4)


def test_tools_share_only_the_time_in_which_all_ran():
    samples = [logged(9.25, 8, 100), logged(10.5, 2, 200)]
    window = shared_window(WINDOW, samples)
    work = total_work(window, samples)
    assert window == Window(10.5, 2)
    assert (work.ops, work.histogram) == ([300, 300], None)
    assert work.busy_seconds == pytest.approx(8)


@pytest.mark.parametrize("early", [logged(9, 1, 100), sample(Logged(totals=[], op_bytes=4096))])
def test_a_tool_that_ended_in_the_warm_up_leaves_no_window(early):
    assert shared_window(WINDOW, [logged(9, 8, 100), early]) is None


def test_only_a_start_well_inside_the_window_misses_it():
    assert missed_seconds(WINDOW, counted([], started_at=10.01)) is None
    assert missed_seconds(WINDOW, counted([], started_at=10.5)) == 0.5


STEADY = back_to_back(*(9 + n / 10 for n in range(60)))


@pytest.mark.parametrize(
    ("second_client", "facts", "raised"),
    [
        (counted(STEADY), {}, []),
        (counted(STEADY), {"served": Served(ops=None)}, []),
        (counted(STEADY), {"served": Served(ops=195)}, [Finding.COUNTER_MISMATCH]),
        (counted(STEADY), {"served": Served(ops=205)}, [Finding.OTHER_TRAFFIC]),
        (counted(STEADY), {"started_warm": True}, [Finding.CACHE_NOT_DROPPED]),
        (counted(STEADY, failed_ops=1), {}, [Finding.IO_ERRORS]),
        (counted(STEADY, mismatches=1), {}, [Finding.VERIFY_MISMATCH]),
        (counted(STEADY, started_at=9.1), {}, [Finding.LATE_START]),
        (counted(STEADY[::2]), {}, [Finding.DEPTH_NOT_REACHED]),
    ],
)
def test_each_finding_has_its_cause(second_client, facts, raised):
    samples = [counted(STEADY), second_client]
    asked = point("seqRead", concurrency=1, duration_seconds=4)
    facts = {"served": Served(ops=200), "started_warm": False} | facts
    assert (
        list(
            findings(
                FindingInputs(asked, samples, total_work(WINDOW, samples), ClusterObservations(WINDOW.seconds), **facts)
            )
        )
        == raised
    )


@pytest.mark.parametrize(("size", "said"), [(4096, None), (8192, "Operations had 8192 bytes, not 4096.")])
def test_a_tool_that_rounded_its_size_is_found_out(size, said):
    samples = [logged(9, 8, 100, size)]
    trial = FindingInputs(point(), samples, total_work(WINDOW, samples), ClusterObservations(WINDOW.seconds))
    assert (findings(trial).get(Finding.SIZE_ROUNDED), trial.work.bytes_per_second) == (said, 100 * size)


def test_a_rounded_size_is_named_though_nothing_ended_or_only_one_client_rounded():
    samples = [logged(9, 8, 0, 4096), logged(9, 8, 0, 8192)]
    trial = FindingInputs(point(), samples, total_work(WINDOW, samples), ClusterObservations(WINDOW.seconds))
    assert findings(trial)[Finding.SIZE_ROUNDED] == "Operations had 8192 bytes, not 4096."


def test_a_day_of_a_thousand_fast_clients_fits_a_record():
    window = Window(0, 86400)
    assert window.intervals == MAX_INTERVALS
    large = [10**15] * MAX_INTERVALS
    work = Work(
        seconds=window.seconds,
        interval_seconds=window.interval_seconds,
        ops=large,
        latency_seconds=[123456789.123456] * MAX_INTERVALS,
        busy_seconds=1e11,
        histogram=dict.fromkeys(range(HISTOGRAM_BUCKETS), 10**12),
    )
    writes = DeviceWrites(device_bytes=1, client_bytes=1, device_bytes_series=large)
    record = TrialRecord(
        at=datetime.now(UTC),
        point=0,
        key=point().key,
        repetition=0,
        attempt=0,
        measuring_seconds=86400,
        work=work,
        device_writes=writes,
    )
    assert parse_record(record.model_dump_json()) == record
