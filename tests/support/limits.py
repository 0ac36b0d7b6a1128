"""Slows a link or a device of the lab's own to a known rate."""

import contextlib
import threading
from pathlib import Path

import pytest

from tests.support.lab import on_node

BLOCK_CGROUPS = Path("/sys/fs/cgroup/blkio")
needs_block_throttle = pytest.mark.skipif(not BLOCK_CGROUPS.exists(), reason="the test throttles through cgroups v1")


def shape(lab, node, bytes_per_second):
    """All that leaves the node."""
    on_node(node, f"tc qdisc add dev eth0 root tbf rate {bytes_per_second}bps burst 256k latency 20ms")
    lab.undo.callback(on_node, node, "tc qdisc del dev eth0 root")


def throttle_writes(lab, uid, medium, bytes_per_second):
    """In every pod, as it appears: a limit of cgroups v1 does not reach the groups below it."""
    backing, done = f"cephbench-{uid.replace('-', '')[:10]}-{medium}", threading.Event()

    def keep_up():
        while not done.wait(0.1):
            # Devices and groups come and go meanwhile.
            with contextlib.suppress(OSError):
                for file in Path("/sys/block").glob("loop*/loop/backing_file"):
                    if backing in file.read_text():
                        limit = f"{(file.parents[1] / 'dev').read_text().strip()} {bytes_per_second}"
                        for group in BLOCK_CGROUPS.glob("**/kubepods/*/pod*/*/blkio.throttle.write_bps_device"):
                            if limit not in group.read_text():
                                group.write_text(limit)

    thread = threading.Thread(target=keep_up)
    thread.start()
    lab.undo.callback(thread.join)
    lab.undo.callback(done.set)
