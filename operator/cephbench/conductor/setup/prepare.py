"""Gets from a connection to a cluster that is ready for the first trial."""

from cephbench.api.refusal import listing
from cephbench.conductor.ceph import health, pool_checks
from cephbench.conductor.ceph.commands import Ceph
from cephbench.conductor.ceph.osds import Osd, await_usage, eligible, used_kb
from cephbench.conductor.ceph.pools import PoolFactory, overwritten_pools
from cephbench.conductor.cluster import PreparedCluster
from cephbench.conductor.data.sizing import room_on
from cephbench.conductor.drivers.registry import DRIVERS, create_side_pools, side_pools
from cephbench.conductor.runtime.concurrency import gather_or_cancel
from cephbench.conductor.runtime.errors import RunFailed
from cephbench.conductor.runtime.waiting import Wait
from cephbench.conductor.setup import cluster_settings, existing, readiness, verify_options
from cephbench.conductor.setup.cleanup import named_for_run
from cephbench.conductor.setup.existing import PoolTargets
from cephbench.protocol.measurement import FILL_LIMIT, ExpectedCluster, Measurement, PoolPlan
from cephbench.protocol.names import Names

# Where an admin has lowered the nearfull ratio, our limit falls with it.
_NEARFULL_SHARE = 0.75
# Long enough for placement groups that only peer.
_HEALTH_SECONDS = 30


async def prepare_cluster(ceph: Ceph, measurement: Measurement, wait: Wait) -> PreparedCluster:
    cluster, names = measurement.cluster, Names(measurement.run_id)
    if cluster:
        targets = PoolTargets(
            measurement, await _await_ours(ceph, cluster, wait), balance=cluster.balancer == "BeforeRun"
        )
    else:
        targets = await _await_theirs(ceph, measurement, wait)
    measurement, osds, root = targets.measurement, targets.osds, pool_checks.crush_root(targets.osds)
    for plan in [*measurement.pools, *side_pools(measurement)]:
        pool_checks.check(plan, osds, root)
    if taken := await named_for_run(ceph, names):
        raise RunFailed("PoolRejected", f"the cluster already has {listing(taken)}, and nothing is adopted")
    in_use = {osd.id: osd for plan in measurement.pools for osd in eligible(osds, root, plan.device_class)}

    pool_factory = PoolFactory(
        ceph, names, osds, root, targets.balance, overwritten_pools(measurement), targets.class_rules
    )
    pools = await gather_or_cancel(
        pool_factory.create(n, plan, _pgs(plan), wait) for n, plan in enumerate(measurement.pools)
    )
    await readiness.await_mgr(ceph, wait)
    by_name, side = {pool.plan.name: pool for pool in pools}, await create_side_pools(pool_factory, measurement, wait)
    engines = filter(measurement.pools_of, DRIVERS)
    drivers = {engine: DRIVERS[engine](ceph, measurement, by_name, side, in_use) for engine in engines}
    for driver in drivers.values():
        await driver.set_up(wait)
    if cluster:
        # Rook switches the balancer on once its manager runs.
        await cluster_settings.apply(ceph, cluster, wait)
        await verify_options.check(ceph, cluster.config, osds, has_filesystem=bool(measurement.metadata_servers))
    usage = await await_usage(ceph, list(in_use), wait)
    dump = await ceph.mon("osd dump")
    limit = min(FILL_LIMIT, _NEARFULL_SHARE * dump["nearfull_ratio"]) if cluster else existing.fill_limit(dump)
    room = {osd: room_on(df["kb"] * 1024, used_kb(df) * 1024, limit) for osd, df in usage.items()}
    return PreparedCluster(
        ceph=ceph,
        ours=cluster is not None,
        pool_factory=pool_factory,
        pools=by_name,
        osds=in_use,
        fill_limit=limit,
        room=room if cluster else existing.within_max_bytes(room, in_use, measurement.limits),
        swaps_pools=cluster is not None and await _may_swap(ceph, cluster),
        side_pools=side,
        drivers=drivers,
        metadata_servers=measurement.metadata_servers,
    )


def _pgs(plan: PoolPlan) -> int:
    assert plan.pgs, "the plan gives the pool no placement groups"
    return plan.pgs


async def _await_ours(ceph: Ceph, cluster: ExpectedCluster, wait: Wait) -> dict[int, Osd]:
    await readiness.await_mons(ceph, cluster.mons, wait)
    await cluster_settings.apply(ceph, cluster, wait)
    return await readiness.await_osds(ceph, cluster, wait)


async def _await_theirs(ceph: Ceph, measurement: Measurement, wait: Wait) -> PoolTargets:
    await health.await_healthy(ceph, Wait(min(measurement.ready_timeout_seconds, _HEALTH_SECONDS), "ClusterUnhealthy"))
    await readiness.await_mgr(ceph, wait)
    return await existing.decide(ceph, measurement, wait)


async def _enabled(ceph: Ceph, option: str) -> bool:
    return set((await ceph.mon_options(option)).values()) == {"true"}


async def _may_swap(ceph: Ceph, cluster: ExpectedCluster) -> bool:
    """A running balancer would move a new pool's data during the trial, and a user's limit may refuse it."""
    limited = any("mon_max_pg_per_osd" in map(verify_options.canonical, names) for names in cluster.config.values())
    return cluster.balancer != "Always" and not limited and await _enabled(ceph, "mon_allow_pool_delete")
