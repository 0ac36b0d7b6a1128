"""Exports of real runs, and changes to them that a run cannot be made to show."""

import functools
import math
import random
from dataclasses import replace
from unittest import mock

from cephbench.analysis.compare.expectations import judge
from cephbench.api.baseline import BaselineStatus
from cephbench.api.status.ladder import Ladder, LadderStep
from cephbench.api.status.results import Efficiency, Latency, Result
from cephbench.api.units import MIB
from cephbench.exports.loaded import subject_of
from cephbench.exports.zip_file import read_export
from tests.support.campaigns import campaign_spec
from tests.support.nights import with_regression
from tests.support.searches import SHARDS, more_shards_are_faster, search_spec
from tests.support.specs import ROOT, planned, settings
from tests.support.steered import play

HOSTILE = "</svg><img src=http://127.0.0.1:1/x onerror=alert(1)> $x^$ {{7*7}} | `a` [b](c) *d* @e\n# f \\"


@functools.cache
def exported(name):
    path = ROOT / "tests/data/exports" / f"{name}.zip"
    return subject_of(read_export(path.read_bytes(), name))


def with_status(subject, **changes):
    return replace(subject, status=subject.status.replace(**changes))


def with_void(benchmark, index):
    """That row is also made the fastest by far, so that any use of it would show."""
    rows = list(benchmark.status.results)
    rows[index] = rows[index].replace(
        valid=False, findings=["IoErrors"], bytes_per_second=777 * 2**40, ops_per_second=777e9
    )
    return with_status(benchmark, results=rows)


def with_baseline(benchmark):
    """Made up, for a run that had none."""
    test = {"use": "data", "operation": "seqWrite", "blockSizeBytes": 4 * MIB, "concurrency": 8, "opsPerSecond": 1}
    devices = [
        test | {"scope": "Cluster", "bytesPerSecond": 900 * MIB},
        test | {"scope": "Device", "node": "a", "device": "/dev/x", "bytesPerSecond": MIB, "findings": ["SlowDevice"]},
    ]
    links = [{"scope": "All", "kind": "ClientToOsd", "bytesPerSecond": 2000 * MIB}]
    totals = {"diskWriteBytesPerSecond": 900 * MIB, "networkBytesPerSecond": 2000 * MIB}
    ceiling = Efficiency(ratio=0, ceiling="disk", ceiling_bytes_per_second=900 * MIB, limited_by="a /dev/x")
    rows = [
        row.replace(efficiency=ceiling.replace(ratio=row.bytes_per_second / (900 * MIB)))
        for row in benchmark.status.results
    ]
    return with_status(benchmark, results=rows, baseline=BaselineStatus(devices=devices, links=links, **totals))


