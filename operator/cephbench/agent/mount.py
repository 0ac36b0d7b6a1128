"""A ceph-fuse mount for one step, so that each starts with empty caches.

It lies in a mount namespace that only ceph-fuse is in, and so is gone when that process is, however it ends.
"""

import contextlib
import os
import queue
import shutil
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping
from pathlib import Path

from cephbench.agent.fio import cpu_seconds_of
from cephbench.agent.task import Cluster, StepFailed, Task
from cephbench.librados.binding import libc
from cephbench.librados.client import SILENT
from cephbench.protocol.names import FILESYSTEM, SESSION_KEY

MOUNT_SECONDS = 25
_UNMOUNT_SECONDS = 5
_CLONE_FILES = 0x400


class Mount:
    def __init__(self, cluster: Cluster, owner: str, options: Mapping[str, str], task: Task) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix="cephfs-"))
        point, self._said = self._folder / "mount", self._folder / "output"
        point.mkdir()
        options = {
            **SILENT,
            **cluster.options,
            "client_fs": FILESYSTEM,
            "client_metadata": f"{SESSION_KEY}={owner}",
            "client_mount_timeout": str(MOUNT_SECONDS),
            **options,
        }
        self._process = _start_bound(
            [
                *("setpriv", "--pdeathsig", "KILL", "unshare", "--mount", "ceph-fuse", "-f", str(point)),
                *("--conf", str(cluster.credentials.conf), "--id", cluster.credentials.user),
                *(word for name, value in options.items() for word in (f"--{name}", value)),
            ],
            self._said,
        )
        self._proc = Path(f"/proc/{self._process.pid}")
        self.root = f"{self._proc}/root{point}"
        try:
            self._await_mounted(point, task)
        except (StepFailed, OSError):
            self.kill()
            self.close()
            raise

    def check(self) -> None:
        if self._process.poll() is not None:
            said = " ".join(self._said.read_text(errors="replace").splitlines()[-2:])[:300]
            raise StepFailed(f"ceph-fuse ended with code {self._process.returncode}: {said}")

    def cpu_seconds(self) -> float:
        self.check()
        return cpu_seconds_of(self._process.pid)

    def kill(self) -> None:
        """Every call that waits for the mount fails at once."""
        self._process.kill()

    def close(self) -> None:
        self._process.terminate()
        for _ in range(2):
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(_UNMOUNT_SECONDS)
            self.kill()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _await_mounted(self, point: Path, task: Task) -> None:
        deadline = time.monotonic() + MOUNT_SECONDS
        while True:
            self.check()
            # It cannot be read once the process has ended.
            with contextlib.suppress(OSError):
                if f" {point} " in (self._proc / "mountinfo").read_text():
                    return
            if time.monotonic() > deadline:
                raise StepFailed(f"ceph-fuse had not mounted after {MOUNT_SECONDS} s")
            task.sleep_until(time.monotonic() + 0.01)


def _start_bound(command: list[str], output: Path) -> subprocess.Popen[bytes]:
    """Starts it from a thread that then holds no file, and lives as long as the process does.

    The death signal comes once that thread has closed its files, which one on a hung mount would prevent.
    """
    started = queue.SimpleQueue[subprocess.Popen[bytes] | OSError]()

    def parent() -> None:
        try:
            with output.open("wb") as said:
                process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=said, stderr=said)
        except OSError as error:
            started.put(error)
            return
        if libc().unshare(_CLONE_FILES) == 0:
            os.closerange(3, os.sysconf("SC_OPEN_MAX"))
        started.put(process)
        with contextlib.suppress(ChildProcessError):
            os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)

    threading.Thread(target=parent, daemon=True).start()
    if isinstance(result := started.get(), OSError):
        raise result
    return result
