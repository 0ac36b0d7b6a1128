"""What an import comes to."""

import re
from dataclasses import dataclass

from cephbench.api import API_VERSION
from cephbench.api.base import Json
from cephbench.api.spec.benchmark import KIND

MAX_WORKLOADS = 32


@dataclass(frozen=True)
class Converted:
    manifests: list[Json]
    # What was dropped or guessed, one line each.
    notes: list[str]
    # What must be known before the manifests are used. These also stand in them, as comments.
    cautions: list[str]


def as_name(text: str, otherwise: str = "cbt") -> str:
    """A name that is fit for a resource, a pool or a workload."""
    return re.sub("[^a-z0-9]+", "-", text.lower())[:40].strip("-") or otherwise


def manifests_of(name: str, specs: list[Json]) -> list[Json]:
    stem = as_name(name, "imported")
    names = [f"{stem}-{number}" for number in range(1, len(specs) + 1)] if len(specs) > 1 else [stem]
    return [
        {"apiVersion": API_VERSION, "kind": KIND, "metadata": {"name": own}, "spec": spec}
        for own, spec in zip(names, specs, strict=True)
    ]
