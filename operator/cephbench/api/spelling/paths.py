"""Tidies values that are given by the path of their field, as in a matrix."""

from functools import partial
from typing import get_args, get_origin

from pydantic import BaseModel

from cephbench.api.base import Input, fields_of, models_in
from cephbench.api.spelling.tidying import TidiedBy

# Three names of the greatest length, and their fields.
_LONGEST_PATH = 300


def by_path(model: type[Input]) -> TidiedBy:
    """Annotates a mapping from paths in the model to lists of values, or to ranges such as {min: 1Gi, max: 4Gi}."""
    return TidiedBy(partial(_tidied, model))


def _tidied(model: type[Input], written: object) -> object:
    def values(path: str, given: object) -> object:
        tidy = partial(_at, model, str(path)[:_LONGEST_PATH].split("."))
        if isinstance(given, dict):
            # The ends of a range stay numbers, to be counted between.
            return {key: tidy(end) if isinstance(end, str) else end for key, end in given.items()}
        return list(map(tidy, given)) if isinstance(given, list) else tidy(given)

    return {path: values(path, given) for path, given in written.items()} if isinstance(written, dict) else written


def _at(model: type[BaseModel], steps: list[str], value: object) -> object:
    name, *rest = steps
    if not (issubclass(model, Input) and (field := fields_of(model).get(name))):
        return value
    if not rest:
        tidied = model.tidied({name: value})[name]
        # One value for a list stays one, since it names its cell.
        return tidied[0] if isinstance(tidied, list) and not isinstance(value, list) else tidied
    if not (inner := next(models_in(field.annotation), None)):
        return model.tidied({name: {".".join(rest): value}})[name].get(".".join(rest), value)
    if _has_items(field.annotation) and len(rest) == 1:
        return inner.tidied(value) if issubclass(inner, Input) else value
    # In a list or a mapping the item's name comes first, and it may hold dots.
    starts = range(1, len(rest)) if _has_items(field.annotation) else [0]
    return next((_at(inner, rest[n:], value) for n in starts if rest[n] in fields_of(inner)), value)


def _has_items(annotation: object) -> bool:
    return get_origin(annotation) in (list, dict) or any(map(_has_items, get_args(annotation)))
