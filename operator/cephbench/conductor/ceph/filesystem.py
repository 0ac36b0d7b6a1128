"""The file system of a cluster that was built for the run."""

import errno
import time
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from cephbench.conductor.ceph.commands import Ceph
from cephbench.conductor.ceph.pools import CephPool
from cephbench.conductor.runtime.errors import RunFailed
from cephbench.conductor.runtime.waiting import Wait, gather_or_cancel
from cephbench.librados.binding import RadosError
from cephbench.protocol.names import FILESYSTEM, SESSION_KEY, rank_folder, session_host

# Twice the time between an MDS's ticks, at each of which it looks for strays to purge.
_RESTING_SECONDS = 10


async def create(
    ceph: Ceph, metadata: CephPool, first: CephPool, loaded: Sequence[CephPool], servers: int, wait: Wait
) -> None:
    """Every file has a backtrace in the first data pool, which therefore is not one under test."""

    async def make() -> None:
        try:
            # Ceph refuses to repeat some of this, for a conductor that has taken over or has missed an answer.
            held = [
                name for found in await ceph.mon("fs ls") if found["name"] == FILESYSTEM for name in found["data_pools"]
            ]
            lacking = [pool for pool in loaded if pool.name not in held]
            # CephFS takes a pool that has another application only if it has this one too.
            for pool in lacking:
                await ceph.mon("osd pool application enable", pool=pool.name, app="cephfs", yes_i_really_mean_it=True)
            if first.name not in held:
                await ceph.mon("fs new", fs_name=FILESYSTEM, metadata=metadata.name, data=first.name, force=True)
            for pool in lacking:
                await ceph.mon("fs add_data_pool", fs_name=FILESYSTEM, pool=pool.name)
            await ceph.mon("fs set", fs_name=FILESYSTEM, var="max_mds", val=str(servers))
            # With the shortest timeout, another load's killed mount holds a step up for less than its deadline.
            await ceph.mon("fs set", fs_name=FILESYSTEM, var="session_timeout", val="30")
        except RadosError as error:
            if error.errno in (errno.ETIMEDOUT, errno.EAGAIN):
                raise
            raise RunFailed("PoolRejected", f"the file system: Ceph refused {error}") from None

    what = f"{servers} active metadata servers"

    async def pending_reason() -> str | None:
        active = await active_servers(ceph)
        return None if len(active) >= servers else f"{what} ({len(active)} are)"

    await wait.until("the file system to be created", make)
    await wait.until(what, pending_reason)
    await _share_out(ceph, {rank_folder(rank): rank for rank in range(servers)}, wait)


async def _share_out(ceph: Ceph, folders: Mapping[str, int], wait: Wait) -> None:
    """Pins the folders beforehand, since one that was pinned for a trial would move to its MDS in the middle of it."""
    what = "each metadata server to take over its folder"

    async def pending_reason() -> str | None:
        subtrees = [tree for trees in await tell_all(ceph, "get subtrees") for tree in trees if tree["is_auth"]]
        held = {tree["dir"]["path"]: tree["auth_first"] for tree in subtrees}
        # Rank 0 has all that is not another's.
        return what if any(held.get(folder, 0) != rank for folder, rank in folders.items()) else None

    await wait.until(what, lambda: ceph.pin(FILESYSTEM, folders))
    await wait.until(what, pending_reason)


async def remove(ceph: Ceph, pools: Collection[int]) -> None:
    """Removes only a file system whose metadata lies in one of these pools."""
    for found in await ceph.mon("fs ls"):
        if found["name"] == FILESYSTEM and found["metadata_pool_id"] in pools:
            await ceph.mon("fs fail", fs_name=FILESYSTEM, yes_i_really_mean_it=True)
            await ceph.mon("fs rm", fs_name=FILESYSTEM, yes_i_really_mean_it=True)


async def active_servers(ceph: Ceph, name: str = FILESYSTEM) -> list[int]:
    daemons = (await ceph.mon("fs get", fs_name=name))["mdsmap"]["info"].values()
    return [daemon["gid"] for daemon in daemons if daemon["state"] == "up:active"]


async def tell_all(ceph: Ceph, prefix: str, /, **arguments: object) -> list[Any]:
    return await gather_or_cancel(ceph.tell_mds(gid, prefix, **arguments) for gid in await active_servers(ceph))


async def evict(ceph: Ceph, owner: str, name: str = FILESYSTEM) -> None:
    """A mount that was killed would otherwise hold its files until its session times out."""
    for gid in await active_servers(ceph, name):
        for session in await ceph.tell_mds(gid, "session ls"):
            told = session.get("client_metadata", {})
            if told.get(SESSION_KEY) == owner or told.get("hostname") == session_host(owner):
                await ceph.tell_mds(gid, "session evict", filters=[f"id={session['id']}"])


async def await_idle(ceph: Ceph, wait: Wait) -> None:
    """Waits until the journals are written out, and the objects of all unlinked files are gone.

    An MDS may keep a removed folder as a stray for as long as it caches a name in it. That takes no work and no room.
    """
    what = "the metadata servers to remove the last trial's files"
    last_seen, since = None, time.monotonic()

    async def pending_reason() -> str | None:
        nonlocal last_seen, since
        await tell_all(ceph, "flush journal")
        dumps = await tell_all(ceph, "perf dump")
        strays = sum(dump["mds_cache"]["num_strays"] for dump in dumps)
        queued = sum(dump["purge_queue"]["pq_item_in_journal"] + dump["purge_queue"]["pq_executing"] for dump in dumps)
        queued += sum(dump["mds_cache"]["num_strays_enqueuing"] for dump in dumps)
        if queued or strays != last_seen:
            last_seen, since = strays, time.monotonic()
        left = queued + (strays if time.monotonic() - since < _RESTING_SECONDS else 0)
        return f"{what} ({left} are left)" if left or not dumps else None

    await wait.until(what, pending_reason)
