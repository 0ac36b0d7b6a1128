"""The native engine: our own loop over librados."""

import itertools
import random
import time
from collections.abc import Iterator

from cephbench.agent.objects import Faults, Reader, Writer, remove_all
from cephbench.agent.task import Cluster, Schedule, StepFailed, Task
from cephbench.librados.pipeline import Operation, Pace, Pipeline
from cephbench.protocol.data import ClientLoad, DataSet
from cephbench.protocol.samples import Counted, Sample


def fill_depth(data: DataSet) -> int:
    return min(max(32 * 2**20 // data.object_bytes, 2), 32, data.objects)


def fill(cluster: Cluster, data: DataSet, task: Task) -> None:
    faults = Faults()
    with cluster.client.open(data.pool, data.namespace) as namespace:
        pipeline = Pipeline(namespace, Writer(namespace, data, faults), fill_depth(data))
        task.progress = lambda: pipeline.successes
        pipeline.run(itertools.takewhile(lambda _: not faults.failed, range(data.objects)), task.aborted)
    task.check()
    if faults.first:
        raise StepFailed(faults.first)


def remove(cluster: Cluster, data: DataSet, task: Task) -> None:
    remove_all(cluster.client, data.pool, data.namespace, task)


class NativeLoad:
    def __init__(self, cluster: Cluster, load: ClientLoad) -> None:
        self._load = load
        self._faults = Faults()
        self._namespace = cluster.client.open(load.data.pool, load.data.namespace)
        writing = load.operation == "write"
        self._operation: Operation[int] = (
            Writer(self._namespace, load.data, self._faults) if writing else self._reader()
        )

    def close(self) -> None:
        self._namespace.close()

    def run(self, schedule: Schedule, task: Task) -> Sample:
        counter, indices = schedule.counter(), self._indices()
        pipeline = Pipeline(self._namespace, self._operation, self._load.concurrency)
        task.progress = lambda: pipeline.successes
        task.mark = lambda: counter.mark(time.monotonic() + schedule.clock_offset)
        task.sleep_until(schedule.starts_at)
        started_at, cpu_before = time.monotonic(), time.process_time()
        pace = Pace((schedule.starts_at + schedule.phase) * 1e9, schedule.interval * 1e9) if schedule.interval else None
        pipeline.run(
            indices, task.aborted, until=lambda: round(schedule.window.closes_at * 1e9), timed=counter.add, pace=pace
        )
        schedule.abandon_from(pace.started if pace else 0, counter)
        cpu_seconds = time.process_time() - cpu_before
        # A read that brought wrong data was still served, and counted, by an OSD.
        total_ops = pipeline.successes + self._faults.mismatches
        if self._load.operation == "write" and self._load.verify and not self._faults.failed:
            self._read_back(min(total_ops, self._load.data.objects), task)
        task.check()
        return Sample(
            started_at=started_at + schedule.clock_offset,
            progress=Counted(work=counter.work()),
            op_bytes=self._load.data.object_bytes,
            total_ops=total_ops,
            failed_ops=self._faults.failed,
            mismatches=self._faults.mismatches,
            first_error=self._faults.first,
            cpu_seconds=cpu_seconds,
        )

    def _indices(self) -> Iterator[int]:
        objects = self._load.data.objects
        if self._load.operation == "randRead":
            draw = random.Random(self._load.seed).random
            return (int(draw() * objects) for _ in itertools.count())
        return (turn % objects for turn in itertools.count())

    def _reader(self) -> Reader:
        load = self._load
        return Reader(
            self._namespace,
            load.data,
            self._faults,
            depth=load.concurrency,
            verify=load.verify,
            bypass_cache=load.bypass_cache,
        )

    def _read_back(self, objects: int, task: Task) -> None:
        pipeline = Pipeline(self._namespace, self._reader(), self._load.concurrency)
        task.progress = lambda: pipeline.successes
        pipeline.run(iter(range(objects)), task.aborted)


def prepare(cluster: Cluster, load: ClientLoad) -> NativeLoad:
    return NativeLoad(cluster, load)
