"""Gets from a connection to a cluster that is ready for the first trial."""

from dataclasses import dataclass, field

from cephbench.conductor import existing, feasibility, health, layers, options, readiness, settings
from cephbench.conductor.capacity import Space, room_on
from cephbench.conductor.ceph import Ceph
from cephbench.conductor.cleanup import named_for_run
from cephbench.conductor.errors import RunFailed
from cephbench.conductor.existing import Siting
from cephbench.conductor.layers import Layers
from cephbench.conductor.pools import Pool, PoolMaker, overwritten_pools
from cephbench.conductor.publishing import now
from cephbench.conductor.tasks import each, some_of
from cephbench.conductor.topology import Osd, await_usage, eligible, used_kb
from cephbench.conductor.waiting import Wait
from cephbench.protocol.measurement import FILL_LIMIT, ExpectedCluster, Measurement, PoolPlan
from cephbench.protocol.names import Names
from cephbench.protocol.records import ReadyRecord

# Where an admin has lowered the nearfull ratio, our limit falls with it.
_NEARFULL_SHARE = 0.75
# Long enough for placement groups that only peer.
_HEALTH_SECONDS = 30


@dataclass(frozen=True)
class Site:
    ceph: Ceph
    # Whether the cluster was built for this run.
    ours: bool
    maker: PoolMaker
    # By their names in the spec.
    pools: dict[str, Pool]
    # The OSDs that can hold our data.
    osds: dict[int, Osd]
    fill_limit: float
    room: Space
    # Whether a write trial may have a pool of its own.
    swaps_pools: bool
    layers: Layers = field(default_factory=Layers)

    @property
    def has_filestore(self) -> bool:
        return any(osd.object_store == "filestore" for osd in self.osds.values())

    async def describe(self) -> ReadyRecord:
        stores = {osd.object_store for osd in self.osds.values()}
        file_systems = {osd.file_system for osd in self.osds.values()}
        versions = {osd.release for osd in self.osds.values()}
        return ReadyRecord.model_validate(
            {
                "at": now(),
                "fsid": (await self.ceph.mon("fsid"))["fsid"],
                "ceph_version": ", ".join(sorted(versions))[:200],
                "object_store": stores.pop() if stores in ({"bluestore"}, {"filestore"}) else None,
                "file_system": file_systems.pop() if len(file_systems) == 1 else None,
                "osds": sum(osd.serving for osd in self.maker.osds.values()),
                "pools": [pool.observed for pool in self.pools.values()],
            }
        )


async def establish(ceph: Ceph, measurement: Measurement, wait: Wait) -> Site:
    cluster, names = measurement.cluster, Names(measurement.run_id)
    if cluster:
        siting = Siting(measurement, await _await_ours(ceph, cluster, wait), balance=cluster.balancer == "BeforeRun")
    else:
        siting = await _await_theirs(ceph, measurement, wait)
    measurement, osds, root = siting.measurement, siting.osds, feasibility.crush_root(siting.osds)
    for plan in [*measurement.pools, *layers.side_pools(measurement).values()]:
        feasibility.check(plan, osds, root)
    if taken := await named_for_run(ceph, names):
        raise RunFailed("PoolRejected", f"the cluster already has {some_of(taken)}, and nothing is adopted")
    in_use = {osd.id: osd for plan in measurement.pools for osd in eligible(osds, root, plan.device_class)}

    maker = PoolMaker(ceph, names, osds, root, siting.balance, overwritten_pools(measurement), siting.class_rules)
    pools = await each(maker.create(n, plan, _pgs(plan), wait) for n, plan in enumerate(measurement.pools))
    await readiness.await_mgr(ceph, wait)
    above = await layers.establish(maker, measurement, pools, wait)
    if cluster:
        # Rook switches the balancer on once its manager runs.
        await settings.apply(ceph, cluster, wait)
        await options.check(ceph, cluster.config, osds, has_filesystem=bool(above.metadata_servers))
    usage = await await_usage(ceph, list(in_use), wait)
    dump = await ceph.mon("osd dump")
    limit = min(FILL_LIMIT, _NEARFULL_SHARE * dump["nearfull_ratio"]) if cluster else existing.fill_limit(dump)
    room = {osd: room_on(df["kb"] * 1024, used_kb(df) * 1024, limit) for osd, df in usage.items()}
    return Site(
        ceph=ceph,
        ours=cluster is not None,
        maker=maker,
        pools={pool.plan.name: pool for pool in pools},
        osds=in_use,
        fill_limit=limit,
        room=room if cluster else existing.within_max_bytes(room, in_use, measurement.limits),
        swaps_pools=cluster is not None and await _may_swap(ceph, cluster),
        layers=above,
    )


def _pgs(plan: PoolPlan) -> int:
    assert plan.pgs, "the plan gives the pool no placement groups"
    return plan.pgs


async def _await_ours(ceph: Ceph, cluster: ExpectedCluster, wait: Wait) -> dict[int, Osd]:
    await readiness.await_mons(ceph, cluster.mons, wait)
    await settings.apply(ceph, cluster, wait)
    return await readiness.await_osds(ceph, cluster, wait)


async def _await_theirs(ceph: Ceph, measurement: Measurement, wait: Wait) -> Siting:
    await health.await_healthy(ceph, Wait(min(measurement.ready_timeout_seconds, _HEALTH_SECONDS), "ClusterUnhealthy"))
    await readiness.await_mgr(ceph, wait)
    return await existing.decide(ceph, measurement, wait)


async def _enabled(ceph: Ceph, option: str) -> bool:
    return set((await ceph.mon_options(option)).values()) == {"true"}


async def _may_swap(ceph: Ceph, cluster: ExpectedCluster) -> bool:
    """A running balancer would move a new pool's data during the trial, and a user's limit may refuse it."""
    limited = any("mon_max_pg_per_osd" in map(options.canonical, names) for names in cluster.config.values())
    return cluster.balancer != "Always" and not limited and await _enabled(ceph, "mon_allow_pool_delete")
