"""Ceph's own count of the work that it served, which the clients' count is held against."""

from cephbench.api.status.results import PointKey
from cephbench.conductor.cluster import PreparedCluster
from cephbench.conductor.observers import pool_traffic
from cephbench.conductor.observers.base import ObservedTrial, Observer
from cephbench.protocol.samples import Served


class ServedWork(Observer):
    async def before(self, trial: ObservedTrial) -> None:
        self._counts = [await served(trial.prepared, point.key) for point in trial.points]

    async def after(self, trial: ObservedTrial) -> None:
        for point, first in zip(trial.points, self._counts, strict=True):
            last = await served(trial.prepared, point.key)
            trial.served.append(Served(ops=_growth(first.ops, last.ops), bytes=_growth(first.bytes, last.bytes)))


def _growth(first: int | None, last: int | None) -> int | None:
    return None if first is None or last is None else max(last - first, 0)


async def served(prepared: PreparedCluster, key: PointKey) -> Served:
    """How much of this point's kind of work Ceph has served. Nothing where other clients are counted too."""
    if not prepared.ours:
        return Served()
    if key.engine not in ("native", "radosBench"):
        return Served(bytes=await pool_traffic.moved(prepared, key) if pool_traffic.can_count(key) else None)
    # Idle gateways and metadata servers poll their own pools, and an OSD's counter cannot tell pools apart.
    if (
        key.engine == "native"
        and not key.only_writes
        and (prepared.layers.metadata_servers or prepared.layers.s3_endpoint)
    ):
        return Served(ops=await pool_traffic.reads(prepared))
    counter = "op_w" if key.only_writes else "op_r"
    counts = await prepared.ceph.tell_osds(
        prepared.osds, "perf dump", lambda dump: dump.get("osd", {}).get(counter), logger="osd", counter=counter
    )
    return Served(ops=None if None in counts else sum(counts))
