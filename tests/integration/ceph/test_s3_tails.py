"""Puts of objects with tails, over a data set that they go round several times."""

import asyncio
import contextlib
import time

import pytest

from cephbench.agent import s3
from cephbench.agent.connection import connect
from cephbench.agent.task import Schedule, Task
from cephbench.analysis.evidence import Evidence
from cephbench.analysis.scene import Scene
from cephbench.analysis.trials import findings
from cephbench.analysis.window import Window
from cephbench.conductor.cleanup import clean_up
from cephbench.conductor.waiting import Wait
from cephbench.librados.client import Credentials
from tests.support.ceph_run import R2
from tests.support.layers import client_load, established, layer_point, served_by

SECONDS = 6


def puts(objects):
    spec = {"objectSizes": ["5Mi"]}
    return layer_point("s3", "put", clients=1, spec=spec, dataSet=f"{5 * objects}Mi", concurrency=[2], verify=True)


@pytest.fixture(scope="module")
def put(ceph):
    def run(point):
        cluster, load = connect(Credentials(ceph.conf, "admin")), client_load(site, point)
        with contextlib.closing(s3.prepare(cluster, load)) as prepared:
            at = time.monotonic() + 0.05
            sample = prepared.run(Schedule(at, Window(at + 0.5, SECONDS), clock_offset=0), Task())
        with cluster.client.open(load.data.pool, "") as pool:
            stored = len(list(pool.names()))
            s3.remove(cluster, load.data, Task())
            assert list(pool.names()) == []
        assert (sample.failed_ops, sample.mismatches) == (0, 0)
        assert sample.total_ops > load.data.objects
        assert stored <= 2 * load.data.objects
        return sample.progress.work, findings(Evidence(point, [sample], sample.progress.work, Scene(SECONDS)))

    with served_by(ceph, puts(8), pools=[R2]) as plan:
        site = asyncio.run(established(ceph, plan))
        yield run
    asyncio.run(clean_up(site.ceph, site.maker.names, Wait(60, "ClusterLost")))


@pytest.mark.thorough
def test_no_put_waits_while_old_tails_are_removed(put):
    work, raised = put(puts(8))
    assert work.busy_seconds / SECONDS > 0.98 * 2
    assert "OwnDeletes" not in raised


@pytest.mark.thorough
def test_with_no_object_to_spare_the_puts_wait_and_the_row_is_void(put):
    _, raised = put(puts(2))
    assert [finding for finding in raised if finding.voids_row] == ["OwnDeletes"]
