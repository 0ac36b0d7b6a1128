"""Saying no to a spec: always with the field, and the remedy."""

import difflib
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from cephbench.api.base import NEW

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
    "NodeUnable",
]
_Parsed = TypeVar("_Parsed", bound=BaseModel)
_QUOTED = "'([^']+)'"
# What people who know fio write for a field or a value, and what it is called here.
_FIO_WORDS = {
    "rw": "operations",
    "bs": "blockSizes",
    "bssplit": "blockSizeMix",
    "rwmixread": "readPercent",
    "random_distribution": "skews",
    "iodepth": "concurrency",
    "numjobs": "concurrency",
    "rate_iops": "offeredOpsPerSecond",
    "buffer_compress_percentage": "compressiblePercent",
    "runtime": "duration",
    "ramp_time": "warmup",
    "randrw": "randMixed",
    "read": "seqRead",
    "write": "seqWrite",
}
_TOO_LARGE = "this number is too large for Kubernetes and Ceph: write one of at most 18 digits"


class Refusal(Exception):
    def __init__(self, reason: RefusalReason, field: str, problem: str) -> None:
        super().__init__(f"{field}: {problem}")
        self.reason = reason
        self.field = field
        self.problem = problem


def parse(model: type[_Parsed], data: object, root: str = "spec", *, new: bool = False) -> _Parsed:
    """`new` is for what is about to be planned, and adds the refusals that stored results are spared."""
    try:
        return model.model_validate(data, by_name=False, context=NEW if new else None)
    except ValidationError as error:
        # A misspelt key also makes the right one missing, and says more.
        first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        raise Refusal("InvalidSpec", _field(root, first), _problem(model, first)) from None


def _problem(model: type[BaseModel], error: ErrorDetails) -> str:
    kind, typed, message = error["type"], error["input"], error["msg"].removeprefix("Value error, ")
    if kind == "extra_forbidden":
        key, known = str(error["loc"][-1]), _keys_at(model, error["loc"][:-1])
        close = did_you_mean(key, known) or ("workloads" in error["loc"] and _hint_for_fio(key, typed, known))
        return f"there is no such field.{close or f' Use {listing(known, 24)}'}"
    if kind in ("int_type", "float_type") and re.fullmatch(r"-?([0-9]{19,}|[0-9.]+e\+[0-9]+)", str(typed)):
        return _TOO_LARGE
    if kind == "literal_error" and isinstance(typed, str):
        quoted = " Remove the quotes." if typed.isdigit() else ""
        choices = re.findall(_QUOTED, message)
        ours = _FIO_WORDS.get(typed, "")
        return f"{message}.{quoted or did_you_mean(ours if ours in choices else typed, choices)}"
    if kind in ("int_type", "float_type", "bool_type") and isinstance(typed, str):
        return f"{message}, with no quotes and no unit"
    if kind == "string_type" and isinstance(typed, int | float):
        return f"{message}: put it in quotes, or YAML reads it as a number or as true or false"
    if kind == "list_type" and isinstance(typed, str | int):
        return f"{message}, as in [{str(typed)[:60]}]"
    return "this must be a mapping of fields, indented below it" if kind == "model_type" else message


def _hint_for_fio(key: str, value: object, known: Sequence[str]) -> str:
    if key == "fio":
        return " Turn a job file into workloads with `cephbench import fio FILE`"
    if not (ours := _FIO_WORDS.get(key)):
        return ""
    example = f", as in concurrency: [{value}]" if ours == "concurrency" and type(value) is int else ""
    elsewhere = " of the workload itself" if "operations" in known else " under rbd or pvc"
    return f" For fio's {key}, use the field {ours}{'' if ours in known else elsewhere}{example}"


def _models_in(annotation: object) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)


def _keys_at(model: type[BaseModel], steps: Sequence[int | str]) -> list[str]:
    fields = {field.alias or name: field for name, field in model.model_fields.items()}
    for index, step in enumerate(steps):
        # Any other step is an index into a list, or a key of the user's own.
        if isinstance(step, str) and step in fields:
            return _keys_at(next(_models_in(fields[step].annotation), model), steps[index + 1 :])
    return list(fields)


def _field(root: str, error: ErrorDetails) -> str:
    steps = (*error["loc"], error.get("ctx", {}).get("field", ""))
    path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps if step != "")
    return (root + path).removeprefix(".")


def listing(items: Iterable[object], most: int = 8, separator: str = ", ") -> str:
    """Names a few and counts the rest, so that a message stays short on a large cluster."""
    texts = [str(item) for item in items]
    more = f" and {len(texts) - most} more" if len(texts) > most else ""
    return separator.join(texts[:most]) + more or "none"


def did_you_mean(typed: str, known: Sequence[str]) -> str:
    by_lower = {name.lower(): name for name in known}
    close = difflib.get_close_matches(typed[:200].lower(), by_lower, n=1, cutoff=0.8)
    return f" Did you mean {by_lower[close[0]]}?" if close else ""
