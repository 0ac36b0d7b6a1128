"""The drivers by their engines' names, and the pools that they need beside those under test."""

from cephbench.api.operations import EngineName
from cephbench.conductor.ceph.pools import CephPool, PoolFactory
from cephbench.conductor.drivers import cephfs, counting, omap, rados, rbd, s3
from cephbench.conductor.drivers.base import Driver
from cephbench.conductor.runtime.waiting import Wait, gather_or_cancel
from cephbench.protocol.measurement import Measurement, PoolPlan
from cephbench.workloads.registry import KINDS

# A load on volumes leaves the run nothing to do in Ceph, and so has none.
DRIVERS: dict[EngineName, type[Driver]] = {
    "native": counting.CountsOperations,
    "radosBench": rados.RadosBenchDriver,
    "rbd": rbd.RbdDriver,
    "cephfs": cephfs.CephFsDriver,
    "s3": s3.S3Driver,
    "omap": omap.OmapDriver,
}
# A side pool gets so many on an existing cluster, where only a few image headers lie in it.
_FEWEST_PGS = 8


def side_pools(measurement: Measurement) -> dict[PoolPlan, EngineName]:
    """The pools that are needed beside those under test, each named after its purpose, and who needs it."""
    found = {}
    for engine, kind in KINDS.items():
        loaded, form = measurement.pools_of(engine), measurement.metadata_pools
        # The daemons of an existing cluster have theirs.
        needed = loaded and (measurement.cluster or not kind.daemon)
        for purpose in kind.side_pools(coded=any(plan.erasure_code for plan in loaded)) if needed else ():
            assert form, "the plan gives no form for the metadata pools"
            found[form.replace(name=purpose, pgs=form.pgs or _FEWEST_PGS)] = engine
    return found


async def create_side_pools(factory: PoolFactory, measurement: Measurement, wait: Wait) -> dict[str, CephPool]:
    made = await gather_or_cancel(
        factory.create(index, plan, wait, DRIVERS[engine].side_pool_name(factory.names))
        for index, (plan, engine) in enumerate(side_pools(measurement).items(), len(measurement.pools))
    )
    return {pool.plan.name: pool for pool in made}
