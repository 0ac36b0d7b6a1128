"""What the OSDs' own counters say of a window."""

import statistics
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from cephbench.analysis.measure.counter_series import by_interval, cores, growth, rate
from cephbench.api.base import Json
from cephbench.api.status.diagnosis import MOST_SLOW_OSDS, OsdLatency
from cephbench.protocol.samples import MAX_OSD_CELLS, OsdSeries
from cephbench.protocol.usage import Counter, CounterSeries, ProcessUse

_SLOW_RATIO = 4
# The margin over its peers is this much time, spread over its messages: one hiccup moves the mean of few the most.
_LOST_SECONDS, _LEAST_MARGIN_SECONDS, _MOST_MARGIN_SECONDS = 2, 0.00025, 0.005
_FEWEST_PEERS = 2
# Below this many, one operation that the scheduler held up would name an OSD. They must then be very slow.
_FEWEST_OPS, _SLOW_MARGIN_OF_FEW_SECONDS = 20, 0.1


@dataclass(frozen=True)
class ObservedOsd:
    node: str | None = None
    device: str | None = None
    device_class: str | None = None
    # The readings from `perf dump`, and from its meter.
    readings: CounterSeries = field(default_factory=list)
    process: ProcessUse | None = None

    @property
    def process_readings(self) -> CounterSeries:
        return self.process.readings if self.process else []


def read_counters(dump: Json) -> dict[Counter, float]:
    """Reads the answer to `perf dump`. Ceph 17 renamed BlueStore's counters."""

    def first(logger: str, *names: str) -> object:
        return next((dump[logger][name] for name in names if name in dump.get(logger, {})), None)

    def bluestore(name: str) -> object:
        return first("bluestore", name, f"bluestore_{name}")

    def part(timers: Iterable[object], name: str) -> float | None:
        return _total(timer[name] if isinstance(timer, dict) else None for timer in timers)

    workers = [counters for name, counters in dump.items() if name.startswith("AsyncMessenger::Worker")]
    queueing = [first("osd", "op_before_queue_op_lat")]
    storing = [first("bluestore", "txc_commit_lat", "commit_lat"), first("bluestore", "read_lat")]
    if "filestore" in dump:
        # FileStore does not time reads, and a primary's wait for other OSDs is no part of this.
        storing = [first("filestore", "journal_latency"), first("osd", "op_r_prepare_latency")]
    written = [bluestore(f"write_{kind}_bytes") for kind in ("big", "small", "pad")]
    written += [first("bluefs", f"bytes_written_{kind}") for kind in ("wal", "sst")]
    found: dict[Counter, float | None] = {
        "rxBytes": _total(worker.get("msgr_recv_bytes") for worker in workers),
        "txBytes": _total(worker.get("msgr_send_bytes") for worker in workers),
        "readBytes": _total([bluestore("buffer_miss_bytes")]),
        "writtenBytes": _total(written),
        "messages": part(queueing, "avgcount"),
        "messageSeconds": part(queueing, "sum"),
        "storeOps": part(storing, "avgcount"),
        "storeSeconds": part(storing, "sum"),
        "recoveryOps": _total([first("osd", "recovery_ops")]),
        "recoveryBytes": _total([first("osd", "recovery_bytes")]),
        "usedBytes": _total([first("osd", "stat_bytes_used")]),
        "sizeBytes": _total([first("osd", "stat_bytes")]),
    }
    return {counter: value for counter, value in found.items() if value is not None}


def _total(values: Iterable[object]) -> float | None:
    given = list(values)
    numbers = [value for value in given if isinstance(value, int | float)]
    return sum(numbers) if numbers and len(numbers) == len(given) else None


def own_seconds(series: CounterSeries) -> float | None:
    """The mean time to take a message in, plus the store's for an operation. Neither waits for another OSD."""
    messages, store_ops = growth(series, "messages"), growth(series, "storeOps")
    queueing, storing = growth(series, "messageSeconds"), growth(series, "storeSeconds")
    if not messages or queueing is None or store_ops is None or storing is None:
        return None
    return queueing / messages + (storing / store_ops if store_ops else 0)


def fullness(series: CounterSeries, reading: int) -> float | None:
    """The fullness in percent, at the reading with this index."""
    values = series[reading].values if series else {}
    used, size = values.get("usedBytes"), values.get("sizeBytes")
    return 100 * used / size if size and used is not None else None


def _margin_seconds(messages: float) -> float:
    if messages < _FEWEST_OPS:
        return _SLOW_MARGIN_OF_FEW_SECONDS
    return min(max(_LOST_SECONDS / messages, _LEAST_MARGIN_SECONDS), _MOST_MARGIN_SECONDS)


def slow_osds(osds: Mapping[int, ObservedOsd], blameless: Container[int] = ()) -> list[OsdLatency]:
    """The OSDs that are much slower than the others of their class, the slowest first."""
    classes: dict[str | None, list[tuple[float, int]]] = {}
    for number, osd in osds.items():
        if (seconds := own_seconds(osd.readings)) is not None:
            classes.setdefault(osd.device_class, []).append((seconds, number))
    slow = []
    for members in classes.values():
        if len(members) <= _FEWEST_PEERS:
            continue
        members.sort()
        # Only one above the median can be slow, and for each of those the others have the same median.
        usual = statistics.median(seconds for seconds, _ in members[:-1])
        for seconds, number in members:
            osd = osds[number]
            margin = _margin_seconds(growth(osd.readings, "messages") or 0)
            if usual and number not in blameless and seconds > max(_SLOW_RATIO * usual, usual + margin):
                figures = {"latency_microseconds": round(seconds * 1e6), "ratio_to_peers": round(seconds / usual, 1)}
                slow.append(OsdLatency.model_validate({"id": number, "node": osd.node, "device": osd.device} | figures))
    return sorted(slow, key=lambda osd: -osd.ratio_to_peers)[:MOST_SLOW_OSDS]


def osd_series(osds: Mapping[int, ObservedOsd], seconds: float, interval: int, *, first: Sequence[int]) -> OsdSeries:
    """If the cluster is too large for a record, the series has the OSDs in `first`, and those with the lowest ids."""
    ids = sorted(list(dict.fromkeys([*first, *sorted(osds)]))[:MAX_OSD_CELLS])
    own = [by_interval(osds[number].readings, seconds, interval) for number in ids]
    metered = [by_interval(osds[number].process_readings, seconds, interval) for number in ids]
    # The kernel's count where a meter has it, or else the store's.
    at_devices = [
        kernels if growth(osds[number].process_readings, "writtenBytes") is not None else stores
        for number, kernels, stores in zip(ids, metered, own, strict=True)
    ]

    def table(
        rows: list[list[CounterSeries]], figure: Callable[[CounterSeries], float | None], scale: float = 1
    ) -> list[list[int | None]] | None:
        cells = [[None if (found := figure(ends)) is None else round(found * scale) for ends in row] for row in rows]
        return cells if any(cell is not None for row in cells for cell in row) else None

    return OsdSeries(
        ids=ids,
        interval_seconds=interval,
        latency_microseconds=table(own, own_seconds, 1e6),
        read_bytes_per_second=table(at_devices, partial(rate, counter="readBytes")),
        written_bytes_per_second=table(at_devices, partial(rate, counter="writtenBytes")),
        millicores=table(metered, cores, 1e3),
        rx_bytes_per_second=table(own, partial(rate, counter="rxBytes")),
        tx_bytes_per_second=table(own, partial(rate, counter="txBytes")),
    )
