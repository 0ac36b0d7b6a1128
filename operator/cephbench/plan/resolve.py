"""Resolves a spec into a plan, or raises the Refusal that says why it cannot work."""

import contextlib
from collections.abc import Mapping, Set

from cephbench.api.refusal import Refusal, listing
from cephbench.api.spec.benchmark import BenchmarkSpec
from cephbench.api.units import GIB, KIB
from cephbench.plan import baseline, memory, placement, points, pools
from cephbench.plan.checks import faults, limits, permissions
from cephbench.plan.checks.existing import check_limits
from cephbench.plan.checks.rook_limits import SMALLEST_ROOK_OSD, check_rook
from cephbench.plan.checks.rules import check_rules
from cephbench.plan.client_processes import spread_clients
from cephbench.plan.facts import Facts
from cephbench.plan.features import rdma
from cephbench.plan.features.needs import needs_of
from cephbench.plan.features.profiles import check_profiles
from cephbench.plan.features.tuning import check_tuning
from cephbench.plan.media import devices, layout, other_clusters
from cephbench.plan.media.file_systems import check_mount_options
from cephbench.plan.options.allowed import is_small, read_options, with_wal_limit
from cephbench.plan.options.effects import check_effects
from cephbench.plan.record_budget import record_budget
from cephbench.plan.run import Owner, RunPlan
from cephbench.plan.settings import Policy, Settings
from cephbench.protocol.node.media import Device, Medium

DEFAULT_OSD_SIZE = GIB
LARGEST_DEFAULT_OSD_SIZE = 8 * GIB


def resolve(owner: Owner, spec: BenchmarkSpec, facts: Facts, settings: Settings) -> RunPlan:
    cluster, policy = spec.cluster, settings.policy
    limits.check_spec(spec.model_dump(mode="json", exclude_unset=True))
    check_tuning(spec, policy)
    permissions.check_policy(spec, policy)
    existing = cluster.existing and permissions.allowed_existing(cluster.existing.name, owner.namespace, policy)
    image = None if existing else permissions.allowed_image(cluster, settings)
    options = read_options(cluster, policy)
    release = permissions.ceph_release(image or "")
    check_effects(spec, options, release)
    permissions.check_rdma(cluster, policy)
    rdma.check_spec(spec, options)
    pools.check_codes(spec, release)
    _check_names(spec, facts)
    _check_use(spec)
    placed = placement.place(spec, facts.nodes, policy)
    limits.check_placement(placed)
    for index, pool in enumerate(spec.pools or () if spec.workloads and not existing else ()):
        pools.check_hosts(pool, len(placed.osd), f"spec.pools[{index}]")
    used = {name for names in placed.by_role.values() for name in names}
    plan = RunPlan(
        owner=owner,
        spec=spec,
        runtime=settings.runtime,
        provisioner="existing" if existing else "direct",
        reason="the spec asks for it",
        image=image,
        rook=facts.rook,
        existing=existing,
        nodes=sorted((n.replace(labels={}, taints=[]) for n in facts.nodes if n.name in used), key=lambda n: n.name),
        placement=placed,
        options=options,
        points=points.expand(spec, len(placed.client), options),
        osd_memory_target=None if existing or not spec.workloads else memory.osd_memory_target(cluster, options),
        needs=needs_of(spec),
    )
    check_rules(plan)
    check_profiles(spec, plan.points, policy)
    permissions.check_inspection(plan.needs, policy)
    if plan.old_kernels and not policy.privileged:
        problem = (
            f"before Linux 6.6, as on {listing(plan.old_kernels)}, an OSD in RAM needs a loop device: have the admin"
            " set policy.privileged in the chart, or select newer nodes"
        )
        raise Refusal("NotAllowed", "spec.cluster.osds.memory", problem)
    if existing:
        on_existing = plan.replace(
            pools=pools.plan_existing_pools(spec), metadata_pools=pools.plan_metadata_pools(spec, None)
        )
        check_limits(on_existing, existing)
        return _budgeted(on_existing, policy)
    baseline.check(spec, placed)
    check_mount_options(cluster)
    devices.check_one_brd_each(cluster.osd_spec, [plan.node(name) for name in placed.osd])
    if not spec.workloads:
        return _fitted(plan.replace(reason="a baseline alone builds no cluster"), policy, None, frozenset())
    return _choose_provisioner(plan, policy, None, frozenset())


def with_inspection(plan: RunPlan, policy: Policy, found: Mapping[str, list[Device]], claimed: Set[str]) -> RunPlan:
    """Completes a plan that borrows devices or volumes. What they turn out to be may yet rule Rook out."""
    found = {node: other_clusters.refuse_claimed(plan.node(node), seen) for node, seen in found.items()}
    if plan.provisioner == "direct":
        return _fitted(plan, policy, found, claimed)
    return _choose_provisioner(plan, policy, found, claimed)


def _check_names(spec: BenchmarkSpec, facts: Facts) -> None:
    osds = spec.cluster.osd_spec
    if osds.volumes and osds.volumes.storage_class_name not in facts.storage_classes:
        problem = f"there is no such storage class: use one of {listing(facts.storage_classes)}"
        raise Refusal("InvalidSpec", "spec.cluster.osds.volumes.storageClassName", problem)
    if layout.METADATA in (osds.devices or {}):
        problem = "this name is kept for spec.cluster.osds.metadata: call the class something else"
        raise Refusal("InvalidSpec", f"spec.cluster.osds.devices.{layout.METADATA}", problem)


