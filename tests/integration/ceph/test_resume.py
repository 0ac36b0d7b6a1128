"""A conductor takes over from one that was lost."""

import asyncio
import os
import random
import signal
import time
from datetime import UTC, datetime, timedelta

import pytest

from cephbench.api.spec.conditions import Fault
from cephbench.conductor.ceph.health import troubles
from cephbench.conductor.runtime.waiting import Wait
from cephbench.conductor.setup.cleanup import clean_up
from cephbench.conductor.setup.prepare import prepare_cluster
from cephbench.protocol.measurement import Limits
from cephbench.protocol.records import STOP_REQUEST, ReadyRecord
from cephbench.results.record_log import RecordLog
from cephbench.scheduling.trials import TrialHistory, next_trial, trial_order
from tests.support.ceph import wait_until
from tests.support.ceph_run import KIB, MIB, R2, conduct, measurement, objects_in, point
from tests.support.layers import established, layer_point, needs_fuse, served_by

SLOW = Fault(name="sick", slow_osd={"delay": "50ms"})
RECOVERING = Fault(name="recovering", osd_down={"recover": True})
BRIEF = {"clients": 1, "verify": True, "data_set_bytes": MIB, "duration_seconds": 1}
LOAD, FILL, FAULT = "Starting point", "Filling pool", "Injecting fault"


def assert_as_if_undisturbed(run):
    """Each trial came once and in its turn, and the operator accepts the records."""
    rows, log, history = run.succeed(), RecordLog(run.plan.points), TrialHistory(run.plan.points)
    for record in run.records():
        log.take(record)
    assert log.is_complete, log.problem
    assert sum(isinstance(record, ReadyRecord) for record in run.records()) == 1
    for trial in run.trials():
        if not trial.key.beside:
            due = next_trial(run.plan, history)
            assert (trial.point, trial.repetition, trial.attempt) == (due.point, due.repetition, 0)
        history.add(trial)
    for row, planned in zip(rows, run.plan.points, strict=True):
        assert (row.valid, row.trials, row.void_trials, row.errors) == (True, planned.repetitions, None, 0), row
    return rows


def namespaces(ceph, run):
    return {namespace for namespace, _ in objects_in(ceph, f"cephbench-{run.plan.run_id}.0")}


def osd_map(ceph, run):
    dump = ceph.ceph("osd", "dump")
    pool = next(pool["pool"] for pool in dump["pools"] if pool["pool_name"] == f"cephbench-{run.plan.run_id}.0")
    upmaps = [upmap for upmap in dump["pg_upmap_items"] if upmap["pgid"].startswith(f"{pool}.")]
    return pool, upmaps, [(osd["up"], osd["in"], sorted(osd["state"])) for osd in dump["osds"]]


def test_a_successor_keeps_the_trials_and_writes_the_data_anew(start, ceph):
    run = start(measurement(point("seqRead", 64 * KIB, repetitions=2, **BRIEF)))
    run.await_load(2, seconds_in=0)
    first, before = run.trials()[0], namespaces(ceph, run)
    run.replace_conductor()
    (row,) = assert_as_if_undisturbed(run)
    assert run.trials()[0] == first
    assert row.counter_ratio == pytest.approx(1, abs=0.02)
    assert len(after := namespaces(ceph, run)) == 1
    assert not before & after

    count = len(run.records())
    run.start_successor()
    assert (run.conductor.wait(timeout=60), len(run.records())) == (0, count)


@pytest.mark.thorough
def test_ten_kills_change_no_row_and_leave_no_fault(start, ceph):
    points = [
        point("seqRead", 64 * KIB, **BRIEF | {"data_set_bytes": 16 * MIB, "repetitions": 2}),
        point("write", 16 * KIB, fault=SLOW, **BRIEF),
        point("randRead", 16 * KIB, fault=RECOVERING, **BRIEF),
        point("write", 64 * KIB, fill_percent=15, repetitions=2, clients=1),
    ]
    run, chance, before = start(measurement(*points)), random.Random(5), None
    order = trial_order(points, [1] * len(points), run.plan.seed)
    faults = [f"{FAULT} {points[index].fault.name}" for index, _ in order if points[index].fault]
    # None is a moment of the takeover itself.
    for moment in ["Creating pool", FILL, FILL, *faults, None, "scratch1000000", "of ballast", LOAD, "repetition 1"]:
        if moment:
            run.await_line(moment)
        else:
            time.sleep(chance.uniform(2, 5))
        if moment == FILL:
            before = before or osd_map(ceph, run)
        time.sleep(chance.uniform(0, 0.3) + 0.6 * (moment in faults))
        run.replace_conductor()

    rows = assert_as_if_undisturbed(run)

    assert run.term == 10
    assert osd_map(ceph, run) == before
    option = "osd_debug_inject_dispatch_delay_probability"
    assert {float(ceph.ceph("tell", f"osd.{osd}", "config", "get", option)[option]) for osd in range(3)} == {0}
    assert rows[3].filled_percent == pytest.approx(15, abs=3)
    assert len({trial.data_set_bytes for trial in run.trials() if trial.point == 3}) == 1
    assert len(namespaces(ceph, run)) <= 1, "only the last trial's client has objects"


