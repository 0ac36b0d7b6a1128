"""Empties what the OSDs hold in memory. It leaves a cluster that is not ours alone."""

import logging

from cephbench.conductor.cluster import PreparedCluster
from cephbench.conductor.observers.base import ObservedTrial, Observer
from cephbench.librados.binding import RadosError

log = logging.getLogger(__name__)


class ColdCaches(Observer):
    async def before(self, trial: ObservedTrial) -> None:
        await flush(trial.prepared)
        if any(load.point.drop_cache and not load.point.key.only_writes for load in trial.loads):
            trial.cold = await _drop_caches(trial.prepared)


async def _drop_caches(prepared: PreparedCluster) -> bool:
    """Whether the OSDs now hold none of our data in memory."""
    # FileStore's cache is the page cache of the whole host, which is not ours to drop.
    if prepared.has_filestore:
        return False
    # BlueStore caches neither writes nor reads that ask it not to, and the callers know of other reads.
    if not prepared.built_for_run:
        return True
    try:
        await prepared.ceph.tell_osds(prepared.osds, "cache drop")
    except RadosError as error:
        log.warning("Could not drop the OSDs' caches: %s", error)
        return False
    return True


async def flush(prepared: PreparedCluster) -> None:
    """FileStore acknowledges from its journal, and writes the data a second time later."""
    if prepared.built_for_run and prepared.has_filestore:
        await prepared.ceph.tell_osds(prepared.osds, "flush_journal")
