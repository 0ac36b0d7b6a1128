"""Ceph's commands, for coroutines."""

import asyncio
import errno
from collections.abc import Awaitable, Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

from cephbench.conductor.runtime.errors import RunFailed
from cephbench.conductor.runtime.waiting import Wait, gather_or_cancel
from cephbench.librados.binding import RadosError
from cephbench.librados.client import Client, Credentials, UnreadableKey, check_key_is_readable
from cephbench.librados.folders import MarkedFolder
from cephbench.librados.mds import MdsCommands

T = TypeVar("T")
Item = TypeVar("Item")

COMMAND_TIMEOUT_SECONDS = 15
_LONGEST_CONNECT_SECONDS = 10
_THREADS = ThreadPoolExecutor(32)
# Rounds have threads of their own, so that one of all OSDs keeps no other command waiting.
_AT_ONCE, _LARGEST_BATCH, _BATCHES_FOR_A_THREAD = 32, 16, 8
_ROUND_THREADS = ThreadPoolExecutor(_AT_ONCE)


async def _in_thread(call: Callable[[], T]) -> T:
    return await asyncio.wrap_future(_THREADS.submit(call))


async def _within_timeout(action: str, call: Callable[[], T]) -> T:
    try:
        return await asyncio.wait_for(_in_thread(call), COMMAND_TIMEOUT_SECONDS)
    except TimeoutError:
        raise RadosError(action, errno.ETIMEDOUT) from None


