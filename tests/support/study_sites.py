"""Nodes and devices shaped like each study's own. What a study does not state is marked as assumed."""

from dataclasses import dataclass

from cephbench.api.units import parse_size
from cephbench.protocol.node.media import Device
from tests.support.specs import ALLOWED


def _drives(count, stem, size, transport, **fields):
    return [(f"{stem}{n}", {"size": parse_size(size), "transport": transport, **fields}) for n in range(count)]


@dataclass(frozen=True)
class Group:
    role: str
    count: int
    memory: str
    drives: tuple = ()


def _site(storage, clients, *more):
    # No study gives its clients' RAM.
    return [storage, Group("client", clients, "64Gi"), *more]


SITES = {
    # The drives' size is assumed.
    "julia": _site(Group("storage", 4, "64G", (*_drives(2, "nvme", "1600G", "nvme pcie"),)), 60),
    # 56 LUNs in all. Their size, the servers' RAM and the number of clients are assumed.
    "ornl": _site(Group("storage", 4, "64G", (*_drives(14, "lun", "4T", "srp", rotational=True),)), 4),
    "intel": _site(
        Group(
            "storage",
            3,
            "128G",
            (
                *_drives(1, "optane", "375G", "nvme pcie"),
                *_drives(4, "remote", "2T", "nvme rdma"),
                *_drives(4, "nvme", "2T", "nvme pcie"),
            ),
        ),
        3,
    ),
    "cern": _site(
        Group(
            "storage",
            8,
            "192Gi",
            (*_drives(60, "hdd", "14T", "sas", rotational=True), *_drives(1, "ssd", "1T", "sata")),
        ),
        8,
        Group("gateway", 8, "64Gi"),
        Group("monitor", 1, "128Gi"),
    ),
    "diamond": _site(
        Group("storage", 3, "94G", (*_drives(1, "nvme", "375G", "nvme pcie"),)), 1, Group("monitor", 1, "16Gi")
    ),
}
LAB_SITE = [Group("worker", 3, "23Gi")]


def _members(site):
    return [(f"{group.role}-{number}", group) for group in site for number in range(group.count)]


def node_list(site, *, one_machine=False):
    """As kubectl gives it."""
    items = [
        {
            "kind": "Node",
            "metadata": {
                "name": name,
                "labels": ALLOWED | {"cephbench.io/study-role": group.role},
                "annotations": {"cephbench.io/scratch-devices": ", ".join(f"/dev/{d}" for d, _ in group.drives)},
            },
            "status": {
                "allocatable": {"cpu": "32", "memory": group.memory},
                "addresses": [{"type": "InternalIP", "address": f"10.0.0.{number}"}],
                "conditions": [{"type": "Ready", "status": "True"}],
                "nodeInfo": {"bootID": "one" if one_machine else name, "kernelVersion": "6.12.0"},
            },
        }
        for number, (name, group) in enumerate(_members(site), 1)
    ]
    return {"kind": "List", "items": items}


def inspected(site):
    """What the nodes would report."""
    return {
        node: [
            Device(entry=f"/dev/{name}", paths=[f"/dev/{name}"], kernel_name=name, identity=f"{node}-{name}", **fields)
            for name, fields in group.drives
        ]
        for node, group in _members(site)
    }
