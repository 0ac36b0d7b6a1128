"""The tables of what was measured."""

from collections.abc import Sequence
from typing import Generic, NamedTuple, TypeVar

from cephbench.analysis.findings.causes import ranked_causes
from cephbench.api.baseline import DeviceResult, LinkResult
from cephbench.api.status.ladder import Ladder
from cephbench.api.status.results import Capacity, Direction, Result, describe
from cephbench.api.status.verdicts import Expectation
from cephbench.api.status.volume_life import StepTimes
from cephbench.api.units import MIB, format_size
from cephbench.api.words.figures import ABSENT, figure, is_small
from cephbench.cli.output.points import SHARED_COLUMNS, point_columns
from cephbench.cli.output.table import BadCell, Cells, print_table

_Entry = TypeVar("_Entry")
# What is shown where there is room. Most of it is there only because the spec asked for it.
_SPARE = (
    *("recovery s", "s a file", "networking", "of ceiling", "knee", "spread"),
    *("read/write p99", "p99 of each", "engine", "trials"),
)


class Placed(NamedTuple, Generic[_Entry]):
    """An entry, and the cells that come before its own: in a campaign, those of its build."""

    place: Cells
    entry: _Entry


def _p99(of: Result | Direction | None) -> str:
    return figure(of.latency_microseconds.p99 if of and of.latency_microseconds else None, 1000)


def _has_p99(*parts: Result | Direction | None) -> bool:
    return all(_p99(part) != ABSENT for part in parts)


def _rates(small: bool, ops_per_second: float | None, bytes_per_second: float | None, wide: bool) -> Cells:
    return {
        "op/s": figure(ops_per_second) if wide or small else ABSENT,
        "MiB/s": figure(bytes_per_second, MIB) if wide or not small else ABSENT,
    }


def _spread(row: Result) -> str:
    """It is stored in bytes, and shown in the unit of the row's rate where that follows from them."""
    if not (row.spread and row.bytes_per_second and row.ops_per_second):
        return ABSENT
    in_ops = is_small(row) and not row.is_mix
    per, unit = (row.bytes_per_second / row.ops_per_second, "op/s") if in_ops else (MIB, "MiB/s")
    return f"{figure(row.spread.low, per)}-{figure(row.spread.high, per)} {unit}"


def _findings(row: Result, wide: bool) -> str:
    codes = [each.code for cause in ranked_causes([row]) for each in (cause, *cause.follows)]
    told = codes if wide or len(codes) < 2 else [codes[0], f"+{len(codes) - 1}"]
    return (" ".join(told) or ABSENT) if row.valid else BadCell(" ".join(["VOID", *told]))


def _result_cells(row: Result, wide: bool) -> Cells:
    latency, efficiency, osd = row.latency_microseconds, row.efficiency, row.usage.osd if row.usage else None
    return {
        "knee": str(row.knee.concurrency) if row.knee else ABSENT,
        "trials": str(row.trials),
        **_rates(is_small(row), row.ops_per_second, row.bytes_per_second, wide),
        "+-": f"{row.interval.percent:.1f}%" if row.interval else ABSENT,
        "spread": _spread(row) if wide or not row.interval else ABSENT,
        "mean ms": figure(latency.mean if latency else None, 1000),
        "p99 ms": _p99(row),
        "sync p99": figure(flush.p99 if (flush := row.sync_latency_microseconds) else None, 1000),
        "read p99": _p99(row.read if wide else None),
        "write p99": _p99(row.write if wide else None),
        "read/write p99": f"{_p99(row.read)}/{_p99(row.write)}"
        if not wide and _has_p99(row.read, row.write)
        else ABSENT,
        "p99 of each": " ".join(f"{name}={_p99(part)}" for name, part in (row.by_operation or {}).items()) or ABSENT,
        "s a file": figure(row.files.seconds.mean if row.files else None),
        "amplif.": figure(row.write_amplification),
        "stored": figure(row.stored_ratio),
        "of ceiling": f"{efficiency.ratio:.0%} {efficiency.ceiling}" if efficiency else ABSENT,
        "OSD us/op": figure(osd.cpu_microseconds_per_op if osd else None),
        "recovery s": figure(row.harm.recovery_seconds if row.harm else None),
        "networking": f"{row.profile.network_share:.0%}" if row.profile else ABSENT,
        "findings": _findings(row, wide),
    }


