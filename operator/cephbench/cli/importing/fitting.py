"""Gives imported specs their media, so that the operator's own resolver accepts them on nodes that have the room."""

import contextlib
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

from cephbench.api.base import Json
from cephbench.api.refusal import Refusal, parse
from cephbench.api.spec.benchmark import BenchmarkSpec
from cephbench.api.spec.media import SCRATCH_ANNOTATION
from cephbench.api.units import GIB, MIB, PIB, parse_size, size_text
from cephbench.plan.facts import Facts, Node, StorageClass
from cephbench.plan.media.layout import least_of_devices
from cephbench.plan.memory import SMALL_OSD, budget
from cephbench.plan.options.allowed import read_options
from cephbench.plan.placement import DEFAULT_NODES
from cephbench.plan.points import expand, least_data
from cephbench.plan.run import Owner, RunPlan
from cephbench.plan.settings import Settings
from cephbench.protocol.measurement import Point
from cephbench.provisioners.resolve import resolve

_OWNER = Owner(namespace="default", name="imported", uid="00000000-0000-0000-0000-000000000000")
_MOST_MONS = 5
_SMALL_IMAGE = 32 * MIB
_DISKS = "Import with --devices CLASS to measure disks"
# The refusals that a smaller cluster or less data may cure.
_OF_SIZE = ("NotEnoughMemory", "DataSetTooLarge")


@dataclass(frozen=True)
class ImportTarget:
    """Where the manifests are to run. With none of the last three, that is a new cluster in RAM."""

    settings: Settings
    # The CRUSH class for the nodes' scratch devices.
    devices: str | None = None
    storage_class: str | None = None
    existing_name: str | None = None


@dataclass(frozen=True)
class FittedSpecs:
    specs: list[Json]
    cautions: list[str]


def points_of(spec: Json, target: ImportTarget) -> list[Point]:
    """Checks the workloads as the operator will. A refusal's problem names its field."""
    try:
        parsed = parse(BenchmarkSpec, spec, new=True)
        return expand(parsed, spec["clients"]["nodes"], read_options(parsed.cluster, target.settings.policy))
    except Refusal as refusal:
        field = re.sub(r"^spec\.workloads\[\d+\]\.|\[\d+\]", "", refusal.field)
        raise Refusal(refusal.reason, field, f"it cannot be imported as {field}: {refusal.problem}") from None


def fitted(specs: list[Json], target: ImportTarget) -> FittedSpecs:
    """The specs have one cluster in common, and keep that, so that their rows can be compared."""
    if target.existing_name:
        unlisted = target.existing_name not in target.settings.policy.existing_clusters
        return FittedSpecs(specs, [f"the admin must list {target.existing_name} in policy.existingClusters"] * unlisted)
    if target.storage_class:
        return _with_needs(specs, [], target)
    if target.devices:
        listed = f"the OSDs take, and erase, devices that the nodes list in their annotation {SCRATCH_ANNOTATION}"
        return _with_needs([_with_osds(spec, devices={target.devices: {}}) for spec in specs], [listed], target)
    in_ram = f"the OSDs are in RAM, so the figures are those of Ceph's software. {_DISKS}"
    lean = [_with_less_data(spec, target) for spec in specs]
    no_data = ["RAM cannot hold the data, so dataSet is cut down or left to the run"] * (lean != specs)
    for shape in _shapes(specs[0], target):
        for candidates, cautions in ((specs, []), (lean, no_data))[: 1 + len(no_data)]:
            try:
                smaller = _in_ram([_scaled(spec, shape) for spec in candidates], target)
                _plans(smaller, target, privileged=True)
            except Refusal as refusal:
                if refusal.reason not in _OF_SIZE and shape == _shape(specs[0]):
                    raise
            else:
                return _with_needs(smaller, [in_ram, *cautions, *_said_of_scaling(specs[0], shape, target)], target)
    return _with_needs(_in_ram(lean, target), [in_ram, *no_data], target)


def _shape(spec: Json) -> tuple[int, int]:
    osds = spec.get("cluster", {}).get("osds", {})
    return osds.get("nodes", DEFAULT_NODES), osds.get("perNode", 1)


