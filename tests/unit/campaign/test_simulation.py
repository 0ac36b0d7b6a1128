"""A short, seeded run of benchmarks/verdicts.py."""

import pytest

from benchmarks.verdicts import false_alarms, normal, power, recorded, resampled


@pytest.mark.parametrize("point", recorded())
@pytest.mark.parametrize(("builds", "comparisons", "history"), [(2, 1, False), (5, 4, False), (9, 1, True)])
def test_campaigns_with_no_real_difference_seldom_find_one(point, builds, comparisons, history):
    assert false_alarms(resampled(recorded()[point]), builds, comparisons, 1500, history=history) <= 0.05


@pytest.mark.parametrize(("builds", "comparisons"), [(2, 8), (3, 24)])
def test_nor_do_few_builds_of_which_one_side_is_far_noisier(builds, comparisons):
    assert false_alarms(normal(0.01), builds, comparisons, 600, noisier=10) <= 0.05


def test_a_real_difference_is_found():
    assert power(normal(0.05), 0.2, 5, 300) > 0.95