async def _round(ask: Callable[[Item], T], items: Iterable[Item]) -> list[T]:
    """Asks any number of OSDs or PGs. A task for each would cost more memory and time than its answer."""
    asked = list(items)
    size = min(max(len(asked) // (_AT_ONCE * _BATCHES_FOR_A_THREAD), 1), _LARGEST_BATCH)
    starts, answers = iter(range(0, len(asked), size)), dict[int, list[T]]()

    async def work() -> None:
        for start in starts:
            batch = _ROUND_THREADS.submit(list, map(ask, asked[start : start + size]))
            answers[start] = await asyncio.wrap_future(batch)

    await gather_or_cancel(work() for _ in range(min(_AT_ONCE, len(asked))))
    return [answer for start in sorted(answers) for answer in answers[start]]


def _kept(command: Callable[[], Any], keep: Callable[[Any], Any], may_fail: bool) -> Any:
    try:
        return keep(command())
    except RadosError:
        if may_fail:
            return None
        raise


async def _unguarded() -> None:
    return


class Ceph:
    """Each command raises RadosError, at the latest after COMMAND_TIMEOUT_SECONDS.

    Of many answers only what `keep` gives is held. With `may_fail`, None stands for a command that failed.
    """

    def __init__(
        self, client: Client, credentials: Credentials, guard: Callable[[], Awaitable[None]] = _unguarded
    ) -> None:
        self.credentials = credentials
        self._guard = guard
        self._client = client
        self._mds = MdsCommands(client)

    def guarded_by(self, guard: Callable[[], Awaitable[None]]) -> "Ceph":
        """The same connection, on which `guard` comes before whatever may change the cluster."""
        return Ceph(self._client, self.credentials, guard)

    async def mon(self, prefix: str, /, **arguments: object) -> Any:
        await self._guard()
        return await _in_thread(lambda: self._client.mon_command({"prefix": prefix, **arguments}))

    async def tell_mon(self, name: str, prefix: str, /, **arguments: object) -> Any:
        return await _in_thread(lambda: self._client.tell_mon(name, {"prefix": prefix, **arguments}))

    async def tell_osds(
        self,
        osds: Iterable[int],
        prefix: str,
        /,
        keep: Callable[[Any], Any] = lambda answer: answer,
        *,
        may_fail: bool = False,
        **arguments: object,
    ) -> list[Any]:
        command = {"prefix": prefix, **arguments}
        return await _round(lambda osd: _kept(partial(self._client.tell_osd, osd, command), keep, may_fail), osds)

    async def set_on_osds(self, osds: Iterable[int], option: str, value: object) -> None:
        await self._guard()
        await self.tell_osds(osds, "config set", var=option, val=[str(value)])

    async def tell_in_turn(self, osds: Iterable[int], prefix: str, keep: Callable[[Any], T]) -> list[T | None]:
        """Asks on one thread, where `keep` sees each answer as it comes."""
        asks = [partial(self._client.tell_osd, osd, {"prefix": prefix}) for osd in osds]
        return await _in_thread(lambda: [_kept(ask, keep, may_fail=True) for ask in asks])

    async def query_pgs(self, pgs: Iterable[str], keep: Callable[[Any], Any], *, may_fail: bool = False) -> list[Any]:
        tell = self._client.tell_pg
        return await _round(lambda pg: _kept(partial(tell, pg, {"prefix": "query", "pgid": pg}), keep, may_fail), pgs)

    async def mon_each(self, prefix: str, arguments: Iterable[Mapping[str, object]]) -> None:
        await self._guard()
        await _round(lambda own: self._client.mon_command({"prefix": prefix, **own}), arguments)

    async def up_sets(self, pgs: Iterable[str]) -> list[list[int]]:
        return await _round(lambda pg: self._client.mon_command({"prefix": "pg map", "pgid": pg})["up"], pgs)

    async def tell_mds(self, gid: int, prefix: str, /, **arguments: object) -> Any:
        return await _within_timeout(prefix, lambda: self._mds.tell(gid, {"prefix": prefix, **arguments}))

    async def pin(self, filesystem: str, folders: Mapping[str, int]) -> None:
        await _within_timeout("pin folders", lambda: self._mds.pin(filesystem, folders))

    async def make_folder(self, filesystem: str, path: str, mark: str) -> bool:
        await self._guard()
        return await _within_timeout(f"make {path}", MarkedFolder(self._client, filesystem, path, mark).make)

    async def remove_from_folder(self, filesystem: str, path: str, mark: str) -> bool:
        """Returns whether the folder has gone."""
        await self._guard()
        folder = MarkedFolder(self._client, filesystem, path, mark)
        return await _within_timeout(f"remove {path}", lambda: folder.remove_for(COMMAND_TIMEOUT_SECONDS / 3))

    async def read_object(self, pool: str, namespace: str, name: str) -> bytes:
        def read() -> bytes:
            with self._client.open(pool, namespace) as objects:
                return objects.read(name)

        return await _in_thread(read)

    async def write_object(self, pool: str, namespace: str, name: str, data: bytes) -> None:
        def write() -> None:
            with self._client.open(pool, namespace) as objects:
                objects.write(name, data)

        await self._guard()
        await _in_thread(write)

    async def fetch_latest_map(self) -> None:
        await _in_thread(self._client.fetch_latest_map)

    def client_option(self, name: str) -> str | None:
        return self._client.option(name)

    async def mon_options(self, name: str) -> dict[str, str]:
        """The value that each monitor in quorum runs with."""
        quorum = (await self.mon("quorum_status"))["quorum_names"]
        return {mon: (await self.tell_mon(mon, "config get", var=name))[name] for mon in quorum}

    async def mons_have_enabled(self, name: str) -> bool:
        return set((await self.mon_options(name)).values()) == {"true"}


async def connect(credentials: Credentials, wait: Wait) -> Ceph:
    connected: list[Client] = []
    # Short tries at first: within one try, librados waits longer and longer for a monitor that is starting.
    patience = 1.0

    def attempt() -> Client:
        client = Client(credentials)
        try:
            client.connect({}, within=int(patience), op_timeout=COMMAND_TIMEOUT_SECONDS)
        except RadosError as error:
            if error.errno == errno.EACCES:
                check_key_is_readable(credentials)
            raise
        return client

    async def pending_reason() -> str | None:
        nonlocal patience
        try:
            connected.append(await _in_thread(attempt))
        except UnreadableKey as error:
            raise RunFailed("ClusterMismatch", str(error)) from None
        except RadosError as error:
            patience = min(patience * 1.1, _LONGEST_CONNECT_SECONDS)
            if error.errno in (errno.EACCES, errno.EPERM):
                return f"the monitors to accept the key of client.{credentials.user}"
            return "a monitor to answer" + ("" if error.errno == errno.ETIMEDOUT else f" ({error})")
        return None

    await wait.until("a monitor to answer", pending_reason)
    return Ceph(connected[0], credentials)
