"""Gets from a connection to a cluster that is ready for the first trial."""

import re
from dataclasses import dataclass, field

from cephbench.api.base import Json
from cephbench.conductor import feasibility, layers, options, readiness, settings
from cephbench.conductor.capacity import Space, room_on
from cephbench.conductor.ceph import Ceph
from cephbench.conductor.cleanup import named_for_run
from cephbench.conductor.errors import RunFailed
from cephbench.conductor.layers import Layers
from cephbench.conductor.pools import Pool, PoolMaker
from cephbench.conductor.publishing import now
from cephbench.conductor.tasks import each, some_of
from cephbench.conductor.topology import Osd, eligible, read_osds
from cephbench.conductor.waiting import Wait
from cephbench.protocol.measurement import FILL_LIMIT, ExpectedCluster, Measurement
from cephbench.protocol.names import Names
from cephbench.protocol.records import ReadyRecord

# Where an admin has lowered the nearfull ratio, our limit falls with it.
_NEARFULL_SHARE = 0.75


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
        versions = {_release(osd) for osd in self.osds.values()}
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


def _release(osd: Osd) -> str:
    found = re.search(r"version (\S+)", osd.metadata.get("ceph_version", ""))
    return found[1] if found else "unknown"


async def establish(ceph: Ceph, measurement: Measurement, wait: Wait) -> Site:
    cluster, names = measurement.cluster, Names(measurement.run_id)
    osds = await (_await_ours(ceph, cluster, wait) if cluster else _check_theirs(ceph, measurement, wait))
    root = feasibility.crush_root(osds)
    for plan in [*measurement.pools, *layers.side_pools(measurement).values()]:
        feasibility.check(plan, osds, root)
    if taken := await named_for_run(ceph, names):
        raise RunFailed("PoolRejected", f"the cluster already has {some_of(taken)}, and nothing is adopted")
    usable = {plan.name: eligible(osds, root, plan.device_class) for plan in measurement.pools}
    in_use = {osd.id: osd for group in usable.values() for osd in group}
    pgs = [
        plan.pgs
        or feasibility.default_pgs(
            plan, usable[plan.name], await _pg_headroom(ceph, usable[plan.name], wait), len(usable)
        )
        for plan in measurement.pools
    ]

    maker = PoolMaker(ceph, names, osds, root, balance=bool(cluster and cluster.balancer == "BeforeRun"))
    pools = await each(maker.create(n, plan, pgs[n], wait) for n, plan in enumerate(measurement.pools))
    await readiness.await_mgr(ceph, wait)
    above = await layers.establish(maker, measurement, pools, wait)
    if cluster:
        # Rook switches the balancer on once its manager runs.
        await settings.apply(ceph, cluster, wait)
        await options.check(ceph, cluster.config, osds, has_filesystem=bool(above.metadata_servers))
    usage = await await_usage(ceph, list(in_use), wait)
    limit = min(FILL_LIMIT, _NEARFULL_SHARE * (await ceph.mon("osd dump"))["nearfull_ratio"])
    return Site(
        ceph=ceph,
        ours=cluster is not None,
        maker=maker,
        pools={pool.plan.name: pool for pool in pools},
        osds=in_use,
        fill_limit=limit,
        room={osd: room_on(df["kb"] * 1024, used_kb(df) * 1024, limit) for osd, df in usage.items()},
        swaps_pools=cluster is not None and await _may_swap(ceph, cluster),
        layers=above,
    )


async def _await_ours(ceph: Ceph, cluster: ExpectedCluster, wait: Wait) -> dict[int, Osd]:
    await readiness.await_mons(ceph, cluster.mons, wait)
    await settings.apply(ceph, cluster, wait)
    return await readiness.await_osds(ceph, cluster, wait)


async def _check_theirs(ceph: Ceph, measurement: Measurement, wait: Wait) -> dict[int, Osd]:
    needed = {"mon_allow_pool_delete": "the benchmark could not remove its pools afterwards"}
    if any(plan.size == 1 for plan in [*measurement.pools, *layers.side_pools(measurement).values()]):
        needed["mon_allow_pool_size_one"] = "Ceph refuses a pool with one copy"
    for option, consequence in needed.items():
        if not await _enabled(ceph, option):
            mend = f"the cluster's admin can run `ceph config set mon {option} true`"
            raise RunFailed("PoolRejected", f"{option} is false, so {consequence}: {mend}")
    await readiness.await_mgr(ceph, wait)
    return await read_osds(ceph)


async def _enabled(ceph: Ceph, option: str) -> bool:
    return set((await ceph.mon_options(option)).values()) == {"true"}


async def _may_swap(ceph: Ceph, cluster: ExpectedCluster) -> bool:
    """A running balancer would move a new pool's data during the trial, and a user's limit may refuse it."""
    limited = any("mon_max_pg_per_osd" in map(options.canonical, names) for names in cluster.config.values())
    return cluster.balancer != "Always" and not limited and await _enabled(ceph, "mon_allow_pool_delete")


async def _pg_headroom(ceph: Ceph, usable: list[Osd], wait: Wait) -> int:
    limit = min(map(int, (await ceph.mon_options("mon_max_pg_per_osd")).values()))
    usage = await await_usage(ceph, [osd.id for osd in usable], wait)
    return limit - max(int(df["pgs"]) for df in usage.values())


def used_kb(df: Json) -> int:
    return int(df["kb"] - df["kb_avail"])


async def await_usage(ceph: Ceph, osds: list[int], wait: Wait) -> dict[int, Json]:
    """Each OSD's entry in `osd df`."""
    what = "the OSDs to report their sizes"
    usage: dict[int, Json] = {}

    async def missing() -> str | None:
        usage.update({node["id"]: node for node in (await ceph.mon("osd df"))["nodes"] if node["kb"]})
        return None if usage.keys() >= set(osds) else what

    await wait.until(what, missing)
    return {osd: usage[osd] for osd in osds}
