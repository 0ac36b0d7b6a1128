"""The series of one row of status.results."""

from collections.abc import Iterator

from cephbench.api.status.diagnosis import Usage
from cephbench.api.status.results import Capacity, Latency, Result
from cephbench.controller.metrics.gauge import Gauge, GaugeSample, Labels
from cephbench.controller.metrics.series.points import point_labels

VALID = Gauge("cephbench_result_valid", "1 for a valid row. 0 for a void one, whose figures get no series.")
FINDING = Gauge("cephbench_result_finding", "1 for each finding that the row carries.", ("finding",))
TRIALS = Gauge("cephbench_result_trials", "The trials that the figures rest on.")
VOID_TRIALS = Gauge("cephbench_result_void_trials", "Attempts that were thrown away, if there were any.")
ERRORS = Gauge("cephbench_result_errors", "Operations that failed or read back wrong data.")
THROUGHPUT = Gauge("cephbench_result_bytes_per_second", "The row's rate, of all clients together.")
OPERATIONS = Gauge("cephbench_result_operations_per_second", "The same, in operations.")
INTERVAL = Gauge(
    "cephbench_result_interval_ratio", "How far the rate's 95% interval reaches to either side, as a share."
)
KNEE = Gauge("cephbench_result_knee_concurrency", "The operations in flight for each client that Auto came to.")
SPREAD = Gauge(
    "cephbench_result_spread_bytes_per_second",
    "The low and the high end of an interval for the trials' median.",
    ("bound",),
)
CONFIDENCE = Gauge("cephbench_result_spread_confidence_ratio", "How often such an interval covers the true median.")
LATENCY = Gauge(
    "cephbench_result_latency_seconds",
    "The mean, p50, p99, p999 and max of the latency, over all clients and trials.",
    ("statistic",),
)
SYNC_LATENCY = Gauge("cephbench_result_sync_latency_seconds", "With sync, the same for the flushes.", ("statistic",))
AMPLIFICATION = Gauge(
    "cephbench_result_write_amplification_ratio", "Bytes written to the OSDs' devices for each byte that clients wrote."
)
STORED = Gauge("cephbench_result_stored_ratio", "The room that the data takes over its size, before copies or coding.")
EFFICIENCY = Gauge(
    "cephbench_result_efficiency_ratio",
    "The rate over the lowest ceiling: that of the disk or the network.",
    ("ceiling",),
)
PART_THROUGHPUT = Gauge(
    "cephbench_result_mixed_bytes_per_second", "The read or write part of a mixed load.", ("direction",)
)
PART_LATENCY = Gauge("cephbench_result_mixed_latency_seconds", "Its latency.", ("direction", "statistic"))
MIX_OPERATIONS = Gauge(
    "cephbench_result_part_operations_per_second", "The rate of one operation in the operation mixed.", ("part",)
)
MIX_LATENCY = Gauge("cephbench_result_part_latency_seconds", "That operation's latency.", ("part", "statistic"))
FILE_TIME = Gauge(
    "cephbench_result_file_seconds", "The mean, stddev, p99 and max of the time for a file.", ("statistic",)
)
STALLS = Gauge("cephbench_result_stall_seconds", "The time in which next to nothing ended.")
DECAY = Gauge(
    "cephbench_result_last_to_first_ratio", "The rate in the last third of the window over that in the first."
)
CORES = Gauge(
    "cephbench_result_cpu_cores", "The user or system CPU of all OSDs, clients, gateways or MDSs.", ("party", "mode")
)
CPU_PER_OPERATION = Gauge("cephbench_result_cpu_per_operation_seconds", "Their CPU for each operation.", ("party",))
TRAFFIC = Gauge("cephbench_result_network_bytes_per_second", "What they received or sent.", ("party", "direction"))
CLIENT_HOSTS = Gauge(
    "cephbench_result_client_hosts_busy_ratio", "With the kernel's CephFS client, how busy the clients' CPUs were."
)
MDS_MEMORY = Gauge("cephbench_result_mds_memory_bytes", "The metadata servers' resident memory.")
MDS_CAPS = Gauge("cephbench_result_mds_caps", "The capabilities that clients held.")
SLOW_OSD = Gauge("cephbench_result_slow_osd_ratio", "A slow OSD's own latency over its peers'.", ("osd", "node"))
RECOVERY = Gauge("cephbench_result_recovery_seconds", "From the fault until the data was whole again.")
NETWORKING = Gauge(
    "cephbench_result_profile_network_ratio",
    "The share of a profiled daemon's CPU time in the kernel's networking, and in the messenger.",
    ("part",),
)
CAPACITY = Gauge(
    "cephbench_capacity_operations_per_second", "The rate at the highest offered load that met latencyTarget."
)


