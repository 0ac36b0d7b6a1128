"""What was stored opens with its figures, though the same spec could not be run again."""

import base64
import gzip
import json

import pytest

from cephbench.controller.decide.state import RunState
from tests.support.cli import cephbench, stored_in, succeeding
from tests.support.released import DECIMAL_BENCHMARK, DECIMAL_CAMPAIGN, PACKED_STATE
from tests.support.specs import merged


@pytest.mark.parametrize("export", [DECIMAL_BENCHMARK, DECIMAL_CAMPAIGN], ids=lambda path: path.stem)
def test_its_spec_is_refused_and_its_results_are_read(export):
    resource = stored_in(export).resource
    assert cephbench("plan", "--local", "-f", "-", stdin=resource).returncode == 2
    rows = json.loads(succeeding("results", export, "--of", "results", "-o", "json"))
    assert rows[0]["objectSizeBytes"] == 1_000_000


def test_a_comparison_with_a_decimal_reference_is_reported():
    (row,) = json.loads(succeeding("results", DECIMAL_BENCHMARK, "--of", "comparisons", "-o", "json"))
    small, large = (each["bytesPerSecond"] for each in stored_in(DECIMAL_BENCHMARK).resource["status"]["results"])
    assert (row["reference"], row["ratio"]) == ("1M", pytest.approx(large / small))


def test_a_run_state_opens_whole():
    text = gzip.decompress(base64.b64decode(PACKED_STATE))
    state, then = RunState.model_validate_json(text), json.loads(text)
    assert then["version"] == 3
    assert state.plan.options == then["plan"]["options"]
    assert state.plan.options["osd"]["bluestore_min_alloc_size"] == "4K"
    assert state.plan.spec.compare[0].reference == "1M"
    for point, stored in zip(state.plan.points, then["plan"]["points"], strict=True):
        layer = {"layer": stored.pop(point.key.engine, {})}
        assert merged(point.to_json(), stored | layer) == point.to_json()
    assert state.plan.points[-1].layer.options.rasize == 64_000_000
