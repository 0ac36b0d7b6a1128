"""The loads of virtual machines in pods, with the image's own librbd and fio."""

import pytest
import yaml

from tests.support.lab import succeeded
from tests.support.specs import ROOT


@pytest.mark.thorough
def test_offered_loads_caches_clones_and_snapshots_agree_with_ceph(lab):
    spec = yaml.safe_load((ROOT / "manifests/examples/virtual-machines.yaml").read_text())["spec"]
    spec["workloads"][0] |= {"offeredOpsPerSecond": [50], "latencyTarget": {"p99": "2s"}}
    del spec["expect"]
    status = succeeded(lab.run("virtual-machines", **spec))
    offered, uncached, cached, plain, clone, snapshot, objects = status["results"]

    for row in (offered, uncached, plain, objects):
        assert row["counterRatio"] == pytest.approx(1, abs=0.02), row
    assert [each["offeredOpsPerSecond"] for each in status["capacity"]] == [50]
    assert "of the bytes reached Ceph" in cached["evidence"]["ClientCache"]
    for row in (clone, snapshot):
        assert "Ceph copied 8 of the 8 objects" in row["evidence"]["CopiedOnWrite"], row
    assert objects["byOperation"]["write"]["percent"] == pytest.approx(30, abs=5)
