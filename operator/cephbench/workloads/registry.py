"""The kinds of workload, by their engines' names."""

from collections.abc import Iterator

from cephbench.api.operations import EngineName
from cephbench.api.spec.benchmark import BenchmarkSpec
from cephbench.api.spec.workloads import Workload
from cephbench.api.status.benchmark import Role
from cephbench.protocol.node.needs import Need
from cephbench.workloads import cephfs, omap, rados, rbd, s3
from cephbench.workloads.base import WorkloadKind

KINDS: dict[EngineName, WorkloadKind] = {
    "native": rados.NATIVE,
    "radosBench": rados.RADOS_BENCH,
    "rbd": rbd.RBD,
    "cephfs": cephfs.CEPHFS,
    "s3": s3.S3,
    "omap": omap.OMAP,
}
EXTRA_AGENTS = {extra.role: extra for kind in KINDS.values() if (extra := kind.extra_agents)}
GATEWAY_ROLES: tuple[Role, ...] = ("rgw", *EXTRA_AGENTS)


def kinds_in(spec: BenchmarkSpec) -> Iterator[tuple[str, Workload, WorkloadKind]]:
    """Each workload, with its path and its kind."""
    for index, workload in enumerate(spec.workloads):
        yield f"spec.workloads[{index}]", workload, KINDS[workload.engine]


def workload_needs(spec: BenchmarkSpec) -> list[Need]:
    return [need for path, workload, kind in kinds_in(spec) for need in kind.needs(workload, path)]


def kernel_needs(spec: BenchmarkSpec) -> list[Need]:
    """The needs of the workloads that mount with the kernel's Ceph client."""
    return [need for need in workload_needs(spec) if (need.kind, need.name) == ("fileSystem", "ceph")]
