"""The answer of the profile postgres, which has no limit of its own to be held to."""

from collections.abc import Iterator, Sequence

from cephbench.api.base import grouped
from cephbench.api.status.results import Result
from cephbench.api.words.figures import counted, figure, latency
from cephbench.cli.report.data import NumberedRow, varying

# The profile sweeps these itself.
_OWN_AXES = ("operation", "concurrency", "clients", "sync", "syncEvery")


def _at_once(row: Result) -> int:
    return row.clients * (row.concurrency or (row.knee and row.knee.concurrency) or 1)


def _commits(rows: Sequence[Result]) -> Iterator[str]:
    """With direct I/O much of a commit's time lies in the write, so the rate says more than the flush."""
    if rows := sorted((row for row in rows if row.sync), key=_at_once):
        first, last = rows[0], rows[-1]
        rates = [figure(row.ops_per_second, row.sync_every or 1) for row in (first, last)]
        more = f" and {rates[1]} with {_at_once(last)}" * (last is not first)
        yield f"makes {rates[0]} commits a second with {counted(_at_once(first), 'writer')}{more}"


def _reads(rows: Sequence[Result]) -> Iterator[str]:
    reads = sorted((row for row in rows if row.operation == "randRead"), key=_at_once)
    if reads and (times := reads[0].latency_microseconds):
        tail = f" (p99: {latency(times.p99)})" if times.p99 else ""
        yield f"reads a page in {latency(times.mean)}{tail}"


def postgres(good: Sequence[NumberedRow]) -> list[str]:
    own = [e for e in good if e.workload and getattr(e.workload.layer, "profile", None) == "postgres"]
    own = [entry for entry in own if entry.row.on_volumes and not entry.row.beside]
    axes = [axis for axis in varying([entry.labels for entry in own]) if axis not in _OWN_AXES]
    told = []
    for name, entries in grouped(own, lambda entry: entry.named([*axes, "storageClass"])).items():
        rows = [entry.row for entry in entries]
        if figures := [*_commits(rows), *_reads(rows)]:
            subject = f"the {name}" if name.startswith("class ") and "," not in name else f"the volume ({name})"
            told.append(f"{subject if name else 'the volume'} {', and '.join(figures)}")
    if not told:
        return []
    first, others = f"For PostgreSQL, {told[0]}", [f"T{each[1:]}." for each in told[1:4]]
    workload = own[0].row.workload
    rules = own[0].run.benchmark.spec.expect or ()
    if any(rule.of == "results" and getattr(rule.where, "workload", None) in (None, workload) for rule in rules):
        return [f"{first}.", *others]
    where = f"{{workload: {workload}, operation: seqWrite}}"
    return [
        f"{first}; whether that is fit depends on your database, so state what it needs in spec.expect for a verdict.",
        *others,
        "If it needs 500 commits a second, add this rule, which is judged without a new run:"
        f" {{name: commits, where: {where}, metric: opsPerSecond, atLeast: 500}}",
    ]
