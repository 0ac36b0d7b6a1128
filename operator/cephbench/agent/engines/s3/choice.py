"""Which object each request is for. The shares of operations and of sizes are dealt out, and never left to chance."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

from cephbench.agent.engines.mixing import turns
from cephbench.agent.engines.split.multiprocess import Shard
from cephbench.api.operations import Operation
from cephbench.protocol.data import Buckets, ClientLoad, DataSet


class ObjectSizes:
    """A client's objects come in rounds, each of which holds the sizes in their shares. The rest is not used."""

    def __init__(self, data: DataSet) -> None:
        self.shares = data.address_as(Buckets).size_mix or {data.object_bytes: 100}
        unit = math.gcd(*self.shares.values())
        self.round = [size for size, percent in self.shares.items() for _ in range(percent // unit)]
        self.rounds = data.objects // len(self.round)
        self.objects = self.rounds * len(self.round)

    def of(self, index: int) -> int:
        return self.round[index % len(self.round)]


@dataclass(frozen=True)
class Request:
    operation: Operation
    index: int
    # How often the load has been through all objects of this size.
    passes: int = 0


class _Ring:
    """One process's objects of one size."""

    def __init__(self, sizes: ObjectSizes, size: int, rounds: range, start: float) -> None:
        self._rounds, self._stride = rounds, len(sizes.round)
        self._first, self._width = sizes.round.index(size), sizes.round.count(size)
        self.length = len(rounds) * self._width
        self.first_turn = self.turn = int(start * self.length)
        # Those that are in flight or deleted, and the deleted alone.
        self.held: set[int] = set()
        self.deleted = deque[int]()

    def at(self, turn: int) -> int:
        number, place = divmod(turn % self.length, self._width)
        return self._rounds[number] * self._stride + self._first + place

    def next_free(self, operation: Operation) -> Request | None:
        if len(self.held) == self.length:
            return None
        while self.at(self.turn) in self.held:
            self.turn += 1
        self.turn += 1
        return Request(operation, self.at(self.turn - 1), (self.turn - 1) // self.length)


class Chooser:
    """The requests of one process, which has a stretch of the client's objects to itself. The caller serialises."""

    def __init__(self, load: ClientLoad, share: Shard) -> None:
        self._sizes, shares = ObjectSizes(load.data), load.mix or {load.operation: 100}
        first = sum(len(Shard(earlier, share.shards).of(self._sizes.rounds)) for earlier in range(share.number))
        rounds = range(first, first + len(share.of(self._sizes.rounds)))
        # Ranged gets have read an object only after so many passes.
        self._ranges = load.data.object_bytes // load.block_bytes if load.block_bytes else 1
        start = load.start_share * self._ranges if load.operation not in ("put", "delete") else 0
        self._rings = {size: _Ring(self._sizes, size, rounds, start) for size in self._sizes.shares}
        self._operations = turns(shares, f"{load.seed}/{share.number}")
        self._next_sizes = {name: turns(self._sizes.shares, f"{load.seed}/{share.number}/{name}") for name in shares}
        # An object must not change under another request. Two puts at once would also leave a tail behind.
        self._changes = bool(shares.keys() & {"put", "delete"})
        self._refills = "put" in shares

    def draw(self) -> tuple[Operation, int]:
        """The next operation, and the size of its object."""
        operation = next(self._operations)
        return operation, next(self._next_sizes[operation])

    def take(self, operation: Operation, size: int) -> Request | None:
        """None while every object of that size is in flight, or once all are deleted for good."""
        ring = self._rings[size]
        if operation == "list":
            return Request(operation, 0)
        if not self._refills and operation == "delete":
            return ring.next_free(operation) if ring.turn < ring.length else None
        if operation == "put" and ring.deleted:
            return Request("put", ring.deleted.popleft())
        if request := ring.next_free(operation):
            if self._changes:
                ring.held.add(request.index)
            return request
        # With too little data, a put may have to come before its turn.
        return Request("put", ring.deleted.popleft()) if len(ring.deleted) == ring.length else None

    def give_back(self, request: Request, *, failed: bool) -> None:
        if request.operation == "list" or not self._refills:
            return
        ring = self._rings[self._sizes.of(request.index)]
        if request.operation == "delete" or (failed and request.operation == "put"):
            ring.deleted.append(request.index)
        else:
            ring.held.remove(request.index)

    @property
    def deleted(self) -> list[int]:
        return [index for ring in self._rings.values() for index in ring.deleted]

    @property
    def went_round(self) -> bool:
        return any(ring.turn - ring.first_turn > ring.length * self._ranges for ring in self._rings.values())

    def used(self) -> Iterator[int]:
        for ring in self._rings.values():
            yield from map(ring.at, range(ring.first_turn, min(ring.turn, ring.first_turn + ring.length)))
