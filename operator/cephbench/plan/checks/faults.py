"""Refuses faults that no choice of OSDs could survive. The conductor chooses, and checks Ceph's own map."""

from collections import Counter

from cephbench.api.refusal import Refusal
from cephbench.api.spec.benchmark import BenchmarkSpec
from cephbench.api.spec.conditions import Fault, OsdDown
from cephbench.plan.media.layout import OsdLayout, OsdPlan
from cephbench.protocol.measurement import PoolPlan
from cephbench.workloads.registry import kinds_in


def check_faults(spec: BenchmarkSpec, layout: OsdLayout, pools: list[PoolPlan]) -> None:
    for path, workload, _ in kinds_in(spec):
        loaded = [pool for pool in pools if pool.name in (workload.pools or spec.pool_names)]
        for number, fault in enumerate(workload.faults or ()):
            for pool in loaded:
                _check(fault, pool, layout.osds_in(pool.device_class), f"{path}.faults[{number}]")


def _check(fault: Fault, pool: PoolPlan, osds: list[OsdPlan], path: str) -> None:
    if fault.slow_osd and fault.slow_osd.count > len(osds):
        problem = f"pool {pool.name} has only {len(osds)} OSDs: lower it"
        raise Refusal("InvalidSpec", f"{path}.slowOsd.count", problem)
    if not (down := fault.osd_down):
        return
    if down.count > (most := _survivable(pool, osds)):
        problem = (
            f"pool {pool.name} would stop or lose data with more than {most} of its OSDs down: lower it, or give the"
            " pool more copies or coding chunks"
        )
        raise Refusal("PoolInfeasible", f"{path}.osdDown.count", problem)
    if down.recover and not _has_spare(pool, osds, down):
        problem = (
            f"pool {pool.name} needs all the OSDs or hosts that would be left, so nothing could be rebuilt: add OSDs,"
            " or remove it"
        )
        raise Refusal("PoolInfeasible", f"{path}.osdDown.recover", problem)


def _survivable(pool: PoolPlan, osds: list[OsdPlan]) -> int:
    """How many OSDs may be down, by Ceph's default min_size, if they are gathered on the fewest hosts or racks."""
    whole = pool.may_be_down // pool.chunks_per_host if pool.failure_domain != "osd" else 0
    return max(pool.may_be_down, sum(_domain_sizes(pool, osds)[:whole]))


def _domain_sizes(pool: PoolPlan, osds: list[OsdPlan]) -> list[int]:
    """The OSDs of each host or rack, with the most first."""
    return sorted(
        Counter(osd.rack if pool.failure_domain == "rack" else osd.node for osd in osds).values(), reverse=True
    )


def _has_spare(pool: PoolPlan, osds: list[OsdPlan], down: OsdDown) -> bool:
    if pool.failure_domain == "osd":
        return len(osds) - down.count >= pool.size
    sizes = _domain_sizes(pool, osds)
    needed = -(-pool.size // pool.chunks_per_host)
    surplus = sum(size - pool.chunks_per_host for size in sizes[:needed]) + sum(sizes[needed:])
    return surplus >= down.count
