"""The tuning program, in a network namespace and on a loop device that these tests make."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path

import pytest

from cephbench.node.media.blockdev import opened
from cephbench.protocol.node.media import Medium
from cephbench.protocol.node.tuning import Setting, TuningOrder, TuningReport

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="making namespaces and loop devices needs root")

RMEM = "net.ipv4.tcp_rmem"


class Node:
    def __init__(self, stack, folder):
        self._stack, self._folder = stack, folder
        keeper = self._started("unshare", "--net", "sh", "-c", "echo; exec sleep 600")
        keeper.stdout.readline()
        self._inside = ("nsenter", f"--net=/proc/{keeper.pid}/ns/net")
        self.path = self.run("losetup", "--find", "--show", self.file("first"))
        stack.callback(self.run, "losetup", "--detach", self.path)
        stack.callback(self.run, "blockdev", "--setra", self.run("blockdev", "--getra", self.path), self.path)
        with opened(self.path, exclusive=False) as device:
            self.medium = Medium(name="m", node="n", kind="device", size=1, path=self.path, identity=device.identity)

    def file(self, name):
        (path := Path(self._folder, name)).write_bytes(bytes(2**20))
        return path

    def _started(self, *command, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        process = self._stack.enter_context(subprocess.Popen(command, **pipes, **options))
        self._stack.callback(process.kill)
        return process

    def run(self, *command):
        return subprocess.check_output([*self._inside, *command], text=True, timeout=60).strip()

    def start(self, action, settings, boot_id=None):
        env = os.environ | {"ORDER": TuningOrder(action=action, settings=settings, boot_id=boot_id).model_dump_json()}
        return self._started(*self._inside, sys.executable, "-m", "cephbench.node.tuning", env=env)

    def report(self, *order):
        return TuningReport.model_validate_json(self.start(*order).stdout.readline())

    def wanted(self):
        return [
            Setting(name=RMEM, value="4096 8192 65536"),
            Setting(name="readAhead", value="4092", medium=self.medium),
        ]

    def values(self):
        return self.run("cat", "/proc/sys/net/ipv4/tcp_rmem").split(), self.run("blockdev", "--getra", self.path)


@pytest.fixture
def node(tmp_path):
    with contextlib.ExitStack() as stack:
        yield Node(stack, tmp_path)


@pytest.mark.thorough
def test_what_a_killed_tuner_left_is_restored_from_what_was_read_before(node):
    original, before = node.values(), node.report("read", node.wanted())
    assert node.values() == original
    tuner = node.start("hold", node.wanted())
    assert tuner.stdout.readline()
    tuner.kill()
    assert node.values() == (["4096", "8192", "65536"], "8184")
    assert not node.report("restore", before.lasting, before.boot_id).problems
    assert node.values() == original


def test_a_tuner_ends_when_something_else_changes_a_setting(node):
    tuner = node.start("hold", node.wanted())
    assert tuner.stdout.readline()
    node.run("blockdev", "--setra", "64", node.path)
    assert tuner.wait(timeout=120) == 1
    assert f"readAhead of {node.path} was set to 4092, and something else has changed it to 32" in tuner.stderr.read()


@pytest.mark.parametrize(
    ("value", "words"), [("many", "cannot be set to many: Invalid argument"), ("4096", "reads back as 4096 ")]
)
def test_a_value_that_does_not_take_shows_before_any_pod_depends_on_it(node, value, words):
    reader = node.start("read", [Setting(name=RMEM, value=value, in_pod=True)])
    assert reader.wait(timeout=120) == 1
    assert words in reader.stderr.read()


@pytest.mark.thorough
def test_another_boot_and_another_disk_are_left_alone(node):
    original, boot_id = node.values(), node.report("read", []).boot_id
    assert not node.report("restore", node.wanted(), "an earlier boot").problems
    elsewhere = [node.wanted()[1].replace(medium=node.medium.replace(identity="another"))]
    assert not node.report("restore", elsewhere, boot_id).problems
    assert node.start("set", elsewhere).wait(timeout=120) == 1
    assert node.values() == original
