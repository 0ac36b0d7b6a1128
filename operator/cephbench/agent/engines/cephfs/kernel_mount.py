"""A mount with the kernel's CephFS client."""

import json
import os
import signal
import sys
from collections.abc import Iterator, Mapping

from cephbench.agent.engines.cephfs import kernel_mount_helper
from cephbench.agent.engines.cephfs.fuse_mount import MOUNT_SECONDS, CephFsMount
from cephbench.agent.engines.connection import CephConnection
from cephbench.agent.runtime import process
from cephbench.agent.runtime.step import StepContext, StepFailed
from cephbench.agent.system.child_process import dying_with_agent, ends_within, start_child
from cephbench.api.spec.mount_options import MountOptions
from cephbench.api.units import MIB
from cephbench.protocol.names import FILESYSTEM, session_host

# The kernel shows these only when they differ.
_DEFAULTS = {"rasize": str(8 * MIB), "rsize": str(64 * MIB), "wsize": str(64 * MIB), "ms_mode": "legacy"}
# If the holder itself is killed while the OSDs are gone, nothing else would end the wait for dirty pages.
_OSD_SECONDS = 120
# This is less than a pod has between SIGTERM and SIGKILL.
_FORCE_SECONDS = 0.8


def asked_of_kernel(options: MountOptions, *, cached: bool) -> dict[str, str]:
    """A flag has an empty value."""
    sizes = {"rasize": options.rasize, "rsize": options.rsize, "wsize": options.wsize}
    flags = {"nocrc": options.nocrc, "nopagecache": not cached}
    return {
        **{name: str(size) for name, size in sizes.items() if size is not None},
        **{name: "" for name, wanted in flags.items() if wanted},
        # The default is that of Ceph's own clients.
        "ms_mode": options.ms_mode or "prefer-crc",
    }


def unhonoured(asked: Mapping[str, str], entry: str) -> Iterator[str]:
    """How a line of mountinfo differs from what was asked."""
    kind, _, options = entry.partition(" - ")[2].split(" ")
    if kind != "ceph":
        yield f"the type {kind}"
    found = _DEFAULTS | {name: value for name, _, value in (word.partition("=") for word in options.split(","))}
    for name, value in asked.items():
        if found.get(name) != value:
            yield f"{name}={found[name]}, not {value}" if name in found else f"no {name}"


def _words(options: Mapping[str, str]) -> str:
    return ",".join(f"{name}={value}" if value else name for name, value in options.items())


def _monitors(cluster: CephConnection, protocol: str) -> str:
    mons = cluster.client.mon_command({"prefix": "mon dump"})["mons"]
    found = [each["addr"] for mon in mons for each in mon["public_addrs"]["addrvec"] if each["type"] == protocol]
    if not found:
        raise StepFailed(f"no monitor speaks Ceph's protocol {protocol}, which this ms_mode needs")
    return ",".join(found)


class KernelMount(CephFsMount):
    _NAME, _UNMOUNT = "the kernel mount's holder", signal.SIGINT

    def __init__(
        self, cluster: CephConnection, owner: str, options: MountOptions, task: StepContext, *, cached: bool
    ) -> None:
        self._asked = asked_of_kernel(options, cached=cached)
        source = _monitors(cluster, "v1" if options.ms_mode == "legacy" else "v2") + ":/"
        own = {
            "name": cluster.credentials.user,
            "secret": cluster.key(),
            "mds_namespace": FILESYSTEM,
            # Otherwise mounts on one node would share a client, and its caches.
            "noshare": "",
            # Otherwise a create would end before the MDS has heard of it.
            "wsync": "",
            "mount_timeout": str(MOUNT_SECONDS - 1),
            "osd_request_timeout": str(_OSD_SECONDS),
        }
        super().__init__()
        orders = {"point": str(self._point), "source": source, "hostname": session_host(owner)}
        command = dying_with_agent(sys.executable, "-I", "-S", kernel_mount_helper.__file__, signal="TERM")
        with open(os.memfd_create("orders"), "w+") as given:  # noqa: PTH123
            json.dump(orders | {"options": _words(own | self._asked)}, given)
            given.seek(0)
            try:
                # It gets none of the agent's environment, by which a local run would find it and send it SIGKILL.
                environment = {"PATH": os.environ.get("PATH", os.defpath)}
                self._adopt(start_child(command, self._said, given.fileno(), environment), task)
            except StepFailed as problem:
                task.check()
                where = f"on Linux {os.uname().release}, whose log may say more"
                raise StepFailed(f"the kernel client failed with {_words(self._asked)} {where}: {problem}") from None
        process.LAST_ACTS.add(self._force)

    def kill(self) -> None:
        self._process.terminate()

    def close(self) -> None:
        super().close()
        process.LAST_ACTS.discard(self._force)

    def _force(self) -> None:
        """A container's processes are all killed as its first one ends, before the holder could act."""
        self.kill()
        ends_within(self._process, _FORCE_SECONDS)

    def _settle(self, entry: str) -> None:
        if wrong := list(unhonoured(self._asked, entry)):
            raise StepFailed(f"the mount has {'; '.join(wrong)}")
