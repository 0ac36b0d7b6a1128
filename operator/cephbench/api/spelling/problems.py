"""Puts what pydantic has found wrong into words that name the cause and the remedy."""

import difflib
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from pydantic import BaseModel
from pydantic_core import ErrorDetails

from cephbench.api.base import fields_of, models_in, words_in
from cephbench.api.spelling.characters import odd_character
from cephbench.api.spelling.other_tools import example, our_fields, our_value

_TOO_LARGE = "this number is too large for Kubernetes and Ceph: write one of at most 18 digits"
_Names = tuple[str, ...]


def listing(items: Iterable[object], most: int = 8, separator: str = ", ") -> str:
    """Names a few and counts the rest, so that a message stays short on a large cluster."""
    texts = [str(item) for item in items]
    more = f" and {len(texts) - most} more" if len(texts) > most else ""
    return separator.join(texts[:most]) + more or "none"


def did_you_mean(typed: str, known: Sequence[str]) -> str:
    by_lower = {name.lower(): name for name in known}
    close = difflib.get_close_matches(typed[:200].lower(), by_lower, n=1, cutoff=0.8)
    return f" Did you mean {by_lower[close[0]]}?" if close else ""


def problem_of(model: type[BaseModel], error: ErrorDetails) -> str:
    kind, typed, message = error["type"], error["input"], error["msg"].removeprefix("Value error, ")
    if kind == "extra_forbidden":
        return _unknown_key(model, error["loc"], typed)
    if isinstance(typed, str) and (odd := odd_character(typed)):
        return f"this has {odd}"
    if isinstance(typed, str) and typed != typed.strip(" "):
        return "this has a space at its start or its end: remove it"
    if kind == "int_type" and re.fullmatch("[0-9]{1,3}(,[0-9]{3})+", str(typed)):
        return f"a number has no commas: write {typed.replace(',', '')}"
    # In 4,5Mi the comma is a decimal point.
    is_list = isinstance(typed, str) and re.search(", |[^0-9],[0-9]|^[0-9,]+,[0-9]+$", typed)
    if error["loc"][-1:] == (0,) and is_list:
        return f"this is one value with a comma in it. Several go in brackets, with no quotes, as in [{typed[:60]}]"
    if kind in ("int_type", "float_type") and re.fullmatch(r"-?([0-9]{19,}|[0-9.]+e\+[0-9]+)", str(typed)):
        return _TOO_LARGE
    if kind == "literal_error" and isinstance(typed, str):
        quoted = " Remove the quotes." if typed.isdigit() else ""
        choices = re.findall("'([^']+)'", message)
        return f"{message}.{quoted or did_you_mean(our_value(typed, choices) or typed, choices)}"
    if kind in ("int_type", "float_type", "bool_type") and isinstance(typed, str):
        return f"{message}, with no quotes and no unit"
    if kind == "string_type" and isinstance(typed, int | float):
        return f"{message}: put it in quotes, or YAML reads it as a number or as true or false"
    if kind == "list_type" and isinstance(typed, str | int):
        return f"{message}, as in [{str(typed)[:60]}]"
    return "this must be a mapping of fields, indented below it" if kind == "model_type" else message


def _unknown_key(root: type[BaseModel], steps: Sequence[int | str], value: object) -> str:
    key, (here, model) = str(steps[-1]), _place_of(root, steps[:-1])
    known = list(fields_of(model))
    if odd := odd_character(key):
        return f"there is no such field, since its name has {odd}"
    if key == "fio":
        return "there is no such field. Turn a job file into workloads with `cephbench import fio FILE`"
    # Whichever is found nearest: the field for another tool's word, or the same field in another place.
    alike = difflib.get_close_matches(key[:200], {path[-1] for path in _paths(root)}, n=1, cutoff=0.85)
    meanings = [*our_fields(key), *(("", name) for name in alike)]
    found = [(tool, path) for tool, field in meanings for path in _paths(root) if _ends_with(path, field)]
    nearest = min((_distance(here, path) for _, path in found), default=None)
    found = [(tool, path) for tool, path in found if _distance(here, path) == nearest]
    close = did_you_mean(key, known)
    if not found or (close and (not found[0][0] or found[0][1][:-1] != here)):
        return f"there is no such field.{close or f' Use {listing(known, 24)}'}"
    tool, path = found[0]
    where = _where(here, [other for _, other in found if other[-1] == path[-1]])
    if not tool:
        mend = f"Move it, since {key}" if path[-1] == key else f"Did you mean {path[-1]}? That"
        return f"there is no such field here. {mend} is a field{where}"
    shown = example(key, value, path[-1]) or _operation_example(root, path, value)
    as_in = f", as in {shown}" if shown else ""
    return f"there is no such field. For {tool}'s {key}, use the field {path[-1]}{where}{as_in}"


def _operation_example(root: type[BaseModel], path: _Names, value: object) -> str | None:
    if path[-1] != "operations" or not isinstance(value, str):
        return None
    field = fields_of(_place_of(root, path[:-1])[1])["operations"]
    choices = words_in(field.annotation)
    ours = next((word for word in choices if word.lower() == value.lower()), None) or our_value(value, choices)
    return ours and f"operations: [{ours}]"


def _where(here: _Names, paths: Sequence[_Names]) -> str:
    parent = paths[0][:-1]
    if parent == here:
        return ""
    if parent == here[: len(parent)]:
        return " of the workload itself" if parent == ("workloads",) else f" of {'.'.join(parent) or 'spec'} itself"
    *others, last = (".".join(path[_shared(here, path[:-2]) : -1]) for path in paths)
    return f" under {', '.join(others)}{' or ' * bool(others)}{last}"


def _ends_with(path: _Names, field: str) -> bool:
    names = tuple(field.split("."))
    return path[-len(names) :] == names


def _shared(one: _Names, other: _Names) -> int:
    return len(list(itertools.takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False))))


def _distance(here: _Names, path: _Names) -> tuple[int, int]:
    """The levels to go up, and then down."""
    shared = _shared(here, path[:-1])
    return len(here) - shared, len(path) - shared


@cache
def _paths(model: type[BaseModel]) -> list[_Names]:
    def below(name: str, annotation: object) -> Iterator[_Names]:
        yield (name,)
        yield from ((name, *path) for inner in models_in(annotation) for path in _paths(inner))

    return [path for name, field in fields_of(model).items() for path in below(name, field.annotation)]


def _place_of(model: type[BaseModel], steps: Sequence[int | str]) -> tuple[_Names, type[BaseModel]]:
    """The fields that lead to an object, and its model."""
    names: _Names = ()
    for step in steps:
        # Any other step is an index into a list, or a key of the user's own.
        if isinstance(step, str) and (field := fields_of(model).get(step)):
            names, model = (*names, step), next(models_in(field.annotation), model)
    return names, model
