"""Loads on the metadata servers, with the calls that mdtest makes."""

import contextlib
import itertools
import math
import os
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from time import monotonic_ns

from cephbench.agent.engines.base import LoadSchedule
from cephbench.agent.engines.cephfs.files import MountedFiles
from cephbench.agent.engines.cephfs.fresh_mounts import FreshMounts
from cephbench.agent.engines.cephfs.mounts import MOUNT_SECONDS, mount
from cephbench.agent.engines.cephfs.streams import StreamLoad, StreamTally
from cephbench.agent.engines.connection import CephConnection
from cephbench.agent.runtime.step import StepContext
from cephbench.protocol.data import ClientLoad

# Files are created for so long, and then unlinked, to learn how many a trial of unlink will need.
_PROBE_SECONDS = 2
# In a shared folder, the client that holds its capabilities may for a while go much faster than the others.
_SUPPLY_MARGIN, _SHARED_SUPPLY_MARGIN = 2, 5
# Creating them may take this many times as long as the trial.
_MOST_SUPPLY_FACTOR = 20


class MetadataLoad(StreamLoad):
    files: MountedFiles

    def __init__(self, cluster: CephConnection, load: ClientLoad) -> None:
        super().__init__(cluster, load)
        self._fresh: FreshMounts | None = None
        self._maker: MountedFiles | None = None
        # How many of its files each stream has created, or can unlink.
        self._made = [0] * load.concurrency
        self.files = self._mounted(StepContext())

    def set_up(self, task: StepContext) -> None:
        operation, folders = self._load.operation, self._folders
        if operation == "unlink":
            with contextlib.closing(self._mounted(task)) as neighbour:
                self._supply(neighbour, task)
            self._await_supply(task)
        elif operation == "create" and folders.like_mdtest and not folders.sharing:
            # While it is mounted it keeps its capabilities, and each create then costs up to three lookups.
            self._maker = self._mounted(task)
            self._maker.make_folders(task)
        (self.files.make_folders if operation == "create" and not self._maker else self.files.find_folders)(task)
        if operation in ("stat", "readFile"):
            self._fresh = FreshMounts(
                self.files.mount,
                lambda own: mount(self._cluster, folders.owner, folders.mounting, None, own, folders.home),
                self.files.names.lineage,
            )
            self.files.workers.unblock = self._fresh.kill
            self.files.workers.share([self._fresh], lambda _, fresh: fresh.await_next(), task, 2 * MOUNT_SECONDS)

    def _mounted(self, task: StepContext) -> MountedFiles:
        load, folders = self._load, self._folders
        return MountedFiles(
            self._cluster, load.data, load.concurrency, folders.small_file_bytes, task, mounting=folders.mounting
        )

    def close(self) -> None:
        if self._fresh:
            self._fresh.close()
        if self._maker:
            self._maker.close()
        super().close()

    def _own(self, stream: int) -> range:
        """In a shared folder, each client's files are numbered after those of the one before it."""
        sharing, objects = self._folders.sharing, self._load.data.objects
        first = sharing.place * objects if sharing else 0
        return range(first + stream, first + objects, self._load.concurrency)

    def _supply(self, files: MountedFiles, task: StepContext) -> None:
        """Makes the files that are to be unlinked."""
        made, seconds = self._made, self._load.planned_seconds

        def create(each: float, within: float) -> None:
            def own(stream: int) -> None:
                for count, index in enumerate(self._own(stream), 1):
                    files.create(index, sync=True)
                    made[stream] = count
                    files.workers.steps += 1
                    if count >= each or time.monotonic() > deadline:
                        return

            deadline = time.monotonic() + within
            files.workers.run(own, task)

        def unlink(stream: int) -> None:
            for index in self._own(stream)[: made[stream]]:
                os.unlink(files.path(index))  # noqa: PTH108
                files.workers.steps += 1

        files.make_folders(task)
        if self._folders.whole_set:
            create(math.inf, math.inf)
            return
        create(math.inf, _PROBE_SECONDS)
        began = time.monotonic()
        files.workers.run(unlink, task)
        rate = sum(made) / (time.monotonic() - began)
        margin = _SHARED_SUPPLY_MARGIN if self._folders.sharing else _SUPPLY_MARGIN
        create(margin * rate * seconds / len(made), _MOST_SUPPLY_FACTOR * seconds)

    def _await_supply(self, task: StepContext) -> None:
        """The files stay locked until their maker's leaving is journalled, which an idle MDS does only every 5 s."""
        last = [index for stream, count in enumerate(self._made) for index in self._own(stream)[:count][-1:]]
        # If the maker had to be killed, this waits for its session to time out.
        self.files.workers.share(last, lambda _, index: Path(self.files.path(index)).stat(), task)
        self.files.await_journals(task)

    def _stream(self, stream: int, schedule: LoadSchedule, tally: StreamTally) -> None:
        loops = {"create": self._create, "unlink": self._unlink, "readdir": self._list}
        loops.get(self._load.operation, self._visit)(stream, schedule, tally)

    def _create(self, stream: int, schedule: LoadSchedule, tally: StreamTally) -> None:
        own = self._own(stream)
        for turn in itertools.count():
            if not self._goes_on(stream, schedule):
                return
            index = own[turn % len(own)]
            if turn >= len(own):
                since = time.monotonic()
                os.unlink(self.files.path(index))  # noqa: PTH108
                tally.starved(since, time.monotonic())
            began = monotonic_ns()
            self.files.create(index, sync=self._folders.fsync)
            tally.done(began, monotonic_ns())
            self._made[stream] += 1

    def _unlink(self, stream: int, schedule: LoadSchedule, tally: StreamTally) -> None:
        for index in self._own(stream)[: self._made[stream]]:
            if not self._goes_on(stream, schedule):
                return
            path, began = self.files.path(index), monotonic_ns()
            os.unlink(path)  # noqa: PTH108
            tally.done(began, monotonic_ns())
        self._ran_out_at = min(self._ran_out_at, time.monotonic())

    def _visit(self, stream: int, schedule: LoadSchedule, tally: StreamTally) -> None:
        """No mount sees a file twice, so the MDS has to answer for each."""
        assert self._fresh
        own = self._own(stream)
        call: Callable[[int, int, str], None] = self._stat if self._load.operation == "stat" else self._read
        indices = itertools.cycle(own)
        while self._goes_on(stream, schedule):
            since = time.monotonic()
            with self._fresh.joined() as present:
                tally.starved(since, time.monotonic())
                for index in itertools.islice(indices, len(own)):
                    if present.is_over or not self._goes_on(stream, schedule):
                        break
                    path, began = present.mount.root + self.files.names.file(index), monotonic_ns()
                    call(stream, index, path)
                    tally.done(began, monotonic_ns())
                present.is_over = True

    def _stat(self, stream: int, index: int, path: str) -> None:
        if (size := os.stat(path).st_size) != self._folders.small_file_bytes:  # noqa: PTH116
            self.files.faults.mismatch(f"file {index} has {size} bytes, not {self._folders.small_file_bytes}")

    def _read(self, stream: int, index: int, path: str) -> None:
        file = os.open(path, os.O_RDWR if self._folders.like_mdtest else os.O_RDONLY)
        try:
            self.files.read_block(stream, file, index, 0, self._folders.small_file_bytes, verify=self._load.verify)
        finally:
            os.close(file)

    def _list(self, stream: int, schedule: LoadSchedule, tally: StreamTally) -> None:
        """A client answers a listing itself unless the folder has changed, so one changes while the next is listed."""
        names, root, wanted = self.files.names, self.files.mount.root, self._folders.folder_files
        changes: dict[int, Future[None]] = {}
        with ThreadPoolExecutor(1) as changer:
            for number in itertools.cycle(range(stream, len(names.folders), self._load.concurrency)):
                if not self._goes_on(stream, schedule):
                    return
                if change := changes.pop(number, None):
                    since = time.monotonic()
                    change.result()
                    tally.starved(since, time.monotonic())
                folder, began = root + names.folders[number], monotonic_ns()
                found = os.listdir(folder)  # noqa: PTH208
                tally.done(began, monotonic_ns())
                if len(found) != wanted:
                    self.files.faults.mismatch(f"folder {number} lists {len(found)} files, not {wanted}")
                    continue
                other = found[0].removesuffix("~") if found[0].endswith("~") else f"{found[0]}~"
                changes[number] = changer.submit(os.rename, f"{folder}/{found[0]}", f"{folder}/{other}")

    def _rereads(self) -> bool:
        return bool(self._fresh and self._fresh.passes > 1 and self._load.operation == "readFile")

    def _own_requests(self) -> int:
        return self._fresh.lookups if self._fresh and self._load.operation == "stat" else 0

    def _cpu_seconds(self) -> float:
        return time.process_time() + self._fresh.cpu_seconds() if self._fresh else super()._cpu_seconds()

    def _read_back(self, task: StepContext) -> None:
        if not (size := self._folders.small_file_bytes):
            return
        made = (index for stream, count in enumerate(self._made) for index in self._own(stream)[:count])
        with contextlib.closing(MountedFiles.for_upkeep(self._cluster, self._load.data, size, task)) as other:
            other.faults = self.files.faults

            def check(stream: int, index: int) -> None:
                with other.opened(index, os.O_RDONLY) as file:
                    other.read_block(stream, file, index, 0, size, verify=True)

            other.workers.share(made, check, task)
