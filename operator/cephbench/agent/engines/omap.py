"""The omap engine. An operation sets, gets or lists one batch: neighbouring keys of one RADOS object."""

import itertools
import os
import random
from collections.abc import Iterator
from typing import Any

from cephbench.agent.engines.base import ErrorCounts
from cephbench.agent.engines.connection import CephConnection
from cephbench.agent.engines.payload import Payload
from cephbench.agent.engines.pipelined import PipelinedLoad, remove_all, work_through, write_all
from cephbench.agent.runtime.step import StepContext
from cephbench.librados.binding import ffi, librados, text_at
from cephbench.librados.client import RadosNamespace
from cephbench.librados.pipeline import Pipeline
from cephbench.protocol.data import ClientLoad, DataSet
from cephbench.workloads.omap import batches_per_object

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
        self._parts, self._count = data.parts, data.objects
        # This many batches fill `parts` objects, and only then do others follow. On large drives a set has room for
        # far more than a trial reaches: dealt over all its objects at once, it would make a new one for each batch.
        self._round = data.parts * batches_per_object(self.keys, self.value_bytes)
        self._payload = Payload(data.namespace, self.value_bytes, data.compressible_percent)
        self._suffixes = [b".%03d" % number for number in range(self.keys)]

    def holder(self, batch: int) -> bytes:
        return b"%d" % (batch // self._round * self._parts + batch % self._parts)

    def joined(self, most: int) -> Iterator[range]:
        """All batches, in groups of up to `most` that have one holder."""
        parts = self._parts
        for begin in range(0, self._count, self._round):
            end = min(begin + self._round, self._count)
            for start in range(begin, end, most * parts):
                stop = min(start + most * parts, end)
                yield from (range(first, stop, parts) for first in range(start, min(start + parts, end)))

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
            after = batches.prefix(batch)
            lib.rados_read_op_omap_get_vals2(request, after, b"", batches.keys, found, ffi.NULL, outcome)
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
    joined = batches.joined(max(min(_FILL_KEYS // batches.keys, _FILL_BYTES // data.object_bytes), 1))
    with cluster.client.open(data.pool, data.namespace) as namespace:
        depth = max(min(_FILL_DEPTH, _FILL_DEPTH * _FILL_BYTES // data.object_bytes), 1)
        write_all(Pipeline(namespace, _Setter(namespace, batches, faults), depth), joined, faults, task)


remove = remove_all


class OmapLoad(PipelinedLoad[range]):
    def __init__(self, cluster: CephConnection, load: ClientLoad) -> None:
        self._batches = _Batches(load.data)
        super().__init__(cluster, load)

    def _pipeline(self) -> Pipeline[range]:
        shared = self._namespace, self._batches, self._faults
        operation = _Setter(*shared) if self._writing else _Reader(*shared, self._load)
        return Pipeline(self._namespace, operation, self._load.concurrency)

    def _items(self) -> Iterator[range]:
        draw, count = random.Random(self._load.seed).random, self._load.data.objects
        order = (turn % count if self._writing else int(draw() * count) for turn in itertools.count())
        return (range(batch, batch + 1) for batch in order)

    def _read_back(self, writes: int, task: StepContext) -> None:
        reader = _Reader(self._namespace, self._batches, self._faults, self._load)
        written = (range(batch, batch + 1) for batch in range(min(writes, self._load.data.objects)))
        work_through(Pipeline(self._namespace, reader, self._load.concurrency), written, task)


prepare = OmapLoad
