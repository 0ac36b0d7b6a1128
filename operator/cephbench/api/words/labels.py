"""Labels that name only what differs: `shards=8` for a campaign's cell, and `randWrite 4Ki` for a point."""

import itertools
import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping

from cephbench.api.axes import AXES, DETAILS
from cephbench.api.base import Json, digest, grouped
from cephbench.api.spec.campaign import CampaignSpec
from cephbench.api.status.results import PointKey
from cephbench.api.status.verdicts import Comparison
from cephbench.api.units import format_size

# The first words of Ceph's options, which say little, and the fields that say little without their parent.
_OPTION_PREFIX = re.compile("^((osd|bluestore|op|num)_)+")
_VAGUE = ("nodes", "count", "size", "cpu", "memory", "mode", "type", "name", "k", "m")
# No campaign that has run has more, but an export can be edited.
_MOST_CONFIGURATIONS = 1000


def value_text(value: object) -> str:
    """A value of a matrix, as status has it."""
    text = value if isinstance(value, str) else json.dumps(value, sort_keys=True, separators=(",", ":"))
    return _cut(text, 80)


def full_label(variant: str | None, cell: Mapping[str, str] | None) -> str:
    """What is stored as the name of a variant in a cell."""
    values = [f"{path}={value}" for path, value in (cell or {}).items()]
    return _cut(", ".join(filter(None, [variant, *values])) or "the template", 200)


def _cut(text: str, most: int) -> str:
    """Each comparison in status repeats these. The digest keeps two long ones apart."""
    return text if len(text) <= most else f"{text[: most - 15]}...{digest(text)}"


def short_paths(paths: Iterable[str]) -> dict[str, str]:
    """For each path of a field, its shortest ending that still says what it is and fits no other."""

    def endings(path: str) -> list[str]:
        parts = path.split(".")
        found = [".".join(parts[start:]) for start in reversed(range(len(parts)))]
        return (found[1:] or found) if parts[-1] in _VAGUE else [_OPTION_PREFIX.sub("", parts[-1]), *found]

    choices = {path: endings(path) for path in paths}
    uses = Counter(ending for own in choices.values() for ending in set(own))
    return {path: next((each for each in own if each and uses[each] == 1), path) for path, own in choices.items()}


class SideLabels:
    """The short names of a campaign's variants and cells. A path with one value is the same on all sides."""

    def __init__(self, spec: Json) -> None:
        written = CampaignSpec.tidied(spec).get("matrix") or {}
        matrix = {path: list(map(value_text, values or ())) for path, values in written.items()}
        self._constant = {(path, values[0]) for path, values in matrix.items() if len(values) == 1}
        self._short = short_paths(path for path, values in matrix.items() if len(values) > 1)
        variants = [variant["name"] for variant in spec.get("variants") or ()] or [None]
        self._stored: dict[str, str] = {}
        # The API server sorts the paths, and a local run keeps the order of its file.
        for paths in (list(matrix), sorted(matrix)):
            every = itertools.product(variants, *(matrix[path] for path in paths))
            for variant, *values in itertools.islice(every, _MOST_CONFIGURATIONS):
                cell = dict(zip(paths, values, strict=True))
                self._stored[full_label(variant, cell)] = self.of(variant, cell)

    @property
    def paths(self) -> dict[str, str]:
        """What each short name stands for."""
        return {short: path for path, short in self._short.items() if short != path}

    def of(self, variant: str | None, cell: Mapping[str, str] | None) -> str:
        differing = sorted(each for each in (cell or {}).items() if each not in self._constant)
        values = (f"{self._short.get(path, path)}={value}" for path, value in differing)
        return ", ".join(filter(None, [variant, *values]))

    def stored(self, label: str) -> str:
        """The short form of a stored label. One from a round of another spec stays as it is."""
        return self._stored.get(label) or label

    def shortened(self, text: str) -> str:
        """The text with the short form of each stored label in it."""
        for label in sorted((label for label in self._stored if label in text), key=len, reverse=True):
            text = text.replace(label, self.stored(label))
        return text

    def sides(self, comparison: Comparison) -> tuple[str, str]:
        """What is judged, and what it is judged against."""
        if not comparison.axis:
            own = self.of(comparison.variant, comparison.cell) or "this round"
            return own, self.stored(comparison.reference) if comparison.reference else "earlier rounds"
        axis, points = AXES[comparison.axis], (comparison.point, comparison.reference_point)
        ours, theirs = (None if (value := getattr(p, axis.field, None)) is None else axis.text(value) for p in points)
        named = "" if comparison.axis in ("workload", "pool", "operation") else f"{comparison.axis}="
        return f"{named}{ours or 'none'}", f"{named}{theirs or comparison.reference}"


def _phrases(point: PointKey) -> dict[str, str]:
    has_layout = point.object_size_bytes and point.object_size_bytes != point.op_bytes
    found = {
        "workload": point.workload,
        "pool": point.pool,
        "operation": point.operation,
        "size": format_size(point.op_bytes) if point.op_bytes else "",
        "in flight": f"{point.clients}x{point.concurrency or 'Auto'}",
        "layout": f"objects of {format_size(point.object_size_bytes)}" if has_layout else "",
    }
    return found | {
        name: "" if (value := point.shown(axis)) is None else axis.phrase.format(axis.text(value))
        for name, axis in DETAILS.items()
    }


def point_labels(points: Iterable[PointKey]) -> dict[PointKey, str]:
    """What tells each point from the others. A workload's name stands for all that its points share."""
    phrases = {point.key: _phrases(point) for point in points}

    def varying(among: Iterable[PointKey]) -> set[str]:
        seen = {each for point in among for each in phrases[point].items()}
        return {name for name, values in Counter(name for name, _ in seen).items() if values > 1}

    overall, labels = varying(phrases) & {"workload", "pool", "operation", "size"}, {}
    for group in grouped(phrases, lambda point: point.workload).values():
        # Some details come with an operation, as a share of reads does with a mixed load.
        alike = grouped(group, lambda point: (point.operation, point.op_bytes)).values()
        named = overall.union(*map(varying, alike))
        for point in group:
            said = {name: text for name, text in phrases[point].items() if name in named}
            load = " ".join(filter(None, (said.pop(name, "") for name in ("operation", "size", "in flight"))))
            labels[point] = ", ".join(filter(None, (said.pop("workload", ""), load, *said.values())))
    return labels
