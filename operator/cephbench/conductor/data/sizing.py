"""Sizes data sets so that no OSD passes the fill limit."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace

from cephbench.analysis.findings.data_use import PoolMedia, fetched_object_bytes
from cephbench.api.base import grouped
from cephbench.api.units import format_size
from cephbench.api.words.figures import counted
from cephbench.conductor.ceph.pool_layout import PoolLayout, Space
from cephbench.conductor.data.default_sizes import kept_objects, least_uncached, runs_out
from cephbench.conductor.drivers.data_set import DataSetSpec
from cephbench.conductor.runtime.errors import RunFailed
from cephbench.protocol.measurement import AGED_SHARE, FILL_LIMIT, Point
from cephbench.workloads.registry import KINDS

# The reserve is for RocksDB's log and the PG logs, which grow with the work done and not with the data kept.
_RESERVE_SHARE, _LARGEST_RESERVE_BYTES = 1 / 16, 4 * 2**30
# A default write set leaves some room, since a twin of its pool is laid out a little differently.
_WRITE_SHARE = 0.9
# The most of a set that is given up to make it alike for all counts of clients.
_ROUNDING_SHARE = 0.2


class DataSetTooLarge(RunFailed):
    def __init__(self, shortfall: str, limit: str, remedy: str) -> None:
        super().__init__("DataSetTooLarge", f"{shortfall} {limit}: {remedy}")
        self.shortfall = shortfall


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
    return bisect_left(range(1, 2**56), True, key=lambda number: not acceptable(number))


@dataclass(frozen=True)
class _Need:
    """The smallest form of a data set, and the most objects that a client has any use for."""

    least: DataSetSpec
    most: int
    writes: bool
    # With fewer, a client's reads may come from a cache.
    uncached: int = 0


def _tightest(layouts: Mapping[str, PoolLayout], room: Space) -> tuple[dict[str, PoolLayout], Space]:
    """Of OSDs with the same share of every pool, only the one with the least room can be the limit."""
    alike = grouped(room, lambda osd: tuple(layout.shares.get(osd) for layout in layouts.values()))
    kept = {osd: room[osd] for osd in (min(osds, key=room.__getitem__) for osds in alike.values())}
    narrowed = {
        name: replace(layout, shares={osd: layout.shares[osd] for osd in kept if osd in layout.shares})
        for name, layout in layouts.items()
    }
    return narrowed, kept


def size_data_sets(
    points: Sequence[Point],
    layouts: Mapping[str, PoolLayout],
    room: Space,
    media: Mapping[str, PoolMedia] | None = None,
) -> list[DataSetSpec]:
    """Each point's data set. Defaults are chosen so that all read sets fit beside any one write set."""
    needs, whole = _needs(points, layouts, media or {}), layouts
    layouts, room = _tightest(layouts, room)
    reads = [need for need in dict.fromkeys(needs) if not need.writes]
    writes = [need for need in dict.fromkeys(needs) if need.writes]

    def footprint(spec: DataSetSpec) -> Space:
        return spec.footprint(layouts[spec.pool])

    def most_within(need: _Need, space: Space) -> int:
        return _largest(lambda objects: fits(footprint(replace(need.least, objects=objects)), space))

    def bounded(need: _Need, objects: int) -> DataSetSpec:
        return need.least.of(max(min(objects, need.most), need.least.objects))

    def scaled(need: _Need, fullest_bytes: int) -> DataSetSpec:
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

    # What keeps a set out of the caches is worth more than keeping all sets at once.
    uncached = {need: need.uncached for need in reads if need.uncached <= most_within(need, room)}
    share = _largest(all_fit) if all_fit(0) else None
    wanted = {need: bounded(need, objects).objects for need, objects in uncached.items()}
    if share is not None and all(scaled(need, share).objects >= objects for need, objects in wanted.items()):
        specs = {need: scaled(need, share) for need in reads}
        rest = left(room, map(footprint, specs.values()))
    else:
        # The sets have to take turns.
        rest = {osd: space / 2 for osd, space in room.items()}
        specs = {need: bounded(need, max(most_within(need, rest), uncached.get(need, 0))) for need in reads}
    specs |= {need: bounded(need, int(most_within(need, rest) * _WRITE_SHARE)) for need in writes}
    sized = _with_prefill(points, _of_one_size(points, needs, [specs[need] for need in needs]), whole, media or {})
    # A set that is only overwritten gains nothing from being larger than what ages the drives, and is slow to write.
    return [
        replace(bounded(need, int(spec.objects * AGED_SHARE / FILL_LIMIT)), prefilled=True)
        if spec.prefilled and point.needs_ageing
        else spec
        for point, need, spec in zip(points, needs, sized, strict=True)
    ]


