"""From all clients' samples to one trial's figures, and what is doubtful about them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from cephbench.analysis.window import Window
from cephbench.protocol.findings import Finding
from cephbench.protocol.measurement import Point
from cephbench.protocol.samples import Counted, Sample, Work

COUNTER_TOLERANCE = 0.02
LATE_START_SECONDS = 0.02
# A client that misses more of the window than this share did not share it.
MISSED_WINDOW_SHARE = 0.01
DEPTH_SHARE = 0.9


@dataclass(frozen=True)
class Evidence:
    point: Point
    samples: Sequence[Sample]
    work: Work
    # None where the OSDs' counters cannot be told from other clients'.
    osd_ops: int | None
    # Whether the OSDs may have held the data in memory when the trial began.
    started_warm: bool
    # In place of `osd_ops`, above RADOS.
    osd_bytes: int | None = None

    @property
    def client_bytes(self) -> int:
        return sum(sample.total_ops * sample.op_bytes for sample in self.samples)

    @property
    def counts(self) -> tuple[int, int] | None:
        """Ceph's and the clients', in the same unit."""
        if self.osd_bytes is not None:
            return self.osd_bytes, self.client_bytes
        return None if self.osd_ops is None else (self.osd_ops, self.client_ops)

    @property
    def client_ops(self) -> int:
        return sum(sample.total_ops + sample.bookkeeping_ops for sample in self.samples)

    @property
    def errors(self) -> int:
        return sum(sample.failed_ops + sample.mismatches for sample in self.samples)

    @property
    def start_skew_seconds(self) -> float:
        starts = [sample.started_at for sample in self.samples]
        return max(starts) - min(starts)


def missed_seconds(window: Window, sample: Sample) -> float | None:
    """By how much a client that counts for itself missed the window's opening, if by enough to matter."""
    late = sample.started_at - window.opens_at
    matters = late > max(LATE_START_SECONDS, MISSED_WINDOW_SHARE * window.seconds)
    return late if matters and isinstance(sample.progress, Counted) else None


def findings(evidence: Evidence) -> list[Finding]:
    return [finding for finding, applies in _RULES.items() if applies(evidence)]


def _osds_counted_fewer(trial: Evidence) -> bool:
    return trial.counts is not None and trial.counts[0] < trial.counts[1] * (1 - COUNTER_TOLERANCE)


def _osds_counted_more(trial: Evidence) -> bool:
    return trial.counts is not None and trial.counts[0] > trial.counts[1] * (1 + COUNTER_TOLERANCE)


def _depth_not_reached(trial: Evidence) -> bool:
    key = trial.point.key
    if key.stream_bytes_per_second or key.offered_ops_per_second:
        return False
    return trial.work.busy_seconds / trial.work.seconds < DEPTH_SHARE * key.clients * key.concurrency


def _stalled(trial: Evidence) -> bool:
    whole_intervals = int(trial.work.seconds // trial.work.interval_seconds)
    return any(trial.work.ops) and not all(trial.work.ops[:whole_intervals])


def _cache_not_dropped(trial: Evidence) -> bool:
    wanted = trial.point.drop_cache and trial.point.key.read_share > 0
    return wanted and (trial.started_warm or any(sample.rereads_cache for sample in trial.samples))


_RULES: dict[Finding, Callable[[Evidence], bool]] = {
    Finding.IO_ERRORS: lambda trial: any(sample.failed_ops for sample in trial.samples),
    Finding.VERIFY_MISMATCH: lambda trial: any(sample.mismatches for sample in trial.samples),
    Finding.COUNTER_MISMATCH: _osds_counted_fewer,
    Finding.NO_OPERATIONS: lambda trial: not any(trial.work.ops),
    Finding.SIZE_ROUNDED: lambda trial: any(sample.op_bytes != trial.point.key.op_bytes for sample in trial.samples),
    Finding.OTHER_TRAFFIC: _osds_counted_more,
    # A tool's window is moved to where all had started, so its slow start does no harm.
    Finding.LATE_START: lambda trial: (
        trial.start_skew_seconds > LATE_START_SECONDS and isinstance(trial.samples[0].progress, Counted)
    ),
    Finding.SHORT_WINDOW: lambda trial: trial.work.seconds < 0.99 * trial.point.duration_seconds,
    Finding.DEPTH_NOT_REACHED: _depth_not_reached,
    Finding.STALLED: _stalled,
    Finding.CACHE_NOT_DROPPED: _cache_not_dropped,
}
