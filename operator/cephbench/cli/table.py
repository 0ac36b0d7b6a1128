"""A benchmark's results as a table for people."""

from rich import box
from rich.table import Table
from rich.text import Text

from cephbench.api.results import Result
from cephbench.api.units import MIB, format_size

_ABSENT = "-"


def _figure(value: float | None, per: float = 1) -> str:
    """Three significant digits, and never an exponent."""
    if value is None:
        return _ABSENT
    value /= per
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def _cells(row: Result) -> dict[str, str]:
    latency, spread = row.latency_microseconds, row.spread
    return {
        "workload": row.workload,
        "pool": row.pool,
        "operation": row.operation,
        "size": format_size(row.object_size_bytes),
        "in flight": f"{row.clients}x{row.concurrency}",
        "MiB/s": _figure(row.bytes_per_second, MIB),
        "spread": f"{_figure(spread.low, MIB)}-{_figure(spread.high, MIB)}" if spread else _ABSENT,
        "op/s": _figure(row.ops_per_second),
        "mean ms": _figure(latency.mean if latency else None, 1000),
        "p99 ms": _figure(latency.p99 if latency else None, 1000),
        "amplif.": _figure(row.write_amplification),
        "findings": " ".join(([] if row.valid else ["VOID"]) + row.findings) or _ABSENT,
    }


def results_table(rows: list[Result]) -> Table:
    cells = [_cells(row) for row in rows]
    shown = [name for name in cells[0] if any(row[name] != _ABSENT for row in cells)]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name in shown:
        table.add_column(name, justify="left" if name in ("workload", "pool", "operation", "findings") else "right")
    for row in cells:
        table.add_row(*(Text(row[name]) for name in shown))
    return table
