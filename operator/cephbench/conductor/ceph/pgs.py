"""The placement groups of all pools: where the map puts them, and what their primaries say. The manager lags."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from cephbench.api.base import Json
from cephbench.conductor.ceph import placement
from cephbench.conductor.ceph.commands import Ceph
from cephbench.conductor.ceph.upmap import PgMap
from cephbench.conductor.runtime.waiting import Wait
from cephbench.plan.fault_targets import PoolMap

# Stands for a chunk that has no OSD.
_NO_OSD = 2**31 - 1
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
    ceph: Ceph,
    names: Iterable[str],
    holds: Callable[[Json], bool],
    what: str,
    osds: Sequence[int],
    wait: Wait,
    *,
    gently: bool = True,
) -> PgMap:
    """Waits until each PG's primary has seen the present map and says what `holds` wants. Returns each PG's OSDs.

    `gently` is for a cluster that is under load or harmed: it asks few PGs at once, and hands out only the first map.
    """
    acting: dict[str, list[int]] = {name: [] for name in names}
    pending, since, handed_out = list(acting), 0, 0

    def osds_or_state(pg: Json) -> list[int] | str:
        return str(pg["state"]) if not holds(pg) else "on an old map" if pg["epoch"] < since else list(pg["acting"])

    async def pending_reason() -> str | None:
        nonlocal since, handed_out
        if not (gently and handed_out) and (epoch := (await ceph.mon("osd stat"))["epoch"]) != handed_out:
            await placement.hand_out_map(ceph, osds)
            since, handed_out = since or epoch, epoch
        while batch := pending[: _BATCH if gently else None]:
            found = dict(zip(batch, await ceph.query_pgs(batch, osds_or_state, may_fail=True), strict=True))
            acting.update((name, pg) for name, pg in found.items() if isinstance(pg, list))
            states = {name: pg or "unknown" for name, pg in found.items() if not isinstance(pg, list)}
            pending[: len(batch)] = states
            if states:
                summary = ", ".join(f"{count} {state}" for state, count in Counter(states.values()).most_common(4))
                return f"{what} ({summary}; the first is placement group {pending[0]})"
        return None

    await wait.until(what, pending_reason)
    return list(acting.values())
