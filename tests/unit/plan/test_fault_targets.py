import random

import pytest

from cephbench.api.spec.conditions import Fault
from cephbench.plan.fault_targets import PoolMap, Unsafe, choose, growth_on_survivors
from cephbench.protocol.measurement import ErasureCode, PoolPlan


@pytest.mark.parametrize("seed", range(30))
def test_no_choice_leaves_a_placement_group_under_its_minimum(seed):
    draw = random.Random(seed)
    pools = [
        PoolMap(name, size, least, {f"{name}.{n}": draw.sample(range(12), size) for n in range(draw.randint(1, 12))})
        for name, size, least in [("r2", 2, 1), ("ec", 6, 5)]
    ]
    holders = {osd for osds in pools[1].pgs.values() for osd in osds}
    with pytest.raises(Unsafe, match="would stop pool"):  # noqa: PT012
        for count in range(1, 12):
            chosen = choose(Fault(name="f", osd_down={"count": count}), seed, holders, pools)
            assert len(holders.intersection(chosen)) == count
            assert all(len(set(osds) - set(chosen)) >= pool.min_size for pool in pools for osds in pool.pgs.values())
    assert count > 1


def test_the_seed_chooses():
    slow = Fault(name="f", slow_osd={})
    assert choose(slow, 1, range(6), []) == choose(slow, 1, reversed(range(6)), [])
    assert {choose(slow, seed, range(6), [])[0] for seed in range(50)} == set(range(6))


@pytest.mark.parametrize(
    ("pool", "hosts", "growth"),
    [
        (PoolPlan(name="p", size=2), "abc", 1.5),
        (PoolPlan(name="p", size=3), "abc", None),
        (PoolPlan(name="p", size=3), "aabbcc", 2),
        (PoolPlan(name="p", size=3, failure_domain="osd"), "aabbcc", 1.2),
        (PoolPlan(name="p", size=6, erasure_code=ErasureCode(k=4, m=2, chunks_per_host=2)), "aabbcc", None),
    ],
)
def test_where_one_osds_data_can_go(pool, hosts, growth):
    assert growth_on_survivors(pool, dict(enumerate(hosts)), 1) == growth
