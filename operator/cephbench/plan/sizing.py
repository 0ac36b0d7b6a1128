"""Completes a draft with what follows from the OSDs' media: their layout, the pools, and the budgets."""

import contextlib
from collections.abc import Mapping, Set
from typing import NamedTuple

from cephbench.api.refusal import Refusal
from cephbench.api.units import GIB, KIB
from cephbench.plan import memory, placement, pools
from cephbench.plan.checks import faults, limits
from cephbench.plan.client_processes import spread_clients
from cephbench.plan.features import rdma
from cephbench.plan.media import devices, layout, other_clusters
from cephbench.plan.options.allowed import is_small, with_wal_limit
from cephbench.plan.record_budget import record_budget
from cephbench.plan.run import RunPlan
from cephbench.plan.settings import Policy
from cephbench.protocol.node.media import Device, Medium
from cephbench.workloads.registry import KINDS

DEFAULT_OSD_SIZE = GIB
LARGEST_DEFAULT_OSD_SIZE = 8 * GIB


class Inspection(NamedTuple):
    """The devices that each node has reported, and the identities of those that other runs have claimed."""

    found: Mapping[str, list[Device]]
    claimed: Set[str]


def fitted(
    plan: RunPlan, policy: Policy, inspection: Inspection | None, least_osd_size: int = DEFAULT_OSD_SIZE
) -> RunPlan:
    # A load of large objects that stops at the end of its data, or sends them in parts, gets the RAM that there is.
    keys = (point.key for point in plan.points if KINDS[point.key.engine].walk == "once")
    needs_room = any(key.effect.order == "sequential" and key.object_size_bytes > 16 * KIB for key in keys)
    needs_room |= any(KINDS[point.key.engine].data_form(point).upload_part_bytes for point in plan.points)
    for size in range(LARGEST_DEFAULT_OSD_SIZE, least_osd_size, -GIB) if needs_room else ():
        with contextlib.suppress(Refusal):
            return _sized(plan, policy, size, inspection)
    return _sized(plan, policy, least_osd_size, inspection)


def _sized(plan: RunPlan, policy: Policy, default_size: int, inspection: Inspection | None) -> RunPlan:
    cluster, nodes = plan.spec.cluster, plan.placement.osd
    osds = cluster.osd_spec
    media: list[Medium] = []
    if not osds.devices:
        media = layout.ordered_media(osds, nodes, default_size, plan.owner.run_id)
    if inspection:
        media = devices.identify_volumes(media, inspection.found, osds.partitioned)
        media += devices.choose_devices(osds, nodes, inspection.found, inspection.claimed)
    elif osds.devices:
        budgeted(plan.replace(layout=layout.least_of_devices(cluster, nodes)), policy)
        return plan.replace(record_budget=record_budget(plan, policy.max_record_size_per_run))
    elif osds.metadata:
        # Until its devices are known, check all else as if the data media held nothing but data.
        cluster = cluster.replace(osds=osds.replace(metadata=None), object_store=None)
    media = [medium.replace(encrypted=plan.encrypted_by == "nodeJobs") for medium in media]
    laid_out = pools.with_racks(layout.lay_out(cluster, media), plan.placement.racks)
    other_clusters.check_media(plan.replace(layout=laid_out))
    if plan.points:
        sized = pools.plan_pools(plan.spec.replace(cluster=cluster), laid_out, plan.points)
        faults.check_faults(plan.spec, laid_out, sized)
        plan = plan.replace(pools=sized, metadata_pools=pools.plan_metadata_pools(plan.spec, laid_out))
    options = with_wal_limit(plan.options) if is_small(osd.size for osd in laid_out.osds) else plan.options
    return budgeted(plan.replace(layout=laid_out, options=options), policy)


def budgeted(plan: RunPlan, policy: Policy) -> RunPlan:
    placement.check_requests(plan.spec, plan.placement, plan.layout.osds_on, plan.nodes)
    rdma.check_fit(plan)
    plan = spread_clients(plan, policy.max_memory)
    plan = plan.replace(record_budget=record_budget(plan, policy.max_record_size_per_run))
    plan = plan.replace(memory_bytes=memory.budget(plan, policy.max_memory))
    return limits.checked(plan.replace(requests_memory=memory.leaves_room(plan)))