def print_results(rows: Sequence[Placed[Result]], wide: bool) -> None:
    points = point_columns([row for _, row in rows], wide)
    cells = [place | point | _result_cells(row, wide) for (place, row), point in zip(rows, points, strict=True)]
    extra = ["amplif.", "OSD us/op", *["trials"] * any("trial" in place for place, _ in rows)]
    # The mean stands in for a p99 that a row lacks.
    extra += ["mean ms"] * _has_p99(*(row for _, row in rows if row.latency_microseconds))
    print_table(cells, wide, extra, spare=_SPARE, shared=SHARED_COLUMNS)


def _against_peers(entry: DeviceResult | LinkResult) -> Cells:
    return {"x peers": figure(entry.ratio_to_peers), "findings": " ".join(entry.findings or ()) or ABSENT}


def print_devices(entries: Sequence[Placed[DeviceResult]], wide: bool) -> None:
    cells = [
        place
        | {
            "disks": entry.scope,
            "node": entry.node or ABSENT,
            "device": entry.device or ABSENT,
            "use": entry.use,
            "operation": entry.operation,
            "size": format_size(entry.block_size_bytes),
            "in flight": str(entry.concurrency),
            "sync": entry.sync or ABSENT,
            **_rates(is_small(entry), entry.ops_per_second, entry.bytes_per_second, wide),
            "p99 ms": figure(entry.p99_latency_microseconds, 1000),
            "sync p99": figure(entry.p99_sync_latency_microseconds, 1000),
            **_against_peers(entry),
        }
        for place, entry in entries
    ]
    shared, title = (*SHARED_COLUMNS, "use", "node"), "The disks alone:"
    print_table(cells, wide, spare=("in flight", "use", "sync", "disks"), shared=shared, title=title)


def print_links(entries: Sequence[Placed[LinkResult]], wide: bool) -> None:
    cells = [
        place
        | {
            "links": entry.scope,
            "kind": entry.kind,
            "from": entry.sender or ABSENT,
            "to": entry.receiver or ABSENT,
            "resent": ABSENT if entry.retransmits is None else str(entry.retransmits),
            "MiB/s": figure(entry.bytes_per_second, MIB),
            **_against_peers(entry),
        }
        for place, entry in entries
    ]
    print_table(cells, wide, spare=("resent",), shared=SHARED_COLUMNS, title="The network alone:")


def print_ladders(ladders: Sequence[Placed[Ladder]], wide: bool) -> None:
    cells = [
        place
        | {
            "ladder of": describe(ladder.point) if wide or step is ladder.steps[0] else "",
            "layer": step.layer,
            "op/s": figure(step.ops_per_second),
            "ms": figure(step.microseconds, 1000),
            "adds ms": figure(step.added_microseconds, 1000),
            "+- ms": figure(step.added_margin_microseconds, 1000),
            "loses": ABSENT if step.lost_percent is None else f"{step.lost_percent:.0f}%",
        }
        for place, ladder in ladders
        for step in ladder.steps
    ]
    print_table(cells, wide, shared=SHARED_COLUMNS)


def print_steps(entries: Sequence[Placed[StepTimes]], wide: bool) -> None:
    cells = [
        place
        | {
            "class": entry.storage_class,
            "mode": entry.volume_mode,
            "at once": str(entry.at_once),
            "step": entry.step,
            "samples": str(entry.samples),
            **{
                f"{n} s": figure(getattr(entry.latency_microseconds, n, None), 1e6)
                for n in ("p50", "p90", "p99", "max")
            },
            "skipped": entry.skipped or ABSENT,
        }
        for place, entry in entries
    ]
    print_table(cells, wide, spare=("p90 s",), shared=(*SHARED_COLUMNS, "mode", "at once"), notes="skipped")


def print_capacities(entries: Sequence[Placed[Capacity]], wide: bool) -> None:
    points = point_columns([e if wide else e.replace(offered_ops_per_second=None) for _, e in entries], wide)
    cells = [
        place
        | point
        | {
            "capacity op/s": figure(entry.ops_per_second),
            "p99 ms": figure(entry.p99_microseconds, 1000),
            "why": entry.message,
        }
        for (place, entry), point in zip(entries, points, strict=True)
    ]
    print_table(cells, wide, spare=("engine",), shared=SHARED_COLUMNS, notes="why")


def print_expectations(entries: Sequence[Placed[Expectation]], wide: bool) -> None:
    cells = [
        place | {"expectation": rule.name, "outcome": "met" if rule.met else BadCell("MISSED"), "why": rule.message}
        for place, rule in entries
    ]
    print_table(cells, wide, shared=SHARED_COLUMNS)
