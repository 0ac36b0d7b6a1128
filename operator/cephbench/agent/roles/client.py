"""Carries out steps, one at a time. Every call blocks."""

import gc
import logging
import time
from typing import assert_never

from cephbench.agent.engines.base import LoadSchedule, PreparedLoad
from cephbench.agent.engines.connection import CephConnection
from cephbench.agent.engines.registry import ENGINES
from cephbench.agent.roles import client_usage
from cephbench.agent.runtime import login
from cephbench.agent.runtime.step import StepContext, StepFailed, UnknownStep
from cephbench.agent.system import host
from cephbench.analysis.measure.window import Window
from cephbench.librados.client import Credentials
from cephbench.protocol import steps
from cephbench.protocol.samples import Sample

log = logging.getLogger(__name__)


class Worker:
    def __init__(self, credentials: Credentials) -> None:
        self.clock_offset = 0.0
        self._ceph = CephConnection(credentials)
        self._prepared: PreparedLoad | None = None

    def carry_out(self, step: steps.Step, task: StepContext) -> steps.Answer:
        if not isinstance(step, steps.ClientStep):
            raise UnknownStep("client", step)
        prepared, self._prepared = self._prepared, None
        try:
            return self._dispatch(step, task, prepared)
        finally:
            if prepared:
                prepared.close()

    def _dispatch(self, step: steps.ClientStep, task: StepContext, prepared: PreparedLoad | None) -> steps.Answer:
        match step:
            case steps.Idle():
                pass
            case steps.Connect(login=given):
                if given and given.user != self._ceph.credentials.user:
                    self._ceph = CephConnection(login.stored(given, self._ceph.credentials.conf))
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
            case steps.Start():
                if prepared is None:
                    raise StepFailed("no load was prepared")
                return self._run(prepared, step, task)
            case steps.Describe():
                return host.describe(step)
            case _:
                assert_never(step)
        return steps.Done()

    def _run(self, load: PreparedLoad, step: steps.Start, task: StepContext) -> Sample:
        offset = self.clock_offset
        window = Window(step.at - offset + step.warmup_seconds, step.duration_seconds)
        schedule = LoadSchedule(
            step.at - offset, window, offset, step.movable, step.interval_seconds, step.phase_seconds
        )

        def move(opens_at: float) -> bool:
            if in_time := step.movable and opens_at - offset - time.monotonic() >= steps.MOVE_NOTICE_SECONDS:
                schedule.move(Window(opens_at - offset, window.seconds))
            return in_time

        task.move = move
        with client_usage.watching(schedule) as watched:
            sample = load.run(schedule, task)
        if problem := watched.exception():
            log.warning("No figures of this client's own use", exc_info=problem)
        return sample.replace(opened_at=schedule.window.opens_at + offset, use=None if problem else watched.result())

    def _cluster(self) -> CephConnection:
        self._ceph.refresh()
        return self._ceph
