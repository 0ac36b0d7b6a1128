"""What an engine is given, and what it has to provide."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from cephbench.analysis.window import Window
from cephbench.librados.client import Client, Credentials
from cephbench.protocol.samples import Mark, Sample
from cephbench.protocol.steps import DataSet, RadosLoad


class StepFailed(Exception):
    pass


@dataclass
class Task:
    """One step while it runs, shared between its thread and the agent's loop."""

    aborted: threading.Event = field(default_factory=threading.Event)
    progress: Callable[[], int] = lambda: 0
    mark: Callable[[], Mark | None] = lambda: None

    def sleep_until(self, moment: float) -> None:
        self.aborted.wait(max(moment - time.monotonic(), 0))
        self.check()

    def check(self) -> None:
        if self.aborted.is_set():
            raise StepFailed("the step was called off")


@dataclass(frozen=True)
class Schedule:
    """On this process's monotonic clock."""

    starts_at: float
    window: Window
    # Add it to get the conductor's time.
    clock_offset: float


@dataclass(frozen=True)
class Cluster:
    client: Client
    credentials: Credentials
    # What the client was given beyond the configuration file; a tool needs the same.
    options: dict[str, str]


class Load(Protocol):
    def run(self, schedule: Schedule, task: Task) -> Sample: ...

    def close(self) -> None: ...


class Engine(Protocol):
    def fill(self, cluster: Cluster, data: DataSet, task: Task) -> None: ...

    def prepare(self, cluster: Cluster, load: RadosLoad) -> Load: ...
