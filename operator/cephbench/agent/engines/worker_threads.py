"""Threads for calls that block. The step's own thread only watches, and so can always be called off."""

import queue
import threading
import time
from collections.abc import Callable, Iterable
from math import inf
from typing import TypeVar

from cephbench.agent.runtime.step import StepContext, StepFailed

Item = TypeVar("Item")

_GLANCE_SECONDS = 0.1


class WorkerThreads:
    """The threads start beforehand, so that they do not make a load late."""

    def __init__(self, size: int, unblock: Callable[[], None]) -> None:
        """`unblock` makes every call that a thread is stuck in fail."""
        # It is set once the work is no longer wanted.
        self.halted = threading.Event()
        self.unblock = unblock
        # The progress. It is only ever compared with itself, so a lost update does no harm.
        self.steps = 0
        self._orders = [queue.SimpleQueue[Callable[[int], None] | None]() for _ in range(size)]
        self._ends = queue.SimpleQueue[Exception | None]()
        for thread in range(size):
            threading.Thread(target=self._serve, args=(thread,), daemon=True).start()

    def close(self) -> None:
        for orders in self._orders:
            orders.put(None)

    def run(self, work: Callable[[int], None], task: StepContext, within: float = inf) -> None:
        """Every thread does `work` with its number. After a failure the threads are of no more use."""
        for orders in self._orders:
            orders.put(work)
        working, deadline = len(self._orders), time.monotonic() + within
        try:
            while working:
                task.check()
                if time.monotonic() > deadline:
                    raise StepFailed(f"there was no answer for {within:g} s")
                try:
                    error = self._ends.get(timeout=_GLANCE_SECONDS)
                except queue.Empty:
                    continue
                if error:
                    raise error
                working -= 1
        finally:
            if working:
                self.halted.set()
                self.unblock()

    def share(
        self, items: Iterable[Item], work: Callable[[int, Item], object], task: StepContext, within: float = inf
    ) -> None:
        """Each item goes to the next thread that is free."""
        remaining, lock = iter(items), threading.Lock()
        task.progress = lambda: self.steps

        def take(thread: int) -> None:
            while not self.halted.is_set():
                with lock:
                    item = next(remaining, None)
                if item is None:
                    return
                work(thread, item)
                self.steps += 1

        self.run(take, task, within)

    def drain(self, steps: Iterable[object]) -> None:
        """Goes through the steps of an item that takes long, each of which shows as progress."""
        for _ in steps:
            self.steps += 1

    def pause_until(self, moment: float) -> None:
        if (seconds := moment - time.monotonic()) > 0:
            self.halted.wait(seconds)

    def _serve(self, thread: int) -> None:
        while work := self._orders[thread].get():
            try:
                work(thread)
            except Exception as error:
                self._ends.put(error)
            else:
                self._ends.put(None)
