"""The highest offered load that kept to a latency target."""

from collections.abc import Sequence

from cephbench.api.base import grouped
from cephbench.api.spec.conditions import LatencyTarget
from cephbench.api.spec.workloads import Workload
from cephbench.api.status.results import Capacity, PointKey, Result
from cephbench.protocol.findings import Finding


def capacities(workloads: Sequence[Workload], rows: Sequence[Result]) -> list[Capacity]:
    """A capacity for each combination of the other axes, of each workload that has a target."""
    targets = {workload.name: workload.latency_target for workload in workloads if workload.latency_target}
    offered = (row for row in rows if row.workload in targets and row.offered_ops_per_second)
    groups = grouped(offered, lambda row: row.key.replace(offered_ops_per_second=None))
    return [_capacity(key, group, targets[key.workload]) for key, group in groups.items()]


def _capacity(key: PointKey, rows: Sequence[Result], target: LatencyTarget) -> Capacity:
    steps = [(row, _shortfall(row, target)) for row in sorted(rows, key=lambda row: row.offered_ops_per_second or 0)]
    met = [number for number, (_, shortfall) in enumerate(steps) if shortfall is None]
    if not met:
        return Capacity(**dict(key), message=f"No load met the target: {steps[0][1]}.")
    best = steps[met[-1]][0]
    words = [f"{best.offered_ops_per_second} op/s met the target"]
    words.append(steps[met[-1] + 1][1] or "" if met[-1] + 1 < len(steps) else "no higher load was measured")
    if lower := next((shortfall for _, shortfall in steps[: met[-1]] if shortfall), None):
        words.append(f"but {lower}")
    return Capacity(
        **dict(key.replace(offered_ops_per_second=best.offered_ops_per_second)),
        ops_per_second=best.ops_per_second,
        p99_microseconds=best.latency_microseconds and best.latency_microseconds.p99,
        message="; ".join(words) + ".",
    )


def _shortfall(row: Result, target: LatencyTarget) -> str | None:
    load = f"at {row.offered_ops_per_second} op/s"
    if not row.valid or row.latency_microseconds is None:
        return f"{load} there is no valid figure"
    if Finding.LOAD_MISSED in row.findings:
        return f"{load} the load was missed, with {row.ops_per_second:g} op/s reached"
    for name, limit in target:
        microseconds = getattr(row.latency_microseconds, name)
        if limit and microseconds is None:
            return f"{load} too few operations ended for a {name}"
        if limit and microseconds > round(limit * 1e6):
            return f"{load} {name} was {microseconds / 1e3:g} ms, over {limit * 1e3:g} ms"
    return None
