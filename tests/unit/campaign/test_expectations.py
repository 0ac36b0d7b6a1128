import pytest

from cephbench.analysis.compare.expectations import judge
from cephbench.api.refusal import parse
from cephbench.api.spec.rules import Expect
from cephbench.api.status.results import Latency
from cephbench.api.units import MIB
from tests.support.campaigns import row

P99 = "latencyMicroseconds.p99"
ROWS = [
    row(100 * MIB, latency_microseconds=Latency(mean=1, p99=10_000), write_amplification=2.01),
    row(MIB, operation="randRead", object_size_bytes=4096, latency_microseconds=Latency(mean=1)),
    row(1, pool="broken", valid=False),
]


@pytest.mark.parametrize(
    ("fields", "met", "matched", "failed", "worst"),
    [
        ({"atLeast": "1Mi"}, True, 3, 0, MIB),
        ({"atLeast": "1.1M"}, False, 3, 1, MIB),
        ({"atLeast": 1, "atMost": "100M"}, False, 3, 1, 100 * MIB),
        ({"atMost": 0}, False, 3, 2, 100 * MIB),
        ({"atLeast": "50Mi", "where": {"objectSize": "4Mi", "pool": "default"}}, True, 1, 0, 100 * MIB),
        ({"atLeast": 0, "where": {"objectSize": "4M"}}, False, 0, 0, None),
        ({"atLeast": 0, "where": {"pool": "broken"}}, False, 1, 0, None),
        ({"metric": P99, "atMost": "10ms", "where": {"operation": "write"}}, True, 2, 0, 10_000),
        ({"metric": P99, "atMost": "9999us", "where": {"operation": "write"}}, False, 2, 1, 10_000),
        ({"metric": P99, "atMost": "1s"}, False, 3, 1, None),
        ({"metric": "writeAmplification", "atMost": "2.01"}, True, 2, 0, 2.01),
        ({"metric": "writeAmplification", "atMost": 9, "where": {"operation": "randRead"}}, False, 0, 0, None),
    ],
)
def test_a_rule_is_met_only_by_figures_that_were_measured(fields, met, matched, failed, worst):
    found = judge(parse(Expect, {"name": "e", "metric": "bytesPerSecond"} | fields), ROWS)
    assert (found.met, found.matched, found.failed, found.worst) == (met, matched, failed, worst)
