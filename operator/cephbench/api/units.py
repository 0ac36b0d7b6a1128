"""Sizes and durations: checked by the API server as far as it can, read by Python, and written back for people."""

import contextlib
import math
import re
import string
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from pydantic import GetCoreSchemaHandler, GetJsonSchemaHandler, ValidationInfo
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import CoreSchema, core_schema

from cephbench.api.base import NEW, rule, rules

KIB, MIB, GIB, TIB, PIB = 1 << 10, 1 << 20, 1 << 30, 1 << 40, 1 << 50
MAX_TEXT = 24
# With == in place of `in`, the API server before 1.34 would price this by the length of the longest request.
IS_INT = "type(self) in [int]"

_BINARY = {"Ki": KIB, "Mi": MIB, "Gi": GIB, "Ti": TIB, "Pi": PIB}
_DECIMAL = {"M": 10**6, "G": 10**9, "T": 10**12, "P": 10**15}
BINARY_UNITS, SIZE_UNITS = (*_BINARY,), (*_BINARY, *_DECIMAL)
# Kubernetes also takes `m` (thousandths) and `k` (1000). People who type those mean Mi and Ki.
SIZE_PATTERN = "^([0-9]+|[0-9]+([.][0-9]+)?([KMGTP]i|[MGTP]))$"
_SIZE_HELP = "write bytes (4096), or use Ki, Mi, Gi, Ti (powers of 1024) or M, G, T (powers of 1000), as in 4Ki or 4Mi"
BINARY_SIZE_PATTERN = "^([0-9]+|[0-9]+([.][0-9]+)?[KMGTP]i)$"
BINARY_SIZE_HELP = (
    "write bytes (4096), or use Ki, Mi or Gi, as in 4Ki or 4Mi. A size such as 4M is ambiguous, since Kubernetes reads"
    " it as 4000000, and rados bench and fio as 4Mi"
)
# The pattern and the same for people, by whether the size must be binary.
_SIZE_FORMS = {True: (BINARY_SIZE_PATTERN, BINARY_SIZE_HELP), False: (SIZE_PATTERN, _SIZE_HELP)}

_SECONDS: dict[str, int | Decimal] = {"us": Decimal("0.000001"), "ms": Decimal("0.001"), "s": 1, "m": 60, "h": 3600}
_DURATION = "^([0-9]{1,7}([.][0-9]+)?(us|ms|s|m|h))+$"
_DURATION_HELP = "write a number with its unit (us, ms, s, m or h), as in 30s, 5m or 1h30m"

_QUANTITY = re.compile(r"([+-]?(?:[0-9]+[.]?[0-9]*|[.][0-9]+)(?:[eE][+-]?[0-9]{1,2})?)([KMGTPE]i|[numkMGTPE])?")
_FRACTIONS = {"n": Decimal("1e-9"), "u": Decimal("1e-6"), "m": Decimal("1e-3")}
_QUANTITY_SCALE: dict[str, int | Decimal] = {**_FRACTIONS, "k": 1000, **_DECIMAL, "E": 10**18, **_BINARY, "Ei": 1 << 60}


def parse_quantity(value: int | str) -> Decimal:
    """Any Kubernetes quantity, such as a node reports."""
    match = _QUANTITY.fullmatch(str(value))
    if not match:
        raise ValueError(f"{value!r} is not a Kubernetes quantity")
    return Decimal(match[1]) * _QUANTITY_SCALE.get(match[2], 1)


def parse_size(value: object, *, binary: bool = False) -> int:
    text, (pattern, form) = str(value), _SIZE_FORMS[binary]
    if type(value) not in (int, str) or len(text) > MAX_TEXT or not re.fullmatch(pattern, text):
        raise ValueError(f"{text[:MAX_TEXT]!r} is not a size: {form}")
    return math.ceil(parse_quantity(text))


def parse_duration(value: object) -> float:
    if not isinstance(value, str) or len(value) > MAX_TEXT or not re.fullmatch(_DURATION, value):
        raise ValueError(f"{str(value)[:MAX_TEXT]!r} is not a duration: {_DURATION_HELP}")
    parts = re.findall("([0-9.]+)(us|ms|s|m|h)", value)
    return float(sum(Decimal(number) * _SECONDS[unit] for number, unit in parts))


