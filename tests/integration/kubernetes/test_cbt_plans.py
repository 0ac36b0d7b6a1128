"""Imported plans against a real API server."""

import json
import os
from pathlib import Path

import pytest
import yaml

from cephbench.api.refusal import Refusal
from tests.support.cbt import ONE_OF_EACH, imported, imported_file, points

TRUE_FAULTS = {"example-ec-radosbench.yaml": "cluster.pool_profiles.erasure.erasure_profile"}


def admit(cluster, conversions):
    manifests = [manifest for converted in conversions for manifest in converted.manifests]
    listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": manifests})
    answer = cluster("create", "--dry-run=server", "--validate=strict", "-o", "name", "-f", "-", stdin=listed)
    assert len(answer.split()) == len(manifests) > 0
    assert all(map(points, conversions))


def test_a_plan_of_each_kind_is_admitted(cluster):
    admit(cluster, [imported(plan) for plan in ONE_OF_EACH.values()])


@pytest.mark.skipif("CBT_PLANS_DIR" not in os.environ, reason="CBT_PLANS_DIR does not name a folder of CBT's own plans")
def test_cbts_own_plans_are_admitted_or_have_a_true_fault(cluster):
    conversions = []
    for path in sorted(Path(os.environ["CBT_PLANS_DIR"]).glob("*.y*ml")):
        if path.name in TRUE_FAULTS:
            with pytest.raises(Refusal, match=TRUE_FAULTS[path.name]):
                imported_file(path, yaml.safe_load)
        else:
            conversions.append(imported_file(path, yaml.safe_load))
    admit(cluster, conversions)
