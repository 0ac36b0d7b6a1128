"""One step while it runs, and what carries it out."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from cephbench.protocol import steps
from cephbench.protocol.samples import ProgressSample


class StepFailed(Exception):
    pass


class UnknownStep(StepFailed):
    def __init__(self, role: str, step: steps.Step) -> None:
        super().__init__(f"a {role} cannot carry out the step {step.kind}")


class TimedOut(StepFailed):
    """An operation was given up because it did not end."""


@dataclass
class StepContext:
    """One step while it runs, shared between its thread and the agent's loop."""

    aborted: threading.Event = field(default_factory=threading.Event)
    progress: Callable[[], int] = lambda: 0
    mark: Callable[[], ProgressSample | None] = lambda: None
    # Is given the new opening of the window, on the conductor's clock. Returns whether that was in time.
    move: Callable[[float], bool] = lambda _: False

    def sleep_until(self, moment: float) -> None:
        self.aborted.wait(max(moment - time.monotonic(), 0))
        self.check()

    def check(self) -> None:
        if self.aborted.is_set():
            raise StepFailed("the step was called off")


class StepHandler(Protocol):
    """Carries out steps, one at a time. Every call blocks."""

    clock_offset: float

    def carry_out(self, step: steps.Step, task: StepContext) -> steps.Answer: ...
