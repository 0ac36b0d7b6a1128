"""The native engine makes and checks the same operations in C, in Python and split over processes."""

import contextlib
import os
import threading
import time
import uuid

import pytest

from cephbench.agent.engines.base import LoadSchedule
from cephbench.agent.engines.connection import CephConnection
from cephbench.agent.engines.payload import Payload
from cephbench.agent.engines.rados import native
from cephbench.agent.engines.split.multiprocess import processes_for
from cephbench.agent.runtime.step import StepContext, StepFailed
from cephbench.agent.system.processes import own_cores
from cephbench.analysis.measure.window import Window
from cephbench.librados import closed_loop, sources
from cephbench.librados.binding import ffi
from cephbench.librados.client import Credentials
from cephbench.protocol.data import ClientLoad, DataSet
from tests.support.ceph_run import KIB
from tests.support.cgroups import cgroup_around, needs_cgroups

POOL = "native-loops"
OBJECTS = 5
needs_two_cores = pytest.mark.skipif(own_cores() < 2, reason="a load is split only where there are two cores")


@pytest.fixture(scope="module")
def cluster(ceph):
    ceph.await_up()
    ceph.ceph("osd", "pool", "create", POOL, 4, 4, "--autoscale-mode=off")
    connected = CephConnection(Credentials(ceph.conf, "admin"))
    with connected.client:
        yield connected
    ceph.ceph("osd", "pool", "rm", POOL, POOL, "--yes-i-really-really-mean-it")


@pytest.fixture(params=["c", "python", pytest.param("split", marks=[needs_two_cores, pytest.mark.thorough])])
def processes(request, monkeypatch):
    assert closed_loop.compiled()
    if request.param == "python":
        monkeypatch.setattr(native, "compiled", lambda: None)
    return 2 if request.param == "split" else 1


def data_set(size=4 * KIB):
    return DataSet(pool=POOL, namespace=uuid.uuid4().hex, engine="native", object_bytes=size, objects=OBJECTS)


def load_of(data, operation="seqRead", processes=1):
    """With an operation in flight for each object, all are reached as soon as the load starts."""
    common = {"concurrency": OBJECTS, "verify": True, "bypass_cache": True, "seed": 1}
    return ClientLoad(data=data, operation=operation, processes=processes, **common)


def run(cluster, load, seconds=None, task=None):
    seconds = seconds or (0.5 if load.processes == 1 else 1.5)
    with contextlib.closing(native.prepare(cluster, load)) as prepared:
        now = time.monotonic()
        return prepared.run(LoadSchedule(now, Window(now, seconds), 0), task or StepContext())


def content(data, index):
    return ffi.buffer(Payload(data.namespace, data.object_bytes, None).of(index), data.object_bytes)[:]


def assert_written(ceph, cluster, data, tmp_path):
    with cluster.client.open(POOL, data.namespace) as namespace:
        assert sorted(map(int, namespace.names())) == list(range(OBJECTS))
    ceph.rados("-p", POOL, "-N", data.namespace, "get", 3, tmp_path / "object")
    assert (tmp_path / "object").read_bytes() == content(data, 3)


@pytest.mark.parametrize("size", [4 * KIB, 5000])
def test_writes_leave_each_object_with_its_own_content(ceph, cluster, processes, size, tmp_path, request):
    sample = run(cluster, load_of(data := data_set(size), "write", processes))
    assert (sample.first_error, sample.processes) == (None, processes)
    assert_written(ceph, cluster, data, tmp_path)
    work = sample.progress.work
    assert set(sample.loops) == {"python" if request.node.callspec.params["processes"] == "python" else "c"}
    assert (work.op_bytes, work.bytes, sample.total_bytes) == (size, None, sample.total_ops * size)
    # The rest were in flight as the window closed.
    assert sample.total_ops - OBJECTS <= sum(work.ops) == sum(work.histogram.values()) <= sample.total_ops
    assert work.busy_seconds <= OBJECTS * work.seconds


