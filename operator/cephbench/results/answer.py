"""`status.answer`: the results in a few lines, of which `kubectl get` shows the first."""

from collections.abc import Iterator, Sequence

from cephbench.analysis.compare.metrics import figure, is_rate
from cephbench.analysis.findings.causes import ranked_causes
from cephbench.api.base import Json
from cephbench.api.baseline import DeviceResult
from cephbench.api.status.benchmark import BenchmarkStatus, Conditioned
from cephbench.api.status.bisection import BisectStatus
from cephbench.api.status.campaign import CampaignStatus
from cephbench.api.status.history import FigureSeries
from cephbench.api.status.results import PointKey, Result, describe
from cephbench.api.status.search import SearchStatus
from cephbench.api.status.verdicts import Comparison
from cephbench.api.text import shortened
from cephbench.api.units import format_size
from cephbench.api.words import figures
from cephbench.api.words.labels import SideLabels
from cephbench.api.words.sentences import comparison_in_brief, comparison_told, most_telling
from cephbench.results.history.telling import open_regressions

_MOST_ROWS, _MOST_OTHERS = 12, 4
_LONGEST_SIDE, _LONGEST_LINE = 24, 400
# A campaign that has ended for these reasons is better told by its figure.
_JUDGED = ("GateFailed", "Undecided")


def _trouble(status: Conditioned) -> str | None:
    """The reason, where it says more than the phase."""
    ready = status.condition("Ready")
    return ready.reason if ready and ready.reason not in (status.phase, *_JUDGED) else None


def _lines(first: str | None, rest: Sequence[str]) -> list[str] | None:
    lines = [first, *(line[:1].upper() + line[1:] if line.startswith("the ") else line for line in rest)]
    return [shortened(line, _LONGEST_LINE) for line in lines if line] if first else None


def _some(lines: Sequence[str], count: int, thing: str) -> list[str]:
    more = count - len(lines)
    return [*lines, *[f"`cephbench results` has {figures.counted(more, f'more {thing}')}"] * (more > 0)]


def _load(point: PointKey) -> str:
    return f"{point.operation} {format_size(point.op_bytes)}" if point.op_bytes else point.operation


def _tail(row: Result) -> str:
    metric = figures.latency_metric(row)
    value = figure(row, metric) if figures.is_small(row) else None
    return f", {figures.short_name(metric)} {figures.measure(metric, value)}" if value else ""


def _of_first_load(rows: Sequence[Result]) -> str:
    """The first load is the one that the spec names first."""
    alike = [row for row in rows if (row.workload, _load(row)) == (rows[0].workload, _load(rows[0]))]
    best = max(alike, key=lambda row: row.ops_per_second or 0)
    told = f"{figures.rate(best)} {_load(best)}"
    return f"up to {told}" if len(alike) > 1 else told + _tail(best)


def _of_disks(test: DeviceResult) -> str:
    return f"{figures.rate(test)} {test.operation} {format_size(test.block_size_bytes)}, raw"


def _headlines(status: BenchmarkStatus) -> Iterator[str]:
    for entry in (status.capacity or ())[:1]:
        reached = figures.measure("opsPerSecond", entry.ops_per_second) if entry.ops_per_second else "no"
        yield f"{reached} {_load(entry)} within the target"
    if any(each.ratio for each in status.comparisons or ()):
        yield from filter(None, [_of_comparisons(most_telling(status.comparisons or ()), SideLabels({}), [])])
    if rows := [row for row in status.results or () if row.valid and row.ops_per_second and not row.beside]:
        yield _of_first_load(rows)
    if baseline := status.baseline:
        yield from map(_of_disks, baseline.devices or ())
        yield from (f"{figures.throughput(link.bytes_per_second)} {link.kind}, raw" for link in baseline.links or ())
    for step in status.volume_life or ():
        if (times := step.latency_microseconds) and times.p50:
            yield f"{step.step} in {figures.latency(times.p50)}"
    if status.results:
        yield "no valid row"


def _compared(status: BenchmarkStatus | CampaignStatus, labels: SideLabels) -> list[str]:
    found = status.comparisons or []
    told = [comparison_told(each, labels) for each in most_telling(found)[:_MOST_OTHERS]]
    return _some(told, len(found) + (status.comparisons_omitted or 0), "comparison")


