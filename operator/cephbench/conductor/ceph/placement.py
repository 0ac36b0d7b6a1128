"""Where a pool's data lies, and when the OSDs have given up what is no longer theirs."""

import errno
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate

from cephbench.api.base import Json
from cephbench.conductor.ceph.commands import Ceph
from cephbench.conductor.ceph.upmap import PgMap
from cephbench.conductor.runtime.concurrency import gather_or_cancel
from cephbench.conductor.runtime.waiting import Wait
from cephbench.librados.binding import RadosError


def pg_name(pool_id: int, number: int) -> str:
    return f"{pool_id}.{number:x}"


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
