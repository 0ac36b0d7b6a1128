"""What an engine is given, and what it has to provide."""

import itertools
import math
import time
from dataclasses import dataclass, field
from typing import Protocol, Self, runtime_checkable

from cephbench.agent.engines.connection import CephConnection
from cephbench.agent.runtime.step import StepContext
from cephbench.analysis.measure.window import Window, WindowCounter
from cephbench.protocol.data import ClientLoad, DataSet
from cephbench.protocol.samples import Sample
from cephbench.protocol.steps import Start

# A backlog of any size is counted in this many steps.
_BACKLOG_STEPS = 10_000
_GOLDEN_SHARE = 0.381966


@dataclass
class LoadSchedule:
    """When a load runs, on this process's monotonic clock.

    At first the window is the latest and the longest possible. Its opening and its close may each be moved forward,
    at least a second before they are then due. So a load reads `window` anew, and gets its counters from `counter`.
    """

    starts_at: float
    window: Window
    # Add it to get the conductor's time.
    clock_offset: float
    # In an open loop, the time between this client's operations, and before its first.
    interval: float | None = None
    phase: float = 0
    _counters: list[WindowCounter] = field(default_factory=list)

    @classmethod
    def of(cls, step: Start, clock_offset: float) -> Self:
        window = Window(step.at - clock_offset + step.warmup_seconds, step.duration_seconds)
        return cls(step.at - clock_offset, window, clock_offset, step.interval_seconds, step.phase_seconds)

    def counter(self) -> WindowCounter:
        self._counters.append(WindowCounter(self.window))
        return self._counters[-1]

    def move(self, window: Window) -> None:
        self.window = window
        for counter in self._counters:
            counter.move(window)

    def due(self, number: int) -> float | None:
        """In an open loop, when this client's operation of that number is to start. Its latency counts from then."""
        return None if self.interval is None else self.starts_at + self.phase + number * self.interval

    def abandon_from(self, number: int, counter: WindowCounter) -> None:
        """After the drain, counts what the operations that were due but never started have waited so far."""
        if self.interval is None:
            return
        first_at, now = self.starts_at + self.phase, time.monotonic()
        end = math.ceil((self.window.closes_at - first_at) / self.interval)
        stride = max(math.ceil((end - number) / _BACKLOG_STEPS), 1)
        for first in range(number, end, stride):
            count = min(stride, end - first)
            waited = now - first_at - (first + (count - 1) / 2) * self.interval
            counter.add_unfinished(max(round(waited * 1e9), 0), count)


@dataclass
class ErrorCounts:
    failed: int = 0
    mismatches: int = 0
    first: str | None = None

    def failed_with(self, problem: str) -> None:
        self.failed += 1
        self.first = self.first or problem[:500]

    def mismatch(self, problem: str) -> bool:
        self.mismatches += 1
        self.first = self.first or problem
        return False


def fill_depth(data: DataSet, most: int = 32) -> int:
    return data.depth(min(max(32 * 2**20 // data.object_bytes, 2), most, data.objects))


def scattering_leap(count: int) -> int:
    """Steps of this length reach every object once in a pass, each far from the ones before it."""
    return next(leap for leap in itertools.count(max(round(count * _GOLDEN_SHARE), 1)) if math.gcd(leap, count) == 1)


class PreparedLoad(Protocol):
    def run(self, schedule: LoadSchedule, task: StepContext) -> Sample: ...

    def close(self) -> None: ...


@runtime_checkable
class SlowToPrepare(Protocol):
    """A prepared load that has more to do before it can run, and shows its progress with that."""

    def set_up(self, task: StepContext) -> None: ...


class Engine(Protocol):
    """A module with these three functions."""

    def fill(self, cluster: CephConnection, data: DataSet, task: StepContext) -> None: ...

    def remove(self, cluster: CephConnection, data: DataSet, task: StepContext) -> None: ...

    def prepare(self, cluster: CephConnection, load: ClientLoad) -> PreparedLoad: ...
