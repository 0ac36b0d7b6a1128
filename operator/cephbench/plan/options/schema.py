"""The options of some releases, as their own monitors describe them. tools/ceph_schema.py writes the files."""

import json
import re
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import NamedTuple

_FOLDER = files("cephbench.plan.options") / "schemas"


class OptionType(NamedTuple):
    # One of Ceph's types, or `level` for that of a log.
    type: str
    min: float | None = None
    max: float | None = None
    choices: Sequence[str] = ()


class OptionSchema(NamedTuple):
    version: str
    options: Mapping[str, OptionType]
    # A setting in RocksDB's option string → the form of its value.
    rocksdb: Mapping[str, str]


@cache
def schemas() -> dict[str, OptionSchema]:
    """By version, with the newest last."""
    found = {}
    for file in sorted(_FOLDER.iterdir(), key=lambda file: [int(part) for part in file.name.split(".")[:3]]):
        version, stored = file.name.removesuffix(".json"), json.loads(file.read_bytes())
        options = {name: OptionType(**entry) for name, entry in stored["options"].items()}
        found[version] = OptionSchema(version, options, stored["rocksdb"])
    return found


def schema_of(image: str | None) -> OptionSchema | None:
    """Only a tag as Ceph's own images have it counts: a point release or a patched build may have more options."""
    match = re.search(r":v([0-9]+\.[0-9]+\.[0-9]+)(?:-[0-9]{8})?(?:@.*)?$", image or "")
    return schemas().get(match[1]) if match else None


def client_schema() -> OptionSchema:
    """That of the clients' libraries, which are as new as any cluster that they drive."""
    return list(schemas().values())[-1]


def types_of(name: str) -> list[OptionType]:
    """The option in each release that is known to have it."""
    return [schema.options[name] for schema in schemas().values() if name in schema.options]


def known_names() -> set[str]:
    return {name for schema in schemas().values() for name in schema.options}
