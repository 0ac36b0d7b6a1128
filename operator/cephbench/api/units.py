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
from cephbench.api.spelling.tidying import Spelling

KIB, MIB, GIB, TIB, PIB = 1 << 10, 1 << 20, 1 << 30, 1 << 40, 1 << 50
MAX_TEXT = 24
# With == in place of `in`, the API server before 1.34 would price this by the length of the longest request.
IS_INT = "type(self) in [int]"

_BINARY = {"Ki": KIB, "Mi": MIB, "Gi": GIB, "Ti": TIB, "Pi": PIB}
_DECIMAL = {"M": 10**6, "G": 10**9, "T": 10**12, "P": 10**15}
# Kubernetes also takes `m` (thousandths) and `k` (1000). People who type those mean Mi and Ki.
SIZE_PATTERN = "^([0-9]+|[0-9]+([.][0-9]+)?([KMGTP]i|[MGTP]))$"
_SIZE_HELP = "write bytes (4096), or use Ki, Mi, Gi, Ti (powers of 1024) or M, G, T (powers of 1000), as in 4Ki or 4Mi"
BINARY_SIZE_PATTERN = "^([0-9]+|[0-9]+([.][0-9]+)?[KMGTP]i)$"
BINARY_SIZE_HELP = (
    "write bytes, or a size such as 4Ki or 4Mi. 4k and 4M are ambiguous, since fio and Kubernetes read them differently"
)
# The pattern and the same for people, by whether the size must be binary.
_SIZE_FORMS = {True: (BINARY_SIZE_PATTERN, BINARY_SIZE_HELP), False: (SIZE_PATTERN, _SIZE_HELP)}

_SECONDS: dict[str, int | Decimal] = {"us": Decimal("0.000001"), "ms": Decimal("0.001"), "s": 1, "m": 60, "h": 3600}
_DURATION = "^([0-9]{1,7}([.][0-9]+)?(us|ms|s|m|h))+$"
_DURATION_HELP = "write a number with its unit (us, ms, s, m or h), as in 30s, 5m or 1h30m"
_SHORT_DURATION_HELP = "write its unit, as in 800us, 10ms or 2s, since a bare number is ambiguous here"

NUMBER = "[0-9]+(?:[.][0-9]+)?"
_TYPED_SIZE = re.compile(f"({NUMBER}) ?(?:([KMGTPkmgtp])[iI][Bb]?|([MGTP])|B)")
_AMBIGUOUS_SIZE = re.compile(f"({NUMBER}) ?([KMGTPkmgtp])[Bb]?")
_RATE_IN_BITS = re.compile(f"({NUMBER}) ?([kKMGT])(i)?(?:b/s|bps|[bB]its?(?:/s)?)")
_TYPED_DURATION = re.compile(f"({NUMBER}) ?(us|\u00b5s|ms|s|min|m|h)")
_DURATION_UNITS = {"\u00b5s": "us", "min": "m"}
# `duration` in CEL reads none of these.
_TYPED_DURATION_ENDINGS = (" s", " ms", " us", " \u00b5s", " m", " h", "min")

_QUANTITY = re.compile(r"([+-]?(?:[0-9]+[.]?[0-9]*|[.][0-9]+)(?:[eE][+-]?[0-9]{1,2})?)([KMGTPE]i|[numkMGTPE])?")
_FRACTIONS = {"n": Decimal("1e-9"), "u": Decimal("1e-6"), "m": Decimal("1e-3")}
_QUANTITY_SCALE: dict[str, int | Decimal] = {**_FRACTIONS, "k": 1000, **_DECIMAL, "E": 10**18, **_BINARY, "Ei": 1 << 60}


def parse_quantity(value: int | str) -> Decimal:
    """Any Kubernetes quantity, such as a node reports."""
    match = _QUANTITY.fullmatch(str(value))
    if not match:
        raise ValueError(f"{value!r} is not a Kubernetes quantity")
    return Decimal(match[1]) * _QUANTITY_SCALE.get(match[2], 1)


def tidy_size(value: object) -> object:
    """4Ki for 4KiB, 4 KiB and 4ki, and 512 for 512 B."""
    if not (isinstance(value, str) and len(value) <= MAX_TEXT and (match := _TYPED_SIZE.fullmatch(value))):
        return value
    number, binary, decimal = match.groups()
    if binary or decimal:
        return number + (decimal or f"{binary.upper()}i")
    return int(number) if number.isdigit() else value


def tidy_duration(value: object) -> object:
    """10ms for 10 ms, and 5m for 5min."""
    match = _TYPED_DURATION.fullmatch(value) if isinstance(value, str) and len(value) <= MAX_TEXT else None
    return match[1] + _DURATION_UNITS.get(match[2], match[2]) if match else value


def fraction_as_text(value: object) -> object:
    if not (isinstance(value, float) and abs(value) < 10**18):
        return value
    return int(value) if value.is_integer() else f"{Decimal(str(value)):f}"


