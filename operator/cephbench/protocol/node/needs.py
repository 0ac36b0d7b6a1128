"""What a feature needs of a node. The plan lists it, and the node's inspection says what is missing."""

from typing import Literal

from pydantic import Field

from cephbench.api.base import Model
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
