"""What a spec needs of its nodes, and the refusal when one of them lacks it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from cephbench.api.refusal import Refusal, listing
from cephbench.api.spec.benchmark import BenchmarkSpec
from cephbench.plan.features.profiles import profile_needs
from cephbench.plan.features.rdma import rdma_needs
from cephbench.plan.features.tuning import tuning_needs
from cephbench.protocol.node.needs import Lack, Need, NeedKind
from cephbench.workloads.registry import workload_needs


def _of_media(spec: BenchmarkSpec) -> Iterator[Need]:
    def need(field: str, kind: NeedKind, name: str, remedy: str) -> Need:
        return Need(field=f"spec.cluster.{field}", roles=["osd"], kind=kind, name=name, remedy=remedy)

    osds, file_system = spec.cluster.osd_spec, spec.cluster.file_system
    if osds.kind == "zram":
        yield need("osds.memory.driver", "loadedModule", "zram", "load it there, or use driver tmpfs")
    if osds.kind == "brd":
        yield need("osds.memory.driver", "freeBrd", "brd", "select other nodes, or use driver tmpfs")
        yield need("osds.memory.driver", "path", "/sys/block/*/diskseq", "use Linux 5.15 or newer, or driver tmpfs")
    if osds.on_lvm:
        yield need("osds.layout", "module", "dm_mod", "select other nodes, or use layout Partitions")
    if osds.encrypted:
        yield need("osds.encrypted", "module", "dm_crypt", "select other nodes, or do without encryption")
    if file_system and spec.workloads:
        yield need("filestore.fileSystem", "fileSystem", file_system, "select other nodes, or use another")


def needs_of(spec: BenchmarkSpec) -> list[Need]:
    """Each of these features needs policy.privileged, and so does the inspection."""
    return [*rdma_needs(spec), *_of_media(spec), *workload_needs(spec), *tuning_needs(spec), *profile_needs(spec)]


def check_met(lacks: Mapping[str, list[Lack]]) -> None:
    """Refuses the run if any node lacks something. Nodes that lack the same are named together."""
    nodes: defaultdict[tuple[str, str, str], list[str]] = defaultdict(list)
    for node, own in lacks.items():
        for field, what, remedy in dict.fromkeys((lack.need.field, lack.what, lack.need.remedy) for lack in own):
            nodes[field, what, remedy].append(node)
    if not nodes:
        return
    first = next(iter(nodes))[0]
    problems = (
        f"{'' if field == first else f'For {field}, '}{listing(names)} lack{'s' * (len(names) == 1)} {what}: {remedy}"
        for (field, what, remedy), names in nodes.items()
    )
    raise Refusal("NodeUnable", first, listing(problems, 6, ". "))
