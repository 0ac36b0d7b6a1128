"""The omap engine. An operation sets, gets or lists one batch: neighbouring keys of one RADOS object."""

import itertools
import os
import random
import time
from collections.abc import Iterator
from typing import Any

from cephbench.agent.engines.base import LoadSchedule
from cephbench.agent.engines.connection import CephConnection
from cephbench.agent.engines.errors import ErrorCounts
from cephbench.agent.engines.payload import Payload
from cephbench.agent.engines.removal import remove_all
from cephbench.agent.runtime.step import StepContext, StepFailed
from cephbench.librados.binding import ffi, librados, text_at
from cephbench.librados.client import RadosNamespace
from cephbench.librados.pipeline import Pace, Pipeline
from cephbench.protocol.data import ClientLoad, DataSet
from cephbench.protocol.samples import Counted, Sample

ffi.cdef("""
void rados_write_op_omap_set(handle, char **, char **, size_t *, size_t);
void rados_read_op_omap_get_vals_by_keys(handle, char **, size_t, handle *, int *);
void rados_read_op_omap_get_vals2(handle, const char *, const char *, uint64_t, handle *, unsigned char *, int *);
int rados_omap_get_next(handle, char **, char **, size_t *);
void rados_omap_get_end(handle);
""")

# A fill joins an object's batches, up to this much in one operation.
_FILL_KEYS, _FILL_BYTES, _FILL_DEPTH = 1000, 2**20, 32
# It is odd, so no two batches get one name. New keys then fall all over an omap, as the names in a bucket do.
_SCATTER = 0x9E3779B97F4A7C15


class _Batches:
    """The names and the values of one client's keys."""

    def __init__(self, data: DataSet) -> None:
        assert data.piece_bytes
        self.value_bytes, self.keys = data.piece_bytes, data.object_bytes // data.piece_bytes
        self._parts = data.parts
        self._payload = Payload(data.namespace, self.value_bytes)
        self._suffixes = [b".%03d" % number for number in range(self.keys)]

    def holder(self, batch: int) -> bytes:
        return b"%d" % (batch % self._parts)

    def prefix(self, batch: int) -> bytes:
        return b"%016x" % (batch * _SCATTER % 2**64)

    def names(self, batch: int) -> list[bytes]:
        prefix = self.prefix(batch)
        return [prefix + suffix for suffix in self._suffixes]

    def value(self, batch: int, number: int) -> Any:
        return self._payload.of(batch * self.keys + number)

    def matches(self, batch: int, number: int, value: Any) -> bool:
        return self._payload.matches(batch * self.keys + number, value)


def _texts(names: list[bytes]) -> list[Any]:
    """librados copies them, so they have to live only for the call."""
    return [ffi.new("char[]", name) for name in names]


class _Setter:
    """Its item is batches of one object."""

    def __init__(self, namespace: RadosNamespace, batches: _Batches, faults: ErrorCounts) -> None:
        self._lib, self._handle, self._batches, self._faults = librados(), namespace.handle, batches, faults

    def submit(self, slot: int, item: range, completion: int) -> int:
        lib, batches = self._lib, self._batches
        names = _texts([name for batch in item for name in batches.names(batch)])
        values = [batches.value(batch, number) for batch in item for number in range(batches.keys)]
        request = lib.rados_create_write_op()
        lib.rados_write_op_omap_set(request, names, values, [batches.value_bytes] * len(names), len(names))
        result: int = lib.rados_aio_write_op_operate(request, self._handle, completion, batches.holder(item[0]), 0, 0)
        lib.rados_release_write_op(request)
        return result

    def finish(self, slot: int, item: range, result: int) -> int | None:
        if result >= 0:
            return len(item) * self._batches.keys * self._batches.value_bytes
        self._faults.failed_with(f"set the keys of batch {item[0]}: {os.strerror(-result)}")
        return None