def _check_use(spec: BenchmarkSpec) -> None:
    for_a_cluster = {
        "cluster.provisioner": spec.cluster.provisioner == "rook",
        "pools": spec.pools,
        "compare": spec.compare,
        "keepCluster": spec.keep_cluster.when != "Never",
    }
    if not spec.workloads and (field := next((name for name, given in for_a_cluster.items() if given), None)):
        raise Refusal(
            "InvalidSpec", f"spec.{field}", "a baseline alone builds no cluster: remove it, or add a workload"
        )
    if spec.cluster.existing and spec.baseline:
        problem = (
            "an existing cluster's disks are never written raw, and its nodes are not known here: remove it, or let"
            " the benchmark build a cluster"
        )
        raise Refusal("InvalidSpec", "spec.baseline", problem)


def _choose_provisioner(
    plan: RunPlan, policy: Policy, found: Mapping[str, list[Device]] | None, claimed: Set[str]
) -> RunPlan:
    asked = plan.spec.cluster.provisioner
    if asked == "direct":
        return _fitted(plan, policy, found, claimed)
    try:
        on_rook = plan.replace(provisioner="rook", osd_memory_target=memory.target_on_rook(plan))
        # Before sizing as well: there is no point in hearing that Rook's disks do not fit if there is no Rook.
        check_rook(on_rook, policy)
        on_rook = _fitted(on_rook, policy, found, claimed)
        check_rook(on_rook, policy)
    except Refusal as refusal:
        if asked == "auto":
            reason = refusal.problem if refusal.reason == "RookUnable" else f"on Rook, {refusal.problem}"
            return _fitted(plan.replace(provisioner="direct", reason=reason), policy, found, claimed)
        if refusal.reason == "RookUnable":
            raise Refusal(
                "RookUnable", refusal.field, f"{refusal.problem}: change that, or use provisioner direct"
            ) from None
        raise
    return on_rook.replace(reason="Rook is installed and can do what is asked") if asked == "auto" else on_rook


def _default_osd_sizes(plan: RunPlan) -> range:
    """Best first. `rados bench` stops at the end of its data, so with large objects it gets the RAM that there is."""
    smallest = SMALLEST_ROOK_OSD if plan.provisioner == "rook" else DEFAULT_OSD_SIZE
    keys = (point.key for point in plan.points if point.key.engine == "radosBench")
    hungry = any(key.operation != "randRead" and key.object_size_bytes > 16 * KIB for key in keys)
    return range(LARGEST_DEFAULT_OSD_SIZE if hungry else smallest, smallest - 1, -GIB)


def _fitted(plan: RunPlan, policy: Policy, found: Mapping[str, list[Device]] | None, claimed: Set[str]) -> RunPlan:
    *larger, smallest = _default_osd_sizes(plan)
    for size in larger:
        with contextlib.suppress(Refusal):
            return _sized(plan, policy, size, found, claimed)
    return _sized(plan, policy, smallest, found, claimed)


def _sized(
    plan: RunPlan, policy: Policy, default_size: int, found: Mapping[str, list[Device]] | None, claimed: Set[str]
) -> RunPlan:
    cluster, nodes = plan.spec.cluster, plan.placement.osd
    osds = cluster.osd_spec
    media: list[Medium] = []
    if not osds.devices:
        media = layout.ordered_media(osds, nodes, default_size, plan.owner.run_id)
    if found is not None:
        media = devices.identify_volumes(media, found, osds.partitioned)
        media += devices.choose_devices(osds, nodes, found, claimed)
    elif osds.devices:
        _budgeted(plan.replace(layout=layout.least_of_devices(cluster, nodes)), policy)
        return plan.replace(record_budget=record_budget(plan, policy.max_record_size_per_run))
    elif osds.metadata:
        # Until its devices are known, check all else as if the data media held nothing but data.
        cluster = cluster.replace(osds=osds.replace(metadata=None), object_store=None)
    laid_out = layout.lay_out(cluster, media)
    other_clusters.check_media(plan.replace(layout=laid_out))
    if plan.points:
        sized = pools.plan_pools(plan.spec.replace(cluster=cluster), laid_out, plan.points)
        faults.check_faults(plan.spec, laid_out, sized)
        plan = plan.replace(pools=sized, metadata_pools=pools.plan_metadata_pools(plan.spec, laid_out))
    options = with_wal_limit(plan.options) if is_small(osd.size for osd in laid_out.osds) else plan.options
    return _budgeted(plan.replace(layout=laid_out, options=options), policy)


def _budgeted(plan: RunPlan, policy: Policy) -> RunPlan:
    placement.check_requests(plan.spec, plan.placement, plan.layout.osds_on, plan.nodes)
    rdma.check_fit(plan)
    plan = spread_clients(plan, policy.max_memory)
    plan = plan.replace(record_budget=record_budget(plan, policy.max_record_size_per_run))
    return limits.checked(plan.replace(memory_bytes=memory.budget(plan, policy.max_memory)))
