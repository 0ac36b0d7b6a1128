"""Compares imported fio jobs with fio's own runs of the same job files, on the same images of a Ceph on loopback."""

import argparse
import asyncio
import contextlib
import json
import os
import subprocess
import time
from pathlib import Path

from benchmarks.targets import Target, conclude
from cephbench.agent.engines.base import LoadSchedule
from cephbench.agent.engines.connection import CephConnection
from cephbench.agent.engines.rbd import engine as rbd
from cephbench.agent.runtime.step import StepContext
from cephbench.analysis.measure.window import Window
from cephbench.cli.importing.fitting import ImportTarget, points_of
from cephbench.conductor.cluster import PreparedCluster
from cephbench.conductor.runtime.waiting import Wait
from cephbench.librados.client import Credentials
from cephbench.protocol.data import ClientLoad, Flush
from cephbench.protocol.measurement import Point
from cephbench.protocol.samples import Counted
from tests.support.ceph import loopback_ceph
from tests.support.ceph_run import R2
from tests.support.cli import succeeding
from tests.support.imports import specs_in
from tests.support.layers import client_load, established, served_by
from tests.support.specs import settings

_DELAY = "osd_debug_inject_dispatch_delay"
# fio fills in the variables. To the importer they are names that it drops.
_GLOBAL = "[global] ioengine=rbd clientname=admin pool=${POOL} rbdname=${IMAGE0} thread direct=1 size=64m time_based"
JOBS = {
    "small reads": "[a] rw=randread iodepth=8",
    "large writes": "[a] rw=write bs=128k iodepth=4",
    # Each side repeats its own random sequence in every round, so only a longer window evens its mix out.
    "a skewed mix of sizes": (
        "[a] rw=randrw rwmixread=70 bssplit=4k/70:32k/30 random_distribution=zoned:50/25:50/75 norandommap iodepth=8"
        " runtime=15"
    ),
    "two jobs at once": "rw=randwrite iodepth=2 [a] [b] rbdname=${IMAGE1}",
    "flushed writes": "[a] rw=randwrite bs=8k fsync=1",
    "a limited rate": "rw=randrw rate_iops=30,10 iodepth=4 [a] [b] rbdname=${IMAGE1}",
    # With small blocks the cache would still be filling when the window closes.
    "through the cache": "[a] rw=randwrite bs=512k iodepth=4 direct=0 invalidate=0",
}


def imported(job_file: Path) -> Point:
    (spec,) = specs_in(succeeding("import", "fio", job_file))
    (point,) = points_of(spec, ImportTarget(settings()))
    return point.replace(key=point.key.replace(pool=R2.name))


def load_of(site: PreparedCluster, point: Point) -> ClientLoad:
    load, wait = client_load(site, point), Wait(60, "ClusterNotReady")
    (data,) = asyncio.run(site.drivers["rbd"].before_trial(point, [load.data], wait))
    return load.replace(data=data, flush=point.key.sync and Flush(call=point.key.sync, every=point.key.sync_every or 1))


def ours(cluster: CephConnection, point: Point, load: ClientLoad) -> float:
    offered = point.key.offered_ops_per_second
    with contextlib.closing(rbd.prepare(cluster, load)) as ready:
        at = time.monotonic() + 0.05
        window = Window(at + point.warmup_seconds, point.duration_seconds)
        schedule = LoadSchedule(at, window, clock_offset=0, interval=1 / offered if offered else None)
        sample = ready.run(schedule, StepContext())
    if sample.first_error:
        raise SystemExit(sample.first_error)
    assert isinstance(sample.progress, Counted)
    return sum(sample.progress.work.ops) / point.duration_seconds


def by_fio(cluster: CephConnection, job_file: Path, load: ClientLoad) -> float:
    parts = rbd.parts(cluster, load.data)(0)
    names = {"POOL": parts[0]["pool"], "CEPH_CONF": cluster.credentials.conf}
    names |= {f"IMAGE{number}": part["rbdname"] for number, part in enumerate(parts)}
    environment = os.environ | {name: str(value) for name, value in names.items()}
    command = ["fio", "--output-format=json", str(job_file)]
    said = subprocess.check_output(command, text=True, env=environment, timeout=120)
    report, _ = json.JSONDecoder().raw_decode(said[said.index("{") :])
    return float(sum(job[way]["iops"] for job in report["jobs"] for way in ("read", "write")))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--job", action="append", choices=list(JOBS), help="only this one; may be repeated")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=int, default=3, help="of each window")
    parser.add_argument("--delay", type=float, default=0.003, help="the seconds for which OSDs hold each message")
    arguments, targets = parser.parse_args(), []
    with loopback_ceph(osd_bytes=2**31) as ceph:
        files = {name: ceph.folder / f"{number}.fio" for number, name in enumerate(arguments.job or JOBS)}
        for name, file in files.items():
            file.write_text(f"{_GLOBAL} ramp_time=500ms runtime={arguments.seconds} {JOBS[name]} ".replace(" ", "\n"))
        points = {name: imported(file) for name, file in files.items()}
        with served_by(ceph, *points.values(), pools=[R2]) as plan:
            site, cluster = asyncio.run(established(ceph, plan)), CephConnection(Credentials(ceph.conf, "admin"))
        loads = {name: load_of(site, point) for name, point in points.items()}
        for load in loads.values():
            rbd.fill(cluster, load.data, StepContext())
        # On two cores the rates would follow the CPU that the machine gets, which varies by a quarter between rounds.
        for option, value in {"duration": arguments.delay, "probability": 1}.items():
            ceph.ceph("config", "set", "osd", f"{_DELAY}_{option}", value)
        for name, load in loads.items():
            pairs = [
                (ours(cluster, points[name], load), by_fio(cluster, files[name], load)) for _ in range(arguments.rounds)
            ]
            print(f"{name}:", ", ".join(f"{own:.0f} against {theirs:.0f}" for own, theirs in pairs), flush=True)
            ratio = sum(own for own, _ in pairs) / sum(theirs for _, theirs in pairs)
            targets.append(Target(f"{name}, over fio", ratio, at_least=0.95, at_most=1.05))
    try:
        conclude(targets)
    finally:
        # An orderly exit would wait for librados.
        os._exit(not all(target.is_met for target in targets))


if __name__ == "__main__":
    main()