def in_bits(value: object) -> str | None:
    """Why a rate such as 10Gb/s is refused. Taken for bytes, it would be eight times what was meant."""
    if not (match := _RATE_IN_BITS.fullmatch(str(value)[: MAX_TEXT + 1])):
        return None
    number, prefix, binary = match.groups()
    base, unit = 1024 if binary else 1000, f"M{'i' * bool(binary)}"
    mega = Decimal(number) * Decimal(base) ** ("KMGT".index(prefix.upper()) - 1) / 8
    return f"{match[0]!r} is in bits, and a limit is in bytes a second: write {mega.normalize():f}{unit}"


def ambiguity(value: object, *, binary: bool) -> str | None:
    """Why a size such as 4k is refused, if that is because tools disagree on it."""
    if not (match := _AMBIGUOUS_SIZE.fullmatch(str(value)[: MAX_TEXT + 1])):
        return None
    number, unit = match[1], match[2].upper()
    if not binary and match[0] == number + unit != f"{number}K":
        return None
    other = "" if binary or unit == "K" else f", or {number}{unit} for powers of 1000"
    return (
        f"{match[0]!r} is ambiguous, since fio and rados bench read it in powers of 1024, and Kubernetes does not:"
        f" write {number}{unit}i{other}"
    )


def parse_size(value: object, *, binary: bool = False) -> int:
    text, (pattern, form) = str(tidy_size(value)), _SIZE_FORMS[binary]
    if type(value) not in (int, str) or len(text) > MAX_TEXT or not re.fullmatch(pattern, text):
        raise ValueError(ambiguity(text, binary=binary) or f"{text[:MAX_TEXT]!r} is not a size: {form}")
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


def _ends_in(endings: Iterable[str]) -> str:
    """CEL for how the string `s` ends, which is all that a rule can afford to ask of the form of an int-or-string.

    Before 1.34 the API server prices `matches` and `quantity` on one as if it were 3 MB long, and refuses the CRD.
    It is written tersely, since it stands in the CRD some seventy times.
    """
    return "||".join(f"s.endsWith('{ending}')" for ending in endings)


def ends_as_a_size(value: str, *, binary: bool) -> str:
    """CEL that lets every size pass, and stops the usual ambiguous ones."""
    fine = _ends_in(("i", "I", "B", "ib", "Ib", *(() if binary else _DECIMAL), *string.digits))
    return f"[{value}].all(s,({fine})&&!({_ends_in(('kB', 'KB', 'MB', 'GB'))}))"


@dataclass(frozen=True)
class Size(Spelling):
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

    def tidied(self, value: object) -> object:
        return tidy_size(value)

    def _read(self, value: object, info: ValidationInfo) -> int:
        with contextlib.suppress(ValueError):
            size = parse_size(value, binary=self.binary and info.context == NEW)
            if parse_size(self.least) <= size <= parse_size(self.most):
                return size
        raise ValueError(ambiguity(value, binary=self.binary) or f"{str(value)[:MAX_TEXT]!r} {self._help}")

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.with_info_plain_validator_function(self._read)

    def __get_pydantic_json_schema__(self, schema: CoreSchema, handler: GetJsonSchemaHandler) -> JsonSchemaValue:
        return int_or_string(
            f"{IS_INT} ? self >= {parse_size(self.least)} && self <= {parse_size(self.most)}"
            f" : {ends_as_a_size('self', binary=self.binary)}",
            self._help,
        )


@dataclass(frozen=True)
class Duration(Spelling):
    """Annotates a float of seconds that people write with units, within limits. A bare number is seconds."""

    least: str
    most: str

    @property
    def _help(self) -> str:
        form = _SHORT_DURATION_HELP if self._needs_unit else _DURATION_HELP
        return f"must be a duration from {self.least} to {self.most}: {form}"

    @property
    def _needs_unit(self) -> bool:
        """Whoever writes 10 for a latency or a delay seldom means seconds."""
        return self.least.endswith(("us", "ms"))

    def tidied(self, value: object) -> object:
        is_bare = type(value) in (int, float, str) and re.fullmatch(NUMBER, str(value))
        if is_bare and not self._needs_unit:
            return f"{value}s"
        return self.least if is_bare and value == 0 == parse_duration(self.least) else tidy_duration(value)

    def _read(self, value: object) -> float:
        with contextlib.suppress(ValueError):
            if parse_duration(self.least) <= (seconds := parse_duration(value)) <= parse_duration(self.most):
                return seconds
        raise ValueError(f"{str(value)[:MAX_TEXT]!r} {self._help}")

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        as_text = core_schema.plain_serializer_function_ser_schema(format_duration)
        return core_schema.no_info_plain_validator_function(self._read, serialization=as_text)

    def __get_pydantic_json_schema__(self, schema: CoreSchema, handler: GetJsonSchemaHandler) -> JsonSchemaValue:
        least, most = parse_duration(self.least), parse_duration(self.most)
        bare = f"self >= {math.ceil(least)} && self <= {most:.0f}"
        if self._needs_unit:
            bare = "false" if least else "self == 0"
        unread = (*_TYPED_DURATION_ENDINGS, *(() if self._needs_unit else string.digits))
        within = f"duration(s)>=duration('{self.least}')&&duration(s)<=duration('{self.most}')"
        return int_or_string(
            f"{IS_INT} ? {bare} : [self].all(s,{_ends_in(unread)}||({_ends_in('smh')})&&{within})", self._help
        )
