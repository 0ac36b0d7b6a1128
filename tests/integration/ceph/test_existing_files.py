"""CephFS on a cluster that is not ours: only the run's own folder is touched, and it always goes."""

import contextlib
import os
import subprocess
from pathlib import Path

import pytest

from cephbench.agent.engines.cephfs.mounts import mount
from cephbench.agent.engines.connection import CephConnection
from cephbench.agent.runtime.step import StepContext
from cephbench.librados.client import Credentials
from cephbench.protocol.data import FolderHome, Mounting
from cephbench.protocol.measurement import LentFileSystem, Limits, PoolPlan
from tests.integration.ceph.test_existing import await_clean, state
from tests.support.ceph import loopback_ceph, wait_until
from tests.support.ceph_run import conduct, measurement, objects_in
from tests.support.layers import layer_point, needs_fuse

pytestmark = [needs_fuse, pytest.mark.thorough]
LENT = LentFileSystem(name="home", data_pool="home-data", folder="/scratch")
WRITE = layer_point("cephfs", "write", spec={"fileSize": "1Mi"}, dataSet="8Mi", verify=True)


@pytest.fixture(scope="module")
def theirs():
    with loopback_ceph(extra_conf="osd_pool_default_pg_autoscale_mode = off") as cluster:
        cluster.await_up()
        cluster.ceph("config", "set", "mon", "mon_allow_pool_delete", "true")
        for pool in ("precious", "home-metadata", "home-data"):
            cluster.ceph("osd", "pool", "create", pool, 8)
        cluster.start_mds("a")
        cluster.ceph("fs", "new", "home", "home-metadata", "home-data")
        wait_until(lambda: "up:active" in str(cluster.ceph("fs", "get", "home")), "the metadata server")
        await_clean(cluster)
        yield cluster


@pytest.fixture(scope="module")
def root(theirs):
    """The owner's own mount, with a file that must outlive every run."""
    home = FolderHome(file_system="home", path="/", pool="", namespace="")
    connection = CephConnection(Credentials(theirs.conf, "admin"))
    with contextlib.closing(mount(connection, "owner", Mounting(), None, StepContext(), home)) as own:
        top = Path(own.root)
        (top / "scratch").mkdir()
        with (top / "scratch/precious").open("w") as file:
            file.write("kept")
            file.flush()
            os.fsync(file.fileno())
        yield top


@contextlib.contextmanager
def visiting(theirs, root, tmp_path, *points, lent=LENT, size=2, **changes):
    def everything():
        found = state(theirs) | {"fs": theirs.ceph("fs", "get", "home")["mdsmap"]["epoch"]}
        return found | {"files": sorted(root.glob("*")) + sorted(root.glob("scratch/**/*"))}

    await_clean(theirs)
    before, limits = everything(), Limits(file_system=lent)
    plan = measurement(
        *points,
        cluster=None,
        limits=limits,
        pools=[PoolPlan(name="r2", size=size)],
        class_pools={"r2": "home-data"},
        **changes,
    )
    with conduct(tmp_path, theirs.conf, plan) as run:
        yield run
        assert run.clean_up() == 0, run.log()
    assert everything() == before
    assert (root / "scratch/precious").read_text() == "kept"
    wait_until(lambda: not any(space for space, _ in objects_in(theirs, "home-data")), "the objects to be purged")


def test_a_run_works_in_its_own_folder_and_leaves_nothing(theirs, root, tmp_path):
    mixed = layer_point(
        "cephfs", "randMixed", spec={"shared": True, "blockSizes": ["4Ki"]}, dataSet="16Mi", cache="Keep"
    )
    create = layer_point("cephfs", "create", spec={"smallFileSizes": [3901]}, verify=True)
    with visiting(theirs, root, tmp_path, WRITE, mixed, create) as run:
        rows = run.succeed()
        assert {space for space, _ in objects_in(theirs, "home-data")} == {"", f"cephbench-{run.plan.run_id}"}
        # The clean-up must not follow it.
        (root / f"scratch/cephbench-{run.plan.run_id}/link").symlink_to("..")
    assert [(row.valid, row.errors, row.counter_ratio) for row in rows] == [(True, 0, None)] * 3, rows


def test_the_clients_reach_nothing_else_and_the_folder_goes_after_all_were_killed(theirs, root, tmp_path):
    with visiting(theirs, root, tmp_path, WRITE.replace(duration_seconds=600)) as run:
        run.await_load()
        user, keyring = f"cephbench-{run.plan.run_id}", tmp_path / "keyring"
        keyring.write_text(f"[client.{user}]\nkey = {theirs.ceph('auth', 'get-key', f'client.{user}')['key']}\n")
        caps = theirs.ceph("auth", "get", f"client.{user}")[0]["caps"]
        ((_, name),) = [each for each in objects_in(theirs, "home-data") if not each[0] and _holds(theirs, each[1])]
        command = ["rados", "-c", theirs.conf, "--id", user, "--keyring", keyring, "-p", "home-data", "stat", name]
        assert "not permitted" in subprocess.run(command, capture_output=True, text=True, timeout=60).stderr
        assert caps["mds"] == f"allow rwp fsname=home path=/scratch/{user}"
        assert any(path.is_file() for path in (root / "scratch" / user).rglob("*"))
        run.stop()
    assert [each["client_metadata"]["entity_id"] for each in theirs.ceph("tell", "mds.a", "session", "ls")] == ["admin"]


def _holds(theirs, name):
    return theirs.rados("-p", "home-data", "stat", name).strip().endswith("size 4")


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"lent": LENT.replace(name="other")}, "no file system other"),
        ({"lent": LENT.replace(folder="/absent")}, "no folder /absent"),
        ({"size": 3}, "home-data, which has 2 copies"),
    ],
)
def test_a_file_system_that_is_not_as_described_is_refused(theirs, root, tmp_path, changes, words):
    with visiting(theirs, root, tmp_path, WRITE, **changes) as run:
        assert words in run.outcome().message


def test_a_folder_of_the_same_name_is_neither_adopted_nor_removed(theirs, root, tmp_path):
    (taken := root / "scratch/cephbench-taken").mkdir()
    (taken / "theirs").touch()
    with visiting(theirs, root, tmp_path, WRITE, run_id="taken") as run:
        assert "nothing is adopted" in run.outcome().message
    assert (taken / "theirs").exists()
