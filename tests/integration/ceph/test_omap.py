"""The omap kind from end to end, held against Ceph's own counters and the keys that it holds."""

import asyncio
import contextlib
import time

import pytest

from cephbench.agent.engines import omap
from cephbench.agent.engines.base import LoadSchedule
from cephbench.agent.engines.connection import CephConnection
from cephbench.agent.runtime.step import StepContext
from cephbench.analysis.measure.window import Window
from cephbench.conductor.runtime.waiting import Wait
from cephbench.conductor.setup.cleanup import clean_up
from cephbench.librados.client import Credentials
from tests.support.ceph_run import measurement
from tests.support.layers import client_load, established, layer_point

SPEC = {"valueSizes": [100], "keysPerOperation": [3], "keysPerListing": [50], "objects": 2}


def omap_point(operation, clients=1, spec=None, **changes):
    return layer_point("omap", operation, clients=clients, spec=SPEC | (spec or {}), **{"verify": True} | changes)


def test_ceph_counts_exactly_the_operations_that_the_clients_count(start):
    points = [omap_point(name, 2, {"objects": 16}, dataSet="1Mi") for name in ("set", "get", "list")]
    run = start(measurement(*points))
    rows = run.succeed()
    assert all(trial.osd_ops == trial.client_ops > 0 for trial in run.trials())
    assert [(row.valid, row.errors) for row in rows] == [(True, 0)] * 3
    for row, size in zip(rows, (300, 300, 5000), strict=True):
        assert row.bytes_per_second == pytest.approx(row.ops_per_second * size, rel=0.001)
    assert ["CacheNotDropped" in row.findings for row in rows] == [False, True, True]


@pytest.mark.thorough
def test_on_real_media_reads_that_the_database_can_cache_are_void(start):
    point = omap_point("get", spec={"valueSizes": [16], "keysPerOperation": [1]}, dataSet="1Mi")
    (row,) = start(measurement(point, media="devices")).succeed()
    assert not row.valid
    assert "ServedFromCache" in row.findings


class TestInThisProcess:
    @pytest.fixture(scope="class")
    @classmethod
    def prepared(cls, ceph):
        prepared = asyncio.run(established(ceph, measurement(omap_point("set"))))
        yield prepared
        asyncio.run(clean_up(prepared.ceph, prepared.pool_factory.names, Wait(60, "ClusterLost")))

    @pytest.fixture(scope="class")
    @classmethod
    def cluster(cls, ceph, prepared):
        return CephConnection(Credentials(ceph.conf, "admin"))

    @staticmethod
    def run(cluster, load):
        with contextlib.closing(omap.prepare(cluster, load)) as prepared:
            at = time.monotonic()
            return prepared.run(LoadSchedule(at, Window(at, 0.3), clock_offset=0), StepContext())

    @staticmethod
    def rados(ceph, data, *words):
        return ceph.rados("-p", data.pool, "-N", data.namespace, *words).split()

    def test_ceph_holds_the_keys_that_were_counted_until_they_are_removed(self, ceph, prepared, cluster):
        load = client_load(prepared, omap_point("set", dataSet="4Mi"))
        sample = self.run(cluster, load)
        keys = [key for name in "01" for key in self.rados(ceph, load.data, "listomapkeys", name)]
        assert (len(keys), sample.mismatches) == (3 * sample.total_ops, 0)
        assert sample.total_bytes == 100 * len(keys) > 0
        omap.remove(cluster, load.data, StepContext())
        assert self.rados(ceph, load.data, "ls") == []

    @pytest.mark.parametrize(
        ("operation", "verify", "harm", "problem"),
        [
            ("get", True, ("setomapval", "x" * 100), "does not hold what was set"),
            ("get", False, ("setomapval", "short"), "has 5 bytes, not 100"),
            ("list", False, ("rmomapkey",), "is missing"),
        ],
    )
    def test_one_wrong_key_is_found(self, ceph, prepared, cluster, operation, verify, harm, problem):
        load = client_load(prepared, omap_point(operation, spec={"keysPerListing": [3]}, dataSet="1500", verify=verify))
        omap.fill(cluster, load.data, StepContext())
        assert self.run(cluster, load).first_error is None
        key = self.rados(ceph, load.data, "listomapkeys", "0")[-1]
        self.rados(ceph, load.data, harm[0], "0", key, *harm[1:])
        assert self.run(cluster, load).first_error == f"key {key} of object 0 {problem}"
