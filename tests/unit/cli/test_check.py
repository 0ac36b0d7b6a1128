import os

from cephbench.api.status.results import Latency, Result
from cephbench.cli.commands.check import manifest_for, verdicts
from tests.support.cli import cephbench
from tests.support.specs import planned


def test_a_use_needs_a_valid_figure_within_each_of_its_limits():
    plan = planned(manifest_for("fast", "10Gi").body["spec"], policy={"storageClasses": ["fast"]})
    assert len(plan.claims) == 2
    figures = {
        "ops_per_second": 5000,
        "bytes_per_second": 10**9,
        "latency_microseconds": Latency(mean=500),
        "sync_latency_microseconds": Latency(mean=3000, p99=12_000),
    }
    rows = [
        Result(**dict(key), trials=2, errors=0, valid=key.operation != "seqRead", **figures)
        for key in (point.key for point in plan.points)
    ]
    found = verdicts(rows)
    assert [each["good"] for each in found] == ["no", "yes", "yes", "unknown"]
    assert found[0]["because"] == "p99 of a flush: 12.0 ms (limit 10.0 ms)"


def test_a_volume_that_is_too_small_is_refused_by_its_option_before_anything_is_made():
    done = cephbench("check", "fast", "--size", "512Mi", "--kubeconfig", os.devnull)
    assert (done.returncode, "--size" in done.stderr, "at least 640Mi" in done.stderr) == (2, True, True)
    assert planned(manifest_for("fast", "640Mi").body["spec"], policy={"storageClasses": ["fast"]}).claims
