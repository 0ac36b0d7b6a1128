"""The sentences on comparisons: which one a report opens with, and how it is said."""

from collections import Counter
from collections.abc import Iterator, Sequence

from cephbench.analysis.compare.metrics import is_rate
from cephbench.analysis.compare.risk import MOST_SAMPLES, Risk
from cephbench.analysis.compare.statistics import welch
from cephbench.analysis.compare.undecided import without_verdict
from cephbench.api.base import grouped
from cephbench.api.words.figures import METRIC_NAMES, change, counted, listed
from cephbench.cli.report import words
from cephbench.cli.report.opening.choices import Choice, of_place
from cephbench.cli.report.sides import NamedComparison
from cephbench.exports.loaded import replay
from cephbench.protocol.findings import Finding

_ORDER = ("Worse", "Better", "Inconclusive", "Same")
_OUTCOMES = {"Worse": "worse", "Better": "better", "Same": "the same", "Inconclusive": "undecided"}


def _verdict(each: NamedComparison) -> int:
    """Two lone builds get no verdict, but their trials tell which difference is worth a sentence."""
    return _ORDER.index((each.over_trials or each.found).verdict)


def rivals(found: Sequence[NamedComparison], of: NamedComparison) -> list[NamedComparison]:
    """All sides with the same reference, load and metric, the best first."""
    alike = (each for each in found if (each.place, each.found.metric) == (of.place, of.found.metric))
    return sorted((each for each in alike if each.found.ratio), key=lambda each: -each.gain)


def leading(found: Sequence[NamedComparison], *, seeks_losses: bool) -> NamedComparison | None:
    """A gate asks for the worst loss, and a choice among several for the best. Else a proven loss comes first."""
    measured = [each for each in found if each.found.ratio]
    # The sentence gives the room that is saved in any case.
    measured = [each for each in measured if each.found.metric != "storedRatio"] or measured
    if not measured:
        return None
    metrics = list(dict.fromkeys("rate" if is_rate(each.found.metric) else each.found.metric for each in measured))

    def metric(each: NamedComparison) -> int:
        return metrics.index("rate" if is_rate(each.found.metric) else each.found.metric)

    def badness(each: NamedComparison) -> tuple[object, ...]:
        return _verdict(each) > 0, each.gain >= 0, _verdict(each), metric(each), each.gain

    if seeks_losses or any(each.unit == "round" and each.found.verdict == "Worse" for each in measured):
        return min(measured, key=badness)
    measured = [each for each in measured if each.unit != "round"] or measured
    if len(ranked := rivals(measured, measured[0])) > 1:
        return ranked[0]
    return min(measured, key=lambda each: (_verdict(each), metric(each)))


def _claim(each: NamedComparison, name: str = "") -> str:
    found = each.found
    assert found.ratio
    own, other = name or each.own, each.other
    if not is_rate(found.metric):
        what = METRIC_NAMES[found.metric]
        own, other = f"the {what} of {own}" if own == each.own else f"its {what}", f"that of {other}"
    if found.verdict == "Same":
        alike = "as fast as" if is_rate(found.metric) else "the same as"
        return f"{own} is {alike} {other}, within the margin of {each.margin_percent:g}%"
    if round(found.ratio, 3) == 1:
        return f"{own} measured the same as {other}"
    told = change(found.metric, found.ratio)
    verb = "measured" if found.verdict == "Inconclusive" else "is"
    return f"{own} {verb} {told} {'than' if '%' in told else 'as'} {other}"


def _interval(each: NamedComparison) -> str:
    found = each.over_trials or each.found
    if found.low is None or found.high is None:
        return ""
    if words.is_too_wide(found.low, found.high):
        return " (the interval is too wide to be of use)"
    over = " over their trials" * bool(each.over_trials)
    return f" (95% interval{over}: {words.changes(found.metric, found.low, found.high)})"


def _doubt(each: NamedComparison) -> str:
    found = each.found
    if found.verdict != "Inconclusive" or each.unit == "round":
        return ""
    samples = min(found.samples, found.reference_samples)
    if found.low is None and samples != 1:
        return ", which is not proven"
    return f", which is not proven with {counted(samples, each.unit)} a side"


def _room(each: NamedComparison) -> str:
    other, own = of_place([each])
    shares = [f"{pool.usable_ratio:.0%}" for pool in (own.pool, other.pool) if pool]
    if len(set(shares)) == 2:
        return f"; {own.name} leaves {shares[0]} of the disk space usable, and {other.name} {shares[1]}"
    stored = [choice.figure("storedRatio") for choice in (own, other)]
    if each.found.metric != "storedRatio" and stored[0] and stored[1] and abs(stored[0] / stored[1] - 1) >= 0.01:
        data = f"{_data([own, other])} in {stored[0]:.0%} of its size"
        return f"; {own.name} stores {data}, and {other.name} in {stored[1]:.0%}"
    poor = _poorly_compressed(each)
    return f"; {poor} saved no space" if poor and all(ratio and ratio > 0.99 for ratio in stored) else ""


