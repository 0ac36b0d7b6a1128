"""Compression in pools and on the wire, on the default image."""

import pytest
import yaml

from tests.support.lab import brief, succeeded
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


@pytest.mark.thorough
def test_compression_on_the_wire_asks_how_well_the_data_compresses(lab):
    writes = brief(rados={"operations": ["write"], "objectSizes": ["64Ki"]})
    workloads = [writes | {"name": "unsaid"}, writes | {"name": "said", "compressiblePercent": 75}]
    cluster = {"config": {"global": {"ms_osd_compress_mode": "force"}}}
    rows = succeeded(lab.run("wire", cluster=cluster, workloads=workloads))["results"]
    assert ["CompressibilityNotStated" in row.get("findings", ()) for row in rows] == [True, False]
    assert [row["storedRatio"] for row in rows] == pytest.approx([1, 1], abs=0.1)
