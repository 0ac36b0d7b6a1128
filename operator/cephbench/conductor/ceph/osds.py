"""The OSDs as the monitors describe them."""

import re
from dataclasses import dataclass

from cephbench.api.base import Json
from cephbench.api.status.pools import FailureDomain
from cephbench.api.status.results import FileSystem
from cephbench.conductor.ceph.commands import Ceph
from cephbench.conductor.runtime.waiting import Wait, gather_or_cancel

_FILE_SYSTEMS: dict[str, FileSystem] = {"0x58465342": "xfs", "0xef53": "ext4", "0x9123683e": "btrfs"}


@dataclass(frozen=True)
class Osd:
    id: int
    host: str | None
    root: str | None
    device_class: str | None
    # CRUSH weight times reweight.
    weight: float
    up: bool
    # Whether it is both up and in.
    serving: bool
    # Its entries in `osd dump` and `osd metadata`.
    state: Json
    metadata: Json
    rack: str | None = None

    def place_in(self, domain: FailureDomain) -> str | None:
        """Its rack for a pool that is spread over racks, and else its host."""
        return self.rack if domain == "rack" else self.host

    @property
    def release(self) -> str:
        found = re.search(r"version (\S+)", self.metadata.get("ceph_version", ""))
        return found[1] if found else "unknown"

    @property
    def object_store(self) -> str | None:
        return self.metadata.get("osd_objectstore")

    @property
    def file_system(self) -> FileSystem | None:
        """The file system that FileStore's own statfs names."""
        return _FILE_SYSTEMS.get(self.metadata.get("filestore_f_type", ""))

    @property
    def bluestore_devices(self) -> list[str]:
        """The kernel's names for the devices that it has opened: for its data, and for any DB and WAL of their own."""
        own = [f"bluefs_{part}" for part in ("db", "wal") if self.metadata.get(f"bluefs_dedicated_{part}") == "1"]
        paths = (self.metadata.get(f"{part}_dev_node", "a file") for part in ("bluestore_bdev", *own))
        return [path.rpartition("/")[2] for path in paths]

    @property
    def device_names(self) -> str | None:
        names = self.metadata.get("devices") or self.metadata.get("bluestore_bdev_path")
        return names[-100:] if names else None


async def read_osds(ceph: Ceph) -> dict[int, Osd]:
    dump, tree, metadata = await gather_or_cancel(map(ceph.mon, ("osd dump", "osd tree", "osd metadata")))
    nodes = {node["id"]: node for node in tree["nodes"]}
    parents = {child: node for node in tree["nodes"] for child in node.get("children", ())}
    described = {entry["id"]: entry for entry in metadata}

    def describe(state: Json) -> Osd:
        number = state["osd"]
        above: list[Json] = []
        while parent := parents.get(above[-1]["id"] if above else number):
            above.append(parent)
        node = nodes.get(number, {})
        return Osd(
            id=number,
            host=next((bucket["name"] for bucket in above if bucket["type"] == "host"), None),
            rack=next((bucket["name"] for bucket in above if bucket["type"] == "rack"), None),
            root=above[-1]["name"] if above else None,
            device_class=node.get("device_class"),
            weight=node.get("crush_weight", 0) * state["weight"],
            up=bool(state["up"]),
            serving=bool(state["up"] and state["in"]),
            state=state,
            metadata=described.get(number, {}),
        )

    return {state["osd"]: describe(state) for state in dump["osds"]}


def eligible(osds: dict[int, Osd], root: str, device_class: str | None) -> list[Osd]:
    """The OSDs on which CRUSH can place a pool's data."""
    under_root = (osd for osd in osds.values() if osd.root == root and osd.weight > 0)
    return [osd for osd in under_root if device_class in (None, osd.device_class)]


def used_kb(df: Json) -> int:
    return int(df["kb"] - df["kb_avail"])


async def await_usage(ceph: Ceph, osds: list[int], wait: Wait) -> dict[int, Json]:
    """Each OSD's entry in `osd df`."""
    what = "the OSDs to report their sizes"
    usage: dict[int, Json] = {}

    async def pending_reason() -> str | None:
        usage.update({node["id"]: node for node in (await ceph.mon("osd df"))["nodes"] if node["kb"]})
        return None if usage.keys() >= set(osds) else what

    await wait.until(what, pending_reason)
    return {osd: usage[osd] for osd in osds}
