"""Commands to metadata servers, which only libcephfs can send. It needs no mount for that."""

import threading
from collections.abc import Mapping
from typing import Any

from cephbench.librados.binding import checked, ffi, libcephfs
from cephbench.librados.client import Client


class MdsCommands:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._lock = threading.Lock()
        self._handle: int | None = None

    def tell(self, gid: int, command: Mapping[str, object]) -> Any:
        return self._client.command(libcephfs().ceph_mds_command, (self._started(), b"%d" % gid), command)

    def _started(self) -> int:
        with self._lock:
            if self._handle is None:
                created = ffi.new("handle *")
                checked("start libcephfs", libcephfs().ceph_create_from_rados(created, self._client.handle))
                checked("connect libcephfs", libcephfs().ceph_init(created[0]))
                self._handle = int(created[0])
            return self._handle