def samples(row: Result, benchmark: Labels) -> Iterator[GaugeSample]:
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
    yield INTERVAL.of(row.interval.percent / 100 if row.interval else None, labels)
    yield KNEE.of(row.knee.concurrency if row.knee else None, labels)
    yield AMPLIFICATION.of(row.write_amplification, labels)
    yield STORED.of(row.stored_ratio, labels)
    if row.spread:
        yield SPREAD.of(row.spread.low, labels, bound="low")
        yield SPREAD.of(row.spread.high, labels, bound="high")
        yield CONFIDENCE.of(row.spread.confidence, labels)
    yield from _latencies(LATENCY, row.latency_microseconds, labels)
    yield from _latencies(SYNC_LATENCY, row.sync_latency_microseconds, labels)
    if row.efficiency:
        yield EFFICIENCY.of(row.efficiency.ratio, labels, ceiling=row.efficiency.ceiling)
    for direction, part in (("read", row.read), ("write", row.write)):
        if part:
            yield PART_THROUGHPUT.of(part.bytes_per_second, labels, direction=direction)
            yield from _latencies(PART_LATENCY, part.latency_microseconds, labels, direction=direction)
    for name, own in (row.by_operation or {}).items():
        yield MIX_OPERATIONS.of(own.ops_per_second, labels, part=name)
        yield from _latencies(MIX_LATENCY, own.latency_microseconds, labels, part=name)
    for statistic, seconds in row.files.seconds if row.files else ():
        yield FILE_TIME.of(seconds, labels, statistic=statistic)
    yield from _diagnosis_samples(row, labels)


def _latencies(gauge: Gauge, latency: Latency | None, labels: Labels, **own: str) -> Iterator[GaugeSample]:
    for statistic, microseconds in latency or ():
        if microseconds is not None:
            yield gauge.of(microseconds / 1e6, labels, statistic=statistic, **own)


def _diagnosis_samples(row: Result, labels: Labels) -> Iterator[GaugeSample]:
    if row.stability:
        yield STALLS.of(row.stability.stall_seconds, labels)
        yield DECAY.of(row.stability.last_to_first_ratio, labels)
    usage = row.usage or Usage()
    for party, cost in (("osd", usage.osd), ("client", usage.client), ("gateway", usage.gateway)):
        if cost:
            each = cost.cpu_microseconds_per_op
            yield CORES.of(cost.user_cores, labels, party=party, mode="user")
            yield CORES.of(cost.system_cores, labels, party=party, mode="system")
            yield CPU_PER_OPERATION.of(each and each / 1e6, labels, party=party)
            yield TRAFFIC.of(cost.rx_bytes_per_second, labels, party=party, direction="receive")
            yield TRAFFIC.of(cost.tx_bytes_per_second, labels, party=party, direction="transmit")
    yield CLIENT_HOSTS.of(usage.client_hosts_busy_ratio, labels)
    if usage.mds:
        yield CORES.of(usage.mds.user_cores, labels, party="mds", mode="user")
        yield CORES.of(usage.mds.system_cores, labels, party="mds", mode="system")
        yield MDS_MEMORY.of(usage.mds.memory_bytes, labels)
        yield MDS_CAPS.of(usage.mds.caps, labels)
    for osd in row.slowest_osds or ():
        yield SLOW_OSD.of(osd.ratio_to_peers, labels, osd=str(osd.id), node=osd.node)
    yield RECOVERY.of(row.harm.recovery_seconds if row.harm else None, labels)
    if row.profile:
        yield NETWORKING.of(row.profile.kernel_network_share, labels, part="kernel")
        yield NETWORKING.of(row.profile.messenger_share, labels, part="messenger")


def capacity_sample(capacity: Capacity, benchmark: Labels) -> GaugeSample:
    return CAPACITY.of(capacity.ops_per_second, {**benchmark, **point_labels(capacity)})
