"""A connection that is fit to make load."""

from cephbench.agent.engines.base import CephConnection
from cephbench.librados.binding import allow_many_connections, libc
from cephbench.librados.client import OP_TIMEOUT_SECONDS, Client, Credentials

_CONNECT_SECONDS = 10
# By default librados would hold 4 MiB operations to 25 in flight, whatever depth was asked for.
_DEFAULT_THROTTLES = {"objecter_inflight_ops": "1024", "objecter_inflight_op_bytes": str(100 * 2**20)}
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def connect(credentials: Credentials) -> CephConnection:
    # librados allocates a buffer for each operation. Kept by malloc, these cost no page faults.
    libc().mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
    libc().mallopt(_M_TRIM_THRESHOLD, 2**30)
    allow_many_connections()
    client = Client(credentials)
    # A throttle that the user set is part of the experiment, also where it is set to Ceph's default.
    written = credentials.conf.read_text()
    lifted = {
        name: "0"
        for name, default in _DEFAULT_THROTTLES.items()
        if client.option(name) == default and name not in written
    }
    client.connect(lifted, within=_CONNECT_SECONDS, op_timeout=OP_TIMEOUT_SECONDS)
    return CephConnection(client, credentials, lifted)


def is_throttled(cluster: CephConnection) -> bool:
    return any(cluster.client.option(name) != "0" for name in _DEFAULT_THROTTLES.keys() - cluster.options.keys())


def release_kept_memory() -> None:
    libc().malloc_trim(0)
