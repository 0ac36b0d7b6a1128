import math
import random
from collections import Counter
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cephbench.analysis.measure.histogram import bucket_of, merge, middle_of, percentile
from cephbench.protocol.samples import HISTOGRAM_BUCKETS

seeded = settings(derandomize=True, deadline=None, database=None)
nanoseconds = st.integers(0, 86400 * 10**9)


@seeded
@given(nanoseconds, nanoseconds)
def test_buckets_are_ordered_and_narrow(first, second):
    assert middle_of(bucket_of(first)) == pytest.approx(first, rel=0.008)
    assert bucket_of(min(first, second)) <= bucket_of(max(first, second))


def test_an_absurd_latency_lands_in_the_last_bucket():
    assert bucket_of(2**80) == HISTOGRAM_BUCKETS - 1


@seeded
@given(st.integers(0, 2**32), st.lists(st.tuples(st.floats(9, 20), st.floats(0, 2)), min_size=1, max_size=4))
def test_merged_percentiles_are_within_one_percent_of_exact(seed, clients):
    draw = random.Random(seed).lognormvariate
    samples = [[round(draw(mu, sigma)) for _ in range(1100)] for mu, sigma in clients]
    merged = merge(Counter(map(bucket_of, client)) for client in samples)
    exact = sorted(value for client in samples for value in client)
    for share in (Fraction(1, 2), Fraction(99, 100), Fraction(999, 1000)):
        assert percentile(merged, share) == pytest.approx(exact[math.ceil(len(exact) * share) - 1], rel=0.01)


@pytest.mark.parametrize(("share", "fewest"), [(Fraction(1, 2), 2), (Fraction(99, 100), 100)])
def test_too_few_samples_give_no_percentile(share, fewest):
    assert percentile({}, share) is None
    assert percentile({70: fewest - 1}, share) is None
    assert percentile({70: fewest}, share) == 70
