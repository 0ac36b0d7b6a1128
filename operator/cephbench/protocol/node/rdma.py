"""A node's RDMA ports, as its inspection found them."""

from ipaddress import IPv4Address

from cephbench.api.base import Model
from cephbench.api.spec.rdma import RdmaDevice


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
