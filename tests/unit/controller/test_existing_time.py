"""How long the operator lets a run stay in an existing cluster."""

from dataclasses import replace
from datetime import timedelta

import pytest

from cephbench.controller.decide.steps.teardown import kept_until
from cephbench.results.outcome import Outcome
from tests.support.specs import benchmark, planned
from tests.unit.controller.test_teardown import START, seen_at

FIELDS = {"cluster": {"existing": {"name": "theirs"}}, "keepCluster": {"when": "Always", "for": "168h"}}
POLICY = {"existingClusters": {"theirs": {"namespaces": ["default"], "maxDuration": "24h"}}}


@pytest.mark.parametrize(
    ("reason", "until"), [("TrialFailed", START + timedelta(hours=24)), ("HealthLost", None), ("OsdFull", None)]
)
def test_pools_are_kept_only_within_max_duration_and_never_after_harm(reason, until):
    seen = replace(seen_at("Measure"), benchmark=benchmark("test", **FIELDS))
    state = seen.state.replace(plan=planned(FIELDS, policy=POLICY), outcome=Outcome(reason=reason, message=""))
    assert kept_until(seen, state) == until
