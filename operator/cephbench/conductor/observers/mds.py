"""What the metadata servers hold under a load on CephFS, and whether they stay the same."""

import asyncio
import logging
import time

from cephbench.api.status.diagnosis import MdsCost
from cephbench.conductor.ceph import filesystem
from cephbench.conductor.cluster import PreparedCluster
from cephbench.conductor.observers.base import ObservedTrial, Observer
from cephbench.conductor.runtime.errors import AttemptVoid
from cephbench.librados.binding import RadosError
from cephbench.protocol.findings import Finding

log = logging.getLogger(__name__)


class MdsUsage(Observer):
    async def before(self, trial: ObservedTrial) -> None:
        self._active = await _active(trial.prepared)

    async def during(self, trial: ObservedTrial) -> None:
        await trial.close_settled.wait()
        # Clients give their caps back as they unmount.
        await asyncio.sleep(trial.window.closes_at - 0.25 - time.monotonic())
        trial.seen.mds = await mds_usage(trial.prepared)

    async def after(self, trial: ObservedTrial) -> None:
        if await _active(trial.prepared) != self._active:
            raise AttemptVoid("ClusterLost", "a metadata server was replaced", Finding.DAEMON_RESTARTED)


async def _active(prepared: PreparedCluster) -> set[int]:
    filesystems = (await prepared.ceph.mon("mds stat"))["fsmap"]["filesystems"]
    return {gid for each in filesystems for gid in each["mdsmap"]["up"].values()}


async def mds_usage(prepared: PreparedCluster) -> MdsCost | None:
    """The resident bytes and the caps of all active metadata servers, unless they serve other clients too."""
    if not prepared.built_for_run:
        return None
    try:
        dumps = [dump["mds_mem"] for dump in await filesystem.tell_all(prepared.ceph, "perf dump", logger="mds_mem")]
    except RadosError as error:
        log.warning("No figures of the metadata servers: %s", error)
        return None
    if len(dumps) < prepared.measurement.metadata_servers:
        return None
    return MdsCost(memory_bytes=sum(d["rss"] for d in dumps) * 1024 or None, caps=sum(d["cap"] for d in dumps))
