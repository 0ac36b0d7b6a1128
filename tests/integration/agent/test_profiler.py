"""The real perf, on stand-ins for daemons whose share of networking is known beforehand."""

import contextlib
import os
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

import pytest

from cephbench.agent.roles.profiler import Profiler
from cephbench.agent.runtime.step import StepContext
from cephbench.agent.system.processes import cpu_seconds
from cephbench.analysis.parsers.perf_stacks import unpacked
from cephbench.node.needs import perf_lack
from cephbench.protocol.profiles import TakeProfile

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="perf needs root to sample the kernel")

# Equal CPU time in three parts: on a socket, in a messenger's thread, and in neither.
DAEMON = """
import socket, time
server = socket.create_server(("127.0.0.1", 0))
near, (far, _) = socket.create_connection(server.getsockname()), server.accept()
data = bytearray(2**20)
def network():
    far.recv_into(data, near.send(data, socket.MSG_DONTWAIT), socket.MSG_WAITALL)
def compute():
    sum(range(20000))
print(flush=True)
while True:
    for thread, work in (("worker", network), ("msgr-worker-1", compute), ("worker", compute)):
        with open("/proc/self/comm", "w") as name:
            name.write(thread)
        until = time.thread_time() + 0.03
        while time.thread_time() < until:
            work()
"""


@contextlib.contextmanager
def osd(fsid, code=DAEMON):
    python = Path(sys.executable).resolve()
    command = [python.with_name("ceph-osd"), "-c", code, "--fsid", fsid, "-i", "7"]
    with subprocess.Popen(command, executable=python, stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            yield Path("/proc", str(process.pid))
        finally:
            process.kill()


def take(fsid, seconds=3):
    step = TakeProfile(fsid=fsid, daemon="osd", osd=7, opens_in_seconds=1, duration_seconds=seconds)
    return Profiler().carry_out(step, StepContext())


@pytest.mark.thorough
def test_the_shares_are_those_of_the_work_and_another_clusters_daemon_is_not_in_them(monkeypatch, tmp_path):
    # A folder that only root may enter.
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    assert perf_lack("cpu-clock") is None
    ours = str(uuid.uuid4())
    busy = "print(flush=True); open('/proc/self/comm', 'w').write('foreign')\nwhile True: pass"
    with osd(ours) as process, osd(str(uuid.uuid4()), busy):
        found = take(ours, 6)
        spent = sum(cpu_seconds([process]).values())
    assert (found.problem, found.daemon) == ("", "osd.7")
    total, stacks = found.stacks.samples, list(unpacked(found.stacks))
    assert {frames[0] for frames, _ in stacks} == {"worker", "msgr-worker"}
    for part in ("kernelNetwork", "messenger", "other"):
        share = sum(stack.samples for _, stack in stacks if stack.part == part) / total
        # Four standard errors, and the interpreter's own time between calls.
        assert share == pytest.approx(1 / 3, abs=2 / total**0.5 + 0.03)
    assert total / found.hertz < spent
    # Unwound through user space and into the kernel.
    assert any("tcp_sendmsg_[k]" in frames and not frames[2].endswith("_[k]") for frames, _ in stacks)


def test_a_daemon_that_is_not_this_clusters_is_not_sampled():
    with osd(str(uuid.uuid4()), "print(flush=True); import time; time.sleep(600)"):
        found = take(str(uuid.uuid4()))
    assert (found.stacks, found.problem) == (None, "no osd of this cluster was found among the node's processes")


def test_a_node_without_the_event_says_so_in_perfs_words():
    assert perf_lack("no-such-event").startswith("perf_event_open with no-such-event (perf says: ")
