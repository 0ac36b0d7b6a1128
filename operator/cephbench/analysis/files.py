"""The times of the whole files that were finished inside a window."""

from collections import Counter

from cephbench.analysis import histogram
from cephbench.analysis.window import Window
from cephbench.protocol.samples import FileTimes


class FileCounter:
    """Times are nanoseconds; the caller serialises."""

    def __init__(self, file_bytes: int) -> None:
        self._file_bytes = file_bytes
        self._sum = self._squares = self._slowest = 0
        self._histogram: Counter[int] = Counter()

    def add(self, window: Window, opened: int, closed: int) -> None:
        if window.opens_at <= closed / 1e9 < window.closes_at:
            took = closed - opened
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
        )
