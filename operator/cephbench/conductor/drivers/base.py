"""What the conductor asks of a kind of workload."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from cephbench.api.base import Json
from cephbench.api.status.results import PointKey
from cephbench.conductor.ceph.commands import Ceph
from cephbench.conductor.ceph.pools import CephPool
from cephbench.conductor.drivers.data_set import DataSetSpec
from cephbench.conductor.drivers.loads import TrialLoad
from cephbench.conductor.runtime.agent_pool import AgentPool
from cephbench.conductor.runtime.waiting import Wait
from cephbench.protocol.data import DataAddress, DataSet
from cephbench.protocol.measurement import Measurement, Point
from cephbench.protocol.names import Names
from cephbench.protocol.samples import Served

T = TypeVar("T")
MeasureLoad = Callable[[TrialLoad], Awaitable[T]]


@dataclass(frozen=True)
class Driver(ABC):
    """One kind's work in Ceph. Each hook that has a body does nothing, which is right for plain RADOS objects."""

    ceph: Ceph
    measurement: Measurement
    # The pools under test by their names in the spec, and the others by what they are for.
    pools: Mapping[str, CephPool]
    side_pools: Mapping[str, CephPool]
    # The OSDs that can hold our data.
    osds: Collection[int]

    # Whether a client finds only the data that its own process has written.
    reads_only_its_own = False

    @abstractmethod
    async def served(self, key: PointKey) -> Served:
        """Ceph's running total of this point's kind of work. It is asked only where there are no other clients."""

    @abstractmethod
    def counts_together(self, key: PointKey, other: PointKey) -> bool | None:
        """Whether that total takes in all of another load of this kind, or none of it. None if neither is sure."""

    @staticmethod
    def side_pool_name(names: Names) -> str:
        """The name of its side pool, if a daemon was told it beforehand."""
        return ""

    async def set_up(self, wait: Wait) -> None:
        """Runs once the pools are there."""
        return

    def address(self, spec: DataSetSpec, pool: CephPool, prefix: str, client: int, owner: str) -> DataAddress | None:
        """What a client must know to find its data, beside the pool and its namespace."""
        return None

    async def before_trial(self, point: Point, data: list[DataSet], wait: Wait) -> list[DataSet]:
        """Returns what each client is to work on."""
        return data

    async def around_trial(self, agents: AgentPool, load: TrialLoad, measure: MeasureLoad[T]) -> T:
        return await measure(load)

    async def let_go(self, owner: str) -> None:
        """Frees the data from whatever a client that was killed still holds."""
        return

    async def settle(self, owner: str, wait: Wait) -> None:
        """After clients have filled or removed data, returns once Ceph has done its part and the space is back."""
        return

    @staticmethod
    async def clean_up(ceph: Ceph, pools: Sequence[Json]) -> None:
        """Removes whatever would keep these pools of the OSD map from being deleted."""
        return

    def data_sets(self, spec: DataSetSpec, pool: CephPool, prefix: str, owner: str) -> list[DataSet]:
        """Returns a data set for each client. `prefix` is new with each set."""
        share = None if self.measurement.cluster else max(self.measurement.limits.max_in_flight // spec.clients, 1)
        return [
            DataSet(
                pool=pool.name,
                namespace=f"{prefix}.{client}",
                engine=spec.engine,
                object_bytes=spec.object_bytes,
                objects=spec.objects,
                parts=spec.parts,
                piece_bytes=spec.piece_bytes,
                address=self.address(spec, pool, prefix, client, owner),
                prefilled=spec.prefilled,
                most_in_flight=share,
                compressible_percent=spec.compressible_percent,
            )
            for client in range(spec.clients)
        ]
