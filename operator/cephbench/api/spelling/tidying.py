"""Gives each value one spelling, such as 4Ki for 4 KiB and randRead for randread, before anything reads or digests it.

A spelling that a release has accepted is never changed, since stored digests rest on it. What is not understood stays
as it is too, for the models to refuse.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import WrapValidator

Tidier = Callable[[Any], Any]


class Spelling(ABC):
    """Annotates a type whose values people write in more than one way."""

    @abstractmethod
    def tidied(self, value: object) -> object: ...


@dataclass(frozen=True)
class TidiedBy(Spelling):
    tidier: Tidier

    def tidied(self, value: object) -> object:
        return self.tidier(value)


def in_any_case(words: Iterable[str]) -> Tidier:
    by_folded = {word.casefold(): word for word in words}
    return lambda value: by_folded.get(value.casefold(), value) if isinstance(value, str) else value


def in_lower_case(value: object) -> object:
    return value.lower() if isinstance(value, str) else value


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str | int | float) else value


def _of_items(tidy: Tidier, value: object) -> object:
    return list(map(tidy, value)) if isinstance(value, list) else tidy(value)


def _of_values(tidy: Tidier, value: object) -> object:
    return {key: tidy(item) for key, item in value.items()} if isinstance(value, dict) else value


def _in_turn(tidiers: list[Tidier], value: object) -> object:
    return reduce(lambda so_far, tidy: tidy(so_far), tidiers, value)


def tidier_of(annotation: Any, metadata: Sequence[object] = ()) -> Tidier | None:
    """None if the type has only one spelling."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    found: list[Tidier] = [each.tidied for each in metadata if isinstance(each, Spelling)]
    if origin is Annotated:
        return tidier_of(arguments[0], [*metadata, *arguments[1:]])
    # A list with a reader of its own gives a lone value another meaning, as with `concurrency: Auto`.
    is_plain_list = origin is list and not any(isinstance(each, WrapValidator) for each in metadata)
    if is_plain_list and not hasattr(arguments[0], "tidied"):
        found.append(_as_list)
    if origin is Literal:
        found.append(in_any_case(word for word in arguments if isinstance(word, str)))
    elif origin in (list, dict):
        if inner := tidier_of(arguments[-1]):
            found.append(partial(_of_items if origin is list else _of_values, inner))
    elif origin:
        found += filter(None, map(tidier_of, arguments))
    elif hasattr(annotation, "tidied"):
        found.append(annotation.tidied)
    return partial(_in_turn, found) if len(found) > 1 else next(iter(found), None)