class _Reader:
    """Its item is a single batch."""

    def __init__(self, namespace: RadosNamespace, batches: _Batches, faults: ErrorCounts, load: ClientLoad) -> None:
        self._lib, self._handle, self._batches, self._faults = librados(), namespace.handle, batches, faults
        self._listing, self._verify = load.operation == "list", load.verify
        self._requests = [0] * load.concurrency
        self._found, self._results = ffi.new("handle[]", load.concurrency), ffi.new("int[]", load.concurrency)
        self._name, self._value, self._length = ffi.new("char **"), ffi.new("char **"), ffi.new("size_t *")

    def submit(self, slot: int, item: range, completion: int) -> int:
        lib, batches, batch = self._lib, self._batches, item[0]
        self._requests[slot] = request = lib.rados_create_read_op()
        found, outcome = self._found + slot, self._results + slot
        if self._listing:
            lib.rados_read_op_omap_get_vals2(
                request, batches.prefix(batch), b"", batches.keys, found, ffi.NULL, outcome
            )
        else:
            lib.rados_read_op_omap_get_vals_by_keys(request, _texts(batches.names(batch)), batches.keys, found, outcome)
        result: int = lib.rados_aio_read_op_operate(request, self._handle, completion, batches.holder(batch), 0)
        return result

    def finish(self, slot: int, item: range, result: int) -> int | None:
        try:
            if result < 0 or (result := self._results[slot]) < 0:
                self._faults.failed_with(f"read the keys of batch {item[0]}: {os.strerror(-result)}")
                return None
            return self._checked(item[0], self._found[slot])
        finally:
            self._lib.rados_omap_get_end(self._found[slot])
            self._lib.rados_release_read_op(self._requests[slot])

    def _checked(self, batch: int, found: int) -> int | None:
        """The bytes of the values, if each key is there with a value of the right length."""
        batches, name, value, moved = self._batches, self._name, self._value, 0
        for number, expected in enumerate(batches.names(batch)):
            self._lib.rados_omap_get_next(found, name, value, self._length)
            if not name[0] or text_at(name[0]) != expected:
                problem = "is missing"
            elif (length := self._length[0]) != batches.value_bytes:
                problem = f"has {length} bytes, not {batches.value_bytes}"
            elif self._verify and not batches.matches(batch, number, value[0]):
                problem = "does not hold what was set"
            else:
                moved += length
                continue
            self._faults.mismatch(f"key {expected.decode()} of object {batches.holder(batch).decode()} {problem}")
            return None
        return moved


def fill(cluster: CephConnection, data: DataSet, task: StepContext) -> None:
    batches, faults = _Batches(data), ErrorCounts()
    span = data.parts * max(min(_FILL_KEYS // batches.keys, _FILL_BYTES // data.object_bytes), 1)
    joined = (
        range(first, min(start + span, data.objects), data.parts)
        for start in range(0, data.objects, span)
        for first in range(start, min(start + data.parts, data.objects))
    )
    with cluster.client.open(data.pool, data.namespace) as namespace:
        depth = max(min(_FILL_DEPTH, _FILL_DEPTH * _FILL_BYTES // data.object_bytes), 1)
        pipeline = Pipeline(namespace, _Setter(namespace, batches, faults), depth)
        task.progress = lambda: pipeline.successes
        pipeline.run(itertools.takewhile(lambda _: not faults.failed, joined), task.aborted)
    task.check()
    if faults.first:
        raise StepFailed(faults.first)


remove = remove_all


class OmapLoad:
    def __init__(self, cluster: CephConnection, load: ClientLoad) -> None:
        self._load, self._setting = load, load.operation == "set"
        self._batches, self._faults = _Batches(load.data), ErrorCounts()
        self._namespace = cluster.client.open(load.data.pool, load.data.namespace)

    def close(self) -> None:
        self._namespace.close()

    def run(self, schedule: LoadSchedule, task: StepContext) -> Sample:
        load, faults, counter = self._load, self._faults, schedule.counter()
        pipeline = self._pipeline(task, setting=self._setting)
        task.mark = lambda: counter.mark(time.monotonic() + schedule.clock_offset)
        pace = Pace((schedule.starts_at + schedule.phase) * 1e9, schedule.interval * 1e9) if schedule.interval else None
        task.sleep_until(schedule.starts_at)
        started_at, cpu_before = time.monotonic(), time.process_time()
        pipeline.run(
            (range(batch, batch + 1) for batch in self._order()),
            task.aborted,
            until=lambda: round(schedule.window.closes_at * 1e9),
            timed=counter.add,
            pace=pace,
        )
        schedule.abandon_from(pace.started if pace else 0, counter)
        cpu_seconds = time.process_time() - cpu_before
        # A read that brought wrong data was still served, and counted, by an OSD.
        total_ops = pipeline.successes + faults.mismatches
        if self._setting and load.verify and not faults.failed:
            written = (range(batch, batch + 1) for batch in range(min(total_ops, load.data.objects)))
            self._pipeline(task, setting=False).run(written, task.aborted)
        task.check()
        return Sample(
            started_at=started_at + schedule.clock_offset,
            progress=Counted(work=counter.work()),
            loops=["python"],
            total_ops=total_ops,
            total_bytes=counter.total_bytes,
            failed_ops=faults.failed,
            mismatches=faults.mismatches,
            first_error=faults.first,
            cpu_seconds=cpu_seconds,
        )

    def _pipeline(self, task: StepContext, *, setting: bool) -> Pipeline[range]:
        shared = self._namespace, self._batches, self._faults
        operation = _Setter(*shared) if setting else _Reader(*shared, self._load)
        pipeline = Pipeline[range](self._namespace, operation, self._load.concurrency)
        task.progress = lambda: pipeline.successes
        return pipeline

    def _order(self) -> Iterator[int]:
        draw, count = random.Random(self._load.seed).random, self._load.data.objects
        return (turn % count if self._setting else int(draw() * count) for turn in itertools.count())


def prepare(cluster: CephConnection, load: ClientLoad) -> OmapLoad:
    return OmapLoad(cluster, load)
