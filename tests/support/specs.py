"""Builders with defaults, so that a test shows only what it is about."""

import copy
from pathlib import Path

import yaml

from cephbench.api.refusal import parse
from cephbench.api.spec.benchmark import BenchmarkSpec
from cephbench.api.spec.engines.registry import LAYERS
from cephbench.api.units import GIB
from cephbench.plan.facts import Facts, Node, Rook, StorageClass
from cephbench.plan.run import Owner
from cephbench.plan.settings import Settings
from cephbench.provisioners.resolve import resolve

ROOT = Path(__file__).parents[2]
OWNER = Owner(namespace="default", name="test", uid="0123abcd-4567-89ab-cdef-0123456789ab")
ROOK = Rook(namespace="rook-ceph", running=True, allows_loop_devices=True, watches_all_namespaces=True)
ALLOWED = {"cephbench.io/benchmark": "true"}
CLASSES = {
    "fast": StorageClass(provisioner="example.org/fast"),
    "block": StorageClass(provisioner="rook-ceph.rbd.csi.ceph.com", parameters={"clusterID": "rook-ceph", "pool": "p"}),
}


def merged(base, patch):
    if not (isinstance(base, dict) and isinstance(patch, dict)):
        return copy.deepcopy(patch)
    return copy.deepcopy(base) | {key: merged(base.get(key), value) for key, value in patch.items()}


def workload(**fields):
    layer = {} if fields.keys() & LAYERS.keys() else {"rados": {}}
    return merged({"name": "w", **layer}, fields)


def spec(**fields):
    return merged({"workloads": [workload()]}, fields)


def osds(**fields):
    return {"cluster": {"osds": fields}}


def erasure(k, m, pool=None, **fields):
    return {"pools": [{"name": "ec", "erasureCoded": {"k": k, "m": m, **fields}, **(pool or {})}]}


def benchmark(name, **fields):
    return {
        "apiVersion": "cephbench.io/v1alpha1",
        "kind": "CephBenchmark",
        "metadata": {"name": name},
        "spec": spec(**fields),
    }


def settings(**policy):
    """The chart's own defaults, with changes to the policy."""
    values = yaml.safe_load((ROOT / "charts/cephbench/values.yaml").read_text())
    runtime = {"namespace": "cephbench-system", "name": "cephbench", "clientImage": "client", "installsRook": True}
    return parse(Settings, {"runtime": runtime, "images": values["images"], "policy": values["policy"] | policy})


def nodes(count=3, **fields):
    base = {"memory": 64 * GIB, "cores": 16, "labels": ALLOWED, "kernel": "6.12.0", "address": "10.0.0.1"}
    return [Node(**base | {"name": f"n{i}", "hostname": f"n{i}", "host": f"boot{i}"} | fields) for i in range(count)]


def planned(fields=None, *, on=None, rook=None, policy=None):
    facts = Facts(nodes=nodes() if on is None else on, rook=rook, storage_classes=CLASSES)
    return resolve(OWNER, parse(BenchmarkSpec, spec(**fields or {})), facts, settings(**policy or {}))
