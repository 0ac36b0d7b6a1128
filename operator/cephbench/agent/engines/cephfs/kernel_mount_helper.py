"""A program that mounts CephFS with the kernel's client, in namespaces of its own, and holds the mount.

Its orders, which hold the key, come as JSON on stdin. SIGINT unmounts. SIGTERM unmounts by force: nothing else frees
a process that waits for a dead cluster, not even SIGKILL. It imports nothing of cephbench, so as to start quickly.
"""

import ctypes
import json
import os
import signal
import socket
import sys
import threading

_CLONE_NEWNS, _CLONE_NEWUTS = 0x20000, 0x4000000
_MS_NOSUID, _MS_NODEV, _MS_REC, _MS_PRIVATE = 0x2, 0x4, 0x4000, 0x40000
_MNT_FORCE, _MNT_DETACH = 0x1, 0x2
_libc = ctypes.CDLL(None, use_errno=True)


def _must(what: str, result: int) -> None:
    if result:
        sys.exit(f"could not {what}: {os.strerror(ctypes.get_errno())}")


def _unmount(point: bytes) -> None:
    """Writes all out first: a mount that hangs while it is being unmounted can no longer be forced."""
    try:
        root = os.open(point, os.O_RDONLY)
        flushed = _libc.syncfs(root) == 0
        os.close(root)
        if flushed and _libc.umount2(point, 0) == 0:
            os._exit(0)
    finally:
        os.kill(os.getpid(), signal.SIGTERM)


def main() -> None:
    orders = json.load(sys.stdin)
    point, source, options = (os.fsencode(orders[name]) for name in ("point", "source", "options"))
    _must("make a mount namespace", _libc.unshare(_CLONE_NEWNS | _CLONE_NEWUTS))
    _must("make its mounts private", _libc.mount(None, b"/", None, ctypes.c_ulong(_MS_REC | _MS_PRIVATE), None))
    # The one thing that the kernel tells an MDS by which the conductor can know the session.
    socket.sethostname(orders["hostname"])
    # The signals still end the process, and with it a mount that is waiting.
    _must("mount", _libc.mount(source, point, b"ceph", ctypes.c_ulong(_MS_NOSUID | _MS_NODEV), options))
    signals = {signal.SIGINT, signal.SIGTERM}
    signal.pthread_sigmask(signal.SIG_BLOCK, signals)
    while signal.sigwait(signals) == signal.SIGINT:
        threading.Thread(target=_unmount, args=(point,), daemon=True).start()
    _libc.umount2(point, _MNT_FORCE | _MNT_DETACH)
    os.write(2, b"it was unmounted by force\n")
    os._exit(1)


if __name__ == "__main__":
    main()
