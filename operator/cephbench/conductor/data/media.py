"""Asks Ceph what lies under each pool."""

from collections import Counter
from collections.abc import Sequence

from cephbench.analysis.findings.data_use import PoolMedia
from cephbench.conductor.ceph.osds import Osd
from cephbench.conductor.cluster import PreparedCluster
from cephbench.protocol.measurement import Measurement

_TARGET = "osd_memory_target"


async def read_media(prepared: PreparedCluster, measurement: Measurement) -> dict[str, PoolMedia]:
    """By the pools' names in the spec. Empty where the OSDs are in RAM."""
    if measurement.media == "ram":
        return {}
    targets = await prepared.ceph.tell_osds(
        prepared.osds, "config get", lambda answer: int(answer[_TARGET]), var=_TARGET
    )
    caches, on_host = (
        dict(zip(prepared.osds, targets, strict=True)),
        Counter(osd.host for osd in prepared.osds.values()),
    )
    for osd in prepared.osds.values():
        if osd.object_store == "filestore":
            caches[osd.id] = int(osd.metadata["mem_total_kb"]) * 1024 // on_host[osd.host]

    def describe(osds: Sequence[Osd]) -> PoolMedia:
        return PoolMedia(
            osds=len(osds),
            osd_cache_bytes=sum(caches[osd.id] for osd in osds) // len(osds),
            in_page_cache=any(osd.object_store == "filestore" for osd in osds),
            spindles=measurement.media == "devices" and all(map(_is_spindle, osds)),
        )

    return {name: describe([prepared.osds[osd] for osd in pool.layout.shares]) for name, pool in prepared.pools.items()}


def _is_spindle(osd: Osd) -> bool:
    """The kernel also calls the LUNs of an array and many virtual disks rotational, so the class has to agree."""
    return osd.device_class == "hdd" and osd.metadata.get("rotational") == "1"
