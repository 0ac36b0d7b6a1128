"""What the conductor asks of the OSDs around a trial. It leaves a cluster that is not ours alone."""

import logging

from cephbench.api.status.results import PointKey
from cephbench.conductor.ceph import filesystem
from cephbench.conductor.cluster import PreparedCluster
from cephbench.conductor.observers import pool_traffic
from cephbench.librados.binding import RadosError
from cephbench.protocol.samples import Served

log = logging.getLogger(__name__)


async def served(prepared: PreparedCluster, key: PointKey) -> Served:
    """How much of this point's kind of work Ceph has served. Nothing where other clients are counted too."""
    if not prepared.ours:
        return Served()
    if key.engine not in ("native", "radosBench"):
        return Served(bytes=await pool_traffic.moved(prepared, key) if pool_traffic.can_count(key) else None)
    # Idle gateways and metadata servers poll their own pools, and an OSD's counter cannot tell pools apart.
    if (
        key.engine == "native"
        and not key.only_writes
        and (prepared.layers.metadata_servers or prepared.layers.s3_endpoint)
    ):
        return Served(ops=await pool_traffic.reads(prepared))
    counter = "op_w" if key.only_writes else "op_r"
    counts = await prepared.ceph.tell_osds(
        prepared.osds, "perf dump", lambda dump: dump.get("osd", {}).get(counter), logger="osd", counter=counter
    )
    return Served(ops=None if None in counts else sum(counts))


async def mds_usage(prepared: PreparedCluster) -> tuple[int | None, int | None]:
    """The resident bytes and the caps of all active metadata servers."""
    if not prepared.layers.metadata_servers:
        return None, None
    try:
        dumps = await filesystem.tell_all(prepared.ceph, "perf dump", logger="mds_mem")
    except RadosError as error:
        log.warning("No figures of the metadata servers: %s", error)
        return None, None
    if len(dumps) < prepared.layers.metadata_servers:
        return None, None
    return sum(dump["mds_mem"]["rss"] for dump in dumps) * 1024 or None, sum(dump["mds_mem"]["cap"] for dump in dumps)


async def drop_caches(prepared: PreparedCluster) -> bool:
    """Whether the OSDs now hold none of our data in memory."""
    # FileStore's cache is the page cache of the whole host, which is not ours to drop.
    if prepared.has_filestore:
        return False
    # BlueStore caches neither writes nor reads that ask it not to, and the callers know of other reads.
    if not prepared.ours:
        return True
    try:
        await prepared.ceph.tell_osds(prepared.osds, "cache drop")
    except RadosError as error:
        log.warning("Could not drop the OSDs' caches: %s", error)
        return False
    return True


async def flush(prepared: PreparedCluster) -> None:
    """FileStore acknowledges from its journal, and writes the data a second time later."""
    if prepared.ours and prepared.has_filestore:
        await prepared.ceph.tell_osds(prepared.osds, "flush_journal")
