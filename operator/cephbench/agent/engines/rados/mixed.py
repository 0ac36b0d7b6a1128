"""Reads and overwrites of whole objects in one load."""

import itertools
import random

from cephbench.agent.engines.base import ErrorCounts, LoadSchedule
from cephbench.agent.engines.connection import CephConnection
from cephbench.agent.engines.mixed_loop import MixedLoop
from cephbench.agent.engines.mixing import turns
from cephbench.agent.engines.rados.operations import ObjectReader, ObjectWriter
from cephbench.agent.engines.split.multiprocess import Shard
from cephbench.agent.runtime.step import StepContext
from cephbench.librados.pipeline import completions_in
from cephbench.protocol.data import ClientLoad
from cephbench.protocol.samples import Sample


class MixedObjects:
    """A write gives an object the contents that it had, so every read can be checked."""

    def __init__(self, cluster: CephConnection, load: ClientLoad, share: Shard) -> None:
        self._load, self._seed, faults = load, load.seed + share.number, ErrorCounts()
        self._namespace, depth = (
            cluster.client.open(load.data.pool, load.data.namespace),
            len(share.of(load.concurrency)),
        )
        self._writer = ObjectWriter(self._namespace, load.data, faults)
        reader = ObjectReader(self._namespace, load, faults, depth)
        self._loop = MixedLoop[int](
            completions_in(self._namespace), {"randRead": reader, "write": self._writer}, depth, faults
        )

    def close(self) -> None:
        self._writer.close()
        self._namespace.close()

    def run(self, schedule: LoadSchedule, task: StepContext) -> Sample:
        draw, count = random.Random(f"{self._seed}/objects").random, self._load.data.objects
        items = zip(turns(self._load.mix, self._seed), (int(draw() * count) for _ in itertools.count()), strict=True)
        sample = self._loop.run(items, schedule, task)
        return sample.replace(processes=1, loops=["pythonZeroCopy" if self._writer.shared else "python"])
