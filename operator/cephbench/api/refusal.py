"""Saying no to a spec: always with the field, and the mend."""

import difflib
from collections.abc import Iterable, Sequence
from typing import Literal, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

RefusalReason = Literal[
    "InvalidSpec",
    "NotAllowed",
    "TooLarge",
    "NotEnoughNodes",
    "NotEnoughMemory",
    "PoolInfeasible",
    "DataSetTooLarge",
    "RookUnable",
    "DevicesRefused",
]
_Parsed = TypeVar("_Parsed", bound=BaseModel)


class Refusal(Exception):
    def __init__(self, reason: RefusalReason, field: str, problem: str) -> None:
        super().__init__(f"{field}: {problem}")
        self.reason = reason
        self.field = field
        self.problem = problem


def parse(model: type[_Parsed], data: object, root: str = "spec") -> _Parsed:
    try:
        return model.model_validate(data, by_name=False)
    except ValidationError as error:
        first = error.errors()[0]
        raise Refusal("InvalidSpec", _field(root, first), first["msg"].removeprefix("Value error, ")) from None


def _field(root: str, error: ErrorDetails) -> str:
    steps = (*error["loc"], error.get("ctx", {}).get("field", ""))
    return root + "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps if step != "")


def listing(items: Iterable[object], most: int = 8, separator: str = ", ") -> str:
    """Names a few and counts the rest, so that a message stays short on a large cluster."""
    texts = [str(item) for item in items]
    more = f" and {len(texts) - most} more" if len(texts) > most else ""
    return separator.join(texts[:most]) + more or "none"


def did_you_mean(typed: str, known: Sequence[str]) -> str:
    close = difflib.get_close_matches(typed, known, n=1, cutoff=0.8)
    return f" Did you mean {close[0]}?" if close else ""
