"""The table that a report opens with: a row for each choice, under each of the loads that matter most."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from statistics import geometric_mean

from cephbench.analysis.compare.expectations import judge
from cephbench.analysis.compare.metrics import applies, figure, is_rate
from cephbench.api.base import grouped
from cephbench.api.spec.rules import limit_value
from cephbench.api.status.pools import ObservedPool
from cephbench.api.status.results import PointKey
from cephbench.api.status.verdicts import Metric
from cephbench.api.words.figures import change, counted, limit, rate_metric, short_name
from cephbench.cli.report import words
from cephbench.cli.report.charts.facets import RateUnit, lines_along
from cephbench.cli.report.data import NumberedRow, telling_axes, varying
from cephbench.cli.report.document import ChoiceCell, ChoiceTable
from cephbench.cli.report.sides import NamedComparison
from cephbench.results.builds import failure

MOST_ROWS = 8
_MOST_SIDES = 12
_USUAL: dict[Metric, str] = {
    "latencyMicroseconds.p99": "p99",
    "syncLatencyMicroseconds.p99": "flush p99",
    "usage.osd.cpuMicrosecondsPerOp": "OSD CPU/op",
    "writeAmplification": "write amplification",
    "storedRatio": "stored/written",
}
_USABLE, _SURVIVES = "usable", "survives losing"
_GATEWAY_CPU = "usage.gateway.cpuMicrosecondsPerOp"


@dataclass(frozen=True)
class Choice:
    """One side at one point. It has a row of results, or in a campaign one for each build."""

    name: str
    point: PointKey
    entries: Sequence[NumberedRow]
    # Its comparisons with the reference.
    compared: Sequence[NamedComparison] = ()
    # The figures that comparisons give for it. They come first, so that the report has one figure for one thing.
    stated: dict[str, float | None] = field(default_factory=dict)
    # The rate that was compared, where the usual one would not change by the same share.
    compared_rate: Metric | None = None

    @property
    def rate_metric(self) -> Metric:
        return self.compared_rate or rate_metric(self.point)

    def samples(self, metric: str) -> list[float]:
        """The figures of all builds or of none, since those that lack one may be the slowest."""
        ended = (e for e in self.entries if not (e.run.build and failure(e.run.benchmark.status)))
        values = [figure(entry.row, metric) for entry in ended if entry.row.valid]
        return [value for value in values if value] if all(values) else []

    def figure(self, metric: str) -> float | None:
        if metric in self.stated:
            return self.stated[metric]
        values = self.samples(metric)
        return geometric_mean(values) if len(values) > 1 else next(iter(values), None)

    @property
    def rate(self) -> float | None:
        return self.figure(self.rate_metric)

    @property
    def precision(self) -> str:
        """How far the rate can be trusted."""
        metric = self.rate_metric
        if len(values := self.samples(metric)) > 1:
            return f"builds from {words.span(metric, min(values), max(values))}"
        row = self.entries[0].row if values and len(self.entries) == 1 else None
        if row and row.interval:
            return f"\N{PLUS-MINUS SIGN}{row.interval.percent:.1f}%"
        spread = row and words.between(*RateUnit(metric == "opsPerSecond").spread(row))
        return f"trials from {spread}" if spread else ""

    @property
    def pool(self) -> ObservedPool | None:
        pools = (pool for entry in self.entries for pool in entry.run.benchmark.status.pools or ())
        return next((pool for pool in pools if pool.name == self.point.pool), None)


def of_rows(entries: Sequence[NumberedRow]) -> list[Choice]:
    """Where nothing is compared, each point is a choice."""
    axes = [*(axis for axis in telling_axes(entries) if axis != "build"), "storageClass"]
    lines = lines_along([entry for entry in entries if entry.row.valid], ["build"])
    return [Choice(words.load(line[0].labels, axes), line[0].row.key, line) for line in lines]


def of_place(group: Sequence[NamedComparison]) -> list[Choice]:
    """The reference, and then each side that is set against it."""
    first = group[0]
    fullest = sorted(group, key=lambda each: each.found.reference_samples)
    stated: dict[str, float | None] = {each.found.metric: each.found.reference_value for each in fullest}
    choices = [Choice(first.other, first.reference_point, first.other_rows, stated=stated)]
    for name, own in grouped(group, lambda each: each.own).items():
        stated = {each.found.metric: each.found.value for each in own}
        choices.append(Choice(name, own[0].found.point, own[0].own_rows, own, stated))
    return [replace(choice, compared_rate=_compared_rate(group)) for choice in choices]


def _compared_rate(group: Sequence[NamedComparison]) -> Metric | None:
    points = {point for each in group for point in (each.found.point, each.reference_point)}
    if not any(point.is_mix for point in points) and len({point.op_bytes for point in points}) == 1:
        return None
    return next((each.found.metric for each in group if is_rate(each.found.metric)), None)


def _judged(each: NamedComparison) -> ChoiceCell:
    found = each.found
    if not found.ratio:
        return ChoiceCell("")
    if found.verdict == "Same":
        return ChoiceCell("", "the same")
    told = "the same" if round(found.ratio, 3) == 1 else change(found.metric, found.ratio)
    if found.verdict == "Inconclusive":
        return ChoiceCell("", f"{told}, not proven")
    return ChoiceCell("", told, "good" if found.verdict == "Better" else "bad")


def _against_limit(choice: Choice, metric: Metric) -> ChoiceCell | None:
    """A missed limit comes first. The builds of a campaign are each held to it, and their mean is not."""
    if len(choice.entries) != 1:
        return None
    (entry,) = choice.entries
    rules = (r for r in entry.run.benchmark.spec.expect or () if r.of == "results" and not r.part)
    outcomes = [(rule, judge(rule, [entry.row])) for rule in rules if rule.metric == metric]
    for rule, outcome in sorted(outcomes, key=lambda each: each[1].met):
        if outcome.worst is not None:
            bounds = [limit(rule.metric, limit_value(at)) for at in (rule.at_least, rule.at_most) if at is not None]
            stated = f"{'meets' if outcome.met else 'misses'} the limit of {' to '.join(bounds)}"
            return ChoiceCell("", stated, "good" if outcome.met else "bad")
    return None


def _cell(choice: Choice, metric: Metric) -> ChoiceCell:
    alike = ["opsPerSecond", "bytesPerSecond"] if is_rate(metric) else [metric]
    value = choice.figure(metric)
    text = words.measure(metric, value)
    if value and metric == "writeAmplification":
        text += words.TIMES
    own = sorted((c for c in choice.compared if c.found.metric in alike), key=lambda c: c.found.metric != metric)
    judged, held = _judged(own[0]) if own else None, _against_limit(choice, metric)
    is_plain = is_rate(metric) and not choice.stated
    told = held if held and (held.tone == "bad" or not judged) else judged
    return replace(told or ChoiceCell("", choice.precision * is_plain), text=text) if text else ChoiceCell("")


def _survives(pool: ObservedPool) -> str:
    hosts = counted(pool.survives_hosts, "host") if pool.survives_hosts else "no host"
    return hosts + (f" or {counted(pool.survives_racks, 'rack')}" if pool.survives_racks else "")


def _cells(choice: Choice, metrics: Iterable[Metric]) -> dict[str, ChoiceCell]:
    pool, gateway = choice.pool, words.measure("usage.osd.cpuMicrosecondsPerOp", choice.figure(_GATEWAY_CPU))
    return {
        _USABLE: ChoiceCell(f"{pool.usable_ratio:.0%}" if pool else ""),
        _SURVIVES: ChoiceCell(_survives(pool) if pool else ""),
        "rate": _cell(choice, choice.rate_metric),
        **{_USUAL.get(metric) or short_name(metric): _cell(choice, metric) for metric in metrics},
        "gateway CPU/op": ChoiceCell(gateway),
    }


def _table(heading: str, groups: dict[str, list[Choice]], notes: Iterable[str]) -> ChoiceTable | None:
    every = [choice for group in groups.values() for choice in group]
    asked = (each.found.metric for choice in every for each in choice.compared)
    rules = (rule for c in every for e in c.entries[:1] for rule in e.run.benchmark.spec.expect or ())
    limited = (rule.metric for rule in rules if rule.of == "results")
    metrics = [metric for metric in dict.fromkeys([*_USUAL, *asked, *limited]) if not is_rate(metric)]
    cells = {load: [_cells(choice, metrics) for choice in group] for load, group in groups.items()}
    rows = [row for group in cells.values() for row in group]
    columns, room = [name for name in (rows[0] if rows else ()) if any(row[name].text for row in rows)], ""
    if not columns:
        return None
    # What all choices share is said once, beneath them.
    if (pool := every[0].pool) and len({(row[_USABLE], row[_SURVIVES]) for row in rows}) == 1 and columns[2:]:
        losing = f"survives losing {_survives(pool)}" if pool.survives_hosts else "would not survive losing a host"
        room = f"Throughout, {pool.usable_ratio:.0%} of the disk space is usable, and the data {losing}."
        columns = columns[2:]
    filled = {
        load: [
            [ChoiceCell(choice.name), *(row[name] for name in columns)]
            for choice, row in zip(groups[load], group, strict=True)
        ]
        for load, group in cells.items()
    }
    means = "Each figure is the geometric mean of the builds." * any(len(choice.entries) > 1 for choice in every)
    gaps = "A p99 is missing where it was not measured, as with under 100 operations."
    tails = [metric for metric, name in _USUAL.items() if "p99" in name and name in columns]
    gaps *= any(applies(m, choice.point) and choice.figure(m) is None for choice in every for m in tails)
    return ChoiceTable([heading, *columns], filled, " ".join(filter(None, [room, means, gaps, *notes])))


def plain_table(points: Sequence[Choice], notes: Iterable[str]) -> ChoiceTable | None:
    """Rows of one operation and size stand under its name, and are named by what differs."""
    rows = [each.entries[0] for each in points]
    differing = [axis for axis in varying([row.labels for row in rows]) if axis != "build"]
    if not differing or len({row.named(["operation", "size"]) for row in rows}) > 1:
        return _table("load", {"": list(points)}, notes)
    load = words.load(rows[0].labels, set(rows[0].axes) - {"build", *differing})
    names = [row.named(axis for axis in differing if axis in row.axes) or "without" for row in rows]
    return _table("choice", {load: [replace(each, name=name) for each, name in zip(points, names, strict=True)]}, notes)


def compared_table(
    found: Sequence[NamedComparison], leading: NamedComparison, remarks: Iterable[str] = ()
) -> ChoiceTable | None:
    """The load of the opening sentence comes first, and then as many of the others as fit, the decided ones first."""

    def rank(group: Sequence[NamedComparison]) -> tuple[bool, bool]:
        return leading not in group, not any(each.found.verdict in ("Better", "Worse") for each in group)

    places = sorted(grouped(found, lambda each: each.place).values(), key=rank)
    groups: dict[str, list[Choice]] = {}
    notes = list(remarks)
    for group in (group for group in places if any(each.found.ratio for each in group)):
        reference, *others = of_place(group)
        if groups and sum(map(len, groups.values())) + len(others) >= MOST_ROWS:
            break
        gains = {each.own: each.gain for each in group if each.found.metric == leading.found.metric}
        others.sort(key=lambda choice: (choice.name != leading.own, -gains.get(choice.name, 0)))
        shown = sorted(others[:_MOST_SIDES], key=lambda choice: -gains.get(choice.name, 0))
        groups[group[0].load + f", against {reference.name}" * (group[0].load in groups)] = [reference, *shown]
        if more := len(others) - len(shown):
            notes.append(f"The comparisons below have {counted(more, 'further choice')}.")
        if len({each.found.reference_samples for each in group if each.unit == "build" and each.found.ratio}) > 1:
            notes.append(f"A choice with fewer builds is set against as many builds of {reference.name}, not all.")
    if more := sum(any(each.found.ratio for each in group) for group in places) - len(groups):
        notes.append(f"The comparisons below have {counted(more, 'further load')}.")
    return _table("pool" if leading.found.axis == "pool" else "choice", groups, dict.fromkeys(notes))
