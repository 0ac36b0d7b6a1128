"""Ceph's own count of the work that it served, which the clients' count is held against."""

from cephbench.api.status.results import PointKey
from cephbench.conductor.cluster import PreparedCluster
from cephbench.conductor.observers.base import ObservedTrial, Observer
from cephbench.protocol.samples import Served


class ServedWork(Observer):
    async def before(self, trial: ObservedTrial) -> None:
        self._counts = [await served(trial.prepared, load.point.key) for load in trial.loads]

    async def after(self, trial: ObservedTrial) -> None:
        for load, first in zip(trial.loads, self._counts, strict=True):
            last = await served(trial.prepared, load.point.key)
            trial.served.append(Served(**{name: _growth(count, getattr(last, name)) for name, count in first}))


def _growth(first: int | None, last: int | None) -> int | None:
    return None if first is None or last is None else max(last - first, 0)


async def served(prepared: PreparedCluster, key: PointKey) -> Served:
    """How much of this point's kind of work Ceph has served. Nothing where other clients are counted too."""
    return await prepared.drivers[key.engine].served(key) if prepared.built_for_run else Served()
