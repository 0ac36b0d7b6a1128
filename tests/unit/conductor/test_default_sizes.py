"""What the default data sets come to on other people's hardware."""

import asyncio
from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import AsyncMock, MagicMock

import pytest

from cephbench.analysis.findings.data_use import PoolMedia
from cephbench.api.spec.workloads import Workload
from cephbench.api.units import GIB, KIB, MIB, TIB
from cephbench.conductor.ceph.pool_layout import PoolLayout
from cephbench.conductor.data import ageing, prefill
from cephbench.conductor.data.data_sets import DataSetManager
from cephbench.conductor.data.fill_levels import FillLevel
from cephbench.conductor.data.sizing import fits, room_on, size_data_sets
from cephbench.conductor.runtime.errors import RunFailed
from cephbench.plan.points import point_of
from cephbench.plan.timing import default_run_timeout
from tests.support.ceph_run import measurement, point
from tests.support.layers import layer_point

SPINDLES = PoolMedia(osds=60, osd_cache_bytes=4 * GIB, spindles=True)
SIXTY = {"r2": PoolLayout(dict.fromkeys(range(60), 3 / 60), 1, 1, 4096)}
LAB = {
    "r2": PoolLayout(dict.fromkeys(range(3), 1), 1, 1, 4096),
    "ec21": PoolLayout(dict.fromkeys(range(3), 1), 2, 4096, 4096),
}
LAB_ROOM = dict.fromkeys(range(3), room_on(GIB, 30 * MIB, 0.6))


def on_spindles(*points, room=9 * TIB):
    return size_data_sets(points, SIXTY, dict.fromkeys(range(60), room), {"r2": SPINDLES})


def total(spec):
    return spec.objects * spec.clients * spec.object_bytes


def levels_of(*points):
    pools = {"r2": SimpleNamespace(layout=SIXTY["r2"])}
    prepared = SimpleNamespace(pools=pools, room=dict.fromkeys(range(60), 9 * TIB))
    managers = [DataSetManager(prepared, specs, None, [], "") for specs in (dict(enumerate(on_spindles(*points))), {})]
    return [FillLevel(0, None, *managers, {})]


@pytest.mark.parametrize(
    ("load", "gib_for_each_osd"),
    [
        (point("randRead", 4 * KIB), 1),
        (point("randRead", 64 * KIB), 1),
        (point("seqRead", 4 * MIB), 17),
        (point("randRead", 64 * KIB, engine="radosBench"), 16),
        (layer_point("rbd", "randRead"), 17),
        (layer_point("rbd", "randMixed"), 17),
        (layer_point("cephfs", "seqRead"), 17),
        (layer_point("s3", "get"), 17),
    ],
)
def test_a_read_set_is_sized_in_bytes_against_the_caches(load, gib_for_each_osd):
    (spec,) = on_spindles(load)
    assert total(spec) == 60 * gib_for_each_osd * GIB


