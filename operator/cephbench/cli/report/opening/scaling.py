"""How the rate grows with the number of gateways, or with another count."""

from collections.abc import Iterator, Sequence

from cephbench.analysis.compare.metrics import is_rate
from cephbench.api.words.figures import counted, figure, listed
from cephbench.cli.report import words
from cephbench.cli.report.charts.facets import lines_along
from cephbench.cli.report.data import NumberedRow, telling_axes
from cephbench.cli.report.opening import verdicts
from cephbench.cli.report.opening.choices import Choice, of_place
from cephbench.cli.report.sides import NamedComparison

_MOST_LOADS = 4


def widest(found: Sequence[NamedComparison], first: NamedComparison) -> NamedComparison | None:
    """If gateways are compared, the rate of the count that is furthest from the reference."""
    rates = [each for each in found if each.found.axis == "gateways" and each.found.scaling]
    rates = [each for each in rates if is_rate(each.found.metric) and each.place == first.place]
    return max(rates, key=lambda each: max(_growth(each), 1 / _growth(each)), default=None)


def _growth(each: NamedComparison) -> float:
    assert each.found.ratio
    assert each.found.scaling
    return each.found.ratio / each.found.scaling


def _gain(count: int, reference: int, ratio: float, interval: str = "") -> str:
    gave = (
        f"{counted(count, 'gateway')} gave {figure(ratio)} times the rate of {counted(reference, 'gateway')}{interval}"
    )
    return f"{gave}, where full scaling would give {count / reference:.3g} times"


def _rates(rates: dict[int, str]) -> str:
    first, *others = sorted(rates)
    each = [f"{rates[first]} with {counted(first, 'gateway')}", *(f"{rates[n]} with {n}" for n in others)]
    return f"The rate was {listed(each)}."


def sentences(found: Sequence[NamedComparison], far: NamedComparison) -> Iterator[str]:
    own, counts = far.found, (far.found.point.gateways or 0, far.reference_point.gateways or 1)
    samples = counted(min(own.samples, own.reference_samples), far.unit)
    if words.is_too_wide(own.low, own.high):
        # A reader would take a figure that came first for the answer.
        yield f"For {far.load}, {samples} a side cannot tell how it scales: {_gain(*counts, own.ratio or 1)}."
    else:
        interval = f" (95% interval: {span})" if (span := words.between(own.low, own.high)) else ""
        doubt = f"; the difference is not proven with {samples} a side" * (own.verdict == "Inconclusive")
        yield f"For {far.load}, {_gain(*counts, own.ratio or 1, interval)}{doubt}."
    sides = of_place(verdicts.rivals(found, far))
    yield _rates({side.point.gateways or 0: words.measure(own.metric, side.figure(own.metric)) for side in sides})


def of_rows(good: Sequence[NumberedRow]) -> Iterator[list[str]]:
    """For a run that compares something else, or nothing."""
    axes = [axis for axis in telling_axes(good) if axis != "gateways"]
    measured = [entry for entry in good if entry.row.gateways and entry.row.ops_per_second and not entry.row.beside]
    for line in [line for line in lines_along(measured, ["gateways"]) if len(line) > 1][:_MOST_LOADS]:
        sides = {entry.row.gateways or 0: Choice("", entry.row.key, [entry]) for entry in line}
        most, least = max(sides), min(sides)
        gain = _gain(most, least, (sides[most].rate or 0) / (sides[least].rate or 1))
        rates = _rates({count: words.measure(side.rate_metric, side.rate) for count, side in sides.items()})
        yield [f"For {words.load(line[0].labels, axes)}, {gain}.", rates]


def proportion(each: NamedComparison) -> Iterator[str]:
    """For the sentence on any other count, such as that of a campaign's nodes or gateways."""
    if (scaling := each.found.scaling) and is_rate(each.found.metric) and _growth(each) > 1:
        full = f"Full scaling would make {each.own} {_growth(each):.3g} times as fast as {each.other}"
        yield f"{full}, and it reached {scaling:.0%} of that."
