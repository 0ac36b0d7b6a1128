"""Asks Ceph what lies under each pool."""

from collections import Counter
from collections.abc import Sequence

from cephbench.analysis.data_use import Media
from cephbench.conductor.site import Site
from cephbench.conductor.topology import Osd
from cephbench.protocol.measurement import Measurement

_TARGET = "osd_memory_target"


async def read_media(site: Site, measurement: Measurement) -> dict[str, Media]:
    """By the pools' names in the spec. Empty where the OSDs are in RAM."""
    if measurement.media == "ram":
        return {}
    targets = await site.ceph.tell_osds(site.osds, "config get", lambda answer: int(answer[_TARGET]), var=_TARGET)
    caches, on_host = dict(zip(site.osds, targets, strict=True)), Counter(osd.host for osd in site.osds.values())
    for osd in site.osds.values():
        if osd.object_store == "filestore":
            caches[osd.id] = int(osd.metadata["mem_total_kb"]) * 1024 // on_host[osd.host]

    def describe(osds: Sequence[Osd]) -> Media:
        return Media(
            osds=len(osds),
            osd_cache_bytes=sum(caches[osd.id] for osd in osds) // len(osds),
            in_page_cache=any(osd.object_store == "filestore" for osd in osds),
            spindles=measurement.media == "devices" and all(map(_is_spindle, osds)),
        )

    return {name: describe([site.osds[osd] for osd in pool.layout.shares]) for name, pool in site.pools.items()}


def _is_spindle(osd: Osd) -> bool:
    """The kernel also calls the LUNs of an array and many virtual disks rotational, so the class has to agree."""
    return osd.device_class == "hdd" and osd.metadata.get("rotational") == "1"
