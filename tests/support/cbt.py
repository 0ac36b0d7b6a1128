"""Small CBT plans, and the points that their manifests come to."""

from dataclasses import replace

from cephbench.api.refusal import parse
from cephbench.api.spec.benchmark import BenchmarkSpec
from cephbench.cli.cbt import convert
from cephbench.cli.importing.fitting import ImportTarget
from cephbench.plan.options.allowed import read_options
from cephbench.plan.points import expand
from tests.support.specs import merged, settings

# With room for any data, so that nothing is scaled down.
TARGET = ImportTarget(settings(maxMemory="1Pi"))
_POLICY = TARGET.settings.policy
_CLUSTER = {
    "clients": ["me@load1", "load2"],
    "osds": ["store1", "store2", "store3"],
    "osds_per_node": 2,
    "iterations": 1,
    "use_existing": False,
    "pool_profiles": {"default": {"replication": 2, "pg_size": 64, "pgp_size": 64}},
}


def plan(cluster=None, endpoint=None, **benchmarks):
    endpoints = {"client_endpoints": {"e": endpoint}} if endpoint else {}
    return {"cluster": merged(_CLUSTER, cluster or {}), "benchmarks": benchmarks, **endpoints}


def imported(written, files=None, **target):
    return convert(written, "plan", (files or {}).get, replace(TARGET, **target))


def imported_file(path, load):
    def read_beside(name):
        return (path.parent / name).read_text() if (path.parent / name).is_file() else None

    return convert(load(path.read_text()), path.stem, read_beside, TARGET)


def points(converted):
    specs = [parse(BenchmarkSpec, manifest["spec"]) for manifest in converted.manifests]
    return [point for spec in specs for point in expand(spec, spec.clients.nodes, read_options(spec.cluster, _POLICY))]


ONE_OF_EACH = {
    "radosbench": plan(radosbench={"time": 2, "op_size": 4096}),
    "librbdfio": plan(librbdfio={"time": 2, "vol_size": 16, "mode": ["randrw", "read"], "op_size": 4096}),
    "fio": plan(endpoint={"driver": "cephfs-fuse"}, fio={"client_endpoints": "e", "time": 2, "size": 8}),
    "hsbench": plan(endpoint={"driver": "s3"}, hsbench={"client_endpoints": "e", "duration": 2, "size": "4K"}),
    "cosbench": plan(cosbench={"obj_size": "64KB", "workers": 2, "runtime": 2, "objects_max": 50, "mode": "read"}),
    "recovery": plan({"recovery_test": {"osds": [0], "pre_time": 1}}, radosbench={"time": 4, "write_only": True}),
}
