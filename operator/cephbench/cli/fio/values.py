"""fio's values. Where fio would read only the start of one, as the 1 of 1.5g, it is refused.

No message quotes a value that has not been parsed: any of them may be shell or a credential.
"""

import re
from collections import Counter
from dataclasses import replace

from cephbench.api.base import Json
from cephbench.api.units import size_text
from cephbench.cli.fio.job_file import FioOption

_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400, "ms": 1e-3, "msec": 1e-3, "us": 1e-6, "usec": 1e-6}
_MOST_SIZES = 16


def matching(option: FioOption, pattern: str, wanted: str) -> re.Match[str]:
    text = option.value or ""
    if "$" in text or text.startswith("("):
        raise option.refuse("variables and arithmetic are not worked out: write the value itself")
    if not (match := re.fullmatch(pattern, text, re.ASCII)):
        raise option.refuse(f"must be {wanted}")
    return match


def number(option: FioOption, least: int = 0, most: int = 2**62) -> int:
    """A size or a count: fio reads both alike."""
    wanted = "a whole number, with no space before a unit, as in 32, 4k or 1536m"
    match = matching(option, r"(?i)(0x[0-9a-f]{1,15})|(\d{1,18})(?:([kmgtp])(ib|i|b|)|b|)", wanted)
    if match[1]:
        found = int(match[1], 16)
    else:
        # To fio, 4KiB has the base that 4k has not.
        base = 2024 - option.kb_base if (match[4] or "").lower() == "ib" else option.kb_base
        found = int(match[2]) * base ** ("kmgtp".index(match[3].lower()) + 1 if match[3] else 0)
    if not least <= found <= most:
        raise option.refuse(f"must be from {least} " + (f"to {most}" if most < 2**62 else "up"))
    return found


def seconds(option: FioOption) -> float:
    match = matching(option, rf"(?i)(\d{{1,12}})({'|'.join(_SECONDS)})", "a whole time, as in 30, 500ms, 90s or 5m")
    return int(match[1]) * _SECONDS[match[2].lower()]


def flag(option: FioOption) -> bool:
    return option.value is None or matching(option, "[01]", "0 or 1")[0] == "1"


def for_direction(option: FioOption, *, writes: bool) -> FioOption:
    """Of a value such as 4k,64k, the part for reads or that for writes."""
    parts = (option.value or "").split(",")
    if not (part := parts[min(writes, len(parts) - 1)]):
        raise option.refuse(f"it has no value for {'writes' if writes else 'reads'}: write one")
    return replace(option, value=part)


def _block(option: FioOption, text: str | None) -> int:
    size = number(replace(option, value=text), least=1)
    if size % 512 and size % 1000 == 0 and not (text or "").isdigit():
        raise option.refuse(f"fio reads {text} as {size} bytes, which is not whole sectors: write bytes, as in 4096")
    return size


def _split(option: FioOption) -> dict[int, int]:
    matching(option, r"\w+(/\d{0,3})?(:\w+(/\d{0,3})?)*", "sizes with whole percentages, as in 4k/70:64k/30")
    entries = [entry.partition("/") for entry in (option.value or "").split(":")]
    stated = [int(percent or 0) for _, _, percent in entries]
    # To fio, a share of 0 is a blank too.
    left, blanks = 100 - sum(stated), stated.count(0)
    if left < blanks or (left and not blanks):
        raise option.refuse("its percentages must add up to 100, with some left for each size that has none")
    rest = iter(_even_shares(left, blanks))
    shares = Counter[int]()
    for (text, _, _), percent in zip(entries, stated, strict=True):
        shares[_block(option, text)] += percent or next(rest)
    return shares


def _even_shares(total: int, count: int) -> list[int]:
    return [len(range(index, total, count)) for index in range(count)]


def _range(option: FioOption) -> dict[int, int]:
    match = matching(option, r"(\w+)[-:](\w+)", "two sizes, as in 4k-16k")
    least, most = sorted(_block(option, text) for text in match.groups())
    if least != most:
        raise option.refuse("a range of sizes cannot be imported: name each size and its share with bssplit")
    return {least: 100}


def block_sizes(option: FioOption, directions: set[bool]) -> dict[int, int]:
    """Each size of bs, bssplit or bsrange with its percentage. `directions` has True for writes, False for reads."""
    read = {"bssplit": _split, "bsrange": _range}.get(option.name, lambda each: {_block(each, each.value): 100})
    first, *others = (read(for_direction(option, writes=writes)) for writes in sorted(directions))
    if any(other != first for other in others):
        raise option.refuse("the reads and the writes of a mix have the same sizes here: give one value for both")
    if len(first) > _MOST_SIZES:
        raise option.refuse(f"a mix has at most {_MOST_SIZES} sizes")
    return dict(sorted(first.items()))


def size_fields(sizes: dict[int, int]) -> Json:
    if len(sizes) == 1:
        return {"blockSizes": [size_text(size) for size in sizes]}
    return {"blockSizeMix": {str(size_text(size)): percent for size, percent in sizes.items()}}


def skew(option: FioOption) -> str | None:
    """The value of random_distribution, unless it is even."""
    wanted = "random, zipf:THETA, pareto:POWER or zoned:ACCESS/DATA:..., with no centre. No other can be imported"
    text = matching(option, r"random|(zipf|pareto)(:\d*\.?\d+)?|zoned(:\d+/\d+)+", wanted)[0]
    kind, _, value = text.partition(":")
    if kind in ("zipf", "pareto"):
        return f"{kind}:{float(value or (1.1 if kind == 'zipf' else 0.2))}"
    return text if value else None
