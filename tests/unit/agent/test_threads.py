import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from cephbench.agent.system.processes import ThreadWatch, family

# A program of the given name, with a thread of each further name. Each uses 0.3 s of CPU when told to.
NAMED = """
import pathlib, sys, threading, time
def work(name, stays):
    pathlib.Path("/proc/thread-self/comm").write_text(name)
    while time.thread_time() < 0.3: pass
    done.release()
    if stays: time.sleep(60)
pathlib.Path("/proc/self/comm").write_text(sys.argv[1])
done = threading.Semaphore(0)
print(flush=True); input()
for name in sys.argv[2:]:
    threading.Thread(target=work, args=(name, name != "passing"), daemon=True).start()
    done.acquire()
print(flush=True); input()
"""


def watched(*names):
    """The busiest thread's seconds, and those under a lock."""
    with subprocess.Popen(
        [sys.executable, "-c", NAMED, *names], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as child:
        child.stdout.readline()
        processes = [Path(f"/proc/{child.pid}")]
        watch, began = ThreadWatch(processes), time.monotonic()
        child.stdin.write(b"\n")
        child.stdin.flush()
        child.stdout.readline()
        (busiest, locked), seconds = watch.finish(processes), time.monotonic() - began
        child.communicate(b"\n")
    return busiest * seconds, [(use.user_cores + use.system_cores) * seconds for use in locked]


def test_pythons_threads_count_together():
    def work():
        while time.thread_time() < 0.1:
            pass

    watch, began = ThreadWatch(family()[:1]), time.monotonic()
    threads = [threading.Thread(target=work) for _ in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    (_, (python,)), seconds = watch.finish(family()[:1]), time.monotonic() - began
    assert (python.program, (python.user_cores + python.system_cores) * seconds) == (
        "Python",
        pytest.approx(0.85, abs=0.2),
    )


def test_ceph_fuse_counts_with_threads_that_have_ended_and_without_its_messenger():
    assert watched("ceph-fuse", "ms_dispatch", "passing", "msgr-worker-0")[1] == [pytest.approx(0.6, abs=0.12)]


def test_the_thread_that_polls_rdma_is_never_the_busiest():
    assert watched("fio", "rdma-polling") == (pytest.approx(0, abs=0.1), [])
