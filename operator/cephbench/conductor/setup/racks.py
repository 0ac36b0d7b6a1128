"""Puts the hosts of a cluster that was built for the run into their racks.

Rook knows only its own labels, so it is done here for every provisioner. An OSD that restarts finds itself under its
host, and then leaves the map alone.
"""

from cephbench.api.refusal import listing
from cephbench.conductor.ceph.commands import Ceph
from cephbench.conductor.ceph.crush_rules import crush_root
from cephbench.conductor.ceph.osds import Osd, read_osds
from cephbench.conductor.runtime.waiting import Wait
from cephbench.protocol.measurement import ExpectedCluster


def bucket_of(rack: str) -> str:
    """A name is unique in the whole map, where a label's value may already name a host or one of Rook's zones."""
    return f"rack_{rack}"


async def arrange(ceph: Ceph, expected: ExpectedCluster, osds: dict[int, Osd], wait: Wait) -> dict[int, Osd]:
    """Returns the OSDs as Ceph describes them once each is in its rack."""
    wanted = {host.crush_name: bucket_of(host.rack) for host in expected.hosts if host.rack}
    if not wanted:
        return osds
    what, root = "the hosts to be in their racks", crush_root(osds)

    async def pending_reason() -> str | None:
        osds.update(await read_osds(ceph))
        astray = sorted({str(osd.host) for osd in osds.values() if osd.rack != wanted.get(str(osd.host))})
        # In turn, since each move rewrites the whole map.
        for host in astray:
            await ceph.mon("osd crush move", name=host, args=[f"root={root}", f"rack={wanted[host]}"])
        return f"{what} ({listing(astray)})" if astray else None

    await wait.until(what, pending_reason)
    return osds
