"""Whose turn it is among one client's S3 objects."""

import threading
from collections import deque
from collections.abc import Callable

_GLANCE_SECONDS = 0.1


class Turns:
    """Deals out each object once, and then the longest unused again. No two streams hold one at the same time.

    With a `lead`, an object is dealt again only once someone has cleared it, which they do that many turns ahead.
    """

    def __init__(self, objects: int, lead: int = 0) -> None:
        self.dealt = 0
        self._objects, self._lead = objects, lead
        self._used, self._cleared = deque[int](), deque[int]()
        self._clearing = 0
        lock = threading.Lock()
        self._can_deal, self._can_clear = threading.Condition(lock), threading.Condition(lock)

    @property
    def whole(self) -> list[int]:
        """The objects that have been used, and not cleared since."""
        return list(self._used)

    def take(self, goes_on: Callable[[], bool]) -> int | None:
        """None if it had to wait for longer than the load goes on."""
        ready = self._cleared if self._lead else self._used
        with self._can_deal:
            while self.dealt >= self._objects and not ready:
                if not goes_on():
                    return None
                self._can_deal.wait(_GLANCE_SECONDS)
            self.dealt += 1
            self._call_for_clearing()
            return self.dealt - 1 if self.dealt <= self._objects else ready.popleft()

    def give_back(self, index: int) -> None:
        with self._can_deal:
            self._used.append(index)
            self._call_for_clearing()

    def clear_ahead(self, clear: Callable[[int], None], goes_on: Callable[[], bool]) -> None:
        """For as long as the load goes on."""
        while goes_on():
            with self._can_clear:
                ahead = max(self._objects - self.dealt, 0) + len(self._cleared) + self._clearing
                if ahead >= self._lead or not self._used:
                    self._can_clear.wait(_GLANCE_SECONDS)
                    continue
                index = self._used.popleft()
                self._clearing += 1
            clear(index)
            with self._can_deal:
                self._clearing -= 1
                self._cleared.append(index)
                self._can_deal.notify()

    def _call_for_clearing(self) -> None:
        if self._lead:
            self._can_clear.notify()
