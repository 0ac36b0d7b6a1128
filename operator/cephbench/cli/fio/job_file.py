"""Reads a job file into jobs, line by line as fio does."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from cephbench.api.refusal import Refusal

ReadBeside = Callable[[str], str | None]
_ALIASES = {
    "readwrite": "rw",
    "blocksize": "bs",
    "blocksize_range": "bsrange",
    "blocksize_unaligned": "bs_unaligned",
    "ba": "blockalign",
    "timeout": "runtime",
    "nr_files": "nrfiles",
    "fileoffset": "offset",
    "wait_for_previous": "stonewall",
}
_MOST_INCLUDES = 32
_MOST_JOBS = 4096


@dataclass(frozen=True)
class FioOption:
    name: str
    # None for an option that stands alone on its line.
    value: str | None
    # The file and the line.
    where: str
    # What the k of 4k stands for.
    kb_base: int = 1024

    def refuse(self, problem: str) -> Refusal:
        return Refusal("InvalidSpec", f"{self.where}: {self.name}", problem)


@dataclass(frozen=True)
class FioSection:
    name: str
    where: str
    # In the order in which they were last set, which matters where two options set one thing.
    options: dict[str, FioOption]

    @property
    def is_global(self) -> bool:
        return self.name.startswith("global")

    def refuse(self, problem: str) -> Refusal:
        return Refusal("InvalidSpec", f"{self.where}: [{plain(self.name)}]", problem)


def plain(name: str) -> str:
    return re.sub(r"[^\w. -]", "?", name, flags=re.ASCII)[:80]


def _lines(text: str, source: str, read_beside: ReadBeside, included: list[str]) -> Iterator[tuple[str, str]]:
    for number, whole in enumerate(text.split("\n"), 1):
        line, where = re.split("[;#]", whole)[0].strip(" \t\r\f\v"), f"{source}:{number}"
        if "\r" in line or "\0" in line:
            raise Refusal("InvalidSpec", where, "fio cannot read this line: save the file as UTF-8 with LF or CRLF")
        if match := re.fullmatch(r"include\s+(.+)", line):
            if len(included) == _MOST_INCLUDES:
                raise Refusal(
                    "InvalidSpec", where, f"over {_MOST_INCLUDES} files are included: does one include itself?"
                )
            name = match[1].removeprefix("./")
            if "/" in name or (inner := read_beside(name)) is None:
                problem = "only a file in the job file's own folder is included: put it there, and give its bare name"
                raise Refusal("InvalidSpec", where, problem)
            included.append(name)
            for at, each in _lines(inner, plain(name), read_beside, included):
                if each.startswith("["):
                    raise Refusal("InvalidSpec", at, "fio allows no section in an included file")
                yield at, each
        elif line:
            yield where, line


def _sections(lines: Iterator[tuple[str, str]]) -> list[FioSection]:
    sections: list[FioSection] = []
    for where, line in lines:
        if line.startswith("["):
            if not re.fullmatch(r"\[.+\]", line):
                raise Refusal("InvalidSpec", where, "a section's name stands alone in brackets, as in [reads]")
            sections.append(FioSection(line[1:-1], where, {}))
            continue
        if not sections:
            problem = "a job file starts with a section, such as [global], and only comments may come before it"
            raise Refusal("InvalidSpec", where, problem)
        written, equals, value = (part.strip(" \t") for part in line.partition("="))
        name, options = _ALIASES.get(written) or plain(written), sections[-1].options
        options.pop(name, None)
        options[name] = FioOption(name, value if equals else None, where)
    return sections


def _over(defaults: dict[str, FioOption], own: dict[str, FioOption]) -> dict[str, FioOption]:
    """fio reads a section's sizes by the kb_base that holds there, wherever in the section it stands."""
    base = own.get("kb_base") or defaults.get("kb_base")
    if base and base.value not in ("1000", "1024"):
        raise base.refuse("must be 1000 or 1024")
    kb_base = int(base.value) if base and base.value else 1024
    inherited = {name: option for name, option in defaults.items() if name not in own and name != "name"}
    return inherited | {name: replace(option, kb_base=kb_base) for name, option in own.items()}


def read_jobs(text: str, source: str, read_beside: ReadBeside) -> tuple[list[FioSection], list[FioSection]]:
    """The jobs, each with the options of the global sections above it, and the global sections that no job follows."""
    defaults: dict[str, FioOption] = {}
    jobs: list[FioSection] = []
    unused: list[FioSection] = []
    for section in _sections(_lines(text, source, read_beside, [])):
        if section.is_global:
            defaults = _over(defaults, section.options)
            unused.append(section)
        elif len(jobs) == _MOST_JOBS:
            raise section.refuse(f"fio takes at most {_MOST_JOBS} jobs")
        else:
            jobs.append(replace(section, options=_over(defaults, section.options)))
            unused.clear()
    if not jobs:
        raise Refusal("InvalidSpec", source, "there is no job in it: add a section other than [global]")
    return jobs, unused
