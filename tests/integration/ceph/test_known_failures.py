"""Failures that users of Rook, Ceph and other benchmarks have reported, caused here on a real Ceph."""

import base64
import contextlib
import re
import struct
import subprocess
import uuid

import pytest

from cephbench.api.spec.conditions import Fault
from cephbench.protocol.measurement import ErasureCode, PoolPlan
from cephbench.protocol.names import Names
from cephbench.protocol.records import ReadyRecord
from tests.integration.ceph.test_amplification import make_osd
from tests.support.ceph import THREE_HOSTS, Osd, ceph_release, loopback_ceph, wait_until
from tests.support.ceph_devices import needs_loop_devices
from tests.support.ceph_run import KIB, MIB, conduct, expected, measurement, point
from tests.support.layers import layer_point, served_by

pytestmark = pytest.mark.thorough
FOUR = expected([*THREE_HOSTS, Osd("host-d")])
ONE = [Osd("host-a")]
SINGLE = PoolPlan(name="r2", size=1, pgs=8, failure_domain="osd")


def assert_never_measured(run, phrase):
    outcome = run.outcome()
    assert outcome.failure == "ClusterNotReady"
    assert re.search(phrase, outcome.message), outcome.message
    assert not [record for record in run.records() if isinstance(record, ReadyRecord)]
    assert not run.trials()
    assert "Starting point" not in run.log()


def test_a_cluster_with_no_osd_at_all_gets_no_load(tmp_path):
    plan = measurement(point(clients=1), cluster=FOUR, ready_timeout_seconds=10)
    with loopback_ceph([]) as empty:
        empty.await_up()
        with conduct(tmp_path, empty.conf, plan, clean_up=False) as run:
            assert_never_measured(run, r"4 OSDs up and in \(0 up; missing on host host-a, host-b, host-c, host-d\)")


def test_an_osd_that_is_in_and_never_came_up_is_not_counted(start, ceph):
    ceph.await_up()
    ceph.ceph("osd", "new", uuid.uuid4(), 3)
    try:
        ceph.ceph("osd", "crush", "add", "osd.3", 1, "root=default", "host=host-d")
        ceph.ceph("osd", "in", 3)
        counts = ceph.ceph("osd", "stat")
        assert (counts["num_in_osds"], counts["num_up_osds"]) == (4, 3)
        run = start(measurement(point(clients=1), cluster=FOUR, ready_timeout_seconds=10))
        assert_never_measured(run, r"4 OSDs up and in \(3 up; missing on host host-d\)")
    finally:
        ceph.ceph("osd", "purge", 3, "--force")
        ceph.ceph("osd", "crush", "rm", "host-d")


def test_a_coded_pool_that_stays_incomplete_is_reported_so_and_removed(start, ceph):
    ceph.await_up()
    # They still count as in, and CRUSH next to never takes them.
    ceph.ceph("osd", "reweightn", '{"1": "1", "2": "1"}')
    try:
        coded = PoolPlan(name="r2", size=3, pgs=8, erasure_code=ErasureCode(k=2, m=1), failure_domain="osd")
        run = start(measurement(point(clients=1), pools=[coded], ready_timeout_seconds=20))
        assert_never_measured(run, r"pool r2 to be active\+clean \(\d+ creating\+incomplete")
        assert run.clean_up() == 0
    finally:
        ceph.ceph("osd", "reweightn", '{"1": "65536", "2": "65536"}')
    assert not [name for name in ceph.ceph("osd", "pool", "ls") if run.plan.run_id in name]


def test_a_newer_releases_key_fails_once_with_the_hint_and_is_written_nowhere(ceph, tmp_path):
    if ceph_release() >= 19:
        pytest.skip("the installed librados may know this kind of key")
    aes256k, secret = 2, bytes(range(100, 132))
    key = base64.b64encode(struct.pack("<HQH", aes256k, 1_780_000_000, len(secret)) + secret).decode()
    (tmp_path / "keyring").write_text(f"[client.admin]\nkey = {key}\n")
    conf = tmp_path / "ceph.conf"
    conf.write_text(ceph.conf.read_text().replace(str(ceph.folder), str(tmp_path)))
    # Ceph's own tool, which shows that this is the reported failure.
    tool = subprocess.run(["rados", "-c", conf, "lspools"], capture_output=True, text=True, timeout=60, check=False)
    assert "Malformed input" in tool.stderr

    with conduct(tmp_path, conf, measurement(point(clients=1), ready_timeout_seconds=600), clean_up=False) as run:
        outcome = run.outcome(60)
        assert run.clean_up() == 1
    assert (outcome.failure, outcome.reached_ceph) == ("ClusterMismatch", False)
    assert "use a client image at least as new" in outcome.message
    assert run.log().count("Malformed input") == 2, "once from the conductor, and once from the clean-up"
    assert not [file for file in run.folder.rglob("*") if file.is_file() and key[16:40] in file.read_text()]


