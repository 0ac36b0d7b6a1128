"""A measured figure beside what it has to be."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Target:
    name: str
    measured: float
    at_least: float | None = None
    at_most: float | None = None

    @property
    def is_met(self) -> bool:
        high_enough = self.at_least is None or self.measured >= self.at_least
        return high_enough and (self.at_most is None or self.measured <= self.at_most)

    def __str__(self) -> str:
        bounds = (("at least", self.at_least), ("at most", self.at_most))
        wanted = " and ".join(f"{words} {bound:g}" for words, bound in bounds if bound is not None)
        return f"{'met   ' if self.is_met else 'MISSED'} {self.name}: {self.measured:.4g} ({wanted})"


def conclude(targets: Iterable[Target]) -> None:
    """Prints each, and exits with 1 if any was missed."""
    targets = list(targets)
    print(*targets, sep="\n", flush=True)
    if not all(target.is_met for target in targets):
        sys.exit(1)
