import json
from collections import Counter
from dataclasses import replace

import pytest

from cephbench.analysis.measure import histogram
from cephbench.analysis.measure.window import Window
from cephbench.analysis.parsers.fio import FioOutput, FioSeries, FioTotals

MS, S = 10**6, 10**9


def printed(error=0, **latency):
    side = {"io_bytes": 8192, "lat_ns": {"N": 2, "mean": 1500.0, "max": 2000, "bins": {"1000": 1, "2000": 1}} | latency}
    return json.dumps({"jobs": [{"error": error, "read": side, "write": side, "sync": side}]}, indent=2)


def reports(text):
    output = FioOutput()
    return [report for line in text.splitlines() if (report := output.read(line))], list(output.messages)


def totals(*latencies):
    return FioTotals(Counter(min(each, 17 * S + 112 * MS) for each in latencies), sum(latencies), max(latencies))


def test_text_around_the_reports_is_passed_over_and_an_error_is_kept():
    (good, bad), said = reports(f"note: {{odd}}\n{printed()}\nfio: io_u error on file x\n{printed(error=5)}")
    assert (good.ops, good.reads.latency, good.error, bad.error) == (4, 3000, None, "error EIO")
    assert said == ["note: {odd}", "fio: io_u error on file x"]


@pytest.mark.parametrize("text", ["{\n  nonsense\n}", '{\n"jobs": []\n}', printed(bins={})])
def test_a_report_that_cannot_be_read_is_an_error(text):
    ((report,), _) = reports(text)
    assert "cannot be read" in report.error


def test_the_warm_up_is_in_neither_histogram_nor_maximum():
    series = FioSeries(Window(0, 2), totals(9 * S), depth=1)
    series.add(0, totals(9 * S, MS, MS))
    series.add(1, totals(9 * S, MS, MS, 2 * MS))
    work = series.work()
    assert (work.ops, work.latency_seconds, work.max_latency_seconds) == ([2, 1], [0.002, 0.002], 0.002)
    assert work.histogram == {histogram.bucket_of(MS): 2, histogram.bucket_of(2 * MS): 1}


def test_each_interval_of_a_mix_of_sizes_has_the_bytes_that_fio_counted_in_it():
    series = FioSeries(Window(0, 3), replace(totals(MS), bytes=7), depth=1)
    for interval, (ops, moved) in enumerate([(3, 1007), (3, 1007), (5, 1207)]):
        series.add(interval, replace(totals(*[MS] * ops), bytes=moved))
    series.drain(replace(totals(*[MS] * 6), bytes=10**6))
    work = series.work(one_size=False)
    assert (work.ops, work.moved) == ([2, 0, 2], [1000, 0, 200])


def test_operations_that_waited_out_a_stall_count_where_they_ended_and_keep_their_length():
    series, after = FioSeries(Window(0, 40), FioTotals(), depth=2), totals(MS, MS, MS, 30 * S, 30 * S)
    for interval in range(30):
        series.add(interval, after, late_seconds=29.5 - interval)
    work = series.work()
    assert work.ops == [3, *[0] * 29, 2, *[0] * 9]
    assert work.histogram[histogram.bucket_of(30 * S)] == 2
    assert work.latency_seconds[0] == pytest.approx(0.003)
