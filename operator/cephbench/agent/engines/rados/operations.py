"""Single operations on numbered objects, each checked."""

import os
from typing import Any

from cephbench.agent.engines.base import ErrorCounts
from cephbench.agent.engines.payload import Payload
from cephbench.librados import binding
from cephbench.librados.binding import ffi, librados
from cephbench.librados.client import RadosNamespace
from cephbench.librados.sources import Shared, worth_sharing
from cephbench.protocol.data import ClientLoad, DataSet

_BLOCK_BYTES = 4096
# The hints that `rados bench` gives. BlueStore answers them with larger blobs and checksums, which cost less.
_WHOLE_OBJECTS = (
    binding.HINT_SEQUENTIAL_WRITE | binding.HINT_SEQUENTIAL_READ | binding.HINT_APPEND_ONLY | binding.HINT_IMMUTABLE
)


class ObjectWriter:
    def __init__(self, namespace: RadosNamespace, data: DataSet, faults: ErrorCounts) -> None:
        self._lib = librados()
        self._handle = namespace.handle
        self._bytes = data.object_bytes
        self._payload = Payload(data.namespace, data.object_bytes, data.compressible_percent)
        shares = self._payload.is_sliced and worth_sharing(data.object_bytes)
        self.shared = Shared(self._payload.block) if shares else None
        # Hints change nothing for a single block, where their four extra calls would weigh most.
        self._hints = _WHOLE_OBJECTS if data.object_bytes > _BLOCK_BYTES else 0
        self._faults = faults

    def job(self) -> dict[str, Any]:
        """The same operation, for a ClosedLoop."""
        return {"writing": True, "advice": self._hints, **self._payload.job()}

    def close(self) -> None:
        if self.shared:
            self.shared.close()

    def submit(self, slot: int, index: int, completion: int) -> int:
        lib, name = self._lib, b"%d" % index
        if not self._hints:
            return int(lib.rados_aio_write_full(self._handle, name, completion, self._payload.of(index), self._bytes))
        request = lib.rados_create_write_op()
        lib.rados_write_op_set_alloc_hint2(request, self._bytes, self._bytes, self._hints)
        # Unlike a write at an offset, this also works on erasure-coded pools without overwrites.
        if self.shared:
            self.shared.write_full(request, self._payload.offset(index), self._bytes)
        else:
            lib.rados_write_op_write_full(request, self._payload.of(index), self._bytes)
        result: int = lib.rados_aio_write_op_operate(request, self._handle, completion, name, 0, 0)
        lib.rados_release_write_op(request)
        return result

    def finish(self, slot: int, index: int, result: int) -> int | None:
        if result >= 0:
            return self._bytes
        self._faults.failed_with(self.problem(index, result))
        return None

    def problem(self, index: int, result: int) -> str:
        return f"write object {index}: {os.strerror(-result)}"


class ObjectReader:
    def __init__(self, namespace: RadosNamespace, load: ClientLoad, faults: ErrorCounts, depth: int) -> None:
        data = load.data
        self._lib = librados()
        self._handle = namespace.handle
        self._bytes = data.object_bytes
        self._payload = Payload(data.namespace, data.object_bytes, data.compressible_percent) if load.verify else None
        self._flags = binding.FADVISE_DONTNEED | binding.FADVISE_NOCACHE if load.bypass_cache else 0
        self._faults = faults
        self._memory = ffi.from_buffer(bytearray(depth * data.object_bytes))
        self._buffers = [self._memory + slot * data.object_bytes for slot in range(depth)]
        self._lengths = [ffi.new("size_t *") for _ in range(depth)]
        self._results = [ffi.new("int *") for _ in range(depth)]
        self._requests = [0] * depth

    def job(self) -> dict[str, Any]:
        """The same operation, for a ClosedLoop."""
        expected = {"verify": True, **self._payload.job()} if self._payload else {}
        return {"advice": self._flags, "buffers": self._memory, **expected}

    def submit(self, slot: int, index: int, completion: int) -> int:
        lib, length = self._lib, self._lengths[slot]
        length[0] = 0
        self._requests[slot] = request = lib.rados_create_read_op()
        lib.rados_read_op_read(request, 0, self._bytes, self._buffers[slot], length, self._results[slot])
        if self._flags:
            lib.rados_read_op_set_flags(request, self._flags)
        result: int = lib.rados_aio_read_op_operate(request, self._handle, completion, b"%d" % index, 0)
        return result

    def finish(self, slot: int, index: int, result: int) -> int | None:
        self._lib.rados_release_read_op(self._requests[slot])
        if result < 0 or (result := self._results[slot][0]) < 0:
            self._faults.failed_with(self.problem(index, result))
            return None
        length: int = self._lengths[slot][0]
        if length != self._bytes or (self._payload and not self._payload.matches(index, self._buffers[slot])):
            self._faults.mismatch(self.problem(index, length))
            return None
        return length

    def problem(self, index: int, result: int) -> str:
        """What is wrong with a read that is known to be bad, by its error or its length."""
        if result < 0:
            return f"read object {index}: {os.strerror(-result)}"
        if result != self._bytes:
            return f"object {index} has {result} bytes, not {self._bytes}"
        return f"object {index} does not hold what was written"