def test_small_files_that_are_read_outgrow_the_drives_caches_and_those_of_stat_stay_few():
    def files(**workload):
        spec = {"operations": ["stat", "readFile"], "smallFileSizes": ["4Ki"]}
        points = [layer_point("cephfs", name, clients=4, spec=spec, **workload) for name in spec["operations"]]
        return [each.objects * each.clients for each in on_spindles(*points)]

    assert files() == [20_000, 60 * GIB // (4 * KIB)]
    assert files(cache="Keep") == [20_000, 20_000]


@pytest.mark.parametrize(("depth", "gib"), [(1, 4), (4, 16), (16, 64), (32, 64)])
def test_images_that_a_depth_leaves_idle_do_not_count_against_the_caches(depth, gib):
    load = layer_point("rbd", "randRead", spec={"images": 16}, concurrency=[depth], dataSet="64Gi")
    prepared = MagicMock(measurement=SimpleNamespace(points=[load], run_id="r"))
    prepared.drivers["rbd"].before_trial = AsyncMock()
    manager = DataSetManager(prepared, dict(enumerate(on_spindles(load))), None, [], "")
    manager._for_reading = AsyncMock(return_value=MagicMock(passes=0))
    use = asyncio.run(manager.place(0, [], None)).use
    assert (use.set_bytes, use.idle_bytes) == (gib * GIB, (64 - gib) * GIB)


def test_a_read_that_asks_for_the_cache_gets_a_set_that_fits_in_it():
    (spec,) = on_spindles(point("randRead", drop_cache=False))
    assert total(spec) == 60_000 * 4 * KIB


@pytest.mark.parametrize("size", [4 * KIB, MIB])
def test_every_count_of_clients_reads_the_same_amount(size):
    points = [point("randRead", size, clients=count, concurrency=2) for count in (1, 8, 32)]
    for specs in (on_spindles(*points), size_data_sets(points, LAB, LAB_ROOM)):
        read = {spec.objects * each.key.clients for spec, each in zip(specs, points, strict=True)}
        assert len(read) == 1


def test_in_little_room_sets_take_turns_rather_than_shrink_into_the_cache():
    points = [point("randRead", size * MIB) for size in (1, 2, 4)]
    for spec in on_spindles(*points, point("write"), room=5 * GIB)[:3]:
        assert total(spec) >= 60 * GIB
        assert fits(spec.footprint(SIXTY["r2"]), dict.fromkeys(range(60), 5 * GIB))


def test_no_image_that_a_point_writes_to_is_used_by_another():
    operations = ["seqRead", "randRead", "randWrite", "seqWrite", "randMixed"]
    for asked in ({}, {"dataSet": "16Mi"}):
        points = [layer_point("rbd", operation, **asked) for operation in operations]
        in_order, at_random, *written = size_data_sets(points, LAB, LAB_ROOM)
        assert in_order == at_random
        assert len({in_order, *written}) == 4


def test_a_write_set_that_would_run_out_is_written_beforehand_on_both_sides():
    timing = {"warmup_seconds": 2, "duration_seconds": 10, "clients": 3}
    points = [point("write", size, pool=pool, **timing) for size in (4 * MIB, 4 * KIB) for pool in LAB]
    assert [spec.prefilled for spec in size_data_sets(points, LAB, LAB_ROOM)] == [True, True, False, False]
    puts = [layer_point("s3", "put", spec={"objectSizes": [size]}, duration="10s") for size in ("1Mi", "8Mi")]
    assert [spec.prefilled for spec in size_data_sets(puts, LAB, LAB_ROOM)] == [True, False]
    assert not on_spindles(points[0])[0].prefilled
    slow = points[0].replace(key=points[0].key.replace(offered_ops_per_second=1))
    assert not size_data_sets([slow], LAB, LAB_ROOM)[0].prefilled


def test_a_small_data_set_of_small_objects_is_written_beforehand_unless_on_spindles():
    timing = {"warmup_seconds": 2, "duration_seconds": 10, "clients": 3}
    assert size_data_sets([point("write", data_set_bytes=16 * MIB, **timing)], LAB, LAB_ROOM)[0].prefilled
    assert not on_spindles(point("write", data_set_bytes=GIB, **timing))[0].prefilled


def test_spindles_are_spared_the_prefill_of_a_write_set_that_they_cannot_use_up():
    """Twelve of them, within the default limit of an existing cluster."""
    twelve, room = {"r2": PoolLayout(dict.fromkeys(range(12), 3 / 12), 1, 1, 4096)}, dict.fromkeys(range(12), TIB / 12)
    load = point("write", 4 * MIB, warmup_seconds=60, duration_seconds=300, clients=3)
    for spindles in (True, False):
        (spec,) = size_data_sets([load], twelve, room, {"r2": PoolMedia(12, 4 * GIB, spindles=spindles)})
        assert spec.prefilled != spindles


def test_the_timeout_allows_for_sixteen_million_small_objects_on_spindles():
    points = [point("randRead", repetitions=3)]
    allowed = default_run_timeout(points, 0, prefill.longest_seconds(levels_of(*points), points))
    assert 60 * 2**18 / 1000 < allowed < 3 * 24 * 3600


def test_an_existing_cluster_is_spared_a_prefill_that_cannot_end_in_time():
    small, images = point("randRead"), layer_point("rbd", "randRead")

    def check(load):
        plan = measurement(load, cluster=None)
        limits = plan.limits.replace(max_in_flight=128, max_duration=600)
        prefill.check_time_limit(levels_of(load), plan.replace(limits=limits), {"r2": SPINDLES})

    check(images)
    with pytest.raises(RunFailed, match=r"15728640 objects .* maxDuration is 10m: read small blocks from rbd"):
        check(small)


@pytest.mark.parametrize(
    ("spindles", "built_for_run", "fields", "share"),
    [(False, True, {}, 1 / 3), (True, True, {}, 0), (False, False, {}, 0), (False, True, {"warmup": "1m"}, 0)],
)
def test_only_flash_of_the_runs_own_is_aged_and_only_if_the_warm_up_is_left_out(spindles, built_for_run, fields, share):
    write = point_of(Workload.model_validate({"name": "w", "rados": {}, **fields}), point().key, in_ram=False)
    (level,) = levels_of(write)
    prepared = SimpleNamespace(
        **vars(level.foreground.prepared),
        measurement=measurement(write),
        media={"r2": replace(SPINDLES, spindles=spindles)},
        built_for_run=built_for_run,
    )
    found = ageing.amounts(prepared, [replace(level, osd_bytes=dict.fromkeys(range(60), 15 * TIB))])
    assert 3 * found.get("r2", 0) == pytest.approx(share * 60 * 15 * TIB)
