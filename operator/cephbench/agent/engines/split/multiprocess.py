"""One client's load, split over processes, since one Python process keeps only one core busy.

Each process has connections of its own. The agent then makes no load: it asks the processes in rounds, and adds up
their answers. They stay from trial to trial.
"""

import contextlib
import math
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from multiprocessing import Pipe
from typing import Any

from cephbench.agent.engines import connection
from cephbench.agent.engines.base import LoadSchedule, PreparedLoad
from cephbench.agent.engines.connection import CephConnection
from cephbench.agent.runtime.step import StepContext, StepFailed
from cephbench.agent.system import processes
from cephbench.agent.system.child_process import ends_within
from cephbench.analysis.measure.window import Window, total_by_operation, total_progress, total_work
from cephbench.librados.client import Credentials
from cephbench.protocol.data import ClientLoad
from cephbench.protocol.samples import Counted, ProgressSample, Sample
from cephbench.protocol.steps import LONGEST_PAUSE_SECONDS, Failed

# The time that a pipeline gets to call off what it has in flight.
STOP_SECONDS = 3
_PREPARE_SECONDS = 45
_GLANCE_SECONDS = 0.25
# The pause once the window has closed, when asking disturbs nothing and waiting is lost time.
_LAST_GLANCE_SECONDS = 0.01


@dataclass(frozen=True)
class Shard:
    """Slots, objects and the operations of an open loop are all dealt to the processes in turn."""

    number: int = 0
    shards: int = 1

    def of(self, count: int) -> range:
        return range(self.number, count, self.shards)

    def paced(self, schedule: LoadSchedule) -> LoadSchedule:
        if schedule.interval is None:
            return schedule
        phase = schedule.phase + self.number * schedule.interval
        return replace(schedule, interval=schedule.interval * self.shards, phase=phase)


# It goes through a pipe, and so must be a module's own class or function.
MakeLoad = Callable[[CephConnection, ClientLoad, Shard], PreparedLoad]


@dataclass(frozen=True)
class Assignment:
    make: MakeLoad
    credentials: Credentials
    load: ClientLoad
    share: Shard


@dataclass(frozen=True)
class ProcessStatus:
    progress: int
    mark: ProgressSample | None
    sample: Sample | None


# The orders to prepare, to start, to give its status (and heed this window), and to let go of the load.
ProcessOrder = Assignment | LoadSchedule | Window | None


def processes_for(cluster: CephConnection, load: ClientLoad) -> int:
    wanted = min(load.processes, load.concurrency, load.data.objects)
    # Each process would have the whole of a throttle to itself.
    if wanted == 1 or connection.is_throttled(cluster):
        return 1
    return within_cores(wanted)


def within_cores(wanted: int) -> int:
    return max(min(wanted, math.floor(processes.own_cores())), 1)


class _Child:
    def __init__(self) -> None:
        self.line, theirs = Pipe()
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "cephbench.agent.engines.split.load_process"], stdin=theirs.fileno()
            )

    def tell(self, order: ProcessOrder) -> None:
        # A process that has ended is noticed when its answer is due.
        with contextlib.suppress(OSError):
            self.line.send(order)

    def answer(self, task: StepContext, since: float, within: float) -> Any:
        while not self.line.poll(_GLANCE_SECONDS):
            task.check()
            if time.monotonic() - since > within:
                raise StepFailed(f"one of its processes stood still for over {within:g} s")
        try:
            answer = self.line.recv()
        except (EOFError, OSError):
            raise StepFailed(f"one of its processes ended with status {self.process.wait()}") from None
        if isinstance(answer, Failed):
            raise StepFailed(answer.reason)
        return answer


class _Children:
    def __init__(self) -> None:
        self._children: list[_Child] = []

    def ask(self, orders: Sequence[ProcessOrder], task: StepContext, within: float) -> list[Any]:
        """Gives an order to each of the first processes. After a failure there are none left, and no load."""
        try:
            task.check()
            self._children += [_Child() for _ in orders[len(self._children) :]]
            asked, since = self._children[: len(orders)], time.monotonic()
            for child, order in zip(asked, orders, strict=True):
                child.tell(order)
            return [child.answer(task, since, within) for child in asked]
        except Exception:
            self.dismiss()
            raise

    def release(self) -> None:
        for child in self._children:
            child.tell(None)

    def dismiss(self) -> None:
        children, self._children = self._children, []
        deadline = time.monotonic() + STOP_SECONDS
        for child in children:
            child.line.close()
        for child in children:
            ends_within(child.process, deadline - time.monotonic())
            child.process.kill()
            child.process.wait()


_OWN_CHILDREN = _Children()


class SplitLoad:
    def __init__(self, cluster: CephConnection, load: ClientLoad, children: int, make: MakeLoad) -> None:
        self._shares = [Shard(number, children) for number in range(children)]
        connection.release_kept_memory()
        assignments = [Assignment(make, cluster.credentials, load, share) for share in self._shares]
        _OWN_CHILDREN.ask(assignments, StepContext(), _PREPARE_SECONDS)

    def close(self) -> None:
        _OWN_CHILDREN.release()

    def run(self, schedule: LoadSchedule, task: StepContext) -> Sample:
        cpu_before = cpu_after = time.process_time()
        _OWN_CHILDREN.ask([share.paced(schedule) for share in self._shares], task, LONGEST_PAUSE_SECONDS)
        statuses: list[ProcessStatus] = []
        task.progress = lambda: sum(status.progress for status in statuses)
        task.mark = lambda: total_progress([status.mark for status in statuses])
        while len(samples := [status.sample for status in statuses if status.sample]) < len(self._shares):
            left = schedule.window.closes_at - time.monotonic()
            task.aborted.wait(min(max(left, _LAST_GLANCE_SECONDS), _GLANCE_SECONDS))
            orders = [schedule.window] * len(self._shares)
            statuses = _OWN_CHILDREN.ask(orders, task, LONGEST_PAUSE_SECONDS - _GLANCE_SECONDS)
            # Waiting for the processes to read their writes back is no part of the load.
            if left > 0:
                cpu_after = time.process_time()
        return _total(schedule.window, samples, cpu_after - cpu_before)


def _total(window: Window, samples: Sequence[Sample], own_cpu_seconds: float) -> Sample:
    return Sample(
        # Only then was the client under its full load.
        started_at=max(sample.started_at for sample in samples),
        progress=Counted(work=total_work(window, samples), by_operation=total_by_operation(samples)),
        loops=[loop for sample in samples for loop in sample.loops],
        total_ops=sum(sample.total_ops for sample in samples),
        total_bytes=sum(sample.total_bytes for sample in samples),
        failed_ops=sum(sample.failed_ops for sample in samples),
        mismatches=sum(sample.mismatches for sample in samples),
        first_error=next((sample.first_error for sample in samples if sample.first_error), None),
        rereads_cache=any(sample.rereads_cache for sample in samples),
        removals=sum(sample.removals for sample in samples),
        ran_out_at=min((sample.ran_out_at for sample in samples if sample.ran_out_at), default=None),
        cpu_seconds=own_cpu_seconds + sum(sample.cpu_seconds for sample in samples),
        processes=len(samples),
    )
