"""The placement groups of all pools: where the map puts them, and what their primaries say. The manager lags."""

import errno
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from cephbench.api.base import Json
from cephbench.conductor.ceph.commands import Ceph
from cephbench.conductor.ceph.pool_layout import PgMap
from cephbench.conductor.runtime.waiting import Wait, gather_or_cancel
from cephbench.librados.binding import RadosError
from cephbench.plan.fault_targets import PoolMap

# Stands for a chunk that has no OSD.
_NO_OSD = 2**31 - 1
_BATCH = 8


def names_of(pool: Json) -> list[str]:
    """The names of a pool's PGs, from its entry in `osd dump`."""
    return [f"{pool['pool']}.{number:x}" for number in range(pool["pg_num"])]


async def read_pool(ceph: Ceph, name: str) -> Json:
    """Returns the pool's entry in the OSD map."""
    pools: list[Json] = (await ceph.mon("osd dump"))["pools"]
    for pool in pools:
        if pool["pool_name"] == name:
            return pool
    raise RadosError(f"find pool {name}", errno.ENOENT)


async def hand_out_map(ceph: Ceph, osds: Iterable[int]) -> None:
    """Left alone, an idle OSD can take seconds to hear of a new map."""
    await gather_or_cancel([ceph.fetch_latest_map(), ceph.tell_osds(osds, "get_latest_osdmap", may_fail=True)])


async def read_map(ceph: Ceph, pool: Json, label: str = "") -> PoolMap:
    names = names_of(pool)
    up_sets = zip(names, await ceph.up_sets(names), strict=True)
    pgs = {name: [osd for osd in up if osd != _NO_OSD] for name, up in up_sets}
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
            await hand_out_map(ceph, osds)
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


async def await_no_strays(ceph: Ceph, osds: Sequence[int], wait: Wait) -> None:
    """Waits until the OSDs, which do it in the background, have removed the PGs that are no longer theirs.

    It counts them: `dump_pgstate_history` would name them, but can crash an OSD that is removing one.
    """
    what = "the OSDs to remove the last trial's data"
    mapped: Counter[int] = Counter()
    epoch = None

    async def pending_reason() -> str | None:
        nonlocal mapped, epoch
        dump = await ceph.mon("osd dump")
        if dump["epoch"] != epoch:
            await hand_out_map(ceph, osds)
            pgs = [pg for pool in dump["pools"] for pg in names_of(pool)]
            mapped, epoch = Counter(osd for up in await ceph.up_sets(pgs) for osd in up), dump["epoch"]
        strays = await ceph.tell_osds(osds, "status", lambda status: status["num_pgs"] > mapped[status["whoami"]])
        return what if any(strays) else None

    await wait.until(what, pending_reason)
