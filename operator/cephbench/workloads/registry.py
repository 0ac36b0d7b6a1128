"""The kinds of workload, by their engines' names."""

from collections.abc import Iterable, Iterator

from cephbench.api.operations import EngineName
from cephbench.api.spec.benchmark import BenchmarkSpec
from cephbench.api.spec.media import OWN_CLASS
from cephbench.api.spec.workloads import Workload
from cephbench.api.status.benchmark import Role
from cephbench.api.status.results import PointKey
from cephbench.protocol.measurement import Point
from cephbench.protocol.node.needs import Need
from cephbench.protocol.volumes import VolumeClaim
from cephbench.workloads import cephfs, omap, pvc, rados, rbd, s3
from cephbench.workloads.base import WorkloadKind

KINDS: dict[EngineName, WorkloadKind] = {
    "native": rados.NATIVE,
    "radosBench": rados.RADOS_BENCH,
    "rbd": rbd.RBD,
    "cephfs": cephfs.CEPHFS,
    "s3": s3.S3,
    "omap": omap.OMAP,
    "pvc": pvc.PVC,
}
EXTRA_AGENTS = {extra.role: extra for kind in KINDS.values() if (extra := kind.extra_agents)}
GATEWAY_ROLES: tuple[Role, ...] = ("rgw", *EXTRA_AGENTS)


def kinds_in(spec: BenchmarkSpec) -> Iterator[tuple[str, Workload, WorkloadKind]]:
    """Each workload, with its path and its kind."""
    for index, workload in enumerate(spec.workloads):
        yield f"spec.workloads[{index}]", workload, KINDS[workload.engine]


def has_stored_ratio(key: PointKey) -> bool:
    """Whether the point moves data of which Ceph counts the room for each pool."""
    return key.op_bytes > 0 and not key.on_volumes and not KINDS[key.engine].in_database


def claims_of(points: Iterable[Point]) -> dict[VolumeClaim, int]:
    """The volumes that these points load, each with the most clients that use it."""
    found: dict[VolumeClaim, int] = {}
    for point in points:
        if claim := KINDS[point.key.engine].claim(point):
            found[claim] = max(found.get(claim, 0), point.key.clients)
    return found


def bytes_in_own_class(points: Iterable[Point]) -> int:
    """What the volumes of the run's own storage class take of the pool under test, without its copies."""
    own = {claim: clients for claim, clients in claims_of(points).items() if claim.storage_class == OWN_CLASS}
    return sum(claim.stored_bytes(clients) for claim, clients in own.items())


def workload_needs(spec: BenchmarkSpec) -> list[Need]:
    return [need for path, workload, kind in kinds_in(spec) for need in kind.needs(workload, path)]


def kernel_needs(spec: BenchmarkSpec) -> list[Need]:
    """The needs of the workloads that use one of the kernel's Ceph clients, which alone need a module."""
    return [need for need in workload_needs(spec) if need.kind in ("fileSystem", "loadedModule")]
