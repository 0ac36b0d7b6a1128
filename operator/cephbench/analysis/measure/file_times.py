"""The times of the whole files that were finished inside a window, or were overdue when it closed."""

from collections import Counter

from cephbench.analysis.measure import histogram
from cephbench.analysis.measure.window import Window
from cephbench.protocol.samples import FileTimes


class FileCounter:
    """Times are nanoseconds; the caller serialises."""

    def __init__(self, file_bytes: int) -> None:
        self._file_bytes = file_bytes
        self._sum = self._squares = self._slowest = 0
        self._histogram: Counter[int] = Counter()
        self._overdue = self._finished_sum = 0

    def add(self, window: Window, opened: int, left: int) -> None:
        """Counts a file as its stream leaves it, which is unfinished only after the close."""
        took = left - opened
        if left / 1e9 >= window.closes_at:
            # Its time may be only a part, so it counts only where it makes the figures worse.
            if took * (self._histogram.total() - self._overdue) < self._finished_sum:
                return
            self._overdue += 1
        elif left / 1e9 < window.opens_at:
            return
        else:
            self._finished_sum += took
        self._sum += took
        self._squares += took**2
        self._slowest = max(self._slowest, took)
        self._histogram[histogram.bucket_of(took)] += 1

    def times(self) -> FileTimes | None:
        if not self._histogram:
            return None
        return FileTimes(
            file_bytes=self._file_bytes,
            seconds=self._sum / 1e9,
            squared_seconds=self._squares / 1e18,
            max_seconds=self._slowest / 1e9,
            histogram=dict(self._histogram),
            overdue=self._overdue or None,
        )
