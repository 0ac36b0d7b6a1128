"""Chooses a mount, and how its caches are kept out of a read."""

from typing import Literal

from cephbench.agent.engines.cephfs.fuse_mount import CephFsMount, FuseMount
from cephbench.agent.engines.cephfs.kernel_mount import KernelMount
from cephbench.agent.engines.connection import CephConnection
from cephbench.agent.runtime.step import StepContext
from cephbench.protocol.data import Mounting

# Who is to read: a client's stream, which can ask for O_DIRECT, or XRootD, which cannot.
MountReader = Literal["stream", "gateway"]


def mount(
    cluster: CephConnection, owner: str, mounting: Mounting, reader: MountReader | None, task: StepContext
) -> CephFsMount:
    """With rasize, reads go through the page cache. Without it they pass every cache."""
    read_ahead = mounting.options.rasize
    cached = reader != "gateway" or read_ahead is not None
    if mounting.client == "kernel":
        return KernelMount(cluster, owner, mounting.options, task, cached=cached)
    options = {"client_oc": "false"} if reader else {}
    if not cached:
        options["fuse_disable_pagecache"] = "true"
    elif reader and read_ahead is not None:
        # The kernel then forgets a file's pages whenever the file is opened.
        options["fuse_use_invalidate_cb"] = "false"
    return FuseMount(cluster, owner, options, read_ahead, task)
