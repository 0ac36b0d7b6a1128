"""Imported plans against a real API server."""

import json
import os
from pathlib import Path

import pytest
import yaml

from tests.support.cbt import ONE_OF_EACH, imported, imported_file, points


def admit(cluster, conversions):
    manifests = [manifest for converted in conversions for manifest in converted.manifests]
    listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": manifests})
    answer = cluster("create", "--dry-run=server", "--validate=strict", "-o", "name", "-f", "-", stdin=listed)
    assert len(answer.split()) == len(manifests) > 0
    assert all(map(points, conversions))


def test_a_plan_of_each_kind_is_admitted(cluster):
    admit(cluster, [imported(plan) for plan in ONE_OF_EACH.values()])


@pytest.mark.skipif("CBT_PLANS_DIR" not in os.environ, reason="CBT_PLANS_DIR does not name a folder of CBT's own plans")
def test_cbts_own_plans_are_admitted(cluster):
    paths = sorted(Path(os.environ["CBT_PLANS_DIR"]).glob("*.y*ml"))
    admit(cluster, [imported_file(path, yaml.safe_load) for path in paths])
