"""Sizes data sets so that no OSD passes the fill limit."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from cephbench.api.base import grouped
from cephbench.api.results import Engine
from cephbench.conductor.errors import RunFailed
from cephbench.protocol.measurement import FILL_LIMIT, Point

READ_OBJECTS_PER_OSD = 1000
# An onode or inode with its attributes, as it lies in a database that has not been compacted.
_OBJECT_OVERHEAD_BYTES = 4096
# Checksums take 4 bytes for each 4 KiB, and for a while twice that.
_CHECKSUM_SHARE = 1 / 512
# For RocksDB's log and the PG logs, which grow with the work done and not with the data kept.
_RESERVE_SHARE, _LARGEST_RESERVE_BYTES = 1 / 16, 4 * 2**30
# Objects fall on OSDs by chance. Allow for this many standard deviations.
_DEVIATIONS = 2
# A default write set leaves some room, since a twin of its pool is laid out a little differently.
_WRITE_SHARE = 0.9
_GATEWAY_STRIPE_BYTES = 4 * 2**20
_FILES_TO_STAT = 1000
# Its inode, its place in the MDS's journal, and a backtrace in each of two data pools.
_RECORDS_OF_EMPTY_FILE = 4

# Bytes, for each OSD.
Space = Mapping[int, float]


@dataclass(frozen=True)
class Layout:
    """How a pool turns objects into bytes on OSDs."""

    shares: Mapping[int, float]
    data_chunks: int
    stripe_unit_bytes: int
    allocation_bytes: int

    def footprint(self, object_bytes: int, objects: int) -> Space:
        chunk = math.ceil(object_bytes / (self.data_chunks * self.stripe_unit_bytes)) * self.stripe_unit_bytes
        allocated = math.ceil(chunk / self.allocation_bytes) * self.allocation_bytes
        cost = allocated * (1 + _CHECKSUM_SHARE) + _OBJECT_OVERHEAD_BYTES

        def held(share: float) -> float:
            deviation = math.sqrt(objects * share * max(1 - share, 0))
            return min(objects * share + _DEVIATIONS * deviation, objects)

        return {osd: held(share) * cost for osd, share in self.shares.items()}


@dataclass(frozen=True)
class Shape:
    """A data set of all its clients. Read points with the same shape read the same objects."""

    pool: str
    engine: Engine
    object_bytes: int
    clients: int
    # For each client.
    objects: int
    # A client's images or folders, or the buckets of all.
    parts: int = 1
    # The size of the RADOS objects into which a file or an S3 object is cut.
    piece_bytes: int | None = None
    stamped: bool = False

    @property
    def nominal_bytes(self) -> int:
        """What an object counts for in a dataSet."""
        return self.object_bytes or _OBJECT_OVERHEAD_BYTES

    @property
    def pieces(self) -> int:
        if not self.object_bytes:
            return _RECORDS_OF_EMPTY_FILE
        return math.ceil(self.object_bytes / (self.piece_bytes or self.object_bytes))

    def of(self, objects: int) -> "Shape":
        """With that many objects, or as many as make images of one size."""
        return replace(self, objects=objects - objects % self.parts if self.engine == "rbd" else objects)

    def footprint(self, layout: Layout) -> Space:
        return layout.footprint(math.ceil(self.object_bytes / self.pieces), self.objects * self.clients * self.pieces)


def room_on(size: int, used: int, limit: float) -> float:
    return size * limit - used - min(size * _RESERVE_SHARE, _LARGEST_RESERVE_BYTES)


def left(room: Space, footprints: Iterable[Space]) -> Space:
    result = dict(room)
    for footprint in footprints:
        for osd, taken in footprint.items():
            result[osd] -= taken
    return result


def fits(footprint: Space, room: Space) -> bool:
    return all(taken <= room[osd] for osd, taken in footprint.items())


def _largest(acceptable: Callable[[int], bool]) -> int:
    """The largest acceptable number, or 0, if all below an acceptable one are."""
    found = 0
    for bit in reversed(range(56)):
        if acceptable(found | 1 << bit):
            found |= 1 << bit
    return found


@dataclass(frozen=True)
class _Need:
    """The smallest form of a data set, and the most objects that a client has any use for."""

    least: Shape
    most: int
    writes: bool


def _tightest(layouts: Mapping[str, Layout], room: Space) -> tuple[dict[str, Layout], Space]:
    """Of OSDs with the same share of every pool, only the one with the least room can be the limit."""
    alike = grouped(room, lambda osd: tuple(layout.shares.get(osd) for layout in layouts.values()))
    kept = {osd: room[osd] for osd in (min(osds, key=room.__getitem__) for osds in alike.values())}
    narrowed = {
        name: replace(layout, shares={osd: layout.shares[osd] for osd in kept if osd in layout.shares})
        for name, layout in layouts.items()
    }
    return narrowed, kept


def size_data_sets(points: Sequence[Point], layouts: Mapping[str, Layout], room: Space) -> list[Shape]:
    """Each point's data set. Defaults are chosen so that all read sets fit beside any one write set."""
    needs = _needs(points, layouts)
    layouts, room = _tightest(layouts, room)
    reads = [need for need in dict.fromkeys(needs) if not need.writes]
    writes = [need for need in dict.fromkeys(needs) if need.writes]

    def footprint(shape: Shape) -> Space:
        return shape.footprint(layouts[shape.pool])

    def most_within(need: _Need, space: Space) -> int:
        return _largest(lambda objects: fits(footprint(replace(need.least, objects=objects)), space))

    def bounded(need: _Need, objects: int) -> Shape:
        return need.least.of(max(min(objects, need.most), need.least.objects))

    def scaled(need: _Need, fullest_bytes: int) -> Shape:
        return bounded(need, int(fullest_bytes / per_object[need]))

    def all_fit(fullest_bytes: int) -> bool:
        rest = left(room, (footprint(scaled(need, fullest_bytes)) for need in reads))
        return all(rest[osd] >= 0 for need in reads for osd in layouts[need.least.pool].shares) and all(
            fits(footprint(scaled(need, 2 * fullest_bytes)), rest) for need in writes
        )

    for point, need in zip(points, needs, strict=True):
        if not fits(footprint(need.least), room):
            raise _too_large(point, need.least, most_within(need, room))
    many = 10**6
    per_object = {need: max(footprint(replace(need.least, objects=many)).values()) / many for need in needs}

    if all_fit(0):
        share = _largest(all_fit)
        shapes = {need: scaled(need, share) for need in reads}
        rest = left(room, map(footprint, shapes.values()))
    else:
        # The sets have to take turns.
        rest = {osd: space / 2 for osd, space in room.items()}
        shapes = {need: bounded(need, most_within(need, rest)) for need in reads}
    shapes |= {need: bounded(need, int(most_within(need, rest) * _WRITE_SHARE)) for need in writes}
    return [shapes[need] for need in needs]


