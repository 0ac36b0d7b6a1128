"""What a trial's writes change in the room that their data takes."""

from cephbench.conductor.ceph.pool_stats import PoolBytes
from cephbench.conductor.drivers.loads import TrialLoad
from cephbench.conductor.observers.base import ObservedTrial, Observer


class StoredBytes(Observer):
    async def before(self, trial: ObservedTrial) -> None:
        writers = [load for load in trial.loads if load.point.key.read_share < 1]
        self._first: list[tuple[TrialLoad, PoolBytes]] = []
        for load in writers:
            shares_pool = sum(other.pool.id == load.pool.id for other in writers) > 1
            # Snapshots and clones go after the trial, between the readings.
            if trial.moves_data or shares_pool or load.point.key.copies_on_write:
                load.stored.give_up()
            else:
                self._first.append((load, await _read(trial, load)))

    async def after(self, trial: ObservedTrial) -> None:
        for load, first in self._first:
            load.stored.add(first, await _read(trial, load))


async def _read(trial: ObservedTrial, load: TrialLoad) -> PoolBytes:
    return await PoolBytes.of(trial.prepared.ceph, trial.prepared.osds, load.pool)
