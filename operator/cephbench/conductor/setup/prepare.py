"""Gets from a connection to a cluster that is ready for the first trial."""

from collections import Counter
from dataclasses import replace

from cephbench.analysis.findings.data_use import PoolMedia
from cephbench.api.base import Model
from cephbench.api.refusal import listing
from cephbench.conductor.ceph import crush_rules, health
from cephbench.conductor.ceph.commands import Ceph
from cephbench.conductor.ceph.notes import ClusterNotes
from cephbench.conductor.ceph.osds import Osd, await_usage, read_osds, used_kb
from cephbench.conductor.ceph.pools import CephPool, PoolFactory, drop_upmaps, overwritten_pools
from cephbench.conductor.cluster import SLOWEST_RECOVERY_BYTES_PER_SECOND, PreparedCluster, most_recovery_bytes
from cephbench.conductor.data.sizing import left, room_on
from cephbench.conductor.drivers.registry import DRIVERS, create_side_pools, side_pools
from cephbench.conductor.runtime.errors import RunFailed
from cephbench.conductor.runtime.waiting import Wait, gather_or_cancel
from cephbench.conductor.setup import cluster_settings, existing, racks, readiness, verify_options
from cephbench.conductor.setup.cleanup import clean_up, named_for_run
from cephbench.protocol.measurement import FILL_LIMIT, ExpectedCluster, Measurement, PoolPlan
from cephbench.protocol.names import Names
from cephbench.workloads.registry import bytes_in_own_class

# Where an admin has lowered the nearfull ratio, our limit falls with it.
_NEARFULL_SHARE = 0.75
# Long enough for placement groups that only peer.
_HEALTH_SECONDS = 30
_VOLUME_OBJECT_BYTES = 4 * 2**20
_MEMORY_TARGET = "osd_memory_target"


class _Setup(Model):
    """What the first conductor made of the cluster as it found it. All trials must get the same pools and data sets."""

    pools: list[PoolPlan]
    metadata_pools: PoolPlan | None = None
    root: str
    balance: bool
    class_rules: bool
    # By the name of the pool's plan.
    shares: dict[str, dict[int, float]]
    fill_limit: float
    room: dict[int, float]
    # An admin's autotuning may change the OSDs' memory targets, which the sizes of data sets follow.
    media: dict[str, PoolMedia]
    # For each OSD, the epoch in which it came up.
    up_from: dict[int, int]


async def prepare_cluster(ceph: Ceph, measurement: Measurement, wait: Wait, term: int = 0) -> PreparedCluster:
    """With a `term`, it takes over whatever the conductors before have made."""
    cluster, notes = measurement.cluster, ClusterNotes(ceph, Names(measurement.run_id), term)
    if cluster:
        await readiness.await_mons(ceph, cluster.mons, wait)
        await cluster_settings.apply(ceph, cluster, wait)
        osds = await racks.arrange(ceph, cluster, await readiness.await_osds(ceph, cluster, wait), wait)
    else:
        patience = min(measurement.ready_timeout_seconds, _HEALTH_SECONDS)
        await health.await_healthy(ceph, Wait(patience, "ClusterUnhealthy"))
        await readiness.await_mgr(ceph, wait)
    if noted := await notes.inherited("setup", wait):
        return await _take_over(notes, measurement, _Setup.model_validate(noted))
    if cluster:
        root, balance = crush_rules.crush_root(osds), cluster.balancer == "BeforeRun"
        for plan in [*measurement.pools, *side_pools(measurement)]:
            crush_rules.check(plan, osds, root)
        factory = PoolFactory(ceph, notes.names, osds, root, balance, overwritten_pools(measurement), class_rules=True)
    else:
        if term:
            await clean_up(ceph, notes.names, wait)
        measurement, factory = await existing.decide(ceph, measurement, wait)
    if cluster and term:
        # Pools that are half made are finished, since a gateway may already keep its zone in one.
        await drop_upmaps(ceph, notes.names)
    elif taken := await named_for_run(ceph, notes.names):
        raise RunFailed("PoolRejected", f"the cluster already has {listing(taken)}, and nothing is adopted")
    prepared = await _with_pools(notes, measurement, factory, wait)
    if cluster:
        # Rook switches the balancer on once its manager runs.
        await cluster_settings.apply(ceph, cluster, wait)
        has_filesystem = bool(measurement.metadata_servers)
        await verify_options.check(ceph, cluster.config, factory.osds, has_filesystem=has_filesystem)
    setup = _Setup(
        pools=measurement.pools,
        metadata_pools=measurement.metadata_pools,
        root=factory.root,
        balance=factory.balance,
        class_rules=factory.class_rules,
        shares={name: dict(pool.layout.shares) for name, pool in prepared.pools.items()},
        fill_limit=prepared.fill_limit,
        room=dict(prepared.room),
        media=dict(prepared.media),
        up_from={osd.id: osd.state["up_from"] for osd in prepared.osds.values()},
    )
    await wait.until(f"pool {measurement.pools[0].name} to take a write", lambda: notes.write("setup", setup.to_json()))
    return prepared


