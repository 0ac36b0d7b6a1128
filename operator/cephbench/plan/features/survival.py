"""What a planned layout survives, if the worst hosts or racks fail and CRUSH has placed the data as badly as it may."""

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import accumulate

from cephbench.api.base import Model
from cephbench.plan.media.layout import least_of_devices
from cephbench.plan.pools import plan_metadata_pools, unsized_pools, with_racks
from cephbench.plan.run import RunPlan
from cephbench.protocol.measurement import PoolPlan


class Tolerance(Model):
    hosts: int
    # None where the spec names no racks.
    racks: int | None = None


class PoolSurvival(Model):
    pool: str
    keeps_data: Tolerance
    keeps_serving: Tolerance


class Survival(Model):
    pools: list[PoolSurvival]
    # The pools that CephFS, RGW and RBD on an erasure code have beside those.
    metadata_pools: PoolSurvival | None = None
    keeps_quorum: Tolerance


def survival(plan: RunPlan) -> Survival | None:
    """None for a run that builds no cluster."""
    if not (plan.spec.builds_cluster and plan.points):
        return None
    pools, metadata, racks = plan.pools, plan.metadata_pools, plan.placement.racks
    if not plan.layout.osds:
        least = with_racks(least_of_devices(plan.spec.cluster, plan.placement.osd), racks)
        pools = unsized_pools(plan.spec, least)
        metadata = plan_metadata_pools(plan.spec, least, sized=False)
    mons = Counter(plan.placement.mon)
    return Survival(
        pools=[_of_pool(plan, pool) for pool in pools],
        metadata_pools=metadata and _of_pool(plan, metadata),
        keeps_quorum=_losses(mons, racks, (mons.total() - 1) // 2),
    )


def _of_pool(plan: RunPlan, pool: PoolPlan) -> PoolSurvival:
    # Until the devices are known, any host may turn out to have enough of them for a whole object.
    osds = Counter(osd.node for osd in plan.layout.osds_in(pool.device_class))
    osds = osds or Counter(dict.fromkeys(plan.placement.osd, pool.size))
    most = osds if pool.failure_domain == "osd" else dict.fromkeys(osds, pool.chunks_per_host)
    racks, apart = plan.placement.racks, pool.failure_domain == "rack"
    spare = pool.size - (pool.erasure_code.k if pool.erasure_code else 1)
    return PoolSurvival(
        pool=pool.name,
        keeps_data=_losses(most, racks, spare, apart=apart),
        keeps_serving=_losses(most, racks, pool.may_be_down, apart=apart),
    )


def _losses(on_host: Mapping[str, int], racks: Mapping[str, str], spare: int, *, apart: bool = False) -> Tolerance:
    """`on_host` is the most parts that each host can hold. Parts that are `apart` never share a rack."""
    in_rack = Counter[str | None]()
    for host, parts in on_host.items():
        # Hosts without the label might all be in one rack.
        in_rack[racks.get(host)] += parts
    by_rack = [1] * len(in_rack) if apart else in_rack.values()
    return Tolerance(hosts=_most_lost(on_host.values(), spare), racks=_most_lost(by_rack, spare) if racks else None)


def _most_lost(parts: Iterable[int], spare: int) -> int:
    return sum(lost <= spare for lost in accumulate(sorted(parts, reverse=True)))
