"""What the conductor asks of the OSDs around a trial. It leaves a cluster that is not ours alone."""

import logging

from cephbench.api.results import PointKey
from cephbench.conductor import filesystem, pool_traffic
from cephbench.conductor.site import Site
from cephbench.librados.binding import RadosError
from cephbench.protocol.samples import Served

log = logging.getLogger(__name__)


async def served(site: Site, key: PointKey) -> Served:
    """How much of this point's kind of work Ceph has served. Nothing where other clients are counted too."""
    if not site.ours:
        return Served()
    if key.engine not in ("native", "radosBench"):
        return Served(bytes=await pool_traffic.moved(site, key) if pool_traffic.can_count(key) else None)
    # Idle gateways and metadata servers poll their own pools, and an OSD's counter cannot tell pools apart.
    if key.engine == "native" and not key.only_writes and (site.layers.metadata_servers or site.layers.s3_endpoint):
        return Served(ops=await pool_traffic.reads(site))
    counter = "op_w" if key.only_writes else "op_r"
    counts = await site.ceph.tell_osds(
        site.osds, "perf dump", lambda dump: dump.get("osd", {}).get(counter), logger="osd", counter=counter
    )
    return Served(ops=None if None in counts else sum(counts))


async def mds_usage(site: Site) -> tuple[int | None, int | None]:
    """The resident bytes and the caps of all active metadata servers."""
    if not site.layers.metadata_servers:
        return None, None
    try:
        dumps = await filesystem.tell_all(site.ceph, "perf dump", logger="mds_mem")
    except RadosError as error:
        log.warning("No figures of the metadata servers: %s", error)
        return None, None
    if len(dumps) < site.layers.metadata_servers:
        return None, None
    return sum(dump["mds_mem"]["rss"] for dump in dumps) * 1024 or None, sum(dump["mds_mem"]["cap"] for dump in dumps)


async def drop_caches(site: Site) -> bool:
    """Whether the OSDs now hold none of our data in memory."""
    # FileStore's cache is the page cache of the whole host, which is not ours to drop.
    if site.has_filestore:
        return False
    # BlueStore caches neither writes nor reads that ask it not to, and the callers know of other reads.
    if not site.ours:
        return True
    try:
        await site.ceph.tell_osds(site.osds, "cache drop")
    except RadosError as error:
        log.warning("Could not drop the OSDs' caches: %s", error)
        return False
    return True


async def flush(site: Site) -> None:
    """FileStore acknowledges from its journal, and writes the data a second time later."""
    if site.ours and site.has_filestore:
        await site.ceph.tell_osds(site.osds, "flush_journal")
