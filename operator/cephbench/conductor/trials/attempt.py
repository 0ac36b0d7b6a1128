"""One attempt at one trial on the run's pools. It takes the observers through the window of its loads."""

import asyncio
import contextlib
import gc
import time
from collections.abc import Awaitable, Sequence
from dataclasses import dataclass
from functools import partial

from cephbench.analysis.measure.counter_series import osd_interval, usual_open_window
from cephbench.analysis.measure.window import shared_window
from cephbench.conductor.drivers.loads import TrialLoad
from cephbench.conductor.observers.base import ObservedTrial, Observer
from cephbench.conductor.observers.caches import ColdCaches
from cephbench.conductor.observers.cluster_changes import Epochs, PgEvents
from cephbench.conductor.observers.mds import MdsUsage
from cephbench.conductor.observers.meters import Meters, WrittenBytes
from cephbench.conductor.observers.osd_counters import OsdCounters
from cephbench.conductor.observers.served_work import ServedWork
from cephbench.conductor.observers.stored_bytes import StoredBytes
from cephbench.conductor.runtime.agent_pool import AgentPool, common_start
from cephbench.conductor.runtime.errors import AttemptVoid
from cephbench.conductor.runtime.waiting import Wait, gather_or_cancel
from cephbench.conductor.trials import loading
from cephbench.conductor.trials.faults import FaultRecovery, InjectedFault
from cephbench.conductor.trials.osd_logs import OsdLogs
from cephbench.conductor.trials.profiling import Profiling
from cephbench.conductor.trials.records import measured_records, void_records
from cephbench.conductor.trials.window_control import WindowControl
from cephbench.protocol.findings import Finding
from cephbench.protocol.records import TrialRecord
from cephbench.protocol.samples import Sample
from cephbench.scheduling.lengths import Allowance
from cephbench.workloads.registry import KINDS

_RAN_OUT = (
    "a client had deleted all its objects or files within the window's first second: raise dataSet, or shorten warmup"
)
_NO_SHARED_WINDOW = (
    "rados bench reached the end of its data set before all clients had shared a window: "
    "raise dataSet, shorten warmup, or use the native engine"
)


@dataclass
class _Preparation(Observer):
    """The clients open their data, which has its place among the readings."""

    agent_pool: AgentPool

    async def before(self, trial: ObservedTrial) -> None:
        await loading.prepare(trial, self.agent_pool)


@dataclass
class Attempt:
    trial: ObservedTrial
    allowance: Allowance
    agent_pool: AgentPool
    # These two observers serve the whole run.
    meters: Meters
    epochs: Epochs
    profiling: Profiling | None
    injected: InjectedFault | None = None

    def _observers(self, wait: Wait) -> list[Observer]:
        """`before` runs from the top down and `after` from the bottom up, so each spans all that stand below it."""
        trial = self.trial
        listed = [
            # Its questions go to clean PGs, and disturb no other reading.
            PgEvents(self.epochs),
            ColdCaches(),
            WrittenBytes(self.meters) if trial.only_writer and not trial.is_search else None,
            # What the clients read as they open their data is no part of Ceph's count.
            _Preparation(self.agent_pool),
            # Ceph's count is whole only once every OSD is back.
            ServedWork(),
            StoredBytes() if trial.measurement.counts_stored else None,
            # All below it see the cluster as the window left it.
            FaultRecovery(self.injected, wait) if self.injected else None,
            self.meters,
            MdsUsage() if any(KINDS[load.point.key.engine].daemon == "mds" for load in trial.loads) else None,
            self.epochs,
            OsdCounters(trial.prepared.ceph, trial.prepared.watched_osds),
            self.profiling,
        ]
        return [observer for observer in listed if observer]

    async def measure(self, loads: Sequence[TrialLoad], wait: Wait) -> list[TrialRecord]:
        """Returns a record for each load. Afterwards the cluster has healed from any fault."""
        trial = self.trial
        trial.loads, trial.harmed = loads, self.injected.osds if self.injected else ()
        observers = self._observers(wait)
        for observer in observers:
            await observer.before(trial)
        samples = await self._load(observers, wait)
        for observer in reversed(observers):
            await observer.after(trial)
        if (window := shared_window(trial.window, samples[0])) is None:
            problem = _RAN_OUT if any(sample.ran_out_at for sample in samples[0]) else _NO_SHARED_WINDOW
            return void_records(trial, AttemptVoid("TrialFailed", problem, Finding.NO_SHARED_WINDOW))
        # For 10,000 OSDs, collections would take a third of the time and find nothing.
        gc.disable()
        try:
            return measured_records(trial, window, samples)
        finally:
            gc.enable()

    async def _load(self, observers: Sequence[Observer], wait: Wait) -> list[list[Sample]]:
        trial, osds = self.trial, len(self.trial.prepared.watched_osds)
        if self.injected:
            await self.injected.before_load(wait)
        starts_at = common_start(len(trial.agents))
        control = WindowControl(trial, self.allowance, self.agent_pool, starts_at, osds, OsdLogs(trial))
        seconds = control.latest_window().seconds
        trial.interval_seconds = osd_interval(osds, usual_open_window(seconds) if trial.point.open_window else seconds)
        return await loading.run(control, partial(self._follow, observers, wait))

    async def _follow(self, observers: Sequence[Observer], wait: Wait, ended: Awaitable[None]) -> None:
        trial = self.trial
        watching = [asyncio.ensure_future(observer.during(trial)) for observer in observers]

        async def answers() -> None:
            await ended
            # A tool that ran out of data ends early, and the window is not waited for.
            if time.monotonic() >= trial.window.closes_at:
                for observer, task in zip(observers, watching, strict=True):
                    with contextlib.suppress(TimeoutError):
                        await asyncio.wait_for(task, observer.straggler_seconds)

        try:
            await gather_or_cancel([answers(), *([self.injected.during(trial, wait)] if self.injected else [])])
        finally:
            for task in watching:
                task.cancel()
