"""The columns that say which point a row is about."""

from collections.abc import Sequence

from cephbench.api.axes import DETAILS
from cephbench.api.base import grouped
from cephbench.api.spec.engines.rados import Rados
from cephbench.api.status.results import PointKey
from cephbench.api.units import format_size
from cephbench.api.words.figures import ABSENT
from cephbench.cli.output.table import Cells

_DEFAULT_ENGINE = Rados().engine
_PHRASES = {"objects": "objects of {}"} | {axis.heading: axis.phrase for axis in DETAILS.values()}
_MOST_DETAILS = 2
# Those that may stand above a table, if all of its rows have the same.
SHARED_COLUMNS = ("round", "build of", "workload", "pool", "class", "engine", "in flight", "trials")


def point_cells(point: PointKey) -> Cells:
    has_layout = point.object_size_bytes and (point.block_size_bytes or not point.op_bytes)
    cells = {
        "workload": point.workload,
        "pool": point.pool or ABSENT,
        "class": ABSENT,
        "engine": ABSENT if point.engine == _DEFAULT_ENGINE else point.engine,
        "operation": point.operation,
        "size": format_size(point.op_bytes) if point.op_bytes else ABSENT,
        "objects": format_size(point.object_size_bytes) if has_layout else ABSENT,
        "in flight": f"{point.clients}x{point.concurrency or 'Auto'}",
    }
    for axis in DETAILS.values():
        cells[axis.heading] = ABSENT if (value := point.shown(axis)) is None else axis.text(value)
    return cells


def point_columns(points: Sequence[PointKey], wide: bool) -> list[Cells]:
    """Unless `wide`, a workload's name stands for the details that all its points share."""
    rows = list(map(point_cells, points))
    if wide:
        return rows
    details = [name for name in _PHRASES if name != "class"]

    def swept(group: Sequence[Cells]) -> list[str]:
        # Whole objects have their size in another column, and only a mixed load has a share of reads.
        alike = grouped(group, lambda row: (row["operation"], row["size"])).values()
        return [name for name in details if any(len({row[name] for row in some}) > 1 for some in alike)]

    own = {workload: swept(group) for workload, group in grouped(rows, lambda row: row["workload"]).items()}
    needed = {name for names in own.values() for name in names}
    if len(needed) <= _MOST_DETAILS:
        return [{name: cell for name, cell in row.items() if name in needed or name not in details} for row in rows]

    def merged(row: Cells) -> Cells:
        said = (_PHRASES[name].format(row[name]) for name in own[row["workload"]] if row[name] != ABSENT)
        return {name: cell for name, cell in row.items() if name not in details} | {"with": ", ".join(said) or ABSENT}

    return list(map(merged, rows))
