"""From a baseline's figures to its status, and to each row's efficiency."""

import math
import statistics
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from cephbench.analysis.rows import with_finding
from cephbench.api.base import grouped
from cephbench.api.baseline import MAX_DEVICES, MAX_LINKS, BaselineStatus, DeviceResult, LinkResult
from cephbench.api.status.results import Efficiency, Result
from cephbench.api.units import format_size
from cephbench.protocol.baseline import Ceiling
from cephbench.protocol.findings import Finding
from cephbench.protocol.records import BaselineRecord

Entry = TypeVar("Entry", DeviceResult, LinkResult)

SLOW_RATIO = 0.5
# Placement is never quite even, and a baseline has its own noise.
ABOVE_CEILING = 1.15
NEAR_CEILING = 0.8
_COMPRESSED_RATIO = 0.95
_WIDEST_FIRST = ("Cluster", "All", "Node", "Device", "Pair")


def with_peers(entries: Sequence[Entry], kind_of: Callable[[Entry], Hashable], slow: str) -> list[Entry]:
    """Sets each entry against the median of the others of its kind."""
    kinds = grouped(entries, kind_of)
    rates = {kind: sorted(peer.bytes_per_second for peer in peers) for kind, peers in kinds.items()}

    def rated(entry: Entry) -> Entry:
        if not (typical := _median_without(rates[kind_of(entry)], entry.bytes_per_second)):
            return entry
        ratio: float = entry.bytes_per_second / typical
        findings = [*(entry.findings or ()), *([slow] if ratio < SLOW_RATIO else [])]
        return entry.replace(ratio_to_peers=round(ratio, 3), findings=findings or None)

    return list(map(rated, entries))


def _median_without(ordered: Sequence[int], own: int) -> float:
    others, gap = len(ordered) - 1, bisect_left(ordered, own)
    middle = [ordered[place + (place >= gap)] for place in ((others - 1) // 2, others // 2)] if others else [0]
    return statistics.fmean(middle)


@dataclass
class Hardware:
    """A baseline's records so far."""

    devices: list[DeviceResult] = field(default_factory=list)
    links: list[LinkResult] = field(default_factory=list)
    ceilings: dict[int, Ceiling] = field(default_factory=dict)
    is_complete: bool = False

    def add(self, record: BaselineRecord) -> None:
        if self.is_complete:
            raise ValueError("the baseline had ended")
        if record.afresh:
            self.devices, self.links = [], []
        self.devices += record.devices
        self.links += record.links
        self.ceilings, self.is_complete = record.ceilings, record.last

    def status(self) -> BaselineStatus | None:
        if not (self.devices or self.links):
            return None
        together = (link for link in self.links if (link.scope, link.kind) == ("All", "ClientToOsd"))
        return BaselineStatus(
            disk_read_bytes_per_second=self._all_disks("Read"),
            disk_write_bytes_per_second=self._all_disks("Write"),
            network_bytes_per_second=next((link.bytes_per_second for link in together), None),
            devices=_most_telling(self.devices)[:MAX_DEVICES] or None,
            links=_most_telling(self.links)[:MAX_LINKS] or None,
            omitted=len(self.devices[MAX_DEVICES:]) + len(self.links[MAX_LINKS:]) or None,
        )

    def _all_disks(self, direction: str) -> int | None:
        tests: Counter[object] = Counter()
        for entry in self.devices:
            if entry.scope == "Cluster" and direction in entry.operation and entry.use != "metadata" and not entry.sync:
                tests[entry.operation, entry.block_size_bytes, entry.concurrency] += entry.bytes_per_second
        return max(tests.values(), default=None)

    def rated(self, point: int, row: Result, *, must_reach_devices: bool = False) -> Result:
        """The row with its efficiency, and with what that says."""
        if not (ceiling := self.ceilings.get(point)) or (rate := row.bytes_per_second) is None:
            return row
        most, limit = ceiling.bytes_per_second, ceiling.limited_by
        ratio = rate / most
        rounded = float(f"{ratio:.4g}")
        efficiency = Efficiency(ratio=rounded, ceiling=ceiling.kind, ceiling_bytes_per_second=most, limited_by=limit)
        # The disks move only what compression leaves, so their rate no longer bounds that of the clients.
        shrunk = row.stored_ratio if row.stored_ratio and row.stored_ratio < _COMPRESSED_RATIO else 1
        row = row.replace(efficiency=None if shrunk < 1 and ceiling.kind == "disk" else efficiency)
        allowed = f"the {format_size(most)}/s that the baseline allows through {limit}"
        evidence = f"{format_size(rate)}/s is {ratio:.0%} of {allowed}"
        if rate * shrunk > ABOVE_CEILING * (ceiling.utmost_bytes_per_second or math.inf):
            row = row.replace(valid=row.valid and not must_reach_devices)
            return with_finding(row, Finding.SERVED_FROM_CACHE, evidence)
        near = ceiling.kind == "network" and ratio >= NEAR_CEILING
        return with_finding(row, Finding.NETWORK_BOUND, evidence) if near else row


def _most_telling(entries: Sequence[Entry]) -> list[Entry]:
    return sorted(entries, key=lambda entry: (not entry.findings, _WIDEST_FIRST.index(entry.scope)))