@pytest.mark.thorough
def test_a_conductor_that_only_seemed_dead_changes_nothing_when_it_wakes(start, ceph):
    late = Fault(name="late", osd_down={}, after="2s")
    points = (
        point(fault=late, **BRIEF | {"duration_seconds": 4}),
        point(fill_percent=0, **BRIEF | {"duration_seconds": 4}),
    )
    run = start(measurement(*points))
    run.await_load(seconds_in=0)
    old = run.conductor
    old.send_signal(signal.SIGSTOP)
    run.agents[0].kill()
    run.start_successor(elsewhere=True)
    run.start_agent(0)
    run.await_line(f"{LOAD} 1")
    epoch = ceph.ceph("osd", "stat")["epoch"]
    old.send_signal(signal.SIGCONT)
    assert old.wait(timeout=30) == os.EX_TEMPFAIL
    assert_as_if_undisturbed(run)
    assert ceph.ceph("osd", "stat")["epoch"] == epoch


@pytest.mark.thorough
def test_the_record_of_a_load_alongside_is_not_lost_between_the_two(start):
    common = BRIEF | {"repetitions": 2}
    run = start(measurement(point(alongside=1, **common), point("randRead", beside="w", workload="b", **common)))
    run.await_load(2, seconds_in=0)
    forget_from(run, lost := run.trials()[1])
    run.start_successor()
    assert_as_if_undisturbed(run)
    assert run.trials()[1].work == lost.work


def forget_from(run, record):
    """As if the conductor had been killed while this record and those after it waited for the API server."""
    run.conductor.kill()
    run.conductor.wait()
    for path in sorted(run.folder.glob("records/record-*"))[run.records().index(record) :]:
        path.unlink()


@pytest.mark.thorough
def test_a_trial_that_is_repeated_does_not_get_the_ballast_of_a_later_level(start):
    run = start(measurement(*(point(fill_percent=level, clients=1) for level in (10, 25))))
    run.await_line(f"{LOAD} 1")
    forget_from(run, run.trials()[0])
    run.start_successor()
    assert [row.filled_percent for row in assert_as_if_undisturbed(run)] == pytest.approx([10, 25], abs=3)


@pytest.mark.thorough
def test_a_successor_that_is_asked_to_stop_lifts_the_fault_first(start, ceph):
    run = start(measurement(point(fault=Fault(name="down", osd_down={}), **BRIEF | {"duration_seconds": 60})))
    run.await_line(FAULT)
    wait_until(lambda: ceph.ceph("osd", "stat")["num_up_osds"] == 2, "the OSD to be down")
    run.conductor.kill()
    run.conductor.wait()
    (run.folder / "records" / STOP_REQUEST).touch()
    run.start_successor()
    assert (run.outcome().failure, run.trials()) == ("Stopped", [])
    assert osd_map(ceph, run)[2] == [(1, 1, ["exists", "up"])] * 3


@pytest.mark.thorough
def test_a_knee_is_searched_once(start):
    searching = point(clients=1, concurrency=None, most_concurrency=2, repetitions=2, duration_seconds=2)
    run = start(measurement(searching))
    run.await_line("repetition 1")
    loads = run.log().count(LOAD)
    run.replace_conductor()
    assert_as_if_undisturbed(run)
    assert run.log().count(LOAD) == loads + 1
    assert run.trials()[0].knee == run.trials()[1].knee


