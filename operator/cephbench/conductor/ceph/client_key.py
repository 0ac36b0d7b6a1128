"""The Ceph user that the clients get on an existing cluster. It reaches only the run's own pools and folder."""

import contextlib
import errno
from collections.abc import AsyncIterator

from cephbench.conductor.ceph.commands import Ceph
from cephbench.conductor.ceph.own_folder import home_of
from cephbench.conductor.runtime.errors import RunFailed
from cephbench.librados.binding import RadosError
from cephbench.protocol.measurement import LentFileSystem
from cephbench.protocol.names import APPLICATION, RUN_KEY, Names
from cephbench.protocol.steps import Login


def _entity(names: Names) -> str:
    return f"client.{names.user()}"


def _caps(names: Names, lent: LentFileSystem | None = None) -> dict[str, str]:
    # `profile rbd` would not do, since it may put any other client on the blocklist.
    pools = f"allow rwx tag {APPLICATION} {RUN_KEY}={names.run_id}"
    if not lent:
        return {"mon": "profile simple-rados-client", "osd": pools}
    home = home_of(lent, names)
    return {
        "mon": f"profile simple-rados-client, allow r fsname={home.file_system}",
        "mds": f"allow rwp fsname={home.file_system} path={home.path}",
        "osd": f"{pools}, allow rw pool={home.pool} namespace={home.namespace}",
    }


def _made_by_run(caps: dict[str, str] | None, names: Names) -> bool:
    first = {service: grants.partition(",")[0] for service, grants in (caps or {}).items() if service != "mds"}
    return first == _caps(names)


async def _present_caps(ceph: Ceph, names: Names) -> dict[str, str] | None:
    try:
        return dict((await ceph.mon("auth get", entity=_entity(names)))[0]["caps"])
    except RadosError as error:
        if error.errno == errno.ENOENT:
            return None
        raise


@contextlib.asynccontextmanager
async def temporary_login(
    ceph: Ceph, names: Names, *, inherits: bool, lent: LentFileSystem | None = None
) -> AsyncIterator[Login]:
    """With `inherits`, the user may be there from a conductor that was lost."""
    login = await _create(ceph, names, inherits, lent)
    try:
        yield login
    finally:
        # The clean-up does it too, but keepCluster can put that off for days.
        with contextlib.suppress(RadosError):
            await remove(ceph, names)


async def _create(ceph: Ceph, names: Names, inherits: bool, lent: LentFileSystem | None) -> Login:
    """The monitors make the key, so that it is of a type that the cluster allows and does not warn of."""
    try:
        present = await _present_caps(ceph, names)
        if present is not None and not (inherits and present == _caps(names, lent)):
            raise RunFailed("PoolRejected", f"the cluster already has {_entity(names)}, and nothing is adopted")
        caps = [word for pair in _caps(names, lent).items() for word in pair]
        (made,) = await ceph.mon("auth get-or-create", entity=_entity(names), caps=caps)
    except RadosError as error:
        if error.errno != errno.EACCES:
            raise
        problem = f"client.{ceph.credentials.user} may not create a user for the clients"
        raise RunFailed("PoolRejected", f"{problem}: have the admin give it the mon capability `allow *`") from None
    return Login(user=names.user(), key=made["key"])


async def remove(ceph: Ceph, names: Names) -> None:
    try:
        made_by_run = _made_by_run(await _present_caps(ceph, names), names)
    except RadosError as error:
        # Whoever may not look at users has made none.
        if error.errno == errno.EACCES:
            return
        raise
    if made_by_run:
        await ceph.mon("auth rm", entity=_entity(names))
