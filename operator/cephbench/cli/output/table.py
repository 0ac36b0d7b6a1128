"""Results as tables for people."""

from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from cephbench.api.axes import DETAILS
from cephbench.api.baseline import DeviceResult, LinkResult
from cephbench.api.spec.engines import Rados
from cephbench.api.status.ladder import Ladder
from cephbench.api.status.results import Capacity, Direction, PointKey, Result, describe
from cephbench.api.status.verdicts import LATENCIES, Comparison, Expectation, Metric
from cephbench.api.status.volume_life import StepTimes
from cephbench.api.text import printable
from cephbench.api.units import MIB, format_size

ABSENT = "-"
Cells = dict[str, str]
_DEFAULT_ENGINE = Rados().engine


class _Bad(str):
    style = "bold red"


class _Good(str):
    style = "bold green"


def figure(value: float | None, per: float = 1) -> str:
    """Three significant digits, and never an exponent."""
    if value is None:
        return ABSENT
    value /= per
    if 0 < value < 1:
        return f"{value:.{min(2 - int(f'{value:e}'.partition('e')[2]), 9)}f}"
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def measure(metric: Metric, value: float | None) -> str:
    if value is None:
        return ABSENT
    if metric.startswith(LATENCIES):
        return f"{figure(value, 1000)} ms"
    if metric == "bytesPerSecond":
        return f"{figure(value, MIB)} MiB/s"
    unit = {"opsPerSecond": " op/s", "usage": " us", "files": " s"}.get(metric.partition(".")[0], "")
    return figure(value) + unit


def point_cells(point: PointKey) -> Cells:
    has_layout = point.object_size_bytes and (point.block_size_bytes or not point.op_bytes)
    cells = {
        "workload": point.workload,
        "pool": point.pool or ABSENT,
        "engine": ABSENT if point.engine == _DEFAULT_ENGINE else point.engine,
        "operation": point.operation,
        "size": format_size(point.op_bytes) if point.op_bytes else ABSENT,
        "objects": format_size(point.object_size_bytes) if has_layout else ABSENT,
        "in flight": f"{point.clients}x{point.concurrency or 'Auto'}",
    }
    for axis in DETAILS.values():
        cells[axis.heading] = ABSENT if (value := getattr(point, axis.field)) is None else axis.text(value)
    return cells


def _p99(of: Result | Direction | None) -> str:
    return figure(of.latency_microseconds.p99 if of and of.latency_microseconds else None, 1000)


def result_cells(row: Result) -> Cells:
    latency, spread, efficiency = row.latency_microseconds, row.spread, row.efficiency
    osd = row.usage.osd if row.usage else None
    return point_cells(row) | {
        "knee": str(row.knee.concurrency) if row.knee else ABSENT,
        "trials": str(row.trials),
        "MiB/s": figure(row.bytes_per_second, MIB),
        "+-": f"{row.interval.percent:.1f}%" if row.interval else ABSENT,
        "spread": f"{figure(spread.low, MIB)}-{figure(spread.high, MIB)}" if spread else ABSENT,
        "op/s": figure(row.ops_per_second),
        "mean ms": figure(latency.mean if latency else None, 1000),
        "p99 ms": _p99(row),
        "sync p99": figure(flush.p99 if (flush := row.sync_latency_microseconds) else None, 1000),
        "read p99": _p99(row.read),
        "write p99": _p99(row.write),
        "p99 of each": " ".join(f"{name}={_p99(part)}" for name, part in (row.by_operation or {}).items()) or ABSENT,
        "s a file": figure(row.files.seconds.mean if row.files else None),
        "amplif.": figure(row.write_amplification),
        "stored": figure(row.stored_ratio),
        "of ceiling": f"{efficiency.ratio:.0%} {efficiency.ceiling}" if efficiency else ABSENT,
        "OSD us/op": figure(osd.cpu_microseconds_per_op if osd else None),
        "recovery s": figure(row.harm.recovery_seconds if row.harm else None),
        "networking": f"{row.profile.network_share:.0%}" if row.profile else ABSENT,
        "findings": (" ".join(row.findings) or ABSENT) if row.valid else _Bad(" ".join(["VOID", *row.findings])),
    }


