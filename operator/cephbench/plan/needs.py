"""What a spec needs of its nodes, and the refusal when one of them lacks it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping

from cephbench.api.benchmark import BenchmarkSpec
from cephbench.api.refusal import Refusal, listing
from cephbench.protocol.needs import Lack, Need

_OSDS = "spec.cluster.osds"


def _of_media(spec: BenchmarkSpec) -> Iterator[Need]:
    if spec.cluster.osd_spec.kind == "zram":
        field, mend = f"{_OSDS}.memory.driver", "load it there, or use driver tmpfs"
        yield Need(field=field, roles=["osd"], kind="loadedModule", name="zram", mend=mend)


# Each of these features needs policy.privileged, and so does the inspection.
_FEATURES: list[Callable[[BenchmarkSpec], Iterable[Need]]] = [
    _of_media,
]


def needs_of(spec: BenchmarkSpec) -> list[Need]:
    return [need for feature in _FEATURES for need in feature(spec)]


def check_met(lacks: Mapping[str, list[Lack]]) -> None:
    """By node. Nodes that lack the same are named together."""
    nodes: defaultdict[tuple[str, str, str], list[str]] = defaultdict(list)
    for node, own in lacks.items():
        for field, what, mend in dict.fromkeys((lack.need.field, lack.what, lack.need.mend) for lack in own):
            nodes[field, what, mend].append(node)
    if not nodes:
        return
    first = next(iter(nodes))[0]
    problems = (
        f"{'' if field == first else f'For {field}, '}{listing(names)} lack{'s' * (len(names) == 1)} {what}: {mend}"
        for (field, what, mend), names in nodes.items()
    )
    raise Refusal("NodeUnable", first, listing(problems, 6, ". "))
