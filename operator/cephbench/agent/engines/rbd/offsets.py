"""Where the operations of an open loop land. The distributions are those of fio, which makes the closed loops."""

import itertools
import math
from bisect import bisect_right
from collections.abc import Callable
from random import Random

from cephbench.agent.engines.base import scattering_leap
from cephbench.api.access import UNIFORM, distribution

# fio sums no more terms than this, however many blocks there are.
_MOST_ZETA_TERMS = 10**7
_EXACT_ZETA_TERMS = 1000


def _zeta(terms: int, exponent: float) -> float:
    exact = min(terms, _EXACT_ZETA_TERMS)
    rest = (math.pow(terms + 0.5, 1 - exponent) - math.pow(exact + 0.5, 1 - exponent)) / (1 - exponent)
    return sum(math.pow(rank, -exponent) for rank in range(1, exact + 1)) + rest


def _zipf(blocks: int, exponent: float, chance: Random) -> Callable[[], int]:
    """The method of Gray and others, in "Quickly generating billion-record synthetic databases"."""
    zeta, first_two = _zeta(min(blocks, _MOST_ZETA_TERMS), exponent), _zeta(2, exponent)
    eta = (1 - math.pow(2 / blocks, 1 - exponent)) / (1 - first_two / zeta) if blocks > 2 else 0

    def rank() -> int:
        if (drawn := chance.random()) * zeta < first_two:
            return int(drawn * zeta >= 1)
        return int(blocks * math.pow(eta * drawn - eta + 1, 1 / (1 - exponent)))

    return rank


def _zoned(blocks: int, zones: tuple[tuple[int, int], ...], chance: Random) -> Callable[[], int]:
    limits = list(itertools.accumulate(operations for operations, _ in zones))
    edges = [0, *itertools.accumulate(data for _, data in zones)]

    def block() -> int:
        zone = bisect_right(limits, chance.random() * 100)
        return int((edges[zone] + chance.random() * zones[zone][1]) * blocks / 100)

    return block


def random_blocks(blocks: int, skew: str | None, chance: Random) -> Callable[[], int]:
    """Each call draws the number of one of so many blocks."""
    asked = distribution(skew or UNIFORM)
    if asked.name == UNIFORM:
        return lambda: int(chance.random() * blocks)
    if asked.zones:
        return _zoned(blocks, asked.zones, chance)
    if asked.name == "zipf":
        rank = _zipf(blocks, asked.parameter, chance)
    else:
        power = math.log(asked.parameter) / math.log(1 - asked.parameter)

        def rank() -> int:
            return int((blocks - 1) * math.pow(chance.random(), power))

    # Side by side, the hot blocks would all be in one object.
    first, leap = chance.randrange(blocks), scattering_leap(blocks)
    return lambda: (first + rank() * leap) % blocks
