"""What every attempt works with."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from cephbench.analysis.osds import SeenOsd
from cephbench.conductor.events import Moment
from cephbench.conductor.fleet import Fleet
from cephbench.conductor.metering import Meters
from cephbench.conductor.pools import Pool
from cephbench.conductor.provenance import device_names, nodes_by_crush_name
from cephbench.conductor.site import Site
from cephbench.conductor.topology import Osd, eligible
from cephbench.protocol.measurement import Measurement
from cephbench.protocol.steps import Login


@dataclass
class Rig:
    site: Site
    fleet: Fleet
    measurement: Measurement
    fsid: str
    # What the agents connect with, on an existing cluster.
    login: Login | None = None
    _last_moment: Moment | None = None

    @cached_property
    def osds(self) -> dict[int, Osd]:
        """Those that may work for us. Metadata can lie on others than the pools under test."""
        site = self.site
        return {number: osd for number, osd in site.maker.osds.items() if osd.serving} if site.ours else site.osds

    @cached_property
    def meters(self) -> Meters:
        return Meters(self.fleet, self.measurement, self.fsid, self.osds)

    @cached_property
    def places(self) -> dict[int, SeenOsd]:
        nodes = nodes_by_crush_name(self.measurement)
        return {n: SeenOsd(nodes.get(o.host, o.host), device_names(o), o.device_class) for n, o in self.osds.items()}

    async def moment(self) -> Moment:
        self._last_moment = await Moment.read(self.site.ceph, self._last_moment)
        return self._last_moment

    def loading(self, pool: Pool, shares: Mapping[int, float]) -> dict[int, float]:
        """Each OSD's share of the pool, over what its weight calls for."""
        site = self.site
        osds = eligible(site.maker.osds, site.maker.root, pool.plan.device_class)
        for_weight = sum(shares.values()) / sum(osd.weight for osd in osds)
        return {osd.id: shares.get(osd.id, 0) / (for_weight * osd.weight) for osd in osds}
