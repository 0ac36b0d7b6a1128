"""The jobs that `benchmarks.growth` times call into the product's insides, so a change there can break them."""

import pytest

from benchmarks.growth import JOBS


@pytest.mark.parametrize("name", JOBS)
def test_each_timed_job_gives_a_result_at_a_tenth_of_its_limit(name):
    limit, job_of = JOBS[name]
    assert job_of(limit // 10)()
