"""What a plan makes of the lengths and the depth that a spec leaves out."""

import pytest

from cephbench.api.refusal import Refusal
from cephbench.api.units import MIB
from cephbench.controller.decide.benchmark.status import planned as status_of
from cephbench.plan.timing import most_writing_seconds
from tests.support.specs import osds, planned, workload

FILES = osds(file={"size": "30Gi"})
POLICY = {
    "privileged": True,
    "maxFileSizePerNode": "1Ti",
    "existingClusters": {"production": {"namespaces": ["default"], "rook": {"namespace": "rook-ceph"}}},
}
EXISTING = {"cluster": {"existing": {"name": "production"}}}
STATED = {"warmup": "1s", "duration": "2s", "concurrency": [2]}


def points(where, **fields):
    return planned(where | {"workloads": [workload(**fields)]}, policy=POLICY).points


def test_in_ram_the_defaults_take_no_longer_than_three_trials_of_twelve_seconds():
    (point,) = points({})
    assert (point.key.concurrency, point.open_warmup, point.open_window, point.most_seconds) == (16, False, True, 36)


def test_on_real_media_all_is_left_to_the_run():
    (point,) = points(FILES)
    assert (point.key.concurrency, point.most_concurrency * point.key.op_bytes) == (None, 256 * MIB)
    assert (point.open_warmup, point.needs_ageing, point.least_seconds, point.most_seconds) == (True, True, 144, 1800)


def test_what_is_stated_leaves_nothing_open():
    (point,) = points(FILES, warmup="1s", duration="2s", repetitions=1, concurrency=[2])
    assert (point.stopping, point.needs_ageing, point.depth, point.most_seconds) == (None, False, 2, 3)


def test_a_long_stated_window_leaves_the_warm_up_its_time():
    (point,) = points(FILES, duration="2h", repetitions=1)
    assert point.most_seconds == 7200 + 1800


def test_a_short_max_duration_shortens_the_least_lengths():
    (point,) = points(FILES, maxDuration="1m")
    assert point.least_seconds <= 30
    assert point.most_seconds == 60


def test_an_existing_cluster_gets_no_more_load_or_time_than_its_policy_allows():
    sizes = {"rados": {"objectSizes": ["4Ki", "64Ki", "1Mi"]}}
    for point in points(EXISTING, **sizes):
        assert (point.key.concurrency, point.key.clients * point.depth, point.most_seconds) == (None, 126, 644)


def test_many_points_on_an_existing_cluster_get_shorter_trials_that_still_have_time_to_spare():
    found = points(EXISTING, rados={"objectSizes": [f"{4 * n}Ki" for n in range(1, 14)]})
    assert sum(point.most_seconds + 76 for point in found) == pytest.approx(0.6 * 3600)
    assert all(point.most_seconds >= 2 * point.least_seconds for point in found)
    with pytest.raises(Refusal, match="state concurrency"):
        points(
            EXISTING, rados={"objectSizes": [f"{4 * n}Ki" for n in range(1, 21)], "operations": ["write", "seqRead"]}
        )


def test_the_search_stays_within_a_stated_data_set_and_the_clients_memory():
    assert points(FILES, dataSet="32Mi")[0].depth == 8
    assert points(FILES | {"clients": {"resources": {"limits": {"memory": "300Mi"}}}})[0].depth == 16


@pytest.mark.parametrize(
    "fields",
    [{"offeredOpsPerSecond": [100]}, {"faults": [{"name": "none"}]}, {"rados": {"engine": "radosBench"}}],
)
def test_a_load_that_has_no_knee_keeps_a_fixed_depth_and_refuses_auto(fields):
    assert points(FILES, **fields)[0].key.concurrency == 16
    with pytest.raises(Refusal, match=r"concurrency: it cannot be Auto, since .*: give a list"):
        points(FILES, concurrency="Auto", **fields)


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"concurrency": ["Auto"]}, "with no brackets"),
        ({"concurrency": "automatic"}, "must be Auto"),
        ({"concurrency": "16"}, r"as in \[16\]"),
        ({"concurrency": [4, 4]}, "4 comes twice"),
        ({"duration": "1m", "maxDuration": "2m"}, "maxDuration: a point's trials take at least 3m6s"),
        ({"faults": [{"name": "none"}], "precisionPercent": 1}, "precisionPercent: no length"),
    ],
)
def test_a_mistake_is_named_with_its_mend(fields, words):
    with pytest.raises(Refusal, match=words):
        points({}, **fields)


def test_the_most_time_takes_in_ageing_and_the_least_provisioning():
    small, large = (status_of(planned(osds(file={"size": size}), policy=POLICY)).plan for size in ("3Gi", "303Gi"))
    assert small.estimated_seconds < small.least_seconds == large.least_seconds < 1800 < small.most_seconds
    assert large.most_seconds - small.most_seconds == pytest.approx(1024, abs=1)


def writing_seconds(per_node, **load):
    spec = osds(file={"size": "100Gi"}, perNode=per_node) | {"workloads": [workload(clients=[1], **load)]}
    plan = planned(spec, policy=POLICY | {"maxFileSizePerNode": "10Ti", "maxMemory": "1Ti"})
    return most_writing_seconds(plan)


def test_the_most_time_allows_for_one_mds_making_the_small_files_of_sixty_osds():
    files = {"smallFileSizes": ["4Ki"]}
    assert writing_seconds(20, cephfs=files | {"operations": ["readFile"]}, **STATED) == pytest.approx(15_729, abs=1)
    assert writing_seconds(20, cephfs=files | {"operations": ["stat"]}, **STATED) == 20


def test_the_most_time_grows_with_a_stated_data_set():
    reads = {"rados": {"operations": ["seqRead"], "objectSizes": ["4Mi"]}} | STATED
    assert [writing_seconds(1, dataSet=size, **reads) for size in ("1000Mi", "50000Mi")] == [10, 500]
