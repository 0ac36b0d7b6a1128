"""Data goes to stdout and all else to stderr. Files come and go here too."""

import json
import re
import sys
from collections.abc import Sequence
from pathlib import Path

import yaml

from cephbench.api.base import Json
from cephbench.cli.errors import BadInput

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def printable(text: str) -> str:
    """Text from a manifest or a cluster must not steer the terminal."""
    return _CONTROL.sub("?", text)


def say(*lines: str) -> None:
    print(printable("\n".join(lines)), flush=True)


def note(line: str) -> None:
    print(printable(line), file=sys.stderr, flush=True)


class _Dumper(yaml.SafeDumper):
    """Also quotes what kubectl, unlike PyYAML, would not read as text."""

    def ignore_aliases(self, data: object) -> bool:
        return True


_Dumper.add_implicit_resolver("!quoted", re.compile(r"([yYnN]|[-+]?[0-9._]+([eE][-+]?[0-9]+)?|0[oOXB].*)$"), None)


def as_yaml(documents: Sequence[object]) -> str:
    return yaml.dump_all(documents, Dumper=_Dumper, sort_keys=False, default_flow_style=None, width=120)


def serialized(value: Json | list[Json], form: str) -> str:
    return as_yaml([value]) if form == "yaml" else json.dumps(value, indent=2) + "\n"


def name_of(file: str) -> str:
    return "stdin" if file == "-" else file


def read_file(file: str, most: int) -> bytes:
    """One byte past the limit at most, so that its reader can refuse it at once."""
    try:
        if file == "-":
            return sys.stdin.buffer.read(most + 1)
        with Path(file).open("rb") as stream:
            return stream.read(most + 1)
    except OSError as error:
        raise BadInput(f"{file}: {error.strerror}") from None


def write_file(file: str, data: bytes) -> None:
    if file == "-":
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
        return
    try:
        Path(file).write_bytes(data)
    except OSError as error:
        raise BadInput(f"{file}: {error.strerror}") from None
    note(f"Wrote {file}")
