"""The loads of virtual machines, held against what Ceph counts and holds."""

import contextlib
import json
import re

import pytest

from cephbench.analysis.compare.expectations import capacities
from cephbench.api.spec.workloads import Workload
from cephbench.protocol.names import Names
from tests.support.ceph import run as command
from tests.support.ceph_run import KIB, R2, conduct
from tests.support.layers import layer_point, served_by

MIX = {"blockSizeMix": {"4Ki": 70, "64Ki": 30}}
CEPHS_FEATURES = "layering,exclusive-lock,object-map,fast-diff,deep-flatten"
FIRST_QUARTER = {"skews": ["zoned:100/25:0/75"], "objectSize": "256Ki"}


def images(operation, spec=None, pool="r2", **changes):
    return layer_point("rbd", operation, pool, 1, spec, **{"dataSet": "8Mi"} | changes)


@contextlib.contextmanager
def running(ceph, folder, *points, **changes):
    only_r2 = {"pools": [R2]} if all(point.key.pool == "r2" for point in points) else {}
    with served_by(ceph, *points, **only_r2 | changes) as plan, conduct(folder, ceph.conf, plan) as run:
        try:
            yield run
        finally:
            print(run.log())


def assert_counted(*rows):
    for row in rows:
        assert (row.valid, row.errors, row.counter_ratio) == (True, 0, pytest.approx(1, abs=0.02)), row


def copies(row):
    return tuple(map(int, re.match(r"Ceph copied (\d+) of the (\d+)", row.evidence["CopiedOnWrite"]).groups()))


def test_an_offered_mix_of_sizes_keeps_its_rate_and_its_shares_by_cephs_count(ceph, tmp_path):
    load = images("randMixed", MIX | {"images": 2}, offeredOpsPerSecond=[100], concurrency=[64], duration="2s")
    with running(ceph, tmp_path, load) as run:
        (row,), (trial,) = run.succeed(), run.trials()
    assert_counted(row)
    assert (row.loops, trial.client_ops) == (["python"], pytest.approx(250, abs=25))
    assert trial.osd_bytes / trial.client_ops == pytest.approx(22 * KIB, rel=0.2)
    assert row.read.ops_per_second / row.ops_per_second == pytest.approx(0.7, abs=0.05)


@pytest.mark.thorough
def test_an_offered_load_that_is_too_high_shows_its_queue_and_misses_the_target(ceph, tmp_path):
    rates, target = [20, 10**6], {"p50": "500ms"}
    loads = [images("randWrite", offeredOpsPerSecond=[rate], concurrency=[2], duration="3s") for rate in rates]
    with running(ceph, tmp_path, *loads) as run:
        modest, excessive = rows = run.succeed()
    assert_counted(modest)
    assert excessive.counter_ratio == pytest.approx(1, abs=0.02)
    # Two in flight, each timed from its submission, would have a mean of 2 over the rate.
    assert excessive.latency_microseconds.p50 > 10**6
    assert "LoadMissed" in excessive.findings
    workload = Workload.model_validate({"name": "w", "rbd": {}, "offeredOpsPerSecond": rates, "latencyTarget": target})
    assert [found.offered_ops_per_second for found in capacities([workload], rows)] == [20]


@pytest.mark.thorough
def test_fios_mixes_of_sizes_are_counted_as_ceph_counts_them(ceph, tmp_path):
    loads = [
        images("randMixed", MIX | {"skews": ["zipf:1.2"]}, verify=True),
        images("seqWrite", MIX | {"sync": True}, concurrency=[1]),
        images("randRead", MIX | {"skews": ["pareto:0.2"]}, "ec21"),
        images("seqRead", MIX, offeredOpsPerSecond=[200]),
    ]
    with running(ceph, tmp_path, *loads) as run:
        rows, trials = run.succeed(), run.trials()
    assert_counted(*rows)
    for trial in trials:
        assert trial.work.bytes_per_second / trial.work.ops_per_second == pytest.approx(22 * KIB, rel=0.6)


