"""An offered load over librbd.

fio can hold a rate, but it times an operation from its submission. Whatever a stall keeps from being submitted would
then count as quick. This loop times each from when it fell due.
"""

import contextlib
import itertools
import os
import random
from collections.abc import Iterator
from typing import NamedTuple

from cephbench.agent.engines.base import ErrorCounts, LoadSchedule
from cephbench.agent.engines.connection import CephConnection
from cephbench.agent.engines.fio import blocks
from cephbench.agent.engines.mixed_loop import MixedLoop
from cephbench.agent.engines.mixing import turns
from cephbench.agent.engines.payload import Content
from cephbench.agent.engines.rbd import access
from cephbench.agent.engines.rbd.offsets import random_blocks
from cephbench.agent.runtime.step import StepContext
from cephbench.api.operations import Operation
from cephbench.librados import images
from cephbench.librados.binding import ffi, librbd
from cephbench.librados.client import OP_TIMEOUT_SECONDS, Client
from cephbench.librados.pipeline import SlotOperation
from cephbench.protocol.data import ClientLoad, Images
from cephbench.protocol.samples import Sample

_CONNECT_SECONDS = 10


class _Extent(NamedTuple):
    image: int
    offset: int
    length: int


class _Transfer:
    _verb = ""

    def __init__(self, faults: ErrorCounts) -> None:
        self._lib, self._faults = librbd(), faults

    def finish(self, slot: int, item: _Extent, result: int) -> int | None:
        if result >= 0:
            return item.length
        self._faults.failed_with(f"{self._verb} {item.length} bytes at {item.offset}: {os.strerror(-result)}")
        return None


class _Reads(_Transfer):
    _verb = "read"

    def __init__(self, faults: ErrorCounts, load: ClientLoad) -> None:
        super().__init__(faults)
        self._buffers = [ffi.new("char[]", max(load.block_shares)) for _ in range(load.concurrency)]

    def submit(self, slot: int, item: _Extent, completion: int) -> int:
        return int(self._lib.rbd_aio_read(*item, self._buffers[slot], completion))


class _Writes(_Transfer):
    _verb = "write"

    def __init__(self, faults: ErrorCounts, load: ClientLoad) -> None:
        super().__init__(faults)
        # With the seed, a trial does not write to other places what an earlier one has written.
        name = f"{load.data.namespace}.{load.seed}"
        self._content = Content(name, max(load.block_shares), load.data.compressible_percent)
        self._serials = itertools.count(load.seed)
        # Each slot keeps its bytes for as long as librbd may look at them. It must not keep cffi's pointer: Python
        # can crash when it collects a cycle that holds a view together with an export of that view.
        self._held: dict[int, memoryview] = {}

    def submit(self, slot: int, item: _Extent, completion: int) -> int:
        self._held[slot] = piece = self._content.at(next(self._serials), 0, item.length)
        return int(self._lib.rbd_aio_write(*item, ffi.from_buffer(piece), completion))


def _shares(load: ClientLoad) -> dict[Operation, int]:
    if load.read_percent:
        return {"randRead": load.read_percent, "randWrite": 100 - load.read_percent}
    return {load.operation: 100}


def _extents(load: ClientLoad, image: int, seed: str) -> Iterator[_Extent]:
    """As with fio, a random offset is a multiple of the smallest size."""
    end, unit = blocks.part_bytes(load.data), min(load.block_shares)
    block, offset = random_blocks(end // unit, load.skew, random.Random(seed)), blocks.skipped_bytes(load)
    is_random = load.operation.startswith("rand")
    for length in turns(load.block_shares, f"{seed}/sizes"):
        if is_random:
            offset = min(block(), (end - length) // unit) * unit
        elif offset + length > end:
            offset = 0
        yield _Extent(image, offset, length)
        offset += length


class OfferedLoad:
    def __init__(self, cluster: CephConnection, load: ClientLoad) -> None:
        self._load, faults = load, ErrorCounts()
        # A completion that came inside its own submission would wait for the pipeline's lock.
        options = access.options(cluster, load.data.address_as(Images).cache) | {"rbd_non_blocking_aio": "true"}
        # The policy of the cache cannot be changed in a client that is connected.
        client = Client(cluster.credentials)
        client.connect(options, within=_CONNECT_SECONDS, op_timeout=OP_TIMEOUT_SECONDS)
        with contextlib.ExitStack() as held:
            held.enter_context(client)
            headers = held.enter_context(client.open(access.header_pool(load.data), ""))
            self._images = [held.enter_context(images.opened(headers, name)) for name in access.loaded_names(load.data)]
            kinds: dict[Operation, SlotOperation[_Extent]] = {
                name: _Reads(faults, load) if name.endswith("Read") else _Writes(faults, load) for name in _shares(load)
            }
            self._loop = MixedLoop(images.completions(), kinds, load.concurrency, faults)
            self._held = held.pop_all()

    def close(self) -> None:
        self._held.close()

    def run(self, schedule: LoadSchedule, task: StepContext) -> Sample:
        load = self._load
        walks = [_extents(load, image, f"{load.seed}/{number}") for number, image in enumerate(self._images)]
        items = zip(turns(_shares(load), load.seed), map(next, itertools.cycle(walks)), strict=True)
        sample = self._loop.run(items, schedule, task)
        for image in self._images:
            images.flush(image)
        read = sample.total_bytes * (load.read_percent or 100 * load.operation.endswith("Read")) / 100
        return sample.replace(rereads_cache=not load.skew and read > load.data.objects * load.data.object_bytes)
