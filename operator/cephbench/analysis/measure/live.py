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

    def reading(self, recent: Iterable[Iterable[ProgressSample]], now: float) -> Reading | None:
        """The reading over a span that all clients have reported. With one behind there is none, rather than a part."""
        logs = [self._under_load(log) for log in recent]
        ends_at = min(log[-1].at for log in logs)
        begins_at = max(ends_at - POLL_SECONDS, *(log[0].at for log in logs))
        if ends_at - begins_at < _SHORTEST_SECONDS or now - ends_at > _OLDEST_SECONDS:
            return None
        spans = [(totals_at(log, begins_at), totals_at(log, ends_at)) for log in logs]
        ops, latency, moved = (sum(after[n] - before[n] for before, after in spans) for n in range(3))
        return Reading(
            point=self.point,
            stage="warmup" if begins_at < self.window.opens_at else "window",
            ops_per_second=ops / (ends_at - begins_at),
            bytes_per_second=moved / (ends_at - begins_at),
            # A tool prints its mean with few digits, so the sum that it implies can dip.
            mean_latency_seconds=latency / ops if ops >= 1 and latency > 0 else None,
        )

    def _under_load(self, log: Iterable[ProgressSample]) -> list[ProgressSample]:
        start = ProgressSample(at=self.starts_at, ops=0, latency_seconds=0)
        return [start, *(totals for totals in log if self.starts_at < totals.at < self.window.closes_at)]
