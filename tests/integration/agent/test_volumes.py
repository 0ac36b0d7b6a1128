"""A conductor and its agents on real devices and file systems, held against the kernel's own counts."""

import contextlib
import subprocess

import pytest

from tests.support.ceph import run
from tests.support.ceph_run import conduct
from tests.support.volumes import (
    blank_device,
    counters,
    ext4_on,
    make_ext4,
    measurement_on,
    mounted,
    needs_loops,
    on_volumes,
)

pytestmark = needs_loops
MIB = 2**20
BLOCK = {"volumeModes": ["Block"]}


@pytest.fixture
def undo():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def device(undo):
    return undo.enter_context(blank_device())


@pytest.fixture
def start(tmp_path, undo):
    def start(volume, *workloads):
        orders = measurement_on(tmp_path, {"Block": volume, "Filesystem": volume}, {"workloads": list(workloads)})
        return undo.enter_context(conduct(tmp_path, None, orders))

    return start


def test_every_byte_that_clients_count_reaches_their_shared_device(start, device):
    pvc = BLOCK | {"shared": True, "operations": ["randRead", "randWrite"]}
    running = start(device, on_volumes(pvc=pvc, clients=[2], dataSet="8Mi"))
    rows, moved = running.succeed(), {trial.key.operation: trial.client_bytes for trial in running.trials()}
    assert [(row.valid, row.pool, row.storage_class, row.volume_mode) for row in rows] == [
        (True, "", "fast", "Block")
    ] * 2
    assert ["CacheNotDropped" in row.findings for row in rows] == [True, False]
    seen = counters(device)
    assert seen["written"] == moved["randWrite"] + 2 * 8 * MIB
    # Looking for signatures reads a little.
    assert 0 <= seen["read"] - moved["randRead"] < 16 * MIB
    with device.open("rb") as written:
        assert [any(written.read(MIB)) for _ in range(17)] == [True] * 16 + [False]


@pytest.mark.thorough
def test_the_device_gets_the_bytes_that_are_counted_of_a_skewed_mix_of_sizes(start, device):
    pvc = BLOCK | {"blockSizeMix": {"4Ki": 70, "64Ki": 30}, "skews": ["zipf:1.2"]}
    running = start(device, on_volumes(pvc=pvc, dataSet="8Mi"), on_volumes("f", pvc | {"sync": True}, dataSet="8Mi"))
    rows, trials = running.succeed(), running.trials()
    assert [(row.valid, row.skew) for row in rows] == [(True, "zipf:1.2")] * 2
    assert counters(device)["written"] == sum(trial.client_bytes for trial in trials) + 8 * MIB
    for trial in trials:
        assert 8 * 1024 < trial.client_bytes / trial.client_ops < 40 * 1024


def test_etcds_test_flushes_each_write_and_its_row_has_no_latency_of_the_page_cache(start, device, undo):
    folder = undo.enter_context(ext4_on(device))
    running = start(folder, on_volumes(pvc={"profile": "etcd", "size": "200Mi"}, concurrency=[1]))
    (row,), (trial,) = running.succeed(), running.trials()
    assert (row.valid, row.sync, row.block_size_bytes, row.overwritten_percent) == (True, "fdatasync", 2300, 0)
    assert row.latency_microseconds is None
    assert counters(device)["flushes"] >= trial.client_ops
    # A flush that crosses an edge of the window counts with all of its time, which is long on a busy disk.
    flushes = trial.flushes
    beyond_edges = flushes.max_latency_seconds + (flushes.unfinished.seconds if flushes.unfinished else 0)
    flushing = row.sync_latency_microseconds.mean * row.ops_per_second / 1e6
    assert 0.69 < flushing < 1.01 + beyond_edges / flushes.seconds
    assert [each.name for each in folder.iterdir()] == ["lost+found"]


@pytest.mark.thorough
@pytest.mark.parametrize("call", ["fsync", "fdatasync"])
def test_each_of_several_writers_flushes_after_so_many_writes(start, device, call):
    running = start(device, on_volumes(pvc=BLOCK | {"sync": call, "syncEvery": 8}, concurrency=[3]))
    (row,), (trial,) = running.succeed(), running.trials()
    assert sum(trial.flushes.ops) == pytest.approx(sum(trial.work.ops) / 8, rel=0.02, abs=3)
    assert row.latency_microseconds.p50 > 0 < row.sync_latency_microseconds.p50
    assert trial.work.busy_seconds + trial.flushes.busy_seconds > 2 * trial.work.seconds


