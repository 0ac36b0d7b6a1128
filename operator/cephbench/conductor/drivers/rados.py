"""Whole RADOS objects need nothing but their pool."""

from cephbench.api.status.results import PointKey
from cephbench.conductor.drivers.counting import CountsOperations
from cephbench.protocol.samples import Served


class RadosBenchDriver(CountsOperations):
    # The names of its objects hold the writer's host name.
    reads_only_its_own = True

    async def served(self, key: PointKey) -> Served:
        return await self._by_osds(key)
