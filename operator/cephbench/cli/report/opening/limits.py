"""The sentences on spec.expect."""

from collections.abc import Iterator

from cephbench.analysis.compare.expectations import judge
from cephbench.analysis.compare.metrics import is_rate
from cephbench.api.base import grouped
from cephbench.api.refusal import listing
from cephbench.api.spec.rules import Expect, limit_value
from cephbench.api.status.verdicts import Expectation
from cephbench.api.words.figures import METRIC_NAMES, beside_limit, counted, limit
from cephbench.cli.report import words
from cephbench.cli.report.data import NumberedRow, SubjectRows, telling_axes
from cephbench.exports.loaded import Benchmark, replay

_ETCD_LIMIT = ("syncLatencyMicroseconds.p99", {"at most": 10_000})


def deciding_row(part: SubjectRows, rule: Expect, outcome: Expectation) -> NumberedRow | None:
    """The row that is nearest to the limit, or furthest past it."""
    if rule.of != "results" or outcome.worst is None:
        return None
    return next((entry for entry in part.entries if judge(rule, [entry.row]).worst == outcome.worst), None)


def outcomes(benchmark: Benchmark) -> list[tuple[Expect | None, Expectation]]:
    """The missed ones come first."""
    rules = {rule.name: rule for rule in benchmark.spec.expect or ()}
    return [(rules.get(each.name), each) for each in sorted(benchmark.status.expectations or (), key=lambda e: e.met)]


def _scatter(rule: Expect, entry: NumberedRow) -> str:
    if rule.part or not entry.run.benchmark.records:
        return ""
    if is_rate(rule.metric) and entry.row.interval:
        return f" (give or take {entry.row.interval.percent:.1f}%)"
    points = (point for point in replay(entry.run.benchmark).measured() if point.row.key == entry.row.key)
    values = [value for point in points for value in point.samples(rule.metric)]
    if len(values) < 2 or min(values) == max(values):
        return ""
    return f" (trials from {words.span(rule.metric, min(values), max(values))})"


def _told(part: SubjectRows, rule: Expect | None, outcome: Expectation) -> list[str]:
    entry, state = rule and deciding_row(part, rule, outcome), "met" if outcome.met else "missed"
    if not (rule and entry and outcome.worst is not None):
        return [words.sentence(f"The expectation {outcome.name} is {state}: {outcome.message}")]
    worst = outcome.worst
    bounds = {"at least": rule.at_least, "at most": rule.at_most}
    limits = {name: limit_value(bound) for name, bound in bounds.items() if bound is not None}
    nearest = min(limits, key=lambda name: abs(limits[name] - worst))
    name = METRIC_NAMES[rule.metric] + f" of {rule.part}" * bool(rule.part)
    figure = f"the {name} was {beside_limit(rule.metric, worst, limits[nearest])}{_scatter(rule, entry)}"
    stated = f"{nearest} {limit(rule.metric, limits[nearest])}"
    profile = entry.workload and getattr(entry.workload.layer, "profile", None)
    # With a limit or a way to flush of the user's own, the rule says nothing about etcd.
    flushes_like_etcd = entry.row.io == "buffered" and entry.row.sync_every == 1
    if profile == "etcd" and flushes_like_etcd and (rule.metric, limits) == _ETCD_LIMIT:
        fit = "fit for etcd" if outcome.met else "not fit for etcd"
        told = f"The class {entry.row.storage_class} is {fit}: {figure}, and it must be {stated}."
        return [told, *_other_classes(part, rule, entry)]
    load = words.load(entry.labels, telling_axes(part.entries))
    among = f" in {outcome.failed} of {counted(outcome.matched, 'row')}" * (outcome.matched > 1 and not outcome.met)
    return [f"The expectation {outcome.name} is {state}{among}: for {load}, {figure}, and it must be {stated}."]


def _other_classes(part: SubjectRows, rule: Expect, named: NumberedRow) -> Iterator[str]:
    rows = (entry.row for entry in part.entries if entry.row.storage_class != named.row.storage_class)
    judged = {name: judge(rule, own) for name, own in grouped(rows, lambda row: row.storage_class).items()}
    for met, names in grouped((name for name in judged if judged[name].worst), lambda name: judged[name].met).items():
        subject = f"The class {names[0]} is" if len(names) == 1 else f"The classes {listing(names)} are"
        yield f"{subject} {'fit' if met else 'not fit'} for it."


def sentences(part: SubjectRows, benchmark: Benchmark, *, met: bool) -> list[list[str]]:
    """Those on each rule that was met, or on each that was missed."""
    return [_told(part, rule, outcome) for rule, outcome in outcomes(benchmark) if outcome.met == met]
