"""The run's folder in the file system of an existing cluster. Nothing outside it is changed."""

import asyncio
import errno
import time

from cephbench.api.refusal import listing
from cephbench.conductor.ceph import filesystem
from cephbench.conductor.ceph.commands import Ceph
from cephbench.conductor.runtime.errors import RunFailed
from cephbench.conductor.runtime.waiting import Wait
from cephbench.librados.binding import RadosError
from cephbench.protocol.data import FolderHome
from cephbench.protocol.measurement import LentFileSystem
from cephbench.protocol.names import Names

_SETTING = "fileSystem under policy.existingClusters"
_FORBIDDEN = (errno.EACCES, errno.EPERM)
_PURGE_SECONDS, _PURGE_POLL_SECONDS = 60, 0.5


def home_of(lent: LentFileSystem, names: Names) -> FolderHome:
    path = f"{lent.folder.rstrip('/')}/{names.user()}"
    return FolderHome(file_system=lent.name, path=path, pool=lent.data_pool, namespace=names.user())


async def create(ceph: Ceph, home: FolderHome, wait: Wait) -> None:
    def refused(problem: str, remedy: str = f"have the admin mend {_SETTING}") -> RunFailed:
        return RunFailed("ClusterMismatch", f"{problem}: {remedy}")

    pools = await _data_pools(ceph)
    if home.file_system not in pools:
        raise refused(f"the cluster has no file system {home.file_system}")
    if home.pool not in pools[home.file_system]:
        raise refused(f"the data pools of {home.file_system} are {listing(pools[home.file_system])}, not {home.pool}")

    async def make() -> None:
        try:
            # A key that may write but not ask the servers would leave a folder that `remove` does not look for.
            for gid in await filesystem.active_servers(ceph, home.file_system):
                await ceph.tell_mds(gid, "perf dump", logger="purge_queue")
            is_ours = await ceph.make_folder(home.file_system, home.path, home.namespace)
        except RadosError as error:
            if error.errno in _FORBIDDEN:
                problem = f"client.{ceph.credentials.user} may not make {home.path} in {home.file_system}"
                raise refused(problem, "have the admin give it the mds capability `allow *`") from None
            if error.errno in (errno.ENOENT, errno.ENOTDIR):
                raise refused(f"{home.file_system} has no folder {home.path.rpartition('/')[0]}") from None
            raise
        if not is_ours:
            raise RunFailed("PoolRejected", f"{home.file_system} already has {home.path}, and nothing is adopted")

    await wait.until(f"{home.path} to be made", make)


async def await_purged(ceph: Ceph, home: FolderHome) -> None:
    """Gives the servers time to remove the objects of unlinked files. Other clients may keep them at it for ever."""
    deadline = time.monotonic() + _PURGE_SECONDS
    for gid in await filesystem.active_servers(ceph, home.file_system):
        while time.monotonic() < deadline:
            queue = (await ceph.tell_mds(gid, "perf dump", logger="purge_queue"))["purge_queue"]
            if not (queue["pq_item_in_journal"] or queue["pq_executing"]):
                break
            await asyncio.sleep(_PURGE_POLL_SECONDS)


async def remove(ceph: Ceph, home: FolderHome, user: str, patience: float) -> None:
    """It takes as long as the files need, and gives up once it has got no further for `patience` seconds."""
    is_gone = False

    async def remove_some() -> None:
        nonlocal is_gone
        if home.file_system not in await _data_pools(ceph):
            is_gone = True
            return
        for gid in await filesystem.active_servers(ceph, home.file_system):
            try:
                sessions = await ceph.tell_mds(gid, "session ls", filters=[f"auth_name={user}"])
            except RadosError as error:
                # Whoever may not ask the servers has made no folder.
                if error.errno not in _FORBIDDEN:
                    raise
                is_gone = True
                return
            # A mount that was killed would keep its files from being purged.
            for session in sessions:
                if session.get("client_metadata", {}).get("entity_id") == user:
                    await ceph.tell_mds(gid, "session evict", filters=[f"id={session['id']}"])
        is_gone = await ceph.remove_from_folder(home.file_system, home.path, home.namespace)

    while not is_gone:
        await Wait(patience, "ClusterLost").until(f"{home.path} in {home.file_system} to go", remove_some)


async def _data_pools(ceph: Ceph) -> dict[str, list[str]]:
    return {found["name"]: found["data_pools"] for found in await ceph.mon("fs ls")}
