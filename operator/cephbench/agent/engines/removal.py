"""Removes a client's data by removing every object of its RADOS namespace."""

import errno
import os

from cephbench.agent.engines.connection import CephConnection
from cephbench.agent.engines.errors import ErrorCounts
from cephbench.agent.runtime.step import StepContext, StepFailed
from cephbench.librados.binding import librados
from cephbench.librados.client import RadosNamespace
from cephbench.librados.pipeline import Pipeline
from cephbench.protocol.data import DataSet

_REMOVALS_IN_FLIGHT = 64


class _Remover:
    def __init__(self, namespace: RadosNamespace, faults: ErrorCounts) -> None:
        self._handle = namespace.handle
        self._faults = faults

    def submit(self, slot: int, name: bytes, completion: int) -> int:
        return int(librados().rados_aio_remove(self._handle, name, completion))

    def finish(self, slot: int, name: bytes, result: int) -> int | None:
        if result in (0, -errno.ENOENT):
            return 0
        self._faults.failed_with(f"remove {name!r}: {os.strerror(-result)}")
        return None


def remove_all(cluster: CephConnection, data: DataSet, task: StepContext) -> None:
    faults, found = ErrorCounts(), list[bytes]()
    with cluster.client.open(data.pool, data.namespace) as namespace:
        pipeline = Pipeline(namespace, _Remover(namespace, faults), data.depth(_REMOVALS_IN_FLIGHT))
        task.progress = lambda: len(found) + pipeline.successes
        # Listing blocks, which a completion callback must not.
        for object_name in namespace.names():
            found.append(object_name)
            task.check()
        pipeline.run(iter(found), task.aborted)
    task.check()
    if faults.first:
        raise StepFailed(faults.first)
