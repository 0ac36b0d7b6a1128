import time

from cephbench.agent.engines.base import LoadSchedule
from cephbench.agent.roles.client_usage import watching
from cephbench.analysis.measure.counter_series import cores, within
from cephbench.analysis.measure.window import Window


def test_a_clients_cost_survives_a_last_reading_that_comes_too_late():
    now = time.monotonic()
    with watching(LoadSchedule(now, Window(now + 0.1, 0.4), 0)) as watched:
        first, spare, last = watched.result().process.readings
    assert spare.at >= 0.2
    # Whatever this machine's load did to the other two.
    readings = [first.replace(at=0), spare.replace(at=0.26), last.replace(at=0.9)]
    assert cores(within(readings, 0, 0.4)) is not None


def test_a_load_that_ends_before_its_window_has_no_cost():
    now = time.monotonic()
    with watching(LoadSchedule(now, Window(now, 600), 0)) as watched:
        pass
    assert watched.result() is None
