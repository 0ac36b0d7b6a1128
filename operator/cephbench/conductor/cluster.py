"""A cluster that is ready for the first trial, with the pools under test."""

from dataclasses import dataclass, field

from cephbench.api.operations import EngineName
from cephbench.conductor.ceph.commands import Ceph
from cephbench.conductor.ceph.osds import Osd
from cephbench.conductor.ceph.pool_layout import Space
from cephbench.conductor.ceph.pools import CephPool, PoolFactory
from cephbench.conductor.drivers.base import Driver
from cephbench.conductor.runtime.publishing import now
from cephbench.protocol.records import ReadyRecord


@dataclass(frozen=True)
class PreparedCluster:
    ceph: Ceph
    # Whether the cluster was built for this run.
    ours: bool
    pool_factory: PoolFactory
    # By their names in the spec.
    pools: dict[str, CephPool]
    # The OSDs that can hold our data.
    osds: dict[int, Osd]
    fill_limit: float
    room: Space
    # Whether a write trial may have a pool of its own.
    swaps_pools: bool
    # The pools beside those under test, by what they are for.
    side_pools: dict[str, CephPool] = field(default_factory=dict)
    # Those of the kinds that the run has.
    drivers: dict[EngineName, Driver] = field(default_factory=dict)
    metadata_servers: int = 0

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
                "osds": sum(osd.serving for osd in self.pool_factory.osds.values()),
                "pools": [pool.observed for pool in self.pools.values()],
            }
        )
