"""Reads this node's RDMA ports from sysfs."""

import contextlib
from collections.abc import Iterator
from ipaddress import IPv4Address, IPv6Address
from pathlib import Path

from cephbench.node.media.blockdev import read_attribute
from cephbench.protocol.node.needs import RdmaPort

SYS_RDMA = Path("/sys/class/infiniband")


def find_ports() -> Iterator[RdmaPort]:
    for folder in sorted(SYS_RDMA.glob("*/ports/*")):
        # An admin can give a device a name that Ceph's options could not carry.
        with contextlib.suppress(ValueError):
            yield RdmaPort(
                device=folder.parents[1].name,
                number=int(folder.name),
                active=read_attribute(folder / "state").endswith(": ACTIVE"),
                link_layer=read_attribute(folder / "link_layer"),
                gids=dict(sorted(_routable_gids(folder))),
            )


def _routable_gids(port: Path) -> Iterator[tuple[int, IPv4Address]]:
    for kind in port.glob("gid_attrs/types/*"):
        if read_attribute(kind) != "RoCE v2":
            continue
        if address := IPv6Address(read_attribute(port / "gids" / kind.name) or "::").ipv4_mapped:
            yield int(kind.name), address
