"""Deals the operations of a mixed load, and counts each kind apart."""

import math
import random
from collections.abc import Iterable, Iterator, Mapping
from typing import TypeVar

from cephbench.agent.engines.base import LoadSchedule
from cephbench.analysis.measure.window import merged, total_progress
from cephbench.api.operations import Operation
from cephbench.protocol.samples import Counted, ProgressSample

Turn = TypeVar("Turn")


def turns(shares: Mapping[Turn, int], seed: int | str) -> Iterator[Turn]:
    """Shuffled rounds that each hold the shares exactly. Drawn one by one, they would be off in a short trial."""
    unit, shuffle = math.gcd(*shares.values()), random.Random(seed).shuffle
    deck = [turn for turn, share in shares.items() for _ in range(share // unit)]
    while True:
        shuffle(deck)
        yield from deck


class MixCounter:
    """A WindowCounter for each operation. The caller serialises."""

    def __init__(self, schedule: LoadSchedule, operations: Iterable[Operation]) -> None:
        self.of = {operation: schedule.counter() for operation in operations}
        # For `abandon_from`: what was never started is of no kind.
        self.backlog = schedule.counter()

    def mark(self, at: float) -> ProgressSample | None:
        return total_progress([counter.mark(at) for counter in self.of.values()])

    def counted(self) -> Counted:
        parts = {operation: counter.work() for operation, counter in self.of.items()}
        return Counted(work=merged([*parts.values(), self.backlog.work()]), by_operation=parts)
