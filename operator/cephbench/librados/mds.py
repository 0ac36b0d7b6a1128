"""What is asked of metadata servers, which only libcephfs can do. It has no timeouts."""

import errno
import threading
from collections.abc import Mapping
from typing import Any

from cephbench.librados.binding import checked, ffi, libcephfs
from cephbench.librados.client import Client
from cephbench.librados.folders import mounted


class MdsCommands:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._lock = threading.Lock()
        self._handle: int | None = None

    def tell(self, gid: int, command: Mapping[str, object]) -> Any:
        return self._client.command(libcephfs().ceph_mds_command, (self._started(), b"%d" % gid), command)

    def pin(self, filesystem: str, folders: Mapping[str, int]) -> None:
        """Makes each folder, and asks that the MDS of that rank serve it."""
        lib = libcephfs()
        with mounted(self._client, filesystem) as handle:
            for folder, rank in folders.items():
                # An empty folder is not handed over.
                if (result := lib.ceph_mkdirs(handle, f"{folder}/pinned".encode(), 0o755)) != -errno.EEXIST:
                    checked(f"make {folder}", result)
                value = b"%d" % rank
                result = lib.ceph_setxattr(handle, folder.encode(), b"ceph.dir.pin", value, len(value), 0)
                checked(f"pin {folder}", result)

    def _new(self) -> int:
        created = ffi.new("handle *")
        checked("start libcephfs", libcephfs().ceph_create_from_rados(created, self._client.handle))
        return int(created[0])

    def _started(self) -> int:
        with self._lock:
            if self._handle is None:
                handle = self._new()
                checked("connect libcephfs", libcephfs().ceph_init(handle))
                self._handle = handle
            return self._handle