def _shapes(spec: Json, target: ImportTarget) -> Iterator[tuple[int, int]]:
    """Nodes and OSDs on each: as written, and then on as many of the nodes as can be, with as few OSDs as will do."""
    yield (own := _shape(spec))
    if "pools" not in spec:
        return
    most = target.settings.policy.max_memory // (GIB + SMALL_OSD)
    for nodes in range(min(own[0], most), 0, -1):
        yield from ((nodes, each) for each in range(1, min(own[1], most // nodes) + 1) if (nodes, each) != own)


def _said_of_scaling(spec: Json, shape: tuple[int, int], target: ImportTarget) -> list[str]:
    if shape == (own := _shape(spec)):
        return []
    return [
        f"{math.prod(own)} OSDs in RAM would pass policy.maxMemory, {size_text(target.settings.policy.max_memory)}, so"
        f" the cluster is scaled down to nodes: {shape[0]} and perNode: {shape[1]}, and its PGs follow from that."
        " With --devices it keeps its size"
    ]


def _with_osds(spec: Json, **fields: object) -> Json:
    cluster = spec.get("cluster", {})
    return {"cluster": None} | spec | {"cluster": cluster | {"osds": cluster.get("osds", {}) | fields}}


def _without(fields: Json, name: str) -> Json:
    return {key: value for key, value in fields.items() if key != name}


def _scaled(spec: Json, shape: tuple[int, int]) -> Json:
    if shape == _shape(spec):
        return spec
    pools = [_without(pool, "pgs") for pool in spec["pools"]]
    return _with_osds(spec, nodes=shape[0], perNode=shape[1]) | {"pools": pools}


def _with_less_data(spec: Json, target: ImportTarget) -> Json:
    points, workloads = points_of(spec, target), []
    for workload in spec["workloads"]:
        lean = _without(workload, "dataSet")
        if "cephfs" in workload:
            lean["cephfs"] = _without(workload["cephfs"], "fileSize")
        # A depth that leaves images idle needs a stated size.
        if (images := workload.get("rbd", {}).get("images", 1)) > min(workload["concurrency"]):
            least = max(least_data(point) for point in points if point.key.workload == workload["name"])
            small = max(least, images * _SMALL_IMAGE)
            lean = workload | {"dataSet": size_text(min(small, parse_size(workload["dataSet"])))}
        workloads.append(lean)
    return spec | {"workloads": workloads}


def _in_ram(specs: list[Json], target: ImportTarget) -> list[Json]:
    """With RAM disks that the data fills by half, after what an empty OSD takes. The default ones may do."""
    raw = 0.0
    for spec in specs:
        overheads = {pool["name"]: overhead(pool) for pool in spec.get("pools", ())}
        for point in points_of(spec, target):
            data = (point.data_set_bytes or least_data(point)) * point.key.clients
            raw = max(raw, data * overheads.get(point.key.pool, DEFAULT_NODES))
    each = min(math.ceil((2 * raw / math.prod(_shape(specs[0])) + 512 * MIB) / GIB) * GIB, PIB)
    with contextlib.suppress(Refusal):
        if each == GIB or all(plan.layout.osds[0].size >= each for plan in _plans(specs, target, privileged=True)):
            return specs
    return [_with_osds(spec, memory={"size": size_text(each)}) for spec in specs]


def width(pool: Json) -> int:
    code = pool.get("erasureCoded")
    return int(code["k"] + code["m"] if code else pool["replicated"]["size"])


def overhead(pool: Json) -> float:
    return width(pool) / int(pool.get("erasureCoded", {}).get("k", 1))


def _plans(specs: list[Json], target: ImportTarget, **opened: object) -> list[RunPlan]:
    """On nodes that lack nothing, under the policy with the `opened` settings changed."""
    hosts, per_node = _shape(specs[0])
    devices = [f"/dev/disk/by-id/{number}" for number in range(per_node)]
    node = Node(name="", hostname="", host="", address="10.0.0.1", memory=PIB, cores=64, scratch_devices=devices)
    names = (f"node-{number}" for number in range(max(hosts, _MOST_MONS) + specs[0]["clients"]["nodes"]))
    facts = Facts(
        nodes=[node.replace(name=name, hostname=name, host=name) for name in names],
        storage_classes={target.storage_class: StorageClass()} if target.storage_class else {},
    )
    settings = target.settings.replace(policy=target.settings.policy.replace(node_selector={}, **opened))
    return [resolve(_OWNER, parse(BenchmarkSpec, spec, new=True), facts, settings) for spec in specs]


def _with_needs(specs: list[Json], cautions: list[str], target: ImportTarget) -> FittedSpecs:
    """Adds what the admin has to allow, since no change to the specs could do without it."""
    policy, needs = target.settings.policy, []
    opened: Json = {"privileged": True, "max_memory": PIB}
    if target.storage_class:
        opened["storage_classes"] = [target.storage_class]
        if target.storage_class not in policy.storage_classes:
            needs.append(f"policy.storageClasses: [{target.storage_class}]")
    try:
        plans = _plans(specs, target, **opened)
    except Refusal as refusal:
        if refusal.reason != "NotAllowed":
            raise
        cautions = [*cautions, f"`plan` will refuse this at {refusal}"]
    else:
        if not _passes(specs, target, **opened | {"privileged": policy.privileged}):
            needs.append("policy.privileged: true")
        if not _passes(specs, target, **opened | {"max_memory": policy.max_memory}):
            needs.append(f"policy.maxMemory: {math.ceil(max(_memory(plan) for plan in plans) / GIB)}Gi")
    asked = [f"`plan` accepts this once the admin has set {' and '.join(needs)} in the chart's values"]
    return FittedSpecs(specs, cautions + asked * bool(needs))


def _memory(plan: RunPlan) -> int:
    return plan.memory_bytes or budget(
        plan.replace(layout=least_of_devices(plan.spec.cluster, plan.placement.osd)), PIB
    )


def _passes(specs: list[Json], target: ImportTarget, **opened: object) -> bool:
    with contextlib.suppress(Refusal):
        return bool(_plans(specs, target, **opened))
    return False
