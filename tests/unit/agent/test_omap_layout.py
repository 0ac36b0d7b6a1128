"""Which RADOS objects hold a client's keys."""

from collections import Counter
from dataclasses import fields
from types import SimpleNamespace

import pytest

from cephbench.agent.engines.omap import _Batches
from cephbench.api.units import GIB, KIB
from cephbench.conductor.ceph.pool_layout import PoolLayout
from cephbench.conductor.data.sizing import size_data_sets
from cephbench.conductor.drivers.omap import OmapDriver
from cephbench.protocol.data import DataSet
from tests.support.layers import layer_point

OSDS = range(48)
OWN_CLUSTER = SimpleNamespace(cluster=True)


@pytest.mark.parametrize("objects", [1, 1024])
@pytest.mark.parametrize("room", [4 * GIB, 8000 * GIB])
def test_a_set_goes_to_the_objects_that_were_asked_for_however_large_the_drives(objects, room):
    layouts = {"r2": PoolLayout(dict.fromkeys(OSDS, 3 / len(OSDS)), 1, 1, 4 * KIB)}
    point = layer_point("omap", "set", spec={"objects": objects})
    (spec,) = size_data_sets([point], layouts, dict.fromkeys(OSDS, room))
    driver = OmapDriver(**dict.fromkeys(each.name for each in fields(OmapDriver)) | {"measurement": OWN_CLUSTER})
    data = driver.data_sets(spec, SimpleNamespace(name="pool"), "prefix", "owner")[0]
    assert len(set(map(_Batches(data).holder, range(50_000)))) == objects


@pytest.mark.parametrize("count", [2, 300, 301, 1000])
def test_full_objects_are_followed_by_new_ones_and_a_fill_sets_each_batch_once_in_its_own(count):
    batches = _Batches(
        DataSet(pool="p", namespace="n", engine="omap", object_bytes=16_000, piece_bytes=16, objects=count, parts=3)
    )
    assert max(Counter(map(batches.holder, range(count))).values()) * batches.keys <= 100_000
    groups = list(batches.joined(7))
    assert sorted(batch for group in groups for batch in group) == list(range(count))
    assert all(len(group) <= 7 and len(set(map(batches.holder, group))) == 1 for group in groups)