def is_kept(point: Point) -> bool:
    """Whether the point's data is written beforehand, and stays from trial to trial."""
    return point.key.engine == "rbd" or point.key.read_share > 0


def _form(point: Point) -> Shape:
    """What the point's data looks like, whatever its amount."""
    key = point.key
    form = Shape(key.pool, key.engine, key.object_size_bytes, clients=0, objects=0)
    if point.rbd:
        return replace(form, parts=point.rbd.images, stamped=point.verify)
    if point.cephfs:
        return replace(form, object_bytes=key.op_bytes and point.cephfs.file_size, piece_bytes=key.object_size_bytes)
    if point.s3:
        return replace(form, parts=point.s3.buckets, piece_bytes=_GATEWAY_STRIPE_BYTES)
    return form


def _needs(points: Sequence[Point], layouts: Mapping[str, Layout]) -> list[_Need]:
    def group(number: int) -> object:
        point = points[number]
        return (_form(point), point.data_set_bytes) if is_kept(point) else number

    groups: dict[object, list[Point]] = {}
    for number, point in enumerate(points):
        groups.setdefault(group(number), []).append(point)
    needs = {name: _need(sharing, layouts[sharing[0].key.pool]) for name, sharing in groups.items()}
    return [needs[group(number)] for number in range(len(points))]


def _in_flight(point: Point) -> int:
    """With fewer objects than this, a client's operations would queue on each other."""
    key = point.key
    if not point.rbd:
        return key.concurrency
    blocks = math.ceil(key.concurrency / point.rbd.images)
    return point.rbd.images * math.ceil(blocks * key.op_bytes / key.object_size_bytes)


def _need(sharing: Sequence[Point], layout: Layout) -> _Need:
    form, asked, writes = _form(sharing[0]), sharing[0].data_set_bytes, not is_kept(sharing[0])
    clients = max(point.key.clients for point in sharing)
    if form.engine == "cephfs":
        # The kernel lets only one stream at a time create a file in a folder.
        form = replace(form, parts=max(point.key.concurrency for point in sharing))
    objects = max((asked or 0) // form.nominal_bytes, *map(_in_flight, sharing))
    least = replace(form, clients=clients).of(objects)
    if asked:
        return _Need(least, objects, writes)
    if writes:
        # `rados bench` counts objects in 32 bits.
        return _Need(least, 2**31 - 1, writes=True)
    if not form.object_bytes:
        return _Need(least, _FILES_TO_STAT, writes=False)
    # `rados bench seq` stops at the end of its data, so it needs objects for every second.
    passes = max(
        math.ceil(point.warmup_seconds + point.duration_seconds) + 1
        if (form.engine, point.key.operation) == ("radosBench", "seqRead")
        else 1
        for point in sharing
    )
    return _Need(least, READ_OBJECTS_PER_OSD * len(layout.shares) * passes // clients // form.pieces, writes=False)


def _too_large(point: Point, least: Shape, fitting: int) -> RunFailed:
    by_data_set = (point.data_set_bytes or 0) // least.nominal_bytes >= least.objects
    mend = "lower dataSet" if by_data_set else "lower concurrency, clients or the object size"
    return RunFailed(
        "DataSetTooLarge",
        f"workload {point.key.workload} needs {least.objects * least.nominal_bytes} bytes for each of "
        f"{least.clients} clients in pool {least.pool}, and {fitting * least.nominal_bytes} fit before an OSD "
        f"is {FILL_LIMIT:.0%} full: {mend}, or use larger OSDs",
    )
