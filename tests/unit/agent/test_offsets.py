"""The open loop's own distributions, against their definitions."""

from collections import Counter
from random import Random

import pytest

from cephbench.agent.engines.rbd.offsets import random_blocks

DRAWS = 100_000


def drawn(blocks, skew, draws=DRAWS):
    draw = random_blocks(blocks, skew, Random(1))
    return Counter(draw() for _ in range(draws))


@pytest.mark.parametrize("skew", [None, "zipf:0.5", "zipf:9.9", "pareto:0.2", "pareto:0.9999", "zoned:0/1:100/99"])
@pytest.mark.parametrize("blocks", [1, 2, 3, 2**32])
def test_every_block_is_inside_the_image(blocks, skew):
    found = drawn(blocks, skew, 2000)
    assert 0 <= min(found) <= max(found) < blocks


@pytest.mark.parametrize("exponent", [0.8, 1.2])
def test_zipf_gives_the_first_ranks_their_shares_far_apart(exponent):
    total = sum(rank**-exponent for rank in range(1, 100_001))
    (first, most), (second, _) = drawn(100_000, f"zipf:{exponent}").most_common(2)
    assert most / DRAWS == pytest.approx(1 / total, rel=0.1)
    assert abs(first - second) > 1024


def test_pareto_and_zones_send_four_fifths_to_one_fifth():
    hot = sum(count for _, count in drawn(100, "pareto:0.2").most_common(20))
    first = sum(count for block, count in drawn(100, "zoned:80/20:20/80").items() if block < 20)
    assert (hot / DRAWS, first / DRAWS) == pytest.approx((0.8, 0.8), abs=0.015)
