"""How librbd finds a client's images, and the options that it opens them with."""

from cephbench.agent.engines.connection import CephConnection
from cephbench.api.loads.images import NO_CACHE, ClientCache
from cephbench.protocol.data import DataSet, Images

# Otherwise whoever takes over the lock of a client that was killed would put that on the cluster's blocklist.
NO_BLOCKLIST = {"rbd_blocklist_on_break_lock": "false"}


def written_names(data: DataSet) -> list[str]:
    """The images that are written beforehand."""
    return [f"{data.namespace}.{number}" for number in range(data.parts)]


def clone_name(parent: str) -> str:
    return f"{parent}.clone"


def loaded_names(data: DataSet) -> list[str]:
    names = written_names(data)
    return list(map(clone_name, names)) if data.address_as(Images).state == "clone" else names


def header_pool(data: DataSet) -> str:
    return data.address_as(Images).header_pool


def options(cluster: CephConnection, cache: ClientCache = NO_CACHE) -> dict[str, str]:
    # A guest's first flush turns the policy on, and a load may never send one.
    cached = {"rbd_cache": "true", "rbd_cache_policy": cache, "rbd_cache_writethrough_until_flush": "false"}
    return {**cluster.options, **NO_BLOCKLIST, **({"rbd_cache": "false"} if cache == NO_CACHE else cached)}