def _of_one_size(points: Sequence[Point], needs: Sequence[_Need], specs: list[DataSetSpec]) -> list[DataSetSpec]:
    """Rounds the default sets of one form down to a total that every count of clients can share evenly."""
    result = list(specs)
    defaults = (number for number, point in enumerate(points) if is_kept(point) and not point.data_set_bytes)
    for family in grouped(defaults, lambda number: _family(points[number])).values():
        unit = math.lcm(*(specs[n].clients * specs[n].step for n in family))
        smallest = min(specs[n].objects * specs[n].clients for n in family)
        total = smallest - smallest % unit
        enough = all(total >= needs[n].least.objects * specs[n].clients for n in family)
        if enough and total >= (1 - _ROUNDING_SHARE) * smallest:
            for number in family:
                result[number] = specs[number].of(total // specs[number].clients)
    return result


def _with_prefill(
    points: Sequence[Point],
    specs: list[DataSetSpec],
    layouts: Mapping[str, PoolLayout],
    media: Mapping[str, PoolMedia],
) -> list[DataSetSpec]:
    """A write set that runs out gives a blend of new objects and overwrites, which depends on the rate.

    So it is written beforehand, as are those of the points that it would be compared with.
    """

    def kind(point: Point) -> object:
        key = point.key
        return (key.workload, key.op_bytes) if KINDS[key.engine].may_overwrite(key) else None

    pairs = list(zip(points, specs, strict=True))
    short = {kind(p) for p, spec in pairs if kind(p) and runs_out(p, spec, layouts[spec.pool], media.get(spec.pool))}
    return [replace(spec, prefilled=kind(point) in short) for point, spec in pairs]


def is_kept(point: Point) -> bool:
    """Whether the point's data is written beforehand, and stays from trial to trial."""
    return KINDS[point.key.engine].keeps_data(point.key)


def _form(point: Point) -> DataSetSpec:
    """What the point's data looks like, whatever its amount."""
    key, form = point.key, asdict(KINDS[point.key.engine].data_form(point))
    return DataSetSpec(pool=key.pool, engine=key.engine, compressible_percent=point.compressible_percent, **form)


def _family(point: Point) -> object:
    """Points of one family get the same amount of data."""
    return _form(point), point.data_set_bytes, point.key.read_share > 0, point.drop_cache, fetched_object_bytes(point)


def _needs(points: Sequence[Point], layouts: Mapping[str, PoolLayout], media: Mapping[str, PoolMedia]) -> list[_Need]:
    needs: dict[int, _Need] = {}
    for numbers in grouped(range(len(points)), lambda n: _family(points[n]) if is_kept(points[n]) else n).values():
        family = [points[number] for number in numbers]
        pool = family[0].key.pool
        by_clients = _family_needs(family, layouts[pool], media.get(pool))
        for number, point in zip(numbers, family, strict=True):
            need = by_clients[point.key.clients]
            # Writes fragment an image, and its readers would measure whichever trials happened to come before.
            if is_kept(point) and point.key.read_share < 1:
                need = replace(need, least=replace(need.least, clients=point.key.clients, writer=number))
            needs[number] = need
    return [needs[number] for number in range(len(points))]


def _family_needs(family: Sequence[Point], layout: PoolLayout, media: PoolMedia | None) -> dict[int, _Need]:
    """What a family of points needs, by the count of clients."""
    form, asked, writes = _form(family[0]), family[0].data_set_bytes, not is_kept(family[0])
    counts, kind = {point.key.clients for point in family}, KINDS[form.engine]
    if kind.mounts:
        # The kernel lets only one stream at a time create a file in a folder.
        form = replace(form, parts=max(point.depth for point in family))
    if asked or writes:
        objects = max((asked or 0) // form.nominal_bytes, *(kind.least_objects(point.for_sizing) for point in family))
        # `rados bench` counts objects in 32 bits.
        need = _Need(replace(form, clients=max(counts)).of(objects), objects if asked else 2**31 - 1, writes)
        return dict.fromkeys(counts, need)
    # Each count of clients gets a set of its own with these totals. With one set, fewer clients would read less.
    least = max(kind.least_objects(point.for_sizing) * point.key.clients for point in family)
    most = max(kept_objects(point, form.pieces, len(layout.shares), media) for point in family)
    uncached = least_uncached(family[0], media)
    return {
        count: _Need(replace(form, clients=count).of(math.ceil(least / count)), most // count, False, uncached // count)
        for count in counts
    }


def _too_large(point: Point, least: DataSetSpec, fitting: int) -> DataSetTooLarge:
    by_data_set = (point.data_set_bytes or 0) // least.nominal_bytes >= least.objects
    remedy = "lower dataSet" if by_data_set else "lower concurrency, clients or the object size"
    shortfall = (
        f"workload {point.key.workload} needs {format_size(least.objects * least.nominal_bytes)} for each of "
        f"{counted(least.clients, 'client')} in pool {least.pool},"
        f" and there is room for {format_size(fitting * least.nominal_bytes)}"
    )
    return DataSetTooLarge(shortfall, f"before an OSD is {FILL_LIMIT:.0%} full", f"{remedy}, or use larger OSDs")
