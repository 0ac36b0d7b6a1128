"""The rate and latency of a trial that is under way, from its clients' running totals."""

from collections.abc import Iterable
from dataclasses import dataclass

from cephbench.analysis.measure.window import Window, totals_at
from cephbench.protocol.live import Reading
from cephbench.protocol.samples import ProgressSample
from cephbench.protocol.steps import POLL_SECONDS

_SHORTEST_SECONDS = 0.5
_OLDEST_SECONDS = 2 * POLL_SECONDS + 1


@dataclass(frozen=True)
class Underway:
    point: int
    clients: list[str]
    starts_at: float
    window: Window

    def reading(self, recent_marks: Iterable[Iterable[ProgressSample]], now: float) -> Reading | None:
        """Over a span that every client's marks cover. With one client behind there is none, rather than a part."""
        logs = [self._under_load(marks) for marks in recent_marks]
        ends_at = min(marks[-1].at for marks in logs)
        begins_at = max(ends_at - POLL_SECONDS, *(marks[0].at for marks in logs))
        if ends_at - begins_at < _SHORTEST_SECONDS or now - ends_at > _OLDEST_SECONDS:
            return None
        spans = [(totals_at(marks, begins_at), totals_at(marks, ends_at)) for marks in logs]
        ops, latency, moved = (sum(after[n] - before[n] for before, after in spans) for n in range(3))
        return Reading(
            point=self.point,
            stage="warmup" if begins_at < self.window.opens_at else "window",
            ops_per_second=ops / (ends_at - begins_at),
            bytes_per_second=moved / (ends_at - begins_at),
            # A tool prints its mean with few digits, so the sum that it implies can dip.
            mean_latency_seconds=latency / ops if ops >= 1 and latency > 0 else None,
        )

    def _under_load(self, marks: Iterable[ProgressSample]) -> list[ProgressSample]:
        start = ProgressSample(at=self.starts_at, ops=0, latency_seconds=0)
        return [start, *(mark for mark in marks if self.starts_at < mark.at < self.window.closes_at)]
