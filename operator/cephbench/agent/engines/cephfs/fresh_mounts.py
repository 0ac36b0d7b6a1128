"""A new mount for each pass through a client's files, since a mount answers for a file that it has seen."""

import contextlib
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from cephbench.agent.engines.cephfs.mounts import CephFsMount
from cephbench.agent.runtime.step import StepContext, StepFailed

_PATIENCE_SECONDS = 5


@dataclass
class MountPass:
    mount: CephFsMount
    streams: int = 0
    # Whether a stream has been through all of its files.
    is_over: bool = False


class FreshMounts:
    """The next mount is made while the streams are on the present one."""

    def __init__(self, first: CephFsMount, mount: Callable[[StepContext], CephFsMount], folders: Sequence[str]) -> None:
        """Each mount looks up the `folders` before it is used, each after its parent."""
        self._mount, self._folders, self._task = mount, folders, StepContext()
        self._live, self._present = [first], MountPass(first)
        self._turning, self._changed = threading.Lock(), threading.Condition()
        self._ended_cpu_seconds, self.passes = 0.0, 1
        # A mount ends with the thread that has started it, so this one stays.
        self._thread = ThreadPoolExecutor(1)
        self._next = self._thread.submit(self._made)

    @property
    def lookups(self) -> int:
        """Those of the mounts that were made during the load."""
        return (self.passes - 1) * len(self._folders)

    def await_next(self) -> None:
        self._next.result()

    @contextlib.contextmanager
    def joined(self) -> Iterator[MountPass]:
        """The pass that is under way. If that is over, it waits for the next."""
        with self._turning:
            if self._present.is_over:
                last, self._present = self._present, MountPass(self._next.result())
                self._next = self._thread.submit(self._replace, last)
                self.passes += 1
            with self._changed:
                (joined := self._present).streams += 1
        try:
            yield joined
        finally:
            with self._changed:
                joined.streams -= 1
                self._changed.notify()

    def cpu_seconds(self) -> float:
        with self._changed:
            return self._ended_cpu_seconds + sum(mount.cpu_seconds() for mount in self._live)

    def kill(self) -> None:
        self._task.aborted.set()
        for mount in list(self._live):
            mount.kill()

    def close(self) -> None:
        # A mount that is still being made is let finish: one that is killed leaves a session for the MDS to evict.
        with contextlib.suppress(StepFailed, OSError, TimeoutError):
            self._next.result(_PATIENCE_SECONDS)
        self._task.aborted.set()
        while self._live:
            self._live.pop().close()
        self._thread.shutdown(wait=False)

    def _made(self) -> CephFsMount:
        self._live.append(mount := self._mount(self._task))
        for folder in self._folders:
            os.stat(mount.root + folder)  # noqa: PTH116
        return mount

    def _replace(self, last: MountPass) -> CephFsMount:
        with self._changed:
            self._changed.wait_for(lambda: not last.streams)
            self._ended_cpu_seconds += last.mount.cpu_seconds()
            self._live.remove(last.mount)
        last.mount.close()
        return self._made()