def _baseline_cells(entry: DeviceResult | LinkResult) -> Cells:
    return {
        "MiB/s": figure(entry.bytes_per_second, MIB),
        "x peers": figure(entry.ratio_to_peers),
        "findings": " ".join(entry.findings or ()) or ABSENT,
    }


def device_cells(entry: DeviceResult) -> Cells:
    return {
        "disks": entry.scope,
        "node": entry.node or ABSENT,
        "device": entry.device or ABSENT,
        "use": entry.use,
        "operation": entry.operation,
        "size": format_size(entry.block_size_bytes),
        "in flight": str(entry.concurrency),
        "sync": entry.sync or ABSENT,
        "op/s": figure(entry.ops_per_second),
        "p99 ms": figure(entry.p99_latency_microseconds, 1000),
        "sync p99": figure(entry.p99_sync_latency_microseconds, 1000),
    } | _baseline_cells(entry)


def link_cells(entry: LinkResult) -> Cells:
    return {
        "links": entry.scope,
        "kind": entry.kind,
        "from": entry.sender or ABSENT,
        "to": entry.receiver or ABSENT,
        "resent": ABSENT if entry.retransmits is None else str(entry.retransmits),
    } | _baseline_cells(entry)


def ladder_cells(ladder: Ladder) -> list[Cells]:
    return [
        {
            "ladder of": describe(ladder.point),
            "layer": step.layer,
            "op/s": figure(step.ops_per_second),
            "ms": figure(step.microseconds, 1000),
            "adds ms": figure(step.added_microseconds, 1000),
            "+- ms": figure(step.added_margin_microseconds, 1000),
            "loses": ABSENT if step.lost_percent is None else f"{step.lost_percent:.0f}%",
        }
        for step in ladder.steps
    ]


def step_cells(entry: StepTimes) -> Cells:
    times = entry.latency_microseconds
    return {
        "class": entry.storage_class,
        "mode": entry.volume_mode,
        "at once": str(entry.at_once),
        "step": entry.step,
        "samples": str(entry.samples),
        **{f"{name} s": figure(getattr(times, name, None), 1e6) for name in ("p50", "p90", "p99", "max")},
        "skipped": entry.skipped or ABSENT,
    }


def capacity_cells(entry: Capacity) -> Cells:
    return point_cells(entry) | {
        "capacity op/s": figure(entry.ops_per_second),
        "p99 ms": figure(entry.p99_microseconds, 1000),
        "why": entry.message,
    }


def expectation_cells(entry: Expectation) -> Cells:
    return {"expectation": entry.name, "outcome": "met" if entry.met else _Bad("MISSED"), "why": entry.message}


def interval(entry: Comparison) -> str:
    return ABSENT if entry.low is None else f"{figure(entry.low)}-{figure(entry.high)}"


def verdict(entry: Comparison) -> str:
    return {"Worse": _Bad("Worse"), "Better": _Good("Better")}.get(entry.verdict, entry.verdict)


def comparison_cells(entry: Comparison) -> Cells:
    cell = ", ".join(f"{path}={value}" for path, value in (entry.cell or {}).items())
    return {
        "variant": entry.variant or ABSENT,
        "cell": cell or ABSENT,
        "point": describe(entry.point),
        "against": " ".join(filter(None, (entry.axis, entry.reference))) or "earlier rounds",
        "metric": entry.metric,
        "value" if entry.axis else "geometric mean": measure(entry.metric, entry.value),
        "reference": measure(entry.metric, entry.reference_value),
        "ratio": figure(entry.ratio),
        "interval": interval(entry),
        "scaling": figure(entry.scaling),
        "verdict": verdict(entry),
        "lacks": entry.lacks or ABSENT,
    }


def print_table(rows: Sequence[Cells]) -> None:
    """Columns that no row fills are left out."""
    if not rows:
        return
    shown = [name for name in rows[0] if any(row[name] != ABSENT for row in rows)]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name in shown:
        numeric = all(row[name][:1].isdigit() or row[name] == ABSENT for row in rows)
        table.add_column(Text(name), justify="right" if numeric else "left")
    for row in rows:
        table.add_row(*(Text(printable(row[name]), getattr(row[name], "style", "")) for name in shown))
    # The console is wide, since a figure that is cut off to fit would be a wrong one.
    console = Console(width=10_000)
    with console.capture() as drawn:
        console.print("", table)
    print("\n".join(line.rstrip() for line in drawn.get().splitlines()), flush=True)
