"""The example for compression, on the default image."""

import pytest
import yaml

from tests.support.lab import succeeded
from tests.support.specs import ROOT


@pytest.mark.thorough
def test_the_example_stores_half_on_rados_and_rbd(lab):
    spec = yaml.safe_load((ROOT / "manifests/examples/compression.yaml").read_text())["spec"]
    objects = spec["workloads"][0] | {"duration": "1s", "repetitions": 1}
    images = objects | {"name": "images", "rbd": {"operations": ["seqWrite"], "blockSizes": ["64Ki"]}}
    del images["rados"]
    # On Rook the OSDs' loop devices may count as spinning disks, whose default is lower.
    config = {"osd": {"bluestore_compression_min_blob_size_hdd": "64Ki"}}
    status = succeeded(lab.run("compression", **spec | {"workloads": [objects, images], "cluster": {"config": config}}))
    for row in status["results"]:
        assert row["storedRatio"] == pytest.approx({"plain": 1, "lz4": 0.5}[row["pool"]], abs=0.1), row
    assert [pool.get("compression") for pool in status["pools"]] == [None, {"mode": "aggressive", "algorithm": "lz4"}]
