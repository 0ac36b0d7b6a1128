"""The open loop over librbd: its distributions against their definitions, and the bytes that it holds."""

from collections import Counter
from random import Random
from types import SimpleNamespace

import pytest

from cephbench.agent.engines.base import ErrorCounts
from cephbench.agent.engines.rbd import open_loop
from cephbench.agent.engines.rbd.offsets import random_blocks
from cephbench.protocol.data import ClientLoad, DataSet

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


def test_a_slot_holds_no_export_of_its_bytes_on_which_the_collector_would_crash(monkeypatch):
    monkeypatch.setattr(open_loop, "librbd", lambda: SimpleNamespace(rbd_aio_write=lambda *_: 0))
    data = DataSet(pool="p", namespace="n", engine="rbd", object_bytes=4096, objects=1)
    load = ClientLoad(
        data=data, operation="randWrite", concurrency=1, verify=False, bypass_cache=False, seed=1, block_bytes=4096
    )
    writes = open_loop._Writes(ErrorCounts(), load)
    writes.submit(0, open_loop._Extent(image=0, offset=0, length=4096), completion=0)
    # A view that is exported cannot be released.
    with writes._held[0] as view:
        assert len(view) == 4096
