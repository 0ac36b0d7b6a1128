"""Bytes are counted, and so is each operation of a mix. Neither follows from the size in a point's key."""

import json
from datetime import UTC, datetime

import pytest

from cephbench.analysis.findings.inputs import FindingInputs
from cephbench.analysis.findings.observations import ClusterObservations
from cephbench.analysis.measure.window import Window, WindowCounter, merged, total_work
from cephbench.analysis.rows import summarize
from cephbench.analysis.thinning import TrialBudget
from cephbench.conductor.trials.records import with_figures
from cephbench.protocol.findings import Finding
from cephbench.protocol.records import TrialRecord, parse_record
from cephbench.protocol.samples import Counted, Sample
from tests.support.layers import layer_point

SECOND = 10**9
WINDOW, POINT = Window(1, 2), layer_point("rbd", "randMixed")


def counter_of(*sizes_by_second):
    """The first second is the warm-up, and the fourth the drain."""
    counter = WindowCounter(WINDOW)
    for second, sizes in enumerate(sizes_by_second):
        for size in sizes:
            counter.add(second * SECOND, second * SECOND + 1000, size)
    return counter


def client(loop="c", **mix):
    works = {name: counter.work() for name, counter in mix.items()}
    progress = Counted(work=merged(list(works.values())), by_operation=works if len(works) > 1 else {})
    moved = sum(counter.total_bytes for counter in mix.values())
    return Sample(started_at=0, progress=progress, loops=[loop], total_ops=9, total_bytes=moved, cpu_seconds=0)


def record_of(*samples):
    identity = {"point": 0, "key": POINT.key, "repetition": 0, "attempt": 0}
    blank = TrialRecord(at=datetime.now(UTC), measuring_seconds=3, **identity)
    inputs = FindingInputs(POINT, samples, total_work(WINDOW, samples), ClusterObservations(WINDOW.seconds))
    return with_figures(blank, inputs)


@pytest.mark.parametrize(
    ("first", "second", "stored"),
    [([10, 10], [10], {"opBytes": 10}), ([10, 10], [40], {"bytes": [20, 40]}), ([0], [0], {}), ([], [], {})],
)
def test_a_series_of_bytes_is_stored_only_if_it_is_no_multiple_of_the_operations(first, second, stored):
    work = counter_of([7], first, second, [9]).work()
    assert {name: value for name, value in work.to_json().items() if name in ("opBytes", "bytes")} == stored
    assert work.moved == [sum(first), sum(second)]


@pytest.mark.parametrize("budget", [0, 10**6])
def test_operations_of_many_sizes_give_the_rate_that_was_moved(budget):
    record = record_of(client(put=counter_of([1], [100, 300], [5000], [2])), client(put=counter_of([], [600], [])))
    row = summarize(POINT, [parse_record(TrialBudget([POINT], budget).text_of(record))])
    assert (row.ops_per_second, row.bytes_per_second, record.client_bytes) == (2, 3000, 6003)
    assert Finding.SIZE_ROUNDED not in row.findings


def test_each_operation_of_a_mix_is_summed_over_the_clients_that_did_it():
    record = record_of(
        client(randRead=counter_of([], [100], [300]), randWrite=counter_of([], [50], [])),
        client(randRead=counter_of([], [], [600]), seqRead=counter_of([], [0], [20])),
    )
    assert {name: (work.ops, work.moved) for name, work in record.by_operation.items()} == {
        "randRead": ([1, 2], [100, 900]),
        "randWrite": ([1, 0], [50, 0]),
        "seqRead": ([1, 1], [0, 20]),
    }
    row = summarize(POINT, [record])
    assert (row.read.bytes_per_second, row.write.bytes_per_second, row.bytes_per_second) == (510, 25, 535)


def test_a_mix_with_an_operation_that_its_engine_lacks_is_refused():
    record = record_of(client(randRead=counter_of([], [1]), randWrite=counter_of([], [1])))
    with pytest.raises(ValueError, match="the engine rbd does not have"):
        parse_record(record.model_dump_json().replace('"randRead"', '"get"'))


def test_a_row_names_every_loop_that_had_a_part_in_it():
    trials = [record_of(client(loop, put=counter_of([], [1]))) for loop in ("python", "c", "python")]
    assert summarize(POINT, trials).loops == ["c", "python"]


def test_a_record_of_the_first_release_gets_its_size_and_its_mix():
    record = record_of(client(randRead=counter_of([], [8], [8]), randWrite=counter_of([], [8], []))).replace(loops=None)
    old = record.to_json()
    mix = old.pop("byOperation")
    old |= {"version": 1, "opBytes": 8, "reads": mix["randRead"], "writes": mix["randWrite"]}
    for name in ("work", "reads", "writes"):
        del old[name]["opBytes"]
    assert parse_record(json.dumps(old)) == record.replace(version=1)