@pytest.mark.parametrize("shared", [True, False])
def test_large_writes_are_the_same_with_and_without_a_copy(ceph, cluster, shared, monkeypatch, tmp_path):
    data = data_set(200_001)
    if not shared:
        monkeypatch.setattr(sources, "_WRITE_FULL", "a_name_that_the_library_lacks")
    assert sources.worth_sharing(data.object_bytes) == shared
    sample = run(cluster, load_of(data, "write"))
    assert (sample.first_error, sample.loops) == (None, ["pythonZeroCopy" if shared else "python"])
    assert_written(ceph, cluster, data, tmp_path)


def test_random_reads_find_what_a_fill_wrote(cluster, processes):
    native.fill(cluster, data := data_set(), StepContext())
    sample = run(cluster, load_of(data, "randRead", processes))
    assert (sample.first_error, sample.failed_ops, sample.mismatches) == (None, 0, 0)
    assert sample.total_bytes == sample.total_ops * data.object_bytes >= OBJECTS * data.object_bytes


@pytest.mark.parametrize(
    ("damage", "problem"),
    [
        (lambda good: good[:-1] + bytes([good[-1] ^ 1]), "object 3 does not hold what was written"),
        (lambda good: good[:100], "object 3 has 100 bytes, not 4096"),
        (None, "read object 3: No such file or directory"),
    ],
    ids=["flipped", "short", "removed"],
)
def test_a_bad_object_is_named(ceph, cluster, processes, damage, problem, tmp_path):
    native.fill(cluster, data := data_set(), StepContext())
    if damage:
        (tmp_path / "object").write_bytes(damage(content(data, 3)))
    ceph.rados("-p", POOL, "-N", data.namespace, *(("put", 3, tmp_path / "object") if damage else ("rm", 3)))
    sample = run(cluster, load_of(data, processes=processes))
    assert sample.first_error == problem
    assert (sample.mismatches > 0, sample.failed_ops > 0) == (bool(damage), not damage)


@pytest.mark.thorough
def test_a_load_is_called_off_although_nothing_completes(ceph, cluster, processes):
    ceph.ceph("osd", "pause")
    try:
        cluster.client.fetch_latest_map()
        task, began = StepContext(), time.monotonic()
        threading.Timer(3, task.aborted.set).start()
        with pytest.raises(StepFailed, match="called off"):
            run(cluster, load_of(data_set(), "write", processes), 600, task)
        assert time.monotonic() - began < 20
    finally:
        ceph.ceph("osd", "unpause")


def test_without_a_compiler_there_is_no_loop_in_c(monkeypatch, caplog):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(closed_loop.ffi, "cdef", lambda _: None)
    assert closed_loop.compiled.__wrapped__() is None
    assert "`cc` could not build" in caplog.text


@needs_two_cores
def test_a_load_is_not_split_on_one_core_or_under_a_throttle(ceph, cluster, tmp_path):
    load, cpus = load_of(data_set(), processes=2), os.sched_getaffinity(0)
    assert processes_for(cluster, load) == 2
    os.sched_setaffinity(os.getpid(), [min(cpus)])
    try:
        assert processes_for(cluster, load) == 1
    finally:
        os.sched_setaffinity(os.getpid(), cpus)

    (tmp_path / "ceph.conf").write_text(f"{ceph.conf.read_text()}objecter_inflight_ops = 8\n")
    throttled = CephConnection(Credentials(tmp_path / "ceph.conf", "admin"))
    with throttled.client:
        assert processes_for(throttled, load) == 1


@needs_two_cores
@needs_cgroups
def test_a_load_is_not_split_beyond_its_cpu_limit(cluster):
    with cgroup_around(os.getpid(), cores=1.5):
        assert processes_for(cluster, load_of(data_set(), processes=2)) == 1


@pytest.mark.parametrize("processes", ["c", "python"], indirect=True)
def test_a_sequential_read_goes_on_from_where_it_is_told(cluster, processes):
    never_written = load_of(data_set()).replace(concurrency=1, start_share=0.7)
    assert run(cluster, never_written).first_error.startswith("read object 3:")
