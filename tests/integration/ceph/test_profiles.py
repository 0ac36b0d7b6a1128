"""The extra trial, with the real perf on a real OSD."""

import os

import pytest

from cephbench.analysis.parsers.perf_stacks import shares
from cephbench.api.profiles import Profile
from cephbench.protocol.names import profiler_id
from cephbench.protocol.records import ProfileRecord
from tests.support.ceph import wait_until
from tests.support.ceph_run import expected, measurement, point


@pytest.mark.thorough
@pytest.mark.skipif(os.geteuid() != 0, reason="perf needs root to sample the kernel")
def test_profiles_follow_the_trials_that_count_and_a_lost_profiler_costs_only_its_own(start):
    points = [point(profile=Profile(), duration_seconds=4, concurrency=depth) for depth in (8, 16)]
    run = start(measurement(*points, profilers=[profiler_id(host.node) for host in expected().hosts]))
    wait_until(lambda: any(isinstance(each, ProfileRecord) for each in run.records()), "the first profile", 300)
    for profiler in run.meters.values():
        profiler.kill()
    assert [row.trials for row in run.succeed()] == [1, 1]
    records = [each for each in run.records() if each.kind in ("trial", "profile")]
    assert [each.kind for each in records] == ["trial", "trial", "profile", "profile"]
    taken, lost = records[2:]
    assert min(shares(taken).kernel_network_share, shares(taken).messenger_share) > 0
    assert "OSD::dequeue_op" in taken.stacks.names
    assert (lost.stacks, lost.problem) == (None, f"no answer came from {profiler_id(taken.node)}")
