"""What a baseline will measure, and for how long."""

import math
from collections.abc import Sequence

from cephbench.api.baseline import LinkKind
from cephbench.api.refusal import Refusal
from cephbench.api.spec.benchmark import BenchmarkSpec
from cephbench.api.spec.media import RAM_KINDS
from cephbench.api.units import GIB, KIB, MIB
from cephbench.plan.placement import Placement
from cephbench.plan.run import RunPlan
from cephbench.protocol.baseline import MOST_AT_ONE_NODE, BaselinePlan, Disk, NodePair, PlannedOsd, Region
from cephbench.protocol.node.media import Medium, MediumPart

# A test reaches beyond a drive's own cache. RAM has none.
_TEST_BYTES, _TEST_BYTES_IN_RAM = 16 * GIB, 256 * MIB
_SECONDS_AROUND_A_TEST = 2
_SLOW_DISK_BYTES_PER_SECOND = 10 * MIB


def check(spec: BenchmarkSpec, placement: Placement) -> None:
    if not spec.baseline:
        return
    tests = spec.baseline.disks.tests if spec.baseline.disks else []
    for index, test in enumerate(tests):
        if test in tests[:index]:
            raise Refusal("InvalidSpec", f"spec.baseline.disk.tests[{index}]", "it comes twice: remove or change one")
        if test.block_size % (4 * KIB):
            problem = f"direct I/O cannot move {test.block_size} bytes: use a multiple of 4Ki"
            raise Refusal("InvalidSpec", f"spec.baseline.disk.tests[{index}].blockSize", problem)
    for index, rule in enumerate(spec.expect or ()):
        if not {"devices": spec.baseline.disks, "links": spec.baseline.links}.get(rule.of, True):
            problem = f"the baseline measures no {rule.of}: give it both disk and network, or remove the rule"
            raise Refusal("InvalidSpec", f"spec.expect[{index}].of", problem)
    if spec.baseline.network and not pairs(placement):
        problem = "all of the run is on one node, so there is no link to measure: remove it, or use more nodes"
        raise Refusal("InvalidSpec", "spec.baseline.network", problem)


def _partners(senders: Sequence[str], receivers: Sequence[str]) -> list[tuple[str, str]]:
    """Pairs that hold each node at least once, so that the time grows with the nodes and not with their square."""
    found = []
    for turn in range(max(len(senders), len(receivers)) if senders else 0):
        sender = senders[turn % len(senders)]
        others = (receivers[(turn + shift) % len(receivers)] for shift in range(min(len(receivers), 2)))
        if receiver := next((other for other in others if other != sender), None):
            found.append((sender, receiver))
    return list(dict.fromkeys(found))


def pairs(placement: Placement) -> list[NodePair]:
    outward = _partners(placement.client, placement.osd)
    kinds: dict[LinkKind, list[tuple[str, str]]] = {
        "ClientToOsd": outward,
        "OsdToClient": [(osd, client) for client, osd in outward],
        "OsdToOsd": _partners(placement.osd, placement.osd),
    }
    return [NodePair(kind=kind, sender=a, receiver=b) for kind, links in kinds.items() for a, b in links]


def _fans(placement: Placement) -> list[list[NodePair]]:
    fans = []
    for client in placement.client:
        others = [node for node in placement.osd[: MOST_AT_ONE_NODE + 1] if node != client][:MOST_AT_ONE_NODE]
        if len(others) > 1:
            fans.append([NodePair(kind="ClientToOsd", sender=client, receiver=node) for node in others])
            fans.append([NodePair(kind="OsdToClient", sender=node, receiver=client) for node in others])
    return fans


def extents(medium: Medium) -> dict[str, tuple[MediumPart, int]]:
    """Name → what it is, and its size. Partitions or LVs, if any, so that what describes them is never overwritten."""
    parts = {
        f"{medium.name}-{each.number}": (
            MediumPart(medium=medium.name, partition=each.number),
            medium.usable(each.size),
        )
        for each in medium.partitions
    }
    return parts or {medium.name: (MediumPart(medium=medium.name), medium.usable(medium.size))}


def _disk(medium: Medium) -> Disk:
    return Disk(
        node=medium.node,
        device=medium.path or medium.name,
        use=medium.use,
        extents=[Region(name=name, size=size) for name, (_, size) in extents(medium).items()],
        test_bytes=_TEST_BYTES_IN_RAM if medium.kind in RAM_KINDS else _TEST_BYTES,
    )


def baseline_plan(plan: RunPlan, ready_timeout_seconds: float = 0) -> BaselinePlan:
    spec, asked = plan.spec, plan.spec.baseline
    disk, network = (asked.disks, asked.links) if asked else (None, None)
    media = plan.layout.media if disk else []
    index = {medium.name: number for number, medium in enumerate(media)}
    journaled = spec.cluster.store == "filestore"
    links = pairs(plan.placement) if network else []
    ends = (node for pair in links for node in (pair.sender, pair.receiver))
    return BaselinePlan(
        seed=plan.seed,
        disk=disk,
        network=network,
        nodes=sorted({*(medium.node for medium in media), *ends}),
        disks=[_disk(medium) for medium in media],
        pairs=links,
        fans=_fans(plan.placement) if network else [],
        cluster_network=spec.cluster.network.cluster_cidr not in (None, spec.cluster.network.public_cidr),
        osds=[
            PlannedOsd(
                node=osd.node,
                rack=osd.rack,
                size=osd.size,
                device_class=osd.device_class,
                disk=index.get(osd.data.medium),
                journal=index.get((osd.metadata or osd.data).medium) if journaled else None,
            )
            for osd in plan.layout.osds
        ],
        clients=[node for node, _ in plan.placement.agent_slots],
        pools=plan.pools,
        points=[point.key for point in plan.points],
        ready_timeout_seconds=ready_timeout_seconds,
    )


def estimate_seconds(plan: RunPlan) -> int:
    if not plan.spec.baseline:
        return 0
    asked, seconds = baseline_plan(plan), 0.0
    if asked.disk:
        groups = {"Device": len(asked.disks), "Node": len(plan.placement.osd), "Cluster": 1}
        tests = len(asked.disk.tests) * sum(groups[scope] for scope in asked.disk.scopes)
        seconds += tests * (asked.disk.duration + _SECONDS_AROUND_A_TEST)
    if asked.network:
        tests = len(asked.pairs) + len(asked.fans) + len({pair.kind for pair in asked.pairs})
        seconds += tests * (asked.network.duration + _SECONDS_AROUND_A_TEST)
    return math.ceil(seconds)


def timeout(plan: RunPlan) -> float:
    """A backstop: each step has its own deadline."""
    disks = plan.spec.baseline and plan.spec.baseline.disks
    written = max((medium.size for medium in plan.layout.media), default=0) * max(disks.precondition, 1) if disks else 0
    return plan.spec.timeouts.provision + 3 * estimate_seconds(plan) + written / _SLOW_DISK_BYTES_PER_SECOND
