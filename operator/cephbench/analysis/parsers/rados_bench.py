"""Reads what `rados bench --show-time` prints. Its summary includes the drain, so the rate comes from the rows."""

import re
from dataclasses import dataclass, field
from datetime import UTC, datetime

from cephbench.api.units import MIB

_ROW = re.compile(
    r"(?P<time>\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d\.\d+)(?:[+-]\d{4})?"
    r"\s+(?P<second>\d+)\s+\d+\s+(?P<started>\d+)\s+(?P<finished>\d+)"
    r"\s+\S+\s+(?:(?P<rate>\d{1,9}(?:\.\d+)?(?:e[+-]0\d)?)|\S+)\s+\S+\s+(?P<mean>[\d.e+-]+)\s*"
)
_TOTAL = re.compile(r"Total (?:writes|reads) made:\s*(\d+)")
_MEAN = re.compile(r"Average Latency\(s\):\s*(\d+(?:\.\d+)?(?:e[+-]\d+)?)\s*$")
_SIZE = re.compile(r"(?:Write|Read) size:\s*(\d+)")
_MISMATCH = re.compile(r"\S+ is not correct!")


@dataclass(frozen=True)
class Row:
    # Seconds since 1970. The tool must run with TZ=UTC.
    time: float
    second: int
    started: int
    finished: int
    mean_latency: float
    # The running total, to the six digits that the tool prints. It tells the exact size only when it ends.
    bytes: int


@dataclass
class BenchOutput:
    rows: list[Row] = field(default_factory=list)
    total_ops: int | None = None
    mean_latency: float | None = None
    op_bytes: int | None = None
    mismatches: int = 0
    last_message: str = ""
    # The last row in which operations had ended.
    _advanced: Row = Row(0, 0, 0, 0, 0, 0)

    def read(self, line: str) -> None:
        if row := _ROW.fullmatch(line):
            time = datetime.fromisoformat(row["time"]).replace(tzinfo=UTC).timestamp()
            second, started, finished = (int(row[name]) for name in ("second", "started", "finished"))
            # A row's rate is over the seconds since operations last ended.
            moved = self._advanced.bytes + round(float(row["rate"] or 0) * MIB * (second - self._advanced.second))
            self.rows.append(Row(time, second, started, finished, float(row["mean"]), moved))
            if finished > self._advanced.finished:
                self._advanced = self.rows[-1]
        elif total := _TOTAL.search(line):
            self.total_ops = int(total[1])
        elif mean := _MEAN.search(line):
            self.mean_latency = float(mean[1])
        elif size := _SIZE.search(line):
            self.op_bytes = int(size[1])
        elif _MISMATCH.search(line):
            self.mismatches += 1
        elif line.strip():
            self.last_message = line.strip()

    def rows_under_load(self, seconds: int, objects: int | None) -> list[Row]:
        """The rows from before the tool stopped submitting, at its time limit or at the end of `objects`."""
        return [row for row in self.rows if row.second < seconds and (objects is None or row.started < objects)]
