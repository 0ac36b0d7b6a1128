"""The series of one row of status.results."""

from collections.abc import Iterator

from cephbench.api.results import Result
from cephbench.controller.metrics.gauge import Gauge, Labels, Sample
from cephbench.controller.metrics.points import point_labels

VALID = Gauge("cephbench_result_valid", "1 for a valid row. 0 for a void one, whose figures get no series.")
FINDING = Gauge("cephbench_result_finding", "1 for each finding that the row carries.", ("finding",))
TRIALS = Gauge("cephbench_result_trials", "The trials that the figures rest on.")
VOID_TRIALS = Gauge("cephbench_result_void_trials", "Attempts that were thrown away, if there were any.")
ERRORS = Gauge("cephbench_result_errors", "Operations that failed or read back wrong data.")
THROUGHPUT = Gauge("cephbench_result_bytes_per_second", "The median of the trials' rates, of all clients together.")
OPERATIONS = Gauge("cephbench_result_operations_per_second", "The same median, in operations.")
SPREAD = Gauge(
    "cephbench_result_spread_bytes_per_second", "The low and the high end of an interval for that median.", ("bound",)
)
CONFIDENCE = Gauge("cephbench_result_spread_confidence_ratio", "How often such an interval covers the true median.")
LATENCY = Gauge(
    "cephbench_result_latency_seconds",
    "The mean, p50, p99, p999 and max of the latency, over all clients and trials.",
    ("statistic",),
)
AMPLIFICATION = Gauge(
    "cephbench_result_write_amplification_ratio", "Bytes written to the OSDs' devices for each byte that clients wrote."
)


def samples(row: Result, benchmark: Labels) -> Iterator[Sample]:
    labels = {**benchmark, **point_labels(row)}
    yield VALID.of(row.valid, labels)
    yield from (FINDING.of(1, labels, finding=finding) for finding in row.findings)
    yield TRIALS.of(row.trials, labels)
    yield VOID_TRIALS.of(row.void_trials, labels)
    yield ERRORS.of(row.errors, labels)
    # A label would not do: any query that forgot it would take a void figure for a true one.
    if not row.valid:
        return
    yield THROUGHPUT.of(row.bytes_per_second, labels)
    yield OPERATIONS.of(row.ops_per_second, labels)
    yield AMPLIFICATION.of(row.write_amplification, labels)
    if row.spread:
        yield SPREAD.of(row.spread.low, labels, bound="low")
        yield SPREAD.of(row.spread.high, labels, bound="high")
        yield CONFIDENCE.of(row.spread.confidence, labels)
    for statistic, microseconds in row.latency_microseconds or ():
        if microseconds is not None:
            yield LATENCY.of(microseconds / 1e6, labels, statistic=statistic)
