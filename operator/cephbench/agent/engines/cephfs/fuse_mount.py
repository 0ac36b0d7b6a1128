"""A CephFS mount for one step, so that each starts with empty caches.

It lies in a mount namespace that only one process is in, ceph-fuse or the holder of a kernel mount, and so is gone
when that process is.
"""

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path

from cephbench.agent.engines.connection import CephConnection
from cephbench.agent.runtime.step import StepContext, StepFailed
from cephbench.agent.system.child_process import dying_with_agent, ends_within, exit_message, start_child
from cephbench.agent.system.procfs import cpu_seconds_of
from cephbench.api.units import KIB
from cephbench.protocol.names import FILESYSTEM, READ_AHEAD_DIR, SESSION_KEY

MOUNT_SECONDS = 25
UNMOUNT_SECONDS = 5


class CephFsMount(ABC):
    # What messages call the process, and what asks it to unmount.
    _NAME: str
    _UNMOUNT: signal.Signals

    def __init__(self) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix="cephfs-"))
        self._point, self._said = self._folder / "mount", self._folder / "output"
        self._point.mkdir()

    def _adopt(self, process: subprocess.Popen[bytes], task: StepContext) -> None:
        """Waits until the process has mounted."""
        self._process = process
        self._proc = Path(f"/proc/{self._process.pid}")
        self.root = f"{self._proc}/root{self._point}"
        try:
            self._settle(self._await_mounted(task))
        except (StepFailed, OSError):
            self.kill()
            self.close()
            raise

    @abstractmethod
    def _settle(self, entry: str) -> None:
        """Makes sure that the mount is as asked, given its line of mountinfo."""

    @abstractmethod
    def kill(self) -> None:
        """Every call that waits for the mount fails at once."""

    def check(self) -> None:
        if self._process.poll() is not None:
            raise StepFailed(f"{self._NAME} ended with code {self._process.returncode}: {exit_message(self._said)}")

    def cpu_seconds(self) -> float:
        self.check()
        return cpu_seconds_of(self._process.pid)

    def close(self) -> None:
        self._process.send_signal(self._UNMOUNT)
        for _ in range(2):
            ends_within(self._process, UNMOUNT_SECONDS)
            self.kill()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _await_mounted(self, task: StepContext) -> str:
        for _ in task.tries(MOUNT_SECONDS):
            self.check()
            # It cannot be read once the process has ended.
            with contextlib.suppress(OSError):
                for entry in (self._proc / "mountinfo").read_text().splitlines():
                    if f" {self._point} " in entry:
                        return entry
        raise StepFailed(f"{self._NAME} had not mounted after {MOUNT_SECONDS} s")


class FuseMount(CephFsMount):
    _NAME, _UNMOUNT = "ceph-fuse", signal.SIGTERM

    def __init__(
        self, cluster: CephConnection, owner: str, options: Mapping[str, str], read_ahead: int | None, task: StepContext
    ) -> None:
        super().__init__()
        self._read_ahead = read_ahead
        own = {"client_metadata": f"{SESSION_KEY}={owner}", "client_mount_timeout": MOUNT_SECONDS}
        arguments = cluster.arguments(client_fs=FILESYSTEM, **own, **options)
        command = dying_with_agent("unshare", "--mount", "ceph-fuse", "-f", str(self._point), *arguments)
        self._adopt(start_child(command, self._said), task)

    def kill(self) -> None:
        self._process.kill()

    def _settle(self, entry: str) -> None:
        if self._read_ahead is None:
            return
        # This waits for FUSE's handshake, which would lower the read-ahead again.
        device = Path(self.root).stat().st_dev
        setting = Path(READ_AHEAD_DIR, f"{os.major(device)}:{os.minor(device)}", "read_ahead_kb")
        try:
            setting.write_text(str(self._read_ahead // KIB))
        except OSError as error:
            raise StepFailed(f"rasize cannot be set on a FUSE mount here: {error}") from None
        if (found := int(setting.read_text()) * KIB) != self._read_ahead:
            raise StepFailed(f"the mount has rasize={found}, not {self._read_ahead}")
