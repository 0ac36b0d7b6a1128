"""The agent that makes load: it fills, loads and removes data with the engines."""

import contextlib
import gc
import logging
import shutil
import tempfile
import time
from pathlib import Path
from typing import assert_never

from cephbench.agent.engines.base import LoadSchedule, PreparedLoad, SlowToPrepare
from cephbench.agent.engines.connection import CephConnection
from cephbench.agent.engines.registry import ENGINES
from cephbench.agent.roles import client_usage
from cephbench.agent.runtime.process import LAST_ACTS
from cephbench.agent.runtime.step import StepContext, StepFailed, UnknownStep
from cephbench.agent.system import host
from cephbench.analysis.measure.window import Window
from cephbench.librados.client import Credentials
from cephbench.protocol import steps
from cephbench.protocol.data import S3_KEYS_FILE
from cephbench.protocol.samples import Sample

log = logging.getLogger(__name__)


def _stored(login: steps.Login, conf: Path) -> Credentials:
    """Keeps the key and a copy of `conf` where librados and the tools find them, and no other user can."""
    folder = Path(tempfile.mkdtemp(prefix="cephbench-login-"))
    LAST_ACTS.add(lambda: shutil.rmtree(folder, ignore_errors=True))
    section = f"[client.{login.user}]"
    (folder / "keyring").write_text(f"{section}\nkey = {login.key}\n")
    (folder / "ceph.conf").write_text(f"{conf.read_text()}\n{section}\nkeyring = {folder / 'keyring'}\n")
    (folder / S3_KEYS_FILE).symlink_to(conf.with_name(S3_KEYS_FILE).absolute())
    return Credentials(folder / "ceph.conf", login.user)


class Worker:
    def __init__(self, credentials: Credentials) -> None:
        self._conf = credentials.conf
        self._ceph = CephConnection(credentials)
        self._login: steps.Login | None = None
        self._prepared: PreparedLoad | None = None

    def carry_out(self, step: steps.Step, task: StepContext) -> steps.Answer:
        if not isinstance(step, steps.ClientStep):
            raise UnknownStep("client", step)
        prepared, self._prepared = self._prepared, None
        with contextlib.closing(prepared) if prepared else contextlib.nullcontext():
            return self._dispatch(step, task, prepared)

    def _dispatch(self, step: steps.ClientStep, task: StepContext, prepared: PreparedLoad | None) -> steps.Answer:
        match step:
            case steps.Idle():
                pass
            case steps.Connect(login=given):
                # A new conductor may bring a new key for the same user.
                if given and given != self._login:
                    self._ceph.close()
                    self._ceph, self._login = CephConnection(_stored(given, self._conf)), given
                self._ceph.refresh(connect=step.to_ceph)
            case steps.Fill(data=data):
                ENGINES[data.engine].fill(self._cluster(), data, task)
            case steps.Remove():
                for data in step.data:
                    ENGINES[data.engine].remove(self._cluster(), data, task)
            case steps.Prepare(load=load):
                # The last load's buffers hang in a reference cycle, and are better freed now than in a window.
                gc.collect()
                self._prepared = ENGINES[load.data.engine].prepare(self._cluster(), load)
                if isinstance(self._prepared, SlowToPrepare):
                    self._prepared.set_up(task)
            case steps.Start():
                if prepared is None:
                    raise StepFailed("no load was prepared")
                return _run(prepared, step, task)
            case steps.Describe():
                return host.describe(step)
            case _:
                assert_never(step)
        return steps.Done()

    def _cluster(self) -> CephConnection:
        self._ceph.refresh()
        return self._ceph


def _run(load: PreparedLoad, step: steps.Start, task: StepContext) -> Sample:
    offset = task.clock_offset
    schedule = LoadSchedule.of(step, offset)

    def move(moved: steps.MovedWindow) -> bool:
        window = Window(moved.opens_at - offset, moved.seconds)
        if in_time := window.parts_from(schedule.window) - time.monotonic() >= steps.MOVE_NOTICE_SECONDS:
            schedule.move(window)
        return in_time

    task.move = move
    with client_usage.watching(schedule) as watched:
        sample = load.run(schedule, task)
    if problem := watched.exception():
        log.warning("No figures of this client's own use", exc_info=problem)
    return sample.replace(opened_at=schedule.window.opens_at + offset, use=None if problem else watched.result())
