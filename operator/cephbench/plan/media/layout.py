"""Cuts media into OSDs."""

from collections import Counter
from functools import cached_property

from cephbench.api.base import Indexed, Model, grouped
from cephbench.api.refusal import Refusal
from cephbench.api.spec.cluster import Cluster
from cephbench.api.spec.media import Osds
from cephbench.api.units import GIB, MIB, format_size
from cephbench.protocol.node.media import Medium, MediumPart, Partition

MAX_OSDS = 10_000
MAX_PARTITIONS = 128
SMALLEST_OSD = 500 * MIB
METADATA = "metadata"
# The loop numbers of one run need differ only within a kernel. With room for partitions, a kernel has 16,384.
_LOOP_NUMBERS = 3000


class OsdPlan(Model):
    id: int
    node: str
    size: int
    data: MediumPart
    metadata: MediumPart | None = None
    device_class: str | None = None
    rack: str | None = None


class OsdLayout(Indexed):
    media: list[Medium] = []
    osds: list[OsdPlan] = []

    @property
    def osds_on(self) -> Counter[str]:
        return Counter(osd.node for osd in self.osds)

    def osds_in(self, device_class: str | None) -> list[OsdPlan]:
        return [osd for osd in self.osds if device_class in (None, osd.device_class)]

    def media_on(self, node: str) -> list[Medium]:
        return list(self._media_by_node.get(node, ()))

    def osds_of(self, node: str) -> list[OsdPlan]:
        return list(self._osds_by_node.get(node, ()))

    @cached_property
    def _media_by_node(self) -> dict[str, list[Medium]]:
        return grouped(self.media, lambda medium: medium.node)

    @cached_property
    def _osds_by_node(self) -> dict[str, list[OsdPlan]]:
        return grouped(self.osds, lambda osd: osd.node)


def ordered_media(osds: Osds, nodes: list[str], default_osd_size: int, run_id: str) -> list[Medium]:
    """The media that are made or claimed for the run, as opposed to chosen among a node's devices."""
    source = osds.volumes or osds.file or osds.memory
    default_size = default_osd_size * osds.per_device + (2 * MIB if osds.divided else 0)
    size = (source.size if source else None) or default_size
    count = len(nodes) * (osds.per_node or 1)
    _check_count(count * osds.per_device)
    # Other programs are handed low numbers. Far from those, a name of the run's never comes to mean their disk.
    first_loop = 1024 + int(run_id, 16) % 12_000
    return [
        Medium(
            name=f"data-{index}",
            node=nodes[index // (osds.per_node or 1)],
            kind=osds.kind,
            size=size // 4096 * 4096,
            loop_index=first_loop + index % _LOOP_NUMBERS if osds.kind in ("tmpfs", "file") else None,
        )
        for index in range(count)
    ]


def least_of_devices(cluster: Cluster, nodes: list[str]) -> OsdLayout:
    """The OSDs that there will be at least, whatever inspection finds. Only their number and nodes mean anything."""
    spec = cluster.osd_spec
    counts = (g.total or (g.per_node or spec.per_node or 1) * len(nodes) for g in (spec.devices or {}).values())
    count = sum(counts) * spec.per_device
    _check_count(count)
    osds = [OsdPlan(id=n, node=nodes[n % len(nodes)], size=0, data=MediumPart(medium="")) for n in range(count)]
    return OsdLayout(osds=osds)


def lay_out(cluster: Cluster, media: list[Medium]) -> OsdLayout:
    spec = cluster.osd_spec
    data = [medium for medium in media if medium.use != METADATA]
    _check_count(len(data) * spec.per_device)
    if spec.divided:
        count = spec.per_device
        data = [m.replace(partitions=_cut(count, (m.size - 2 * MIB) // count), lvm=spec.on_lvm) for m in data]
    whole: list[Partition | None] = [None]
    shares = [(medium, partition) for medium in data for partition in medium.partitions or whole]
    osds = [
        OsdPlan(
            id=index,
            node=medium.node,
            size=medium.usable(partition.size if partition else medium.size),
            data=MediumPart(medium=medium.name, partition=partition.number if partition else None),
            device_class=medium.use if medium.kind == "device" else None,
        )
        for index, (medium, partition) in enumerate(shares)
    ]
    layout = _add_metadata(spec, OsdLayout(media=data, osds=osds), [m for m in media if m.use == METADATA])
    for osd in layout.osds:
        if (left := usable_size(cluster, osd)) < SMALLEST_OSD:
            problem = (
                f"an OSD on {osd.node} would have {format_size(max(left, 0))} for data, and needs"
                f" {format_size(SMALLEST_OSD)}: use larger media, a lower perDevice or a smaller journal"
            )
            raise Refusal("InvalidSpec", "spec.cluster.osds", problem)
    return layout


def _check_count(osds: int) -> None:
    if osds > MAX_OSDS:
        problem = f"this comes to {osds} OSDs, and the limit is {MAX_OSDS}: lower nodes, perNode or perDevice"
        raise Refusal("TooLarge", "spec.cluster.osds", problem)


def _cut(count: int, size: int) -> list[Partition]:
    """Equal partitions on MiB bounds. The first and the last MiB of the medium are the table's, or LVM's."""
    size = size // MIB * MIB
    return [Partition(number=index + 1, offset=MIB + index * size, size=size) for index in range(count)]


def _add_metadata(spec: Osds, layout: OsdLayout, devices: list[Medium]) -> OsdLayout:
    if not spec.metadata:
        return layout
    size, users = spec.metadata.size, Counter[str]()
    osds, by_node = [], grouped(devices, lambda device: device.node)
    for osd in layout.osds:
        if spec.metadata.for_ not in (None, osd.device_class):
            osds.append(osd)
            continue
        local = by_node.get(osd.node, [])
        free = [d for d in local if users[d.name] < min(MAX_PARTITIONS, (d.size - 2 * MIB) // size)]
        if not free:
            problem = (
                f"the metadata devices of {osd.node}, {format_size(sum(d.size for d in local))} in all, have no room"
                f" for {format_size(size)} for each OSD: lower it, or match more devices"
            )
            raise Refusal("DevicesRefused", "spec.cluster.osds.metadata.size", problem)
        chosen = min(free, key=lambda device: users[device.name]).name
        users[chosen] += 1
        osds.append(osd.replace(metadata=MediumPart(medium=chosen, partition=users[chosen])))
    used = [device.replace(partitions=_cut(users[device.name], size)) for device in devices if users[device.name]]
    return OsdLayout(media=layout.media + used, osds=osds)


def journal_size(cluster: Cluster, osd: OsdPlan) -> int:
    """The journal that shares a FileStore OSD's own medium."""
    if cluster.store != "filestore" or osd.metadata:
        return 0
    asked = cluster.filestore.journal_size if cluster.filestore else None
    return (asked or min(max(osd.size // 8, 128 * MIB), 5 * GIB)) // MIB * MIB


def usable_size(cluster: Cluster, osd: OsdPlan) -> int:
    return osd.size - journal_size(cluster, osd)
