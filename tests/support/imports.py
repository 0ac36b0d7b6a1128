"""The import commands and `plan`, called as a user calls them."""

import json

import yaml

from cephbench.api.refusal import parse
from cephbench.api.spec.benchmark import BenchmarkSpec
from cephbench.api.spec.media import SCRATCH_ANNOTATION
from tests.support.cli import cephbench, succeeding
from tests.support.specs import ALLOWED


def specs_in(text):
    return [manifest["spec"] for manifest in yaml.safe_load_all(text)]


def fio_workloads(job_file, *words):
    """The workloads as the operator reads them."""
    specs = specs_in(succeeding("import", "fio", "-", *words, stdin=job_file))
    return [workload for spec in specs for workload in parse(BenchmarkSpec, spec, new=True).workloads]


def plan_on_large_nodes(folder, manifests, **policy):
    """`plan` under the chart's default policy, with these changes."""
    devices = ",".join(f"/dev/disk/by-id/d{number}" for number in range(12))
    status = {
        "allocatable": {"cpu": "64", "memory": "512Gi"},
        "conditions": [{"type": "Ready", "status": "True"}],
        "nodeInfo": {"kernelVersion": "6.12.0"},
    }
    metadata = {"labels": ALLOWED, "annotations": {SCRATCH_ANNOTATION: devices}}
    items = [{"kind": "Node", "metadata": metadata | {"name": f"n{n}"}, "status": status} for n in range(24)]
    items.append({"kind": "StorageClass", "metadata": {"name": "fast"}})
    (nodes := folder / "nodes.json").write_text(json.dumps({"kind": "List", "items": items}))
    (settings := folder / "values.json").write_text(json.dumps({"policy": policy}))
    return cephbench("plan", "-f", "-", "--nodes", nodes, "--settings", settings, "-o", "json", stdin=manifests)