def on_classes(flushes, ladder=None):
    """Made up, since only a cluster has volumes: the etcd profile on each class, with that p99 for a flush."""
    base, pvc = exported("profile"), {"storageClasses": list(flushes), "profile": "etcd"}
    plan = planned({"workloads": [{"name": "etcd", "pvc": pvc}]}, policy={"storageClasses": list(flushes)})
    rows = [
        Result(**dict(point.key), trials=3, errors=0, valid=True, ops_per_second=2e6 / p99).replace(
            bytes_per_second=round(2300 * 2e6 / p99), sync_latency_microseconds=Latency(mean=p99 // 2, p99=p99)
        )
        for point in plan.points
        for p99 in [flushes[point.key.storage_class]]
    ]
    judged = [judge(rule, rows) for rule in plan.spec.expect]
    ladders = ladder and [ladder.replace(point=rows[0].key)]
    changed = with_status(base, results=rows, expectations=judged, ladders=ladders, pools=None, cluster=None)
    if not all(each.met for each in judged):
        missed = base.status.condition("Ready").replace(status="False", reason="ExpectationsNotMet", message="missed")
        changed = with_status(changed, phase="Failed", conditions=[missed])
    return replace(changed, name="etcd", spec=plan.spec, records=[])


def with_postgres(commits, **fields):
    """Made up likewise: the postgres profile, with that many microseconds for a lone commit on each class."""
    pvc = {"storageClasses": list(commits), "profile": "postgres"}
    plan = planned({"workloads": [{"name": "db", "pvc": pvc}], **fields}, policy={"storageClasses": list(commits)})

    def row(key):
        time = commits[key.storage_class] // (1 if key.sync else 4) * (1 if key.concurrency == 1 else 2)
        part, rate = time // (2 if key.sync else 1), key.concurrency * 1e6 / time
        times = Latency(mean=part, p99=3 * part)
        return Result(**dict(key), trials=3, errors=0, valid=True, ops_per_second=rate).replace(
            bytes_per_second=round(8192 * rate),
            latency_microseconds=times,
            sync_latency_microseconds=times if key.sync else None,
        )

    rows = [row(point.key) for point in plan.points]
    judged = [judge(rule, rows) for rule in plan.spec.expect or ()]
    changed = with_status(exported("profile"), results=rows, expectations=judged, pools=None, cluster=None)
    return replace(changed, name="db", spec=plan.spec, records=[])


def three_layers():
    times = {"rados": (1500, 1500), "rbd": (1700, 200), "volume": (4000, 2300)}
    steps = [
        LadderStep(layer=layer, ops_per_second=1e6 / us, microseconds=us, added_microseconds=added)
        for layer, (us, added) in times.items()
    ]
    point = exported("profile").status.results[0].key
    told = "One operation takes 4 ms on the volume. The largest loss is 2.3 ms between librbd and the volume."
    steps = [step.replace(added_margin_microseconds=300) for step in steps]
    return Ladder(point=point, steps=steps, largest_loss="volume", message=told)


def as_gate(campaign, *comparisons):
    spec = campaign.resource["spec"] | {"failOn": ["Worse"]}
    return replace(with_status(campaign, comparisons=list(comparisons)), resource=campaign.resource | {"spec": spec})


def hostile(benchmark):
    """Text wherever an export's author, a node or an error could put it."""
    status = benchmark.status
    rows = [
        row.replace(pool=HOSTILE + row.pool, findings=[HOSTILE], evidence={HOSTILE: HOSTILE}, write_amplification=2.0)
        for row in (status.results[0], status.results[8])
    ]
    failed = status.condition("Ready").replace(status="False", message=HOSTILE)
    changed = with_status(
        benchmark,
        phase="Failed",
        conditions=[failed],
        results=rows,
        nodes=[status.nodes[0].replace(name=HOSTILE, cpu=HOSTILE)],
    )
    return replace(changed, name=HOSTILE, resource=benchmark.resource | {"spec": {"note": "```\n" + HOSTILE}})


def thousand_rows(benchmark):
    first = benchmark.status.results[0]
    rows = [
        first.replace(pool=f"p{pool}", object_size_bytes=4096 << size, clients=clients, concurrency=2**depth)
        for pool in range(4)
        for size in range(10)
        for clients in range(1, 6)
        for depth in range(5)
    ]
    rows = [row.replace(ops_per_second=row.bytes_per_second / row.op_bytes) for row in rows]
    return with_void(with_status(benchmark, results=rows), 999)


@functools.cache
def searched():
    """This and the next three went through the operator's own passes, with made-up rows."""
    return subject_of(play(search_spec(), more_shards_are_faster()).stored)


def _with_option(spec):
    return int(spec.get("cluster", {}).get("config", {}).get("osd", {}).get("osd_op_num_shards", 0))


def _scattered(rate_of):
    chance = random.Random(1)
    return lambda spec: rate_of(spec) * 1e8 * math.exp(chance.gauss(0, 0.01))


@functools.cache
def bisected():
    """The fifth of eight images costs 30%."""
    images = [f"quay.io/ceph/ceph:v18.2.{number}" for number in range(8)]
    measure = _scattered(lambda spec: 0.7 if images.index(spec["cluster"]["image"]) >= 4 else 1)
    with mock.patch("tests.support.steered._SETTINGS", settings(images=images)):
        played = play({"template": campaign_spec()["template"], "bisect": {"images": images}}, measure)
    return subject_of(played.stored)


@functools.cache
def ranked():
    measure = _scattered(lambda spec: {1: 1, 2: 2, 4: 3, 8: 3.01}[_with_option(spec)])
    return subject_of(play(campaign_spec(matrix={SHARDS: [1, 2, 4, 8]}, builds=3), measure).stored)


@functools.cache
def regressed():
    return subject_of(with_regression().stored)