@pytest.mark.thorough
def test_an_existing_cluster_is_left_as_it_was_and_its_time_limit_runs_on(ceph, tmp_path):
    def state():
        users = [user["entity"] for user in ceph.ceph("auth", "ls")["auth_dump"]]
        found = [*users, *ceph.ceph("osd", "pool", "ls"), *ceph.ceph("osd", "crush", "rule", "ls")]
        return [name for name in [*found, *ceph.ceph("config-key", "ls")] if plan.run_id in name]

    plan = measurement(
        point("seqRead", 64 * KIB, repetitions=3, **BRIEF), cluster=None, limits=Limits(max_duration="1h")
    )
    with conduct(tmp_path, ceph.conf, plan, clean_up=False) as run:
        run.await_line("Creating pool")
        time.sleep(1)
        run.replace_conductor()
        # One that is killed leaves the clients' user, and one that is stopped removes it.
        run.await_line(LOAD)
        run.replace_conductor()
        run.await_line("repetition 1")
        run.conductor.terminate()
        run.conductor.wait()
        run.start_successor()
        run.await_line("repetition 2")
        run.replace_conductor("--began-at", (datetime.now(UTC) - timedelta(hours=1)).isoformat())
        assert run.outcome().failure == "TimeLimitReached"
        assert [(trial.repetition, trial.void_reason, trial.errors) for trial in run.trials()] == [
            (0, None, 0),
            (1, None, 0),
        ]
        assert state()
        assert run.clean_up() == 0
    assert state() == []


@pytest.mark.thorough
@pytest.mark.parametrize(("is_back", "words"), [(False, "OSD_DOWN"), (True, "osd.0 restarted")])
def test_an_existing_cluster_that_lost_an_osd_with_the_conductor_gets_no_more_load(start, ceph, is_back, words):
    def bring_back():
        ceph.ceph("osd", "unset-group", "noup", "osd.0")
        wait_until(is_whole, "the cluster to be whole", 180)

    def is_whole():
        return ceph.ceph("osd", "stat")["num_up_osds"] == 3 and not troubles(ceph.ceph("status"))

    run = start(measurement(point(**BRIEF | {"duration_seconds": 60}), cluster=None))
    run.await_load()
    run.conductor.kill()
    run.conductor.wait()
    try:
        ceph.ceph("osd", "set-group", "noup", "osd.0")
        ceph.ceph("osd", "down", "0")
        wait_until(lambda: any("PG" in each for each in troubles(ceph.ceph("status"))), "Ceph to report it", 120)
        if is_back:
            bring_back()
        run.start_successor()
        outcome = run.outcome()
    finally:
        bring_back()
    assert (outcome.failure, words in outcome.message, run.log().count(LOAD)) == ("HealthLost", True, 1), outcome


@pytest.mark.thorough
def test_a_successor_sizes_its_data_by_the_caches_that_the_first_conductor_found(ceph):
    async def media_before_and_after():
        plan, wait = measurement(point(), media="files"), Wait(180, "ClusterNotReady")
        first = await established(ceph, plan)
        try:
            await first.ceph.set_on_osds(first.osds, "osd_memory_target", 2 * first.media[R2.name].osd_cache_bytes)
            return first.media, (await prepare_cluster(first.ceph, plan, wait, term=1)).media
        finally:
            await first.ceph.set_on_osds(first.osds, "osd_memory_target", first.media[R2.name].osd_cache_bytes)
            await clean_up(first.ceph, first.notes.names, wait)

    before, after = asyncio.run(media_before_and_after())
    assert after == before


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("layer", "operation"), [("rbd", "randRead"), pytest.param("cephfs", "seqRead", marks=needs_fuse), ("s3", "get")]
)
def test_images_files_and_buckets_are_taken_over(ceph, tmp_path, layer, operation):
    sizes = {"fileSize": "1Mi"} if layer == "cephfs" else {}
    reading = layer_point(layer, operation, clients=1, spec=sizes, verify=True, dataSet="16Mi")
    with served_by(ceph, reading) as plan, conduct(tmp_path, ceph.conf, plan) as run:
        run.await_line(FILL)
        run.replace_conductor()
        run.await_line(LOAD)
        whole = len(objects_in(ceph, f"cephbench-{plan.run_id}.0"))
        run.replace_conductor()
        assert_as_if_undisturbed(run)
        assert len(objects_in(ceph, f"cephbench-{plan.run_id}.0")) == whole
