"""One client's files through XRootD gateways, by XRootD's own POSIX library."""

import contextlib
import ctypes.util
import errno
import functools
import hmac
import os
from collections.abc import Iterator
from typing import Any

from cffi import FFI

from cephbench.agent.engines.cephfs.files import ClientFiles
from cephbench.agent.engines.cephfs.mounts import MOUNT_SECONDS
from cephbench.agent.engines.connection import CephConnection
from cephbench.agent.runtime.step import StepContext, StepFailed, TimedOut
from cephbench.protocol.data import DataSet

LIBRARY = "XrdPosixPreload"
_SETTINGS = {
    "XrdSecPROTOCOL": "sss",
    # A gateway that is lost fails the trial, and is not waited for.
    "XRD_CONNECTIONRETRY": "1",
    "XRD_CONNECTIONWINDOW": "10",
    "XRD_STREAMERRORWINDOW": "0",
    "XRD_TIMEOUTRESOLUTION": "1",
    "XRD_REQUESTTIMEOUT": "120",
    # Otherwise a request that is slow would be sent again, and counted twice by Ceph.
    "XRD_STREAMTIMEOUT": "180",
    # A single event loop would carry all the streams.
    "XRD_PARALLELEVTLOOP": str(min(len(os.sched_getaffinity(0)), 16)),
    "XRD_WORKERTHREADS": "8",
}
# What a request that timed out fails with, depending on the release.
_EXPIRED = (errno.ESTALE, errno.ETIME, errno.ETIMEDOUT)

_ffi = FFI()
_ffi.cdef("""
int XrdPosix_Open(const char *, int, ...);
int XrdPosix_Close(int);
int XrdPosix_Access(const char *, int);
long long XrdPosix_Pread(int, void *, unsigned long long, long long);
long long XrdPosix_Pwrite(int, const void *, unsigned long long, long long);
long long XrdPosix_Lseek(int, long long, int);
int XrdPosix_Ftruncate(int, long long);
int XrdPosix_Fsync(int);
""")


def keytab(cluster: CephConnection) -> bytes:
    """XRootD's shared secret. Clients and gateways derive it from the run's Ceph key, so it never travels."""
    secret = hmac.digest(cluster.key().encode(), b"xrootd", "sha256").hex()
    # The plus lets a client's address differ from the one that the gateway sees.
    return f"0 u:cephbench g:cephbench n:cephbench+ N:1 c:1 e:0 f:0 k:{secret}\n".encode()


@functools.cache
def _library(keys: bytes) -> Any:
    """The library reads its settings and its keys once."""
    if not (name := ctypes.util.find_library(LIBRARY)):
        raise StepFailed(f"XRootD's lib{LIBRARY} is not installed")
    file = os.memfd_create("keytab")
    os.fchmod(file, 0o600)
    os.write(file, keys)
    os.environ.update(_SETTINGS, XrdSecSSSKT=f"/proc/self/fd/{file}")
    return _ffi.dlopen(name, os.RTLD_NODELETE)


class ServedFiles(ClientFiles):
    def __init__(
        self, cluster: CephConnection, data: DataSet, streams: int, block_bytes: int, task: StepContext
    ) -> None:
        self._lib = _library(keytab(cluster))
        # Calls end when the conductor stops the gateways.
        super().__init__(data, streams, block_bytes, lambda: None)
        self._made: set[int] = set()
        self._gateway_of: dict[int, str] = {}
        try:
            self.workers.run(self._log_in, task, MOUNT_SECONDS)
        except Exception:
            self.close()
            raise

    def flush(self, stream: int, index: int) -> None:
        with self._opened(stream, index, writing=True) as file:
            # XRootD skips the sync of a file that has not changed since it was opened.
            size = self._checked("size a file", file, self._lib.XrdPosix_Lseek(file, 0, os.SEEK_END))
            self._checked("touch a file", file, self._lib.XrdPosix_Ftruncate(file, size))
            self._sync(file)

    def _log_in(self, stream: int) -> None:
        for gateway in self._folders.gateways:
            if self._lib.XrdPosix_Access(_url(stream, gateway, "/"), os.F_OK) < 0:
                raise _failure("log in", gateway)

    @contextlib.contextmanager
    def _opened(self, stream: int, index: int, *, writing: bool) -> Iterator[int]:
        # A file stays with one gateway, or their mounts would take turns at its caps.
        gateway = self._folders.gateways[index % len(self._folders.gateways)]
        # To XRootD, O_CREAT alone means to truncate.
        exists = self._data.prefilled or index in self._made
        flags = os.O_RDONLY if not writing else os.O_RDWR | (0 if exists else os.O_CREAT | os.O_EXCL)
        file = self._lib.XrdPosix_Open(_url(stream, gateway, self.names.file(index)), flags, _ffi.cast("int", 0o644))
        if file < 0:
            raise _failure(f"open file {index}", gateway)
        self._gateway_of[file] = gateway
        if writing:
            self._made.add(index)
        try:
            yield file
        finally:
            closed = self._lib.XrdPosix_Close(file)
        if closed < 0:
            raise _failure(f"close file {index}", gateway)

    def _write(self, file: int, block: memoryview, offset: int) -> int:
        written = self._lib.XrdPosix_Pwrite(file, _ffi.from_buffer(block), len(block), offset)
        return self._checked("write", file, written)

    def _read(self, file: int, block: memoryview, offset: int) -> int:
        return self._checked("read", file, self._lib.XrdPosix_Pread(file, _ffi.from_buffer(block), len(block), offset))

    def _sync(self, file: int) -> None:
        self._checked("flush", file, self._lib.XrdPosix_Fsync(file))

    def _checked(self, action: str, file: int, result: int) -> int:
        if result < 0:
            raise _failure(action, self._gateway_of[file])
        return result


def _url(stream: int, gateway: str, path: str) -> bytes:
    """Each user name gets a connection of its own."""
    return f"root://s{stream}@{gateway}/{path}".encode()


def _failure(action: str, gateway: str) -> StepFailed:
    code = _ffi.errno
    failure = TimedOut if code in _EXPIRED else StepFailed
    return failure(f"could not {action} at the XRootD gateway {gateway}: {os.strerror(code)}")