@pytest.mark.thorough
def test_a_file_is_read_from_blocks_that_were_written(start, device, undo):
    folder = undo.enter_context(ext4_on(device))
    running = start(folder, on_volumes(pvc={"operations": ["seqRead"]}, duration="3s", verify=True))
    running.await_load()
    (file,) = folder.glob("cephbench-*")
    assert "unwritten" not in run("/sbin/filefrag", "-v", file)
    (row,), (trial,) = running.succeed(), running.trials()
    assert (row.valid, row.errors, row.data_set_bytes) == (True, 0, 51 * MIB)
    assert counters(device)["read"] >= trial.client_bytes


@pytest.mark.thorough
def test_loads_that_run_together_get_a_row_each_with_its_own_figures(start, device):
    pvc = BLOCK | {"together": True, "operations": ["randRead", "randWrite"]}
    running = start(device, on_volumes(pvc=pvc))
    rows, seen = running.succeed(), counters(device)
    own = {trial.key.operation: trial.client_bytes for trial in running.trials()}
    assert [(row.loads_at_once, row.valid) for row in rows] == [(2, True)] * 2
    # Each also ran during the other's trial.
    assert seen["read"] > 1.2 * own["randRead"]
    assert seen["written"] - 51 * MIB > 1.2 * own["randWrite"]


@pytest.mark.parametrize("kind", ["tmpfs", pytest.param("loop", marks=pytest.mark.thorough)])
def test_the_page_cache_never_passes_for_a_volume(start, undo, kind):
    source = ["-t", "tmpfs", "-o", "size=64m", "tmpfs"]
    if kind == "loop":
        make_ext4(source := undo.enter_context(blank_device(direct=False)))
        source = [source]
    folder = undo.enter_context(mounted(*source))
    if subprocess.run(
        ["dd", "if=/dev/zero", f"of={folder}/.probe", "oflag=direct", "count=1"], capture_output=True
    ).returncode:
        pytest.skip("this kernel's tmpfs refuses direct I/O")
    (row,) = start(folder, on_volumes(pvc={"operations": ["randRead"]})).succeed()
    assert not row.valid
    assert "page cache" in row.evidence["PageCache"]


@pytest.mark.thorough
def test_flushes_that_have_nowhere_to_go_are_void(start, undo):
    folder = undo.enter_context(mounted("-t", "tmpfs", "-o", "size=64m", "tmpfs"))
    (row,) = start(folder, on_volumes(pvc={"profile": "etcd"})).succeed()
    assert (row.valid, "PageCache" in row.findings) == (False, True)


@pytest.mark.thorough
def test_a_file_system_that_holds_a_file_is_not_written(start, device, undo):
    folder = undo.enter_context(ext4_on(device))
    (folder / "precious").touch()
    assert "already holds precious" in start(folder, on_volumes()).outcome().message
    assert {each.name for each in folder.iterdir()} == {"lost+found", "precious"}


@pytest.mark.thorough
def test_a_device_that_holds_a_file_system_is_not_written(start, device):
    make_ext4(device)
    before = counters(device)["written"]
    outcome = start(device, on_volumes(pvc=BLOCK)).outcome()
    assert (outcome.failure, counters(device)["written"]) == ("TrialFailed", before)
    assert "nothing is written to it: ext4" in outcome.message


@pytest.mark.thorough
def test_a_new_client_writes_its_new_volume_before_it_reads_and_a_new_conductor_goes_on(start, device, undo):
    folder = undo.enter_context(ext4_on(device))
    running = start(folder, on_volumes(pvc={"operations": ["randRead"]}, duration="2s", repetitions=2, verify=True))
    running.await_load()
    running.agents[0].kill()
    (file,) = folder.glob("cephbench-*")
    file.unlink()
    running.start_agent(0)
    running.await_load(3)
    running.replace_conductor()
    (row,) = running.succeed()
    assert (row.valid, row.trials, row.void_trials, row.errors) == (True, 2, 1, 0)
