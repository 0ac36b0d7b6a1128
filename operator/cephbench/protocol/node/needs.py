"""What a feature needs of a node, and what the node's inspection finds: what is missing, and its RDMA ports."""

from ipaddress import IPv4Address
from typing import Literal

from pydantic import Field

from cephbench.api.base import Model
from cephbench.api.spec.rdma import RdmaDevice
from cephbench.api.status.benchmark import Role

# The node's own modules, in an inspection's pod.
MODULES_DIR = "/lib/modules"

NeedKind = Literal[
    # A kernel module that is loaded or built in, or that the node could load.
    "module",
    # One that is loaded or built in, where nothing would load it.
    "loadedModule",
    # A type that the kernel can mount.
    "fileSystem",
    # A shell pattern that something under /dev, /sys or /proc matches.
    "path",
    # A file there that a privileged pod may write.
    "writable",
    # One that a privileged pod gets, as in CAP_IPC_LOCK.
    "capability",
    # That brd can be loaded for this run, since its disks' number and size are fixed as it loads.
    "freeBrd",
    # That perf can sample with this event, and name the kernel's functions.
    "perf",
]


class Need(Model):
    # The field that asks for it.
    field: str
    # Every node with one of these roles needs it.
    roles: list[Role]
    kind: NeedKind
    name: str
    # What to do about it, as the end of a sentence.
    remedy: str = Field(alias="mend")


class Lack(Model):
    need: Need
    # What follows "the node lacks".
    what: str


class RdmaPort(Model):
    device: RdmaDevice
    number: int
    active: bool
    # As the kernel says it: InfiniBand or Ethernet.
    link_layer: str
    # The address of each RoCE v2 GID, by its index.
    gids: dict[int, IPv4Address] = {}


class Attachment(Model):
    """Where one node's daemons and clients join the fabric."""

    device: RdmaDevice
    port: int
    gid_index: int
