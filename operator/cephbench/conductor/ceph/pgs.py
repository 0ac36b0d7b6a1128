"""The placement groups of all pools: where the map puts them, and what their primaries say."""

import contextlib
from collections.abc import Callable, Iterable

from cephbench.api.base import Json
from cephbench.conductor.ceph import placement
from cephbench.conductor.ceph.commands import Ceph
from cephbench.conductor.runtime.concurrency import gather_or_cancel
from cephbench.conductor.runtime.waiting import Wait
from cephbench.librados.binding import RadosError
from cephbench.plan.fault_targets import PoolMap

# Stands for a chunk that has no OSD.
_NO_OSD = 2**31 - 1
# A load may be running, so few are asked at once.
_BATCH = 8


def osds_of(members: Iterable[int]) -> list[int]:
    return [osd for osd in members if osd != _NO_OSD]


def names_of(pool: Json) -> list[str]:
    """`pool` is its entry in `osd dump`."""
    return [placement.pg_name(pool["pool"], number) for number in range(pool["pg_num"])]


async def read_map(ceph: Ceph, pool: Json, label: str = "") -> PoolMap:
    names = names_of(pool)
    pgs = dict(zip(names, map(osds_of, await ceph.up_sets(names)), strict=True))
    return PoolMap(label or pool["pool_name"], pool["size"], pool["min_size"], pgs)


def is_active(pg: Json) -> bool:
    return "active" in pg["state"].split("+")


def is_clean(pg: Json) -> bool:
    return is_active(pg) and "clean" in pg["state"].split("+") and pg["up"] == pg["acting"]


async def await_each(
    ceph: Ceph, names: Iterable[str], holds: Callable[[Json], bool], what: str, osds: Iterable[int], wait: Wait
) -> None:
    """Waits until each PG's primary has seen the present map, and says what `holds` wants."""
    epoch, pending = (await ceph.mon("osd stat"))["epoch"], list(names)
    await placement.hand_out_map(ceph, osds)

    async def done(name: str) -> bool:
        with contextlib.suppress(RadosError):
            pg = await ceph.query_pg(name)
            return bool(pg["epoch"] >= epoch and holds(pg))
        return False

    async def pending_reason() -> str | None:
        while batch := pending[:_BATCH]:
            left = [name for name, ok in zip(batch, await gather_or_cancel(map(done, batch)), strict=True) if not ok]
            pending[:_BATCH] = left
            if left:
                return f"{what} (placement group {left[0]})"
        return None

    await wait.until(what, pending_reason)