@pytest.mark.thorough
@pytest.mark.parametrize(("pool", "features"), [("r2", CEPHS_FEATURES), ("ec21", "layering")])
def test_each_trial_copies_anew_just_the_objects_that_its_skew_reaches(ceph, tmp_path, pool, features):
    def on(state, operation="randWrite", **changes):
        spec = FIRST_QUARTER | {"imageStates": [state], "imageFeatures": [features]}
        return images(operation, spec, pool, warmup="0s", duration="3s", **changes)

    loads = [
        on("clone", repetitions=2, verify=True),
        on("snapshot", repetitions=2),
        on("clone", "randMixed", offeredOpsPerSecond=[200]),
        on("clone", "randRead", verify=True),
    ]
    with running(ceph, tmp_path, *loads) as run:
        *written, read = run.succeed()
        assert [copies(trial) for trial in run.trials() if trial.key.copies_on_write] == [(8, 32)] * 5
    assert [(row.valid, "OtherTraffic" in row.findings) for row in written] == [(True, False)] * 3
    assert written[0].counter_ratio > 1.02
    assert_counted(read)


@pytest.mark.thorough
@pytest.mark.parametrize("loop", [{}, {"offeredOpsPerSecond": [500]}], ids=["fio", "open"])
def test_each_cache_keeps_from_ceph_only_what_its_policy_says(ceph, tmp_path, loop):
    def cached(operation, cache):
        spec = {"clientCaches": [cache], "skews": ["zoned:100/1:0/99"]}
        return images(operation, spec, dataSet="4Mi", **loop)

    passing = [cached("randRead", "none"), cached("randWrite", "writethrough"), cached("randRead", "writearound")]
    absorbing = [cached("randRead", "writethrough"), cached("randWrite", "writeback")]
    with running(ceph, tmp_path, *passing, cached("randWrite", "writearound"), *absorbing) as run:
        *passed, around, reads, writes = run.succeed()
    for row in (*passed, around):
        assert row.counter_ratio == pytest.approx(1, abs=0.02), row
    assert ["ClientCache" in row.findings for row in (*passed, around)] == [False, False, False, True]
    for row in (reads, writes):
        assert (row.counter_ratio < 0.5, "CounterMismatch" in row.findings) == (True, False), row
        assert "of the bytes reached Ceph" in row.evidence["ClientCache"]


@pytest.mark.thorough
def test_a_clone_has_the_features_and_a_killed_holder_of_its_lock_is_not_blocklisted(ceph, tmp_path):
    load = images("randWrite", {"imageFeatures": [CEPHS_FEATURES], "imageStates": ["clone"]}, duration="8s")
    with running(ceph, tmp_path, load) as run:
        run.await_load(seconds_in=1)
        before = ceph.ceph("osd", "dump")["blocklist"]
        rbd = ["timeout", 60, "rbd", "-c", ceph.conf, "-p", Names(run.plan.run_id).pool(0), "--format", "json"]
        (clone,) = (name for name in json.loads(command(*rbd, "ls")) if name.endswith(".clone"))
        info = json.loads(command(*rbd, "info", clone))
        assert set(info["features"]) - {"operations"} == set(CEPHS_FEATURES.split(","))
        assert info["parent"]["image"] == clone.removesuffix(".clone")
        run.agents[0].kill()
        run.start_agent(0)
        (row,) = run.succeed()
    assert (row.valid, row.void_trials, copies(row)) == (True, 1, (2, 2))
    assert ceph.ceph("osd", "dump")["blocklist"].keys() <= before.keys()


@pytest.mark.thorough
def test_a_mix_on_rados_has_its_shares_by_the_osds_own_counters(ceph, tmp_path):
    def mixed(size, pool="r2", **changes):
        spec = {"mix": {"read": 80, "write": 20}, "objectSizes": [size]}
        return layer_point("rados", "mixed", pool, 1, spec, verify=True, dataSet="4Mi", **changes)

    loads = [mixed("4Ki").replace(processes=2), mixed("256Ki", "ec21"), mixed("16Ki", offeredOpsPerSecond=[100])]
    with running(ceph, tmp_path, *loads) as run:
        rows = run.succeed()
    assert_counted(*rows)
    for row in rows:
        assert list(row.by_operation) == ["randRead", "write"]
        assert row.by_operation["write"].percent == pytest.approx(20, abs=5)
