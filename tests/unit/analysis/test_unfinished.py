"""Operations that outlast a window, as each engine's counting sees them."""

from collections import Counter
from datetime import UTC, datetime

import pytest

from cephbench.agent.engines.base import LoadSchedule
from cephbench.agent.engines.cephfs.streams import StreamTally
from cephbench.analysis.measure.window import Window, total_work
from cephbench.analysis.parsers.fio import FioSeries, FioTotals
from cephbench.analysis.parsers.rados_bench import BenchOutput
from cephbench.analysis.rows import summarize
from cephbench.protocol.records import TrialRecord
from cephbench.protocol.samples import Logged, ProgressSample, Sample
from tests.support.ceph_run import point

MS, S = 10**6, 10**9
WINDOW = Window(10, 4)


def row_of(work, **more):
    identity = {"at": datetime.now(UTC), "point": 0, "key": point().key, "repetition": 0, "attempt": 0}
    return summarize(point(), [TrialRecord(**identity, measuring_seconds=4, work=work, **more)])


def schedule():
    return LoadSchedule(0, WINDOW, clock_offset=0)


def totals(*latencies):
    return FioTotals(Counter(latencies), sum(latencies), max(latencies))


@pytest.mark.parametrize(("began", "slowest"), [(11, 60), (2, 69), (14.5, 0.01)])
def test_a_closed_loop_keeps_what_was_in_flight_at_the_close(began, slowest):
    counter = schedule().counter()
    for number in range(400):
        counter.add(10 * S + (number - 1) * 10 * MS, 10 * S + number * 10 * MS, 4096)
    counter.add(round(began * S), 71 * S, 4096)
    row = row_of(counter.work())
    assert (row.ops_per_second, row.latency_microseconds.max) == (100, slowest * 10**6)


def test_fio_keeps_a_stall_that_delayed_its_last_report_and_what_it_drained():
    series = FioSeries(WINDOW, FioTotals(), depth=2)
    series.add(3, totals(MS, MS, 8 * S), late_seconds=7)
    assert row_of(series.work()).latency_microseconds.max == 8 * 10**6
    series.drain(totals(MS, MS, 8 * S, 9 * S))
    row = row_of(series.work())
    assert (row.ops_per_second, row.latency_microseconds.max) == (0.5, 9 * 10**6)


@pytest.mark.parametrize(
    ("late", "ops", "slowest"), [(2.5, [0, 0, 1, 1], 9 * S), (0.5, [0, 0, 0, 1], 9 * S), (0.01, [0, 0, 0, 1], MS)]
)
def test_fio_keeps_a_stall_that_delayed_its_opening_report(late, ops, slowest):
    series = FioSeries(WINDOW, totals(MS), depth=2)
    series.open(totals(MS, MS, 9 * S), late)
    series.add(3, totals(MS, MS, 9 * S, MS))
    assert (series.work().ops, row_of(series.work()).latency_microseconds.max) == (ops, slowest // 1000)


def test_rados_bench_has_all_that_ended_after_the_opening_in_its_mean_and_nothing_more():
    output = BenchOutput()
    output.read("Average Latency(s):     0.0375\n")
    marks = [ProgressSample(at=9 + n, ops=100 * n, latency_seconds=n) for n in range(6)]
    log = Logged(
        totals=marks, final=ProgressSample(at=23, ops=600, latency_seconds=600 * output.mean_latency), op_bytes=4096
    )
    sample = Sample(
        started_at=9, progress=log, loops=["radosBench"], total_ops=600, total_bytes=600 * 4096, cpu_seconds=0
    )
    row = row_of(total_work(WINDOW, [sample]))
    assert (row.ops_per_second, row.latency_microseconds.to_json()) == (100, {"mean": 43_000})


def test_a_written_block_is_not_lost_by_being_spread_out_of_the_window():
    before, after = StreamTally(schedule(), 0, 4096), StreamTally(schedule(), 0, 4096)
    before.flushed([9 * S, *[MS] * 9], 0, since=2 * S, until=11 * S)
    after.flushed([MS, MS, 5 * S], 0, since=10 * S, until=20 * S)
    assert [row_of(each.counter.work()).latency_microseconds.max for each in (before, after)] == [9 * 10**6, 5 * 10**6]


def test_a_file_that_is_open_at_the_close_counts_only_if_it_is_overdue():
    tally = StreamTally(schedule(), 2**20, 4096)
    tally.done(10 * S, 11 * S)
    for opened, left in [(10, 11), (11, 12), (13.9, 14.1), (13, 22)]:
        tally.left_file(round(opened * S), round(left * S))
    files = row_of(tally.counter.work(), files=tally.files.times()).files
    assert (files.count, files.seconds.max, files.seconds.mean) == (2, 9, pytest.approx(11 / 3))