def _data(sides: Sequence[Choice]) -> str:
    """The saving is that of data which the manifest made up, and a reader would take it for that of their own."""
    first, *others = {
        workload.compressible_percent
        for side in sides
        for entry in side.entries[:1]
        for workload in entry.run.benchmark.spec.workloads
        if workload.name == side.point.workload
    } or {None}
    return "the test data" if first is None or others else f"test data that was made {first}% compressible"


def _poorly_compressed(each: NamedComparison) -> str:
    """The names of the sides that saved less than their data allows."""
    sides = {each.own: each.own_rows, each.other: each.other_rows}
    poor = [
        name for name, rows in sides.items() if any(Finding.POORLY_COMPRESSED in (e.row.findings or ()) for e in rows)
    ]
    return " and ".join(poor)


def unused_compression(first: NamedComparison) -> Iterator[str]:
    """Without this, a reader would take one of BlueStore's settings for the limit of compression."""
    if poor := _poorly_compressed(first):
        yield f"The data can shrink more than it did on {poor}. {Finding.POORLY_COMPRESSED.next_step}"


def headline(found: Sequence[NamedComparison], first: NamedComparison, *, is_gate: bool = False) -> str:
    own, ranked, rank = first.found, rivals(found, first), ""
    is_vague = own.verdict == "Inconclusive" and first.unit != "round" and words.is_too_wide(own.low, own.high)
    if is_vague and not (is_gate and first.gain < 0):
        # A reader would take a figure that came first for the answer. At a gate, a loss must still be seen first.
        samples = counted(min(own.samples, own.reference_samples), first.unit)
        unsure = f"{samples} a side cannot tell the choices apart: {_claim(first)}{_interval(first)}"
        return f"For {first.load}, {unsure}{_room(first)}."
    if len(ranked) > 1 and first is ranked[0]:
        best = first.own if first.gain > 0 else first.other
        rank = f"{best} did best of the {len(ranked) + 1} choices: " + "in second place, " * (first.gain <= 0)
    claim = _claim(first, "it" if rank and first.gain > 0 else first.own)
    return f"For {first.load}, {rank}{claim}{_interval(first)}{_doubt(first)}{_room(first)}."


def _samples(each: NamedComparison) -> list[list[float]]:
    other, own = of_place([each])
    if each.unit == "build":
        return [choice.samples(each.found.metric) for choice in (own, other)]
    benchmarks = [entry.run.benchmark for entry in own.entries if entry.run.benchmark.records]
    points = {point.row.key: point for benchmark in benchmarks for point in replay(benchmark).measured()}
    return [points[c.point].samples(each.found.metric) if c.point in points else [] for c in (own, other)]


def needed(found: Sequence[NamedComparison], first: NamedComparison, looks: int) -> Iterator[str]:
    """What would decide it. That comes from the samples, since an earlier release made its intervals otherwise."""
    own = first.found
    if first.unit == "build" and 1 in (own.samples, own.reference_samples):
        yield "Two builds of the same cluster differ too, so a verdict needs a campaign with several builds a side."
    elif own.low is None and first.lacks:
        yield words.sentence(f"There is no interval: {first.lacks}")
    elif first.unit != "round" and (still := without_verdict(own, first.margin_percent)):
        samples = _samples(first)
        if estimate := welch(own.metric, *samples):
            risk, have = Risk(sum(each.found.low is not None for each in found), looks), min(map(len, samples))
            count = risk.samples_needed(have, risk.quantile(have - 1) * estimate.error, still.wanted)
            if count < MOST_SAMPLES:
                yield f"If the noise stays as it is, about {counted(count, first.unit)} a side would decide it."


def counterpoint(found: Sequence[NamedComparison], first: NamedComparison) -> Iterator[str]:
    """What speaks most against the opening sentence."""
    same_sides = [each for each in found if each.pair == first.pair and each.found.metric != "storedRatio"]
    opposed = [each for each in same_sides if _verdict(each) < 2 and (each.gain > 0) != (first.gain > 0)]
    for each in sorted(opposed, key=lambda each: -abs(each.gain))[:1]:
        yield f"But {f'for {each.load}, ' * (each.place != first.place)}{_claim(each)}{_interval(each)}."


def tally(found: Sequence[NamedComparison]) -> Iterator[str]:
    counts = Counter[str](each.found.verdict for each in found)
    if len(found) < 2 or any(each.over_trials for each in found):
        return
    (count, outcome), *others = [(counts[name], outcome) for name, outcome in _OUTCOMES.items() if counts[name]]
    if others:
        told = listed([f"{count} came out {outcome}", *(f"{count} {outcome}" for count, outcome in others)])
        yield f"Of {len(found)} comparisons, {told}."
    else:
        yield f"{'Both' if count == 2 else f'All {count}'} comparisons came out {outcome}."


def without_figures(found: Sequence[NamedComparison]) -> Iterator[str]:
    for lacks in list(grouped((each for each in found if each.lacks), lambda each: each.lacks))[:1]:
        yield words.sentence(f"Nothing could be compared: {lacks}")
