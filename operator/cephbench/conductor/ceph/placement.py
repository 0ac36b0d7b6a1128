"""Where a pool's data lies, asked of each placement group's own primary. The manager's statistics lag."""

import errno
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import accumulate

from cephbench.api.base import Json
from cephbench.conductor.ceph.commands import Ceph
from cephbench.conductor.ceph.upmap import PgMap
from cephbench.conductor.runtime.concurrency import gather_or_cancel
from cephbench.conductor.runtime.waiting import Wait
from cephbench.librados.binding import RadosError


def pg_name(pool_id: int, number: int) -> str:
    return f"{pool_id}.{number:x}"


async def read_pool(ceph: Ceph, name: str) -> tuple[int, Json]:
    """The map's epoch, and the pool's entry in it."""
    dump = await ceph.mon("osd dump")
    for pool in dump["pools"]:
        if pool["pool_name"] == name:
            return dump["epoch"], pool
    raise RadosError(f"find pool {name}", errno.ENOENT)


async def hand_out_map(ceph: Ceph, osds: Iterable[int]) -> None:
    """Left alone, an idle OSD can take seconds to hear of a new map."""
    await gather_or_cancel([ceph.fetch_latest_map(), ceph.tell_osds(osds, "get_latest_osdmap", may_fail=True)])


def _clean_or_state(epoch: int, pg: Json) -> list[int] | str:
    """The OSDs of a PG that is clean, and of any other what it is instead."""
    state = str(pg["state"])
    if not {"active", "clean"} <= set(state.split("+")) or pg["up"] != pg["acting"]:
        return state
    return "on an old map" if pg["epoch"] < epoch else list(pg["acting"])


async def await_clean(ceph: Ceph, name: str, label: str, pgs: int, osds: Sequence[int], wait: Wait) -> PgMap:
    """Waits until every PG has seen the present map and is active+clean. `label` is the user's name."""
    what = f"pool {label} to be active+clean"
    clean: dict[int, list[int]] = {}
    since: int | None = None
    handed_out = 0

    async def pending_reason() -> str | None:
        nonlocal since, handed_out
        epoch, pool = await read_pool(ceph, name)
        if not pool["pg_num"] == pool["pg_placement_num"] == pgs:
            counts = f"pg_num {pool['pg_num']}, pgp_num {pool['pg_placement_num']}"
            return f"pool {label} to have {pgs} PGs ({counts})"
        since = since or epoch
        if epoch != handed_out:
            await hand_out_map(ceph, osds)
            handed_out = epoch
        pending = [number for number in range(pgs) if number not in clean]
        names = (pg_name(pool["pool"], number) for number in pending)
        found = await ceph.query_pgs(names, partial(_clean_or_state, since), may_fail=True)
        clean.update((number, pg) for number, pg in zip(pending, found, strict=True) if isinstance(pg, list))
        states = Counter(pg or "unknown" for pg in found if not isinstance(pg, list))
        summary = ", ".join(f"{count} {state}" for state, count in states.most_common(4))
        return f"{what} ({summary})" if states else None

    await wait.until(what, pending_reason)
    return [clean[number] for number in range(pgs)]


def shares(placement: PgMap) -> dict[int, float]:
    """For each OSD, the share of the pool's objects of which it holds a copy or a chunk."""
    count = len(placement)
    slices = 1 << (count - 1).bit_length()
    result: dict[int, float] = {}
    for hashed in range(slices):
        # Short of a power of two, some PGs take two slices of the hash space.
        for osd in placement[hashed if hashed < count else hashed - slices // 2]:
            result[osd] = result.get(osd, 0) + 1 / slices
    return result


def host_spread(placement: PgMap, hosts: Mapping[int, str], may_lose: int) -> tuple[int, int]:
    """The most chunks of a PG on one host, and the hosts that any PG can lose with `may_lose` chunks."""
    spreads = [sorted(Counter(hosts[osd] for osd in pg).values(), reverse=True) for pg in placement]
    survives = min(sum(lost <= may_lose for lost in accumulate(spread)) for spread in spreads)
    return max(spread[0] for spread in spreads), survives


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
            pgs = [pg_name(pool["pool"], n) for pool in dump["pools"] for n in range(pool["pg_num"])]
            mapped, epoch = Counter(osd for up in await ceph.up_sets(pgs) for osd in up), dump["epoch"]
        strays = await ceph.tell_osds(osds, "status", lambda status: status["num_pgs"] > mapped[status["whoami"]])
        return what if any(strays) else None

    await wait.until(what, pending_reason)