def format_size(size: float) -> str:
    """The largest binary unit, to one decimal: 4Mi, 1.5Gi, 512."""
    for unit, scale in reversed(_BINARY.items()):
        if size >= scale:
            return f"{size / scale:.1f}".removesuffix(".0") + unit
    return str(round(size))


def size_text(size: int) -> int | str:
    """A size for a manifest: exact, and as short as can be."""
    text = format_size(size)
    return text if not text.isdigit() and parse_size(text) == size else size


def format_duration(seconds: float) -> str:
    """The text is exact to the microsecond, in the form that `parse_duration` reads: 1h30m, 2.5s."""
    minutes, microseconds = divmod(round(seconds * 10**6), 60 * 10**6)
    hours, minutes = divmod(minutes, 60)
    parts = ((hours, "h"), (minutes, "m"), (Decimal(microseconds) / 10**6, "s"))
    return "".join(f"{number:g}{unit}" for number, unit in parts if number) or "0s"


def int_or_string(cel: str, message: str) -> JsonSchemaValue:
    return {"x-kubernetes-int-or-string": True, "maxLength": MAX_TEXT, **rules(rule(cel, message))}


def ends_in(value: str, endings: Iterable[str]) -> str:
    """CEL for how a string ends, which is all that a rule can afford to ask of the form of an int-or-string.

    Before 1.34 the API server prices `matches` and `quantity` on one as if it were 3 MB long, and refuses the CRD.
    It is written tersely, since it stands in the CRD some seventy times.
    """
    return f"[{value}].all(s,{'||'.join(f's.endsWith({ending!r})' for ending in endings)})"


def has_unit_or_none(value: str, units: Iterable[str]) -> str:
    return ends_in(value, (*units, *string.digits))


@dataclass(frozen=True)
class Size:
    """Annotates an int that people write as a quantity, within limits."""

    least: str = "1"
    most: str = "100Pi"
    why: str = ""
    # Whether a new spec must use Ki or Mi, as for the sizes that Ceph's own tools are given too.
    binary: bool = False

    @property
    def _help(self) -> str:
        why = f" ({self.why})" if self.why else ""
        return f"must be a size from {self.least} to {self.most}{why}: {_SIZE_FORMS[self.binary][1]}"

    def _read(self, value: object, info: ValidationInfo) -> int:
        with contextlib.suppress(ValueError):
            size = parse_size(value, binary=self.binary and info.context == NEW)
            if parse_size(self.least) <= size <= parse_size(self.most):
                return size
        raise ValueError(f"{str(value)[:MAX_TEXT]!r} {self._help}")

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.with_info_plain_validator_function(self._read)

    def __get_pydantic_json_schema__(self, schema: CoreSchema, handler: GetJsonSchemaHandler) -> JsonSchemaValue:
        return int_or_string(
            f"{IS_INT} ? self >= {parse_size(self.least)} && self <= {parse_size(self.most)}"
            f" : {has_unit_or_none('self', BINARY_UNITS if self.binary else SIZE_UNITS)}",
            self._help,
        )


@dataclass(frozen=True)
class Duration:
    """Annotates a float of seconds that people write with units, within limits."""

    least: str
    most: str

    @property
    def _help(self) -> str:
        return f"must be a duration from {self.least} to {self.most}: {_DURATION_HELP}"

    def _read(self, value: object) -> float:
        with contextlib.suppress(ValueError):
            if parse_duration(self.least) <= (seconds := parse_duration(value)) <= parse_duration(self.most):
                return seconds
        raise ValueError(f"{str(value)[:MAX_TEXT]!r} {self._help}")

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        as_text = core_schema.plain_serializer_function_ser_schema(format_duration)
        return core_schema.no_info_plain_validator_function(self._read, serialization=as_text)

    def __get_pydantic_json_schema__(self, schema: CoreSchema, handler: GetJsonSchemaHandler) -> JsonSchemaValue:
        # Integers pass the type check only so that the rule can say which unit is missing.
        return int_or_string(
            f"!({IS_INT}) && {ends_in('self', 'smh')}"
            f" && duration(self) >= duration('{self.least}') && duration(self) <= duration('{self.most}')",
            self._help,
        )
