"""Our CephCluster against Rook's own CRDs, which needs no Rook to run."""

import os
from pathlib import Path

import pytest

from cephbench.provisioners import rook
from tests.support.control_plane import await_crds
from tests.support.specs import ROOK, merged, osds, planned

CRDS = os.environ.get("ROOK_CRDS_DIR")


@pytest.mark.skipif(not CRDS, reason="ROOK_CRDS_DIR does not name a folder with Rook's crds.yaml")
def test_rook_knows_every_field_that_we_set(cluster):
    (definition,) = (
        text for text in Path(CRDS, "crds.yaml").read_text().split("\n---") if "name: cephclusters." in text
    )
    cluster("apply", "--server-side", "-f", "-", stdin=definition)
    await_crds(cluster)
    network = {"hostNetwork": True, "publicCIDR": "10.1.0.0/16", "clusterCIDR": "10.2.0.0/16"}
    shaped = osds(perDevice=2, resources={"requests": {"cpu": 1, "memory": "8Gi"}}, tolerations=[{"key": "a"}])
    policy = {"privileged": True, "hostNetwork": True, "tolerations": ["a"], "maxMemory": "1Ti"}
    plan = planned(merged(shaped, {"cluster": {"provisioner": "rook", "network": network}}), rook=ROOK, policy=policy)
    prepared = plan.layout.but(media=[medium.but(path=f"/dev/loop{medium.loop_index}") for medium in plan.layout.media])

    ours = rook.cluster_objects(plan.but(layout=prepared), ROOK.namespace)[-1]
    stored = cluster.apply(merged(ours, {"metadata": {"namespace": "default"}}), flags=["--dry-run=server"])
    assert merged(stored["spec"], ours["spec"]) == stored["spec"]
