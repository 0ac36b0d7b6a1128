"""Holds rows, devices, links and capacities to the rules of spec.expect."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from cephbench.analysis.baseline import Hardware
from cephbench.analysis.compare.metrics import applies, field_of, figure
from cephbench.api.axes import AXES
from cephbench.api.baseline import DeviceResult, LinkResult
from cephbench.api.spec.rules import Expect, Where, limit_value
from cephbench.api.status.results import Capacity, PointKey, Result, describe
from cephbench.api.status.verdicts import Expectation
from cephbench.api.units import format_size

_Entry = Result | Capacity | DeviceResult | LinkResult
# The fields that are not named after their metric.
_FIELDS = {
    ("devices", "latencyMicroseconds.mean"): "mean_latency_microseconds",
    ("devices", "latencyMicroseconds.p99"): "p99_latency_microseconds",
    ("capacity", "latencyMicroseconds.p99"): "p99_microseconds",
}


@dataclass(frozen=True)
class _Match:
    where: str
    value: float | None
    valid: bool = True


def unmet(name: str, why: str, matched: int = 0) -> Expectation:
    return Expectation(name=name, met=False, matched=matched, failed=0, message=why)


def chosen(where: Where, entry: PointKey | DeviceResult | LinkResult) -> bool:
    def holds(name: str, wanted: object) -> bool:
        if name == "background":
            return bool(getattr(entry, "beside", None)) == wanted
        if name == "via" and isinstance(entry, PointKey) and entry.mount:
            return bool((entry.via or "mount") == wanted)
        if name == "node" and isinstance(entry, LinkResult):
            return wanted in (entry.sender, entry.receiver)
        return bool(getattr(entry, AXES[name].field if name in AXES else name, None) == wanted)

    return all(holds(name, wanted) for name, wanted in where.model_dump(exclude_none=True).items())


def _described(entry: _Entry) -> str:
    if isinstance(entry, LinkResult):
        return entry.ends
    if isinstance(entry, DeviceResult):
        test = f"{entry.operation} {format_size(entry.block_size_bytes)}"
        return f"{entry.device or f'the {entry.use} media'} on {entry.node or 'all nodes'}, {test}"
    return describe(entry)


def _matches(
    rule: Expect, rows: Sequence[Result], hardware: Hardware, capacities: Sequence[Capacity]
) -> Iterator[_Match]:
    where = rule.where or Where()
    if rule.of == "results":
        for row in rows:
            if chosen(where, row) and applies(rule.metric, row):
                yield _Match(_described(row), figure(row, rule.metric), row.valid)
        return
    subjects = dict[str, Sequence[_Entry]](devices=hardware.devices, links=hardware.links, capacity=capacities)
    where = where.replace(scope=where.scope or {"devices": "Device", "links": "Pair"}.get(rule.of))
    name = "ratio_to_peers" if rule.relative_to else _FIELDS.get((rule.of, rule.metric), field_of(rule.metric))
    yield from (_Match(_described(each), getattr(each, name)) for each in subjects[rule.of] if chosen(where, each))


def _room(rule: Expect, value: float | None) -> float:
    """How far inside its limits a figure is. Negative if it is outside them, or absent."""
    if value is None:
        return -math.inf
    above = math.inf if rule.at_least is None else value - limit_value(rule.at_least)
    below = math.inf if rule.at_most is None else limit_value(rule.at_most) - value
    return min(above, below)


def judge(
    rule: Expect, rows: Sequence[Result], hardware: Hardware | None = None, capacities: Sequence[Capacity] = ()
) -> Expectation:
    matched = list(_matches(rule, rows, hardware or Hardware(), capacities))
    valid = [match for match in matched if match.valid]
    noun = {"results": "row", "devices": "device", "links": "link", "capacity": "capacity row"}[rule.of]
    if not valid:
        unmatched = f"no {noun} with {rule.metric} matches: check its where"
        return unmet(rule.name, "every row that it matches is void" if matched else unmatched, len(matched))

    failed = sum(_room(rule, match.value) < 0 for match in valid)
    worst = min(valid, key=lambda match: _room(rule, match.value))
    bounds = {"at least": rule.at_least, "at most": rule.at_most}
    limits = " and ".join(f"{bound} {limit}" for bound, limit in bounds.items() if limit is not None)
    found = "was not measured" if worst.value is None else f"is {worst.value}"
    message = (
        f"{rule.metric} is {limits}{' of its peers' if rule.relative_to else ''} in {len(valid) - failed} of"
        f" {len(valid)} {noun}s; at {worst.where} it {found}"
    )
    if void := len(matched) - len(valid):
        message += f"; {void} void rows were left out"
    return Expectation(
        name=rule.name, met=not failed, matched=len(matched), failed=failed, worst=worst.value, message=message
    )
