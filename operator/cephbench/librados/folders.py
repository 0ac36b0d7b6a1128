"""One folder of a CephFS, through libcephfs. It has no timeouts."""

import contextlib
import errno
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, cast

from cephbench.librados.binding import checked, ffi, libcephfs
from cephbench.librados.client import Client

_MARK = b"user.cephbench.run"
_FOLDER_TYPE = 4
_BATCH, _AT_ONCE = 256, 8
_NOT_OURS = (-errno.ENOENT, -errno.ENOTEMPTY, -errno.ENOTDIR)


@contextlib.contextmanager
def mounted(client: Client, file_system: str) -> Iterator[int]:
    lib, created = libcephfs(), ffi.new("handle *")
    checked("start libcephfs", lib.ceph_create_from_rados(created, client.handle))
    handle = int(created[0])
    try:
        # The folders are root's, which the conductor is not. Its key allows it all the same.
        checked("lift the client's own checks", lib.ceph_conf_set(handle, b"client_permissions", b"false"))
        checked("choose the file system", lib.ceph_select_filesystem(handle, file_system.encode()))
        checked("mount", lib.ceph_mount(handle, b"/"))
        yield handle
    finally:
        lib.ceph_shutdown(handle)


class MarkedFolder:
    """A folder that carries a mark of its maker. One without that mark is never emptied."""

    def __init__(self, client: Client, file_system: str, path: str, mark: str) -> None:
        self._client, self._file_system = client, file_system
        self._path, self._mark = path.encode(), mark.encode()

    def make(self) -> bool:
        """Returns whether the folder is ours. Its parent must be there."""
        lib, what = libcephfs(), f"make {self._path.decode()}"
        with mounted(self._client, self._file_system) as handle:
            if (result := lib.ceph_mkdir(handle, self._path, 0o700)) != -errno.EEXIST:
                checked(what, result)
            elif self._is_marked(handle):
                return True
            elif self._entries(handle, self._path):
                return False
            checked(what, lib.ceph_lsetxattr(handle, self._path, _MARK, self._mark, len(self._mark), 0))
        return True

    def remove_for(self, seconds: float) -> bool:
        """Removes what it can in that time, and returns whether nothing of ours is left."""
        with mounted(self._client, self._file_system) as handle, ThreadPoolExecutor(_AT_ONCE) as threads:
            if self._is_marked(handle):
                return self._remove(handle, self._path, threads, time.monotonic() + seconds)
            # Its maker may have died before marking it, and it is then empty.
            if (result := libcephfs().ceph_rmdir(handle, self._path)) not in _NOT_OURS:
                checked(f"remove {self._path.decode()}", result)
            return True

    def _is_marked(self, handle: int) -> bool:
        found = ffi.new("char[]", 256)
        result = libcephfs().ceph_lgetxattr(handle, self._path, _MARK, found, len(found))
        if -result in (errno.ENOENT, errno.ENOTDIR, errno.ENODATA):
            return False
        return bool(ffi.buffer(found, checked(f"look at {self._path.decode()}", result))[:] == self._mark)

    def _remove(self, handle: int, folder: bytes, threads: ThreadPoolExecutor, deadline: float) -> bool:
        lib = libcephfs()
        while entries := self._entries(handle, folder):
            # A link is unlinked like a file, and never followed.
            files = [path for path, is_folder in entries if not is_folder]
            for result in threads.map(lambda path: lib.ceph_unlink(handle, path), files):
                checked("unlink a file", result)
            folders = (path for path, is_folder in entries if is_folder)
            if not all(self._remove(handle, path, threads, deadline) for path in folders):
                return False
            if time.monotonic() > deadline:
                return False
        checked("remove a folder", lib.ceph_rmdir(handle, folder))
        return True

    @staticmethod
    def _entries(handle: int, folder: bytes) -> list[tuple[bytes, bool]]:
        """The paths of its first entries, and whether each is a folder."""
        lib, listing = libcephfs(), ffi.new("handle *")
        entry: Any = ffi.new("struct dirent *")
        checked("open a folder", lib.ceph_opendir(handle, folder, listing))
        found: list[tuple[bytes, bool]] = []
        try:
            while len(found) < _BATCH and checked("list a folder", lib.ceph_readdir_r(handle, listing[0], entry)):
                if (name := cast(bytes, ffi.string(entry.d_name))) not in (b".", b".."):
                    found.append((b"%s/%s" % (folder, name), entry.d_type == _FOLDER_TYPE))
        finally:
            lib.ceph_closedir(handle, listing[0])
        return found
