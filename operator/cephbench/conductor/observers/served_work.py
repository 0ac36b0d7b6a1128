"""Ceph's own count of the work that it served, which the clients' count is held against."""

from cephbench.api.status.results import PointKey
from cephbench.conductor.cluster import PreparedCluster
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
    return await prepared.drivers[key.engine].served(key) if prepared.ours else Served()
