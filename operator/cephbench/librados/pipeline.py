"""Keeps a fixed number of asynchronous operations in flight."""

import threading
from collections.abc import Callable, Iterator
from time import monotonic_ns
from typing import Generic, Protocol, TypeVar

from cephbench.librados.binding import RadosError, ffi, librados
from cephbench.librados.client import Namespace

Item = TypeVar("Item")
Item_contra = TypeVar("Item_contra", contravariant=True)

_NEVER = 2**63
# How long operations get to end by themselves once their results are no longer wanted.
_ABORT_GRACE_SECONDS = 2


class Operation(Protocol[Item_contra]):
    """A slot holds one operation at a time, so it can own a buffer."""

    def submit(self, slot: int, item: Item_contra, completion: int) -> int:
        """Returns what librados did."""

    def succeeded(self, slot: int, item: Item_contra, result: int) -> bool: ...


class Pipeline(Generic[Item]):
    """Each completion submits the next operation from librados' own thread, which saves a thread switch."""

    def __init__(self, namespace: Namespace, operation: Operation[Item], depth: int) -> None:
        self.successes = 0
        self._lib = librados()
        self._namespace = namespace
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
        self._timed: Callable[[int, int], None] | None = None
        self._crash: Exception | None = None

    def run(
        self,
        items: Iterator[Item],
        aborted: threading.Event,
        *,
        until: int = _NEVER,
        timed: Callable[[int, int], None] | None = None,
    ) -> None:
        """Works through `items`, submitting none after `until`, and returns once nothing is in flight.

        `timed` gets the beginning and end of each success. Times are monotonic nanoseconds.
        """
        self._items, self._until, self._timed = items, until, timed
        self._drained.clear()
        with self._lock:
            for slot in range(self._depth):
                self._advance(slot)
        while not self._drained.wait(0.25):
            if aborted.is_set():
                self._abort()
        if self._crash:
            raise self._crash

    def _abort(self) -> None:
        self._until = 0
        if not self._drained.wait(_ABORT_GRACE_SECONDS):
            with self._lock:
                for completion, _, _ in self._in_flight.values():
                    self._lib.rados_aio_cancel(self._namespace.handle, completion)

    def _completed(self, completion: int, slot: int) -> None:
        ended = monotonic_ns()
        with self._lock:
            _, item, began = self._in_flight.pop(slot)
            try:
                result = self._lib.rados_aio_get_return_value(completion)
                self._lib.rados_aio_release(completion)
                if self._operation.succeeded(slot, item, result):
                    self.successes += 1
                    if self._timed:
                        self._timed(began, ended)
            except Exception as error:  # cffi would print it and carry on, one slot short
                self._crash, self._until = error, 0
            self._advance(slot)

    def _advance(self, slot: int) -> None:
        try:
            if monotonic_ns() < self._until and (item := next(self._items, None)) is not None:
                self._submit(slot, item)
        except Exception as error:
            self._crash, self._until = error, 0
        if not self._in_flight:
            self._drained.set()

    def _submit(self, slot: int, item: Item) -> None:
        self._lib.rados_aio_create_completion2(slot, self._callback, self._created)
        completion = self._created[0]
        began = monotonic_ns()
        result = self._operation.submit(slot, item, completion)
        if result < 0:
            self._lib.rados_aio_release(completion)
            raise RadosError("submit an operation", result)
        self._in_flight[slot] = (completion, item, began)