def of_benchmark(status: BenchmarkStatus) -> list[str] | None:
    rows, missed = status.results or [], [rule for rule in status.expectations or () if not rule.met]
    measured = [
        f"{describe(row)}: {figures.rate(row) + _tail(row) if row.valid else 'void'}" for row in rows[:_MOST_ROWS]
    ]
    rest = [
        *_some(
            [f"{rule.name} is missed: {rule.message}" for rule in missed[:_MOST_OTHERS]], len(missed), "missed rule"
        ),
        *_some(measured, len(rows) + (status.results_omitted or 0), "row"),
        *_compared(status, SideLabels({})),
        *(
            f"Main finding: {cause.code}, in {figures.share(len(cause.rows), len(rows), 'row')}. See `cephbench why`"
            for cause in ranked_causes(rows)[:1]
        ),
    ]
    return _lines(_trouble(status) or next(_headlines(status), None), rest)


def _of_bisection(found: BisectStatus) -> str:
    if not (found.culprits and found.metric):
        return {"Searching": "bisecting", "NoLoss": "no loss shown"}.get(found.outcome, "no culprit")
    first, *others = found.culprits
    name = first.name if len(first.name) <= _LONGEST_SIDE else f"...{first.name[3 - _LONGEST_SIDE :]}"
    who = f"one of {len(first.suspects)} up to {name}" if first.suspects else name
    return f"{who} is {figures.change(found.metric, first.ratio)}" + f", and {len(others)} more" * bool(others)


def _of_search(found: SearchStatus) -> str:
    if found.outcome == "Gain" and found.gain:
        figure_name = "" if is_rate(found.metric) else f"'s {figures.short_name(found.metric)}"
        return f"winner{figure_name} is {figures.change(found.metric, found.gain.ratio)}"
    return {"Searching": "searching", "Confirming": "confirming a winner"}.get(found.outcome, "no gain shown")


def _newest_figures(status: CampaignStatus) -> list[FigureSeries]:
    """The series that have a figure from the round that the conditions speak of."""
    last = next((each.number for each in status.rounds or () if each.finished_at), None)
    series = status.history.series if status.history and status.holds("Finished") else []
    return [each for each in series if each.rounds[-1:] == [last] and not each.retired]


def _of_comparisons(found: Sequence[Comparison], labels: SideLabels, newest: Sequence[FigureSeries]) -> str | None:
    """On most nights nothing has changed, and then the figure says more than its ratio to the nights before."""
    for each in (each for each in found if each.ratio and (each.against == "Reference" or each.verdict == "Worse")):
        own = labels.sides(each)[0]
        return comparison_in_brief(each, own if len(own) <= _LONGEST_SIDE else "one side")
    for series in newest:
        name = "" if series.metric in figures.RATES else f"{figures.short_name(series.metric)} "
        return f"{name}{figures.measure(series.metric, series.values[-1])} {_load(series.point)}"
    return "no ratio" if found else None


def of_campaign(status: CampaignStatus, spec: Json) -> list[str] | None:
    if search := status.search:
        values = [f"{path} is {value}" for path, value in (search.winner or {}).items()]
        warnings = [f"Warning: {warning}" for warning in search.warnings or ()]
        return _lines(_trouble(status) or _of_search(search), [search.message, *values, *warnings])
    if status.bisect:
        return _lines(_trouble(status) or _of_bisection(status.bisect), [status.bisect.message])
    labels, newest = SideLabels(spec), _newest_figures(status)
    changes = [labels.shortened(told.sentence) for told in open_regressions(status.history)] if newest else []
    rest = [*_some(changes[:_MOST_OTHERS], len(changes), "regression"), *_compared(status, labels)]
    first = _of_comparisons(most_telling(status.comparisons or ()), labels, newest)
    # A regression stays open on a good night, whose own ratio would say the opposite.
    for told in open_regressions(status.history)[:1] if newest else ():
        first = f"{figures.short_name(told.series.metric)} {told.size} since round {told.change.began_in}"
    return _lines(_trouble(status) or first, rest)
