"""Ready-made loads on volumes. Each stands for plain fields, and a field that is stated wins."""

from collections.abc import Iterator
from typing import Any, Literal

from cephbench.api.base import Json
from cephbench.api.spec.file_profiles import FILE_PROFILES

VolumeProfile = Literal["etcd", "postgres", "vm", "kubestr"]
PROFILES: dict[str, Json] = {
    # The fio test that etcd's documentation points to: its log's usual write, into a file that was allocated ahead.
    "etcd": {
        "pvc": {
            "operations": ["seqWrite"],
            "blockSizes": [2300],
            "sync": "fdatasync",
            "direct": False,
            "newFile": True,
        },
        "clients": [1],
        "concurrency": [1],
    },
    # Commits to its log, and reads of single pages.
    "postgres": {
        "pvc": {"operations": ["seqWrite", "randRead"], "blockSizes": ["8Ki"], "sync": "fdatasync"},
        "clients": [1],
        "concurrency": [1, 8],
    },
    "vm": {
        "pvc": {"operations": ["randMixed"], "blockSizes": ["4Ki", "64Ki"], "volumeModes": ["Block"]},
        "concurrency": [1, 32],
    },
    # kubestr's default job file starts its four jobs at once, each on 2Gi of its own.
    "kubestr": {
        "pvc": {
            "operations": ["randRead", "randWrite"],
            "blockSizes": ["4Ki", "128Ki"],
            "size": "100Gi",
            "together": True,
        },
        "clients": [1],
        "concurrency": [64],
        "dataSet": "8Gi",
        "warmup": "2s",
        "duration": "15s",
    },
}
_ETCD_METRIC = "syncLatencyMicroseconds.p99"


def _at(written: Any, *path: str) -> Any:
    """What is not a mapping is left for the models to refuse."""
    for key in path:
        written = written.get(key) if isinstance(written, dict) else None
    return written


def _profiles_of(workload: Any) -> Iterator[tuple[str, Json]]:
    for layer, profiles in (("pvc", PROFILES), ("cephfs", FILE_PROFILES)):
        if profile := profiles.get(str(_at(workload, layer, "profile"))):
            yield layer, profile


def with_profile(workload: Any) -> Any:
    """A workload as it was written, with the fields that its profile stands for."""
    for layer, profile in _profiles_of(workload):
        replaced = {"blockSizes"} if "blockSizeMix" in workload[layer] else set()
        own = {name: value for name, value in profile[layer].items() if name not in replaced}
        workload = profile | workload | {layer: own | workload[layer]}
    return workload


def expectations_of(spec: Json) -> list[Any]:
    """The rules of a spec as it was written, and etcd's limit wherever they set no other in its place."""
    rules, workloads = spec.get("expect") or [], spec.get("workloads")
    if not (isinstance(rules, list) and isinstance(workloads, list)):
        return rules
    alike = (rule for rule in rules if _at(rule, "metric") == _ETCD_METRIC and _at(rule, "of") in (None, "results"))
    covered = [_at(rule, "where") or {} for rule in alike]
    of_etcd = (each.get("name") for each in workloads if _at(each, "pvc", "profile") == "etcd")
    return rules + [
        {"name": f"etcd-limit-of-{name}"[:63].rstrip("._-"), "where": {"workload": name}}
        | {"metric": _ETCD_METRIC, "atMost": "10ms"}
        for name in of_etcd
        if {} not in covered and {"workload": name} not in covered
    ]


def profile_fields(spec: Json) -> dict[str, Json]:
    """For each workload of a parsed spec that has a profile, what the profile's fields have come to."""
    found = {}
    for workload in spec["workloads"]:
        for layer, profile in _profiles_of(workload):
            fields = {name: workload[name] for name in profile}
            fields[layer] = {name: workload[layer][name] for name in profile[layer]}
            rules = [rule for rule in spec.get("expect", ()) if _at(rule, "where", "workload") == workload["name"]]
            limits = [{name: rule[name] for name in ("metric", "atLeast", "atMost") if name in rule} for rule in rules]
            found[workload["name"]] = fields | ({"expect": limits} if limits else {})
    return found