async def _take_over(notes: ClusterNotes, measurement: Measurement, setup: _Setup) -> PreparedCluster:
    measurement = measurement.replace(pools=setup.pools, metadata_pools=setup.metadata_pools)
    osds, overwritten = await read_osds(notes.ceph), overwritten_pools(measurement)
    factory = PoolFactory(notes.ceph, notes.names, osds, setup.root, setup.balance, overwritten, setup.class_rules)
    if {osd.id for plan in setup.pools for osd in factory.usable(plan)} != setup.room.keys():
        raise health.lost("OSDs came or went while the run had no conductor")
    restarted = [f"osd.{osd}" for osd, epoch in setup.up_from.items() if osds[osd].state["up_from"] != epoch]
    if restarted and not measurement.cluster:
        # Our load may have ended the OSD and the conductor alike.
        raise health.lost(f"{listing(restarted)} restarted while the run had no conductor")
    # The pools may have to heal from a fault.
    healing = most_recovery_bytes(setup.room, setup.fill_limit) / SLOWEST_RECOVERY_BYTES_PER_SECOND
    wait = Wait(round(measurement.ready_timeout_seconds + healing), "ClusterLost")
    prepared = await _with_pools(notes, measurement, replace(factory, inherited=True), wait)
    pools = {
        name: replace(pool, layout=replace(pool.layout, shares=setup.shares[name]))
        for name, pool in prepared.pools.items()
    }
    return replace(
        prepared, pool_factory=factory, pools=pools, media=setup.media, fill_limit=setup.fill_limit, room=setup.room
    )


async def _with_pools(
    notes: ClusterNotes, measurement: Measurement, factory: PoolFactory, wait: Wait
) -> PreparedCluster:
    ceph, cluster = notes.ceph, measurement.cluster
    in_use = {osd.id: osd for plan in measurement.pools for osd in factory.usable(plan)}
    pools = await gather_or_cancel(factory.create(index, plan, wait) for index, plan in enumerate(measurement.pools))
    await readiness.await_mgr(ceph, wait)
    by_name, side = {pool.plan.name: pool for pool in pools}, await create_side_pools(factory, measurement, wait)
    engines = filter(measurement.pools_of, DRIVERS)
    drivers = {engine: DRIVERS[engine](ceph, measurement, by_name, side, in_use) for engine in engines}
    for driver in drivers.values():
        await driver.set_up(wait)
    usage = await await_usage(ceph, list(in_use), wait)
    dump = await ceph.mon("osd dump")
    limit = min(FILL_LIMIT, _NEARFULL_SHARE * dump["nearfull_ratio"]) if cluster else existing.fill_limit(dump)
    room = {osd: room_on(df["kb"] * 1024, used_kb(df) * 1024, limit) for osd, df in usage.items()}
    if in_volumes := bytes_in_own_class(measurement.points):
        room = dict(
            left(room, [pools[0].layout.footprint(_VOLUME_OBJECT_BYTES, in_volumes // _VOLUME_OBJECT_BYTES + 1)])
        )
    return PreparedCluster(
        ceph=ceph,
        notes=notes,
        fsid=dump["fsid"],
        measurement=measurement,
        pool_factory=factory,
        pools=by_name,
        side_pools=side,
        media={} if measurement.media == "ram" else await _read_media(ceph, measurement, in_use, by_name),
        drivers=drivers,
        osds=in_use,
        fill_limit=limit,
        room=room if cluster else existing.within_max_bytes(room, in_use, measurement.limits),
        swaps_pools=cluster is not None and await _may_swap(ceph, cluster),
    )


async def _may_swap(ceph: Ceph, cluster: ExpectedCluster) -> bool:
    """A running balancer would move a new pool's data during the trial, and a user's limit may refuse it."""
    limited = any("mon_max_pg_per_osd" in map(verify_options.canonical, names) for names in cluster.config.values())
    return cluster.balancer != "Always" and not limited and await ceph.mons_have_enabled("mon_allow_pool_delete")


async def _read_media(
    ceph: Ceph, measurement: Measurement, osds: dict[int, Osd], pools: dict[str, CephPool]
) -> dict[str, PoolMedia]:
    targets = await ceph.tell_osds(osds, "config get", lambda answer: int(answer[_MEMORY_TARGET]), var=_MEMORY_TARGET)
    caches, on_host = dict(zip(osds, targets, strict=True)), Counter(osd.host for osd in osds.values())
    for osd in osds.values():
        if osd.object_store == "filestore":
            caches[osd.id] = int(osd.metadata["mem_total_kb"]) * 1024 // on_host[osd.host]

    def describe(holders: list[Osd]) -> PoolMedia:
        return PoolMedia(
            osds=len(holders),
            osd_cache_bytes=sum(caches[osd.id] for osd in holders) // len(holders),
            in_page_cache=any(osd.object_store == "filestore" for osd in holders),
            spindles=measurement.media == "devices" and all(map(_is_spindle, holders)),
        )

    return {name: describe([osds[osd] for osd in pool.layout.shares]) for name, pool in pools.items()}


def _is_spindle(osd: Osd) -> bool:
    """The kernel also calls the LUNs of an array and many virtual disks rotational, so the class has to agree."""
    return osd.device_class == "hdd" and osd.metadata.get("rotational") == "1"
