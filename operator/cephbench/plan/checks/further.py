"""Finds what else is wrong with a spec that does not parse, so that one round of edits can mend it all.

The faulty fields are left out, and the rest is read and planned. Of what is refused then, only that is told which could
not come from leaving them out.
"""

import contextlib
import copy
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from cephbench.api.base import Json
from cephbench.api.refusal import MOST_REFUSALS, Refusal, Steps, noted, path_of, refuse_all
from cephbench.api.spec.engines.registry import LAYERS
from cephbench.plan.checks.bare_keys import check_bare_keys

_Outcome = TypeVar("_Outcome")
# Leaving out a field can make its parent faulty in turn.
_MOST_TRIES = 5
_TEMPLATE = ("template", "spec")
_LAID_OVER = ("variants", "matrix", "bisect", "patches", "patch", "search", "parameters")
# These change nothing about what is built or measured.
_ASIDE = re.compile(r"spec\.(expect|compare|timeouts|keepCluster|ttlSecondsAfterFinished|marginPercent|history)\b")
_LOADS = r"spec\.(workloads|baseline|metrics|failOn)\b"
_LAYOUT = r"spec\.(pools|clients|cluster\.(osds|daemons|network|tuning|background))\b"
# The part that is refused → the parts that this cannot come from, except for that part itself.
_INDEPENDENT = {
    r"spec\.cluster\.(config|image)\b": f"{_LOADS}|{_LAYOUT}",
    rf"spec\.workloads\[\d+\](?=\.({'|'.join(LAYERS)})\.)": f"{_LOADS}|{_LAYOUT}",
    r"spec\.workloads\[\d+\]": _LOADS,
    r"spec\.pools\[\d+\]": rf"{_LOADS}|spec\.(pools|clients)\b",
}
_OF_SIZE = ("NotEnoughMemory", "DataSetTooLarge", "TooLarge")


def with_all_else(written: Json, attempt: Callable[[Json], _Outcome]) -> _Outcome:
    """What `attempt` makes of a spec as it is written, or else all that it can find wrong."""
    found: list[Refusal] = []
    with noted(found):
        outcome = attempt(written)
    refuse_all([*found, *_further(found, written, attempt)])
    return outcome


def read_whole(resource: Json, attempt: Callable[[Json], _Outcome]) -> _Outcome:
    """The same for a resource that has yet to run, which may also have no bare keys."""
    bare, found = list[Refusal](), list[Refusal]()
    with noted(bare):
        check_bare_keys(resource)
    with noted(found):
        outcome = with_all_else(resource["spec"], attempt)
    # A bare key may be all that a rule across fields, or the plan, is missing.
    own = [each for each in found if not bare or each.kind not in ("", "check") or each.reason == "NotAllowed"]
    fields = {each.field for each in bare}
    refuse_all([*bare, *(each for each in own if each.field not in fields)])
    return outcome


def _further(latest: list[Refusal], written: Json, attempt: Callable[[Json], object]) -> Iterator[Refusal]:
    left_out: list[str] = []
    # Those of the faulty fields, and of the fields that a misspelt one may stand for.
    names: set[str] = set()
    for _ in range(_MOST_TRIES):
        if not 0 < len(faulty := [each for each in latest if each.steps]) < MOST_REFUSALS:
            return
        places = {_nearest_key(written, each.steps) for each in faulty}
        if () in places:
            return
        written = _without(written, places)
        left_out += [path_of("spec", place[2:] if place[:2] == _TEMPLATE else place) for place in places]
        names |= {str(place[-1]) for place in places}
        names |= {
            word for each in faulty if each.kind == "extra_forbidden" for word in re.findall(r"\w+", each.problem)
        }
        latest = []
        with noted(latest):
            attempt(written)
        yield from (each for each in latest if _stands_alone(each, left_out, names))


def _nearest_key(written: Any, steps: Steps) -> Steps:
    """An item is never taken out of a list, since the others' numbers would change."""
    nearest: Steps = ()
    with contextlib.suppress(LookupError, TypeError):
        for count, step in enumerate(steps, 1):
            written = written[step]
            nearest = steps[:count] if isinstance(step, str) else nearest
    return nearest


def _without(written: Json, places: set[Steps]) -> Json:
    rest = copy.deepcopy(written)
    for *steps, key in sorted(places, key=len, reverse=True):
        holder: Any = rest
        for step in steps:
            holder = holder[step]
        del holder[key]
    return rest


def _stands_alone(refusal: Refusal, left_out: Sequence[str], names: set[str]) -> bool:
    if refusal.kind == "check":
        # A template need not be whole without what is laid over it.
        if not names.isdisjoint(_LAID_OVER):
            return False
        return bool(refusal.rule) and names.isdisjoint(re.findall(r"\.(\w+)", refusal.rule))
    if refusal.kind:
        return refusal.kind not in ("missing", "too_short")
    return refusal.reason == "NotAllowed" or not any(_may_cause(each, refusal) for each in left_out)


def _may_cause(left_out: str, refusal: Refusal) -> bool:
    field = refusal.field_of_build
    if aside := _ASIDE.match(left_out):
        return field.startswith(aside[0])
    for fields, others in _INDEPENDENT.items():
        if (own := re.match(fields, field)) and re.match(others, left_out) and refusal.reason not in _OF_SIZE:
            return left_out.startswith(own[0]) or own[0].startswith(left_out)
    return True
