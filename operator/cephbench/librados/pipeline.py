"""Keeps a fixed number of asynchronous operations in flight, or starts them at a fixed pace."""

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from time import monotonic_ns, sleep
from typing import Generic, Protocol, TypeVar

from cephbench.librados.binding import RadosError, ffi, librados
from cephbench.librados.client import RadosNamespace

Item = TypeVar("Item")
Item_contra = TypeVar("Item_contra", contravariant=True)
# It is given the beginning, the end and the bytes of an operation that succeeded.
Timed = Callable[[int, int, int], None]

_NEVER = 2**63
_GLANCE_SECONDS = 0.25
# How long operations get to end by themselves once their results are no longer wanted.
ABORT_GRACE_SECONDS = 2


class SlotOperation(Protocol[Item_contra]):
    """A slot holds one operation at a time, so it can own a buffer."""

    def submit(self, slot: int, item: Item_contra, completion: int) -> int:
        """Returns what librados did."""

    def finish(self, slot: int, item: Item_contra, result: int) -> int | None:
        """Returns the bytes that the operation moved, or None if it did not succeed."""


@dataclass
class Pace:
    """An open loop. Its backlog is only a number, however far the operations fall behind."""

    first_at: float
    interval: float
    started: int = 0

    @property
    def next_at(self) -> int:
        return round(self.first_at + self.started * self.interval)


@dataclass(frozen=True)
class Completions:
    """A library's functions for the completion of an operation."""

    create: Callable[[int, object, object], int]
    result: Callable[[int], int]
    release: Callable[[int], None]
    cancel: Callable[[int], object]


def completions_in(namespace: RadosNamespace) -> Completions:
    lib = librados()
    cancel = partial(lib.rados_aio_cancel, namespace.handle)
    return Completions(lib.rados_aio_create_completion2, lib.rados_aio_get_return_value, lib.rados_aio_release, cancel)


class Pipeline(Generic[Item]):
    """Each completion submits the next operation from librados' own thread, which saves a thread switch."""

    def __init__(self, target: RadosNamespace | Completions, operation: SlotOperation[Item], depth: int) -> None:
        self.successes = 0
        self._completions = target if isinstance(target, Completions) else completions_in(target)
        self._operation = operation
        self._depth = depth
        self._created = ffi.new("handle *")
        self._callback = ffi.callback("callback", self._completed)
        self._lock = threading.Lock()
        self._drained = threading.Event()
        # Slot → completion, item and when it was submitted.
        self._in_flight: dict[int, tuple[int, Item, int]] = {}
        self._items: Iterator[Item] = iter(())
        self._until = _NEVER
        self._timed: Timed | None = None
        self._crash: Exception | None = None
        self._pace: Pace | None = None
        # The slots that wait for an operation to fall due.
        self._idle: list[int] = []
        self._any_idle = threading.Event()

    def run(
        self,
        items: Iterator[Item],
        aborted: threading.Event,
        *,
        until: Callable[[], int] = lambda: _NEVER,
        timed: Timed | None = None,
        pace: Pace | None = None,
    ) -> None:
        """Works through `items`, submitting none after `until`, and returns once nothing is in flight.

        `until` may come to give an earlier time. With a `pace`, an operation begins when it falls due.
        Times are monotonic nanoseconds.
        """
        self._items, self._until, self._timed, self._pace = items, until(), timed, pace
        self._drained.clear()
        with self._lock:
            for slot in range(self._depth):
                self._advance(slot)
        while not self._drained.is_set():
            if pace and monotonic_ns() < self._until:
                self._start_due(pace)
            else:
                self._drained.wait(0 if self._idle else _GLANCE_SECONDS)
            with self._lock:
                self._until = min(self._until, until())
                if self._idle and monotonic_ns() >= self._until:
                    self._idle.clear()
                    self._note_drained()
            if aborted.is_set():
                self._abort()
        if self._crash:
            raise self._crash

    def _start_due(self, pace: Pace) -> None:
        """While no slot is idle, completions start what is due."""
        if self._any_idle.wait(_GLANCE_SECONDS):
            sleep(min(max(min(pace.next_at, self._until) - monotonic_ns(), 0) / 1e9, _GLANCE_SECONDS))
        with self._lock:
            while self._idle and pace.next_at <= monotonic_ns():
                self._advance(self._idle.pop())
            if not self._idle:
                self._any_idle.clear()

    def _abort(self) -> None:
        with self._lock:
            self._until = 0
            self._idle.clear()
            self._note_drained()
        if not self._drained.wait(ABORT_GRACE_SECONDS):
            with self._lock:
                for completion, _, _ in self._in_flight.values():
                    self._completions.cancel(completion)

    def _completed(self, completion: int, slot: int) -> None:
        ended = monotonic_ns()
        with self._lock:
            _, item, began = self._in_flight.pop(slot)
            try:
                result = self._completions.result(completion)
                self._completions.release(completion)
                if (moved := self._operation.finish(slot, item, result)) is not None:
                    self.successes += 1
                    if self._timed:
                        self._timed(began, ended, moved)
            except Exception as error:  # cffi would print it and carry on, one slot short
                self._crash, self._until = error, 0
            self._advance(slot)

    def _advance(self, slot: int) -> None:
        try:
            if (now := monotonic_ns()) < self._until:
                if self._pace and self._pace.next_at > now:
                    self._idle.append(slot)
                    self._any_idle.set()
                elif (item := next(self._items, None)) is not None:
                    self._submit(slot, item)
        except Exception as error:
            self._crash, self._until = error, 0
        self._note_drained()

    def _note_drained(self) -> None:
        if not (self._in_flight or self._idle):
            self._drained.set()

    def _submit(self, slot: int, item: Item) -> None:
        self._completions.create(slot, self._callback, self._created)
        completion = self._created[0]
        if pace := self._pace:
            began = pace.next_at
            pace.started += 1
        else:
            began = monotonic_ns()
        result = self._operation.submit(slot, item, completion)
        if result < 0:
            self._completions.release(completion)
            raise RadosError("submit an operation", result)
        self._in_flight[slot] = (completion, item, began)
