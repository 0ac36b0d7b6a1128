"""The layers when a mount or a client dies, and under a schedule that is not the plain one."""

import asyncio
import contextlib
import os
import signal
import threading
import time
from pathlib import Path

import pytest

from cephbench.agent.engines.base import LoadSchedule
from cephbench.agent.engines.cephfs import engine as cephfs
from cephbench.agent.engines.connection import CephConnection
from cephbench.agent.engines.s3 import engine as s3
from cephbench.agent.runtime.step import StepContext, StepFailed
from cephbench.analysis.measure.window import Window
from cephbench.conductor.ceph import filesystem
from cephbench.conductor.observers.mds import mds_usage
from cephbench.conductor.runtime.waiting import Wait
from cephbench.conductor.setup.cleanup import clean_up
from cephbench.librados.client import Credentials
from cephbench.protocol.findings import Finding
from cephbench.protocol.measurement import FILL_LIMIT
from tests.support.ceph import wait_until
from tests.support.ceph_run import R2, conduct
from tests.support.layers import client_load, established, layer_point, needs_fuse, served_by
from tests.support.processes import children_of, is_alive

pytestmark = needs_fuse
STREAMS = layer_point("cephfs", "write", clients=1, spec={"fileSize": "1Mi"}, dataSet="8Mi")
PUTS = layer_point("s3", "put", clients=1, spec={"objectSizes": ["4Ki"]}, dataSet="1Mi", concurrency=[2])


def tools_of(pid, name):
    found = []
    for child in children_of(pid):
        with contextlib.suppress(OSError):
            found += [child] * (Path(f"/proc/{child}/comm").read_text().strip() == name)
    return found


def starting(seconds, **more):
    at = time.monotonic() + 0.05
    return LoadSchedule(at, Window(at, seconds), clock_offset=0, **more)


class TestInThisProcess:
    @pytest.fixture(scope="class")
    @classmethod
    def prepared(cls, ceph):
        with served_by(ceph, STREAMS, PUTS, pools=[R2]) as plan:
            prepared = asyncio.run(established(ceph, plan))
            yield prepared
        asyncio.run(clean_up(prepared.ceph, prepared.pool_factory.names, Wait(60, "ClusterLost")))

    @pytest.fixture(scope="class")
    @classmethod
    def cluster(cls, ceph, prepared):
        return CephConnection(Credentials(ceph.conf, "admin"))

    @pytest.mark.parametrize("harm", [signal.SIGKILL, signal.SIGSTOP])
    def test_a_dead_mount_gives_no_figure_and_holds_nothing_up(self, prepared, cluster, harm):
        task = StepContext()
        with contextlib.closing(cephfs.prepare(cluster, client_load(prepared, STREAMS))) as load:
            (mount,) = tools_of(os.getpid(), "ceph-fuse")
            threading.Timer(0.3, os.kill, [mount, harm]).start()
            if harm == signal.SIGSTOP:
                threading.Timer(0.6, task.aborted.set).start()
            with pytest.raises((StepFailed, OSError)):
                load.run(starting(3600), task)
        asyncio.run(filesystem.evict(prepared.ceph, "test"))
        assert not is_alive(mount)
        assert "cephfs-" not in Path("/proc/self/mountinfo").read_text()

    def test_the_metadata_server_reports_its_memory_and_caps(self, prepared, cluster):
        with contextlib.closing(cephfs.prepare(cluster, client_load(prepared, STREAMS))):
            wait_until(lambda: (cost := asyncio.run(mds_usage(prepared))) and cost.caps, "caps")
            memory = asyncio.run(mds_usage(prepared)).memory_bytes
        assert 10 * 2**20 < memory < 2**32

    def test_s3_needs_no_ceph_user(self, ceph, prepared):
        stranger = CephConnection(Credentials(ceph.conf, "nobody"))
        with contextlib.closing(s3.prepare(stranger, client_load(prepared, PUTS))) as load:
            sample = load.run(starting(0.3), StepContext())
        assert (sample.total_ops > 0, sample.failed_ops) == (True, 0)

    def test_an_open_loop_keeps_its_rate_in_a_window_that_moves(self, prepared, cluster):
        with contextlib.closing(s3.prepare(cluster, client_load(prepared, PUTS))) as load:
            at = time.monotonic() + 0.05
            schedule = LoadSchedule(at, Window(at + 3600, 1), clock_offset=0, interval=0.5, phase=0.1)
            threading.Timer(0.1, schedule.move, [Window(at + 1.2, 1)]).start()
            sample = load.run(schedule, StepContext())
        assert (sample.total_ops, sample.failed_ops) == (5, 0)

    def test_under_overload_latency_counts_from_when_an_operation_was_due(self, prepared, cluster):
        with contextlib.closing(s3.prepare(cluster, client_load(prepared, PUTS))) as load:
            work = load.run(starting(1.5, interval=1e-6), StepContext()).progress.work
        # Two connections could not be busy for longer than 3 s.
        assert sum(work.latency_seconds) > 4
        assert work.max_latency_seconds > 0.75


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("layer", "operation", "tool"), [("cephfs", "write", "ceph-fuse"), ("rbd", "randWrite", "fio")]
)
def test_an_agent_dies_with_its_hung_tool_and_the_trial_is_made_again(ceph, tmp_path, layer, operation, tool):
    point = layer_point(layer, operation, clients=1, dataSet="32Mi", duration="3s")
    with served_by(ceph, point, pools=[R2]) as plan, conduct(tmp_path, ceph.conf, plan) as run:
        wait_until(lambda: "Starting point" in run.log(), "the trial", 120)
        time.sleep(0.5)
        (child,) = tools_of(run.agents[0].pid, tool)
        os.kill(child, signal.SIGSTOP)
        run.agents[0].terminate()
        run.agents[0].wait(timeout=10)
        wait_until(lambda: not is_alive(child), "the tool to die", 10)
        run.start_agent(0)
        (row,) = run.succeed()
    assert [trial.void_reason is None for trial in run.trials()] == [False, True]
    assert (row.valid, row.counter_ratio) == (True, pytest.approx(1, abs=0.02))


@pytest.mark.thorough
def test_default_data_sets_stay_below_the_fill_limit(ceph, tmp_path):
    points = [
        layer_point("cephfs", "write", "ec21", duration="5s"),
        layer_point("s3", "put", spec={"objectSizes": ["6Mi"]}, duration="8s"),
        layer_point("rbd", "seqWrite", "ec21", spec={"blockSizes": ["1Mi"]}),
    ]
    fullest = 0.0
    with served_by(ceph, *points) as plan, conduct(tmp_path, ceph.conf, plan) as run:
        while run.conductor.poll() is None:
            fullest = max(fullest, *(osd["utilization"] for osd in ceph.ceph("osd", "df")["nodes"]))
            time.sleep(0.5)
        files, puts, blocks = run.succeed()
    assert (files.valid, blocks.valid) == (True, True)
    # Puts of this size that use up their data have to remove old objects inside the window.
    voiding = [found for found in puts.findings if Finding(found).voids_row]
    assert (puts.errors, voiding) == (0, [] if puts.valid else ["OwnDeletes"])
    assert 15 < fullest < 100 * FILL_LIMIT
