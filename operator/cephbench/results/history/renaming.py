"""Finds the series that go on under another name: that of a variant, a cell, a pool, a workload or a fault."""

from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from typing import TypeVar

from cephbench.api.base import Json, digest, grouped
from cephbench.api.spec.benchmark import EDITABLE
from cephbench.api.status.history import SeriesKey
from cephbench.results.history.figures import RoundFigures

_Named = TypeVar("_Named")
_NAMING = ("name", "pools", "alongside")


def renamed(earlier: Sequence[RoundFigures], own: RoundFigures, labels: Collection[str]) -> dict[SeriesKey, SeriesKey]:
    """Old key → new key, where only a name differs and just one fits. `labels` are the sides that the spec has now."""
    if all(each.figures.keys() == own.figures.keys() for each in earlier[-1:]):
        return {}
    last = {label: each for each in earlier for label in each.sides}
    before = next((each.sides for each in reversed(earlier) if each.sides), {})
    sides = _paired(
        ((label, _side_of(side.spec)) for label, side in before.items() if label not in {*own.sides, *labels}),
        ((label, _side_of(side.spec)) for label, side in own.sides.items() if label not in before),
    )
    found: dict[SeriesKey, SeriesKey] = {}
    for old, new in (sides | {label: label for label in own.sides if label in last}).items():
        found |= _paired(_lacked_by(own, last[old], old), _lacked_by(last[old], own, new))
    return found


def _paired(old: Iterable[tuple[_Named, Hashable]], new: Iterable[tuple[_Named, Hashable]]) -> dict[_Named, _Named]:
    before, after = (grouped(each, lambda pair: pair[1]) for each in (old, new))
    return {own[0][0]: after[what][0][0] for what, own in before.items() if len(own) == len(after.get(what, ())) == 1}


def _nameless(item: Json) -> Json:
    return {key: value for key, value in item.items() if key not in _NAMING}


def _side_of(spec: Json) -> str:
    rest = {key: value for key, value in spec.items() if key not in EDITABLE}
    return digest(rest | {key: list(map(_nameless, spec.get(key, ()))) for key in ("pools", "workloads")})


def _lacked_by(other: RoundFigures, own: RoundFigures, label: str) -> Iterator[tuple[SeriesKey, Hashable]]:
    """A side's series that the other round does not have, each with what it is apart from its names."""
    pools = {each["name"]: digest(_nameless(each)) for each in own.sides[label].spec.get("pools", ())}
    for key in (key for key in own.figures if key[0] == label and key not in other.figures):
        _, point, load, metric = key
        bare = point.replace(workload="", pool="", fault=point.fault and "any", beside=point.beside and "any")
        yield key, (bare, pools.get(point.pool, point.pool), load, metric)