@pytest.mark.parametrize(
    ("ours", "said"), [(True, r"osd\.0 is full"), (False, r"osd\.0 is \d+% full, so the benchmark adds no more")]
)
def test_an_osd_that_a_stranger_really_fills_ends_the_trial_and_the_load(tmp_path, ours, said):
    load = point(clients=1, concurrency=1, duration_seconds=600, data_set_bytes=MIB, offered_ops_per_second=20)
    plan = measurement(load, pools=[SINGLE], cluster=expected(ONE) if ours else None)
    lenient = "osd_pool_default_size = 1\nmon_allow_pool_delete = true\nmon_allow_pool_size_one = true"
    with contextlib.ExitStack() as stack:
        ceph = stack.enter_context(loopback_ceph(ONE, extra_conf=lenient))
        ceph.await_up()
        ceph.ceph("osd", "pool", "create", "strangers", 8)
        if ours:
            # At Ceph's default of 95%, so small an OSD runs out of space before it has reported it.
            for name, ratio in {"nearfull": 0.6, "backfillfull": 0.65, "full": 0.7}.items():
                ceph.ceph("osd", f"set-{name}-ratio", ratio)
        run = stack.enter_context(conduct(tmp_path, ceph.conf, plan, clean_up=False))
        run.await_load()
        writing = ["bench", "120", "write", "-t", "2", "--max-objects", "206", "--no-cleanup"]
        stranger = subprocess.Popen(["rados", "-c", ceph.conf, "-p", "strangers", *writing], stdout=subprocess.DEVNULL)
        stack.callback(stranger.wait)
        stack.callback(stranger.kill)
        outcome = run.outcome(150)
        wait_until(lambda: "Step start" in run.log() or run.agents[0].poll() is not None, "the load to stop")

    (trial,) = run.trials()
    assert outcome.failure == "OsdFull"
    assert re.search(said, outcome.message)
    assert (trial.void_reason, trial.work) == (outcome.message, None)


@needs_loop_devices
def test_a_size_that_rados_bench_rounds_up_is_recorded_as_it_was_used(tmp_path):
    """A coded pool on FileStore takes only whole stripes."""
    if ceph_release() > 17:
        pytest.skip("the installed Ceph has no FileStore")
    coded = PoolPlan(name="r2", size=3, pgs=8, erasure_code=ErasureCode(k=2, m=1))
    common = {"size": 5000, "engine": "radosBench", "clients": 1}
    points = point("randRead", data_set_bytes=MIB, **common), point("write", **common)
    with contextlib.ExitStack() as stack:
        osds = [make_osd(stack, tmp_path, osd.host, "filestore", False)[0] for osd in THREE_HOSTS]
        ceph = stack.enter_context(loopback_ceph(osds))
        plan = measurement(*points, pools=[coded], cluster=expected(object_store="filestore"))
        run = stack.enter_context(conduct(tmp_path, ceph.conf, plan, clean_up=False))
        rows = run.succeed()
        prefilled = ("-p", Names(plan.run_id).pool(0), "-N", "read0.0")
        name = next(name for name in ceph.rados(*prefilled, "ls").split() if "object" in name)
        assert ceph.rados(*prefilled, "stat", name).strip().endswith("size 8192")

    assert [trial.work.op_bytes for trial in run.trials()] == [8192, 8192]
    for row in rows:
        assert row.object_size_bytes == 5000
        assert row.bytes_per_second == pytest.approx(8192 * row.ops_per_second, rel=1e-3)
        assert row.evidence["SizeRounded"] == "Operations had 8192 bytes, not 5000."


def test_a_read_that_runs_out_of_data_inside_the_window_is_rated_by_the_time_it_ran(start):
    # The delay sets the pace, so the 40 objects last for some seconds on any machine.
    slow = Fault.model_validate({"name": "slow", "slowOsd": {"count": 3, "delay": "100ms"}})
    paced = {"clients": 1, "concurrency": 1, "warmup_seconds": 0, "duration_seconds": 25, "fault": slow}
    (row,) = start(measurement(point("seqRead", engine="radosBench", data_set_bytes=160 * KIB, **paced))).succeed()
    assert "ShortWindow" in row.findings
    assert row.window_seconds < 20
    assert 20 < row.ops_per_second * row.window_seconds <= 40


def test_every_image_of_every_client_is_whole_before_it_is_read(start, ceph):
    reads = layer_point("rbd", "randRead", "ec21", spec={"images": 3, "objectSize": "1Mi"}, dataSet="6Mi")
    with served_by(ceph, reads) as plan:
        run = start(plan)
        (row,) = run.succeed()
    data_pool = Names(plan.run_id).pool(1)
    names = [name for name in ceph.rados("-p", data_pool, "ls").split() if name.startswith("rbd_data.")]
    assert len({name.rpartition(".")[0] for name in names}) == 2 * 3
    assert [int(ceph.rados("-p", data_pool, "stat", name).split()[-1]) for name in names] == [MIB] * 12
    assert row.valid
