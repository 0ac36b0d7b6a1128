"""The studies against a real API server."""

import json
import subprocess

import pytest

from tests.support.specs import ROOT
from tests.support.studies import LAB, MAIN_PLOTS, PUBLISHED, resources, specs

STRICT = ("--dry-run=server", "--validate=strict", "-o", "name")


@pytest.mark.parametrize("size", [PUBLISHED, LAB], ids=["published", "lab"])
@pytest.mark.parametrize("study", MAIN_PLOTS)
def test_a_study_is_admitted_and_so_is_each_of_its_builds(cluster, size, study):
    found = resources(size / study)
    assert len(cluster("apply", "-k", size / study, *STRICT).split()) == len(found) > 0
    # The API server does not look into a campaign's template.
    envelope = {"apiVersion": "cephbench.io/v1alpha1", "kind": "CephBenchmark", "metadata": {"name": "build"}}
    builds = [envelope | {"spec": spec} for resource in found.values() for spec in specs(resource)]
    listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": builds})
    assert len(cluster("create", "-f", "-", *STRICT, stdin=listed).split()) == len(builds)


@pytest.mark.parametrize("study", MAIN_PLOTS)
def test_the_chart_takes_its_values(study):
    command = ["helm", "template", ROOT / "charts/cephbench", "--values", PUBLISHED / study / "values.yaml"]
    done = subprocess.run([*command, "--kube-version", "1.34.0"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
