import pytest

from cephbench.analysis.measure.live import Underway
from cephbench.analysis.measure.window import Window, WindowCounter
from cephbench.protocol.samples import ProgressSample

TRIAL = Underway(point=3, clients=["a", "b"], starts_at=100, window=Window(102, 60))


def steady(rate, latency, *moments):
    return [
        ProgressSample(
            at=at,
            ops=round(rate * (at - 100)),
            latency_seconds=rate * (at - 100) * latency,
            bytes=round(rate * (at - 100)) * rate,
        )
        for at in moments
    ]


def test_clients_that_report_at_different_moments_are_summed_over_the_same_span():
    reading = TRIAL.reading([steady(100, 0.01, 104, 106, 108), steady(300, 0.03, 103, 105, 107)], now=108)
    assert (reading.point, reading.stage, reading.ops_per_second) == (3, "window", 400)
    assert reading.bytes_per_second == 100 * 100 + 300 * 300
    assert reading.mean_latency_seconds == pytest.approx(0.025)


@pytest.mark.parametrize("behind", [[], steady(300, 0.03, 102, 104)])
def test_a_client_that_is_behind_leaves_no_figure_rather_than_a_part(behind):
    assert TRIAL.reading([steady(100, 0.01, 106, 108, 110), behind], now=110) is None


def test_the_first_mark_is_enough_and_is_called_warmup():
    reading = TRIAL.reading([steady(100, 0.01, 102)] * 2, now=102)
    assert (reading.stage, reading.ops_per_second) == ("warmup", 200)


def test_a_stall_is_a_rate_of_zero_with_no_latency():
    stalled = [ProgressSample(at=at, ops=500, latency_seconds=5) for at in (104, 106)]
    reading = TRIAL.reading([stalled, stalled], now=106)
    assert (reading.ops_per_second, reading.mean_latency_seconds) == (0, None)


def test_the_drain_is_left_out():
    marks = [*steady(100, 0.01, 159, 161), ProgressSample(at=163, ops=6200, latency_seconds=62)]
    assert TRIAL.reading([marks, marks], now=163).ops_per_second == 200


def test_a_counters_totals_include_the_warmup_and_its_work_does_not():
    counter = WindowCounter(Window(2, 10))
    counter.add(0, 10**9, 5)
    counter.add(10**9, 3 * 10**9, 7)
    assert counter.mark(4) == ProgressSample(at=4, ops=2, latency_seconds=3, bytes=12)
    assert (sum(counter.work().ops), sum(counter.work().moved)) == (1, 7)
