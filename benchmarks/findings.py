"""How far findings can be trusted, and what they cost, on six OSDs on loopback. Run from the checkout's root:

    .venv/bin/python -m benchmarks.findings slow cpu cost

`cpu` needs root and cgroups v1. It exits 1 if a target is missed.
"""

import argparse
import contextlib
import multiprocessing
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from cephbench.agent.engines.base import LoadSchedule
from cephbench.agent.roles import client_usage
from cephbench.analysis.measure.window import Window
from cephbench.api.spec.conditions import Fault
from cephbench.librados.client import Client, Credentials
from cephbench.protocol.measurement import Point, PoolPlan
from tests.support.ceph import LoopbackCeph, Osd, loopback_ceph
from tests.support.ceph_run import KIB, MIB, Run, conduct, measurement, metered, point
from tests.support.cgroups import cgroup_around

OSDS = [Osd(f"host-{name}") for name in "abc" for _ in range(2)]
RUNS = 10
# The default of a workload.
WINDOW_SECONDS = 10


def load(operation: str = "write", **changes: object) -> Point:
    return point(operation, 16 * KIB, data_set_bytes=4 * MIB, concurrency=16, **changes)


def started(ceph: LoopbackCeph, folder: Path, *points: Point, seed: int = 1) -> contextlib.AbstractContextManager[Run]:
    plan = measurement(*points, cluster=metered(OSDS), pools=[PoolPlan(name="r2", size=2, pgs=32)], seed=seed)
    return conduct(folder, ceph.conf, plan)


def osd_pids(ceph: LoopbackCeph) -> list[int]:
    return [daemon.pid for name, daemon in ceph.daemons.items() if name.startswith("osd")]


def cpu_seconds(pids: Iterable[int]) -> float:
    """From each process's CPU clock, which counts nanoseconds; see clock_getcpuclockid(3)."""
    return sum(time.clock_gettime(~pid << 3 | 2) for pid in pids)


def slow(ceph: LoopbackCeph, folder: Path) -> bool:
    """Each run has its own conductor, agents and pool, and a healthy trial beside one with a slow OSD."""
    named = falsely = void = 0
    seen: Counter[str] = Counter()
    for seed in range(RUNS):
        operation, fault = ("write", "randRead")[seed % 2], Fault(name="sick", slow_osd={"delay": "10ms"})
        points = load(operation, duration_seconds=2), load(operation, duration_seconds=2, fault=fault)
        with started(ceph, folder, *points, seed=seed) as run:
            healthy, sick = run.succeed()
        named += [osd.id for osd in sick.slowest_osds or ()] == sick.harm.osds
        falsely += bool(healthy.slowest_osds)
        void += not (healthy.valid and sick.valid)
        seen.update(healthy.findings)
        print(f"{operation}: struck {sick.harm.osds}; {sick.evidence.get('SlowOsd')}", flush=True)
    print(f"of {RUNS} runs: the slow OSD alone was named in {named}, a healthy one in {falsely}, and {void} were void")
    print(f"findings of the healthy rows: {dict(seen)}")
    return (named, falsely, void) == (RUNS, 0, 0)


def cpu(ceph: LoopbackCeph, folder: Path) -> bool:
    """The row's cores against cpuacct.usage over the same window."""
    with started(ceph, folder, load(duration_seconds=WINDOW_SECONDS, warmup_seconds=2)) as run:
        with contextlib.ExitStack() as stack:
            sides = {"osd": osd_pids(ceph), "client": [agent.pid for agent in run.agents.values()]}
            cgroups = {
                side: [stack.enter_context(cgroup_around(pid, "cpuacct")) for pid in pids]
                for side, pids in sides.items()
            }

            def counted() -> dict[str, float]:
                return {
                    side: sum(int((folder / "cpuacct.usage").read_text()) for folder in folders) / 1e9
                    for side, folders in cgroups.items()
                }

            run.await_load(seconds_in=2.1)
            before, began = counted(), time.monotonic()
            time.sleep(WINDOW_SECONDS - 0.1)
            after, seconds = counted(), time.monotonic() - began
        (row,) = run.succeed()
    ratios = []
    for side, cost in (("osd", row.usage.osd), ("client", row.usage.client)):
        ours, theirs = cost.user_cores + cost.system_cores, (after[side] - before[side]) / seconds
        ratios.append(ours / theirs)
        print(f"{side}: {ours:.3f} cores in the row, {theirs:.3f} by the cgroups; ratio {ours / theirs:.3f}")
    return all(abs(ratio - 1) <= 0.05 for ratio in ratios)


def cost(ceph: LoopbackCeph, folder: Path) -> bool:
    """All CPU time spent on collecting during a window, over what the OSDs and clients spent in it."""
    with started(ceph, folder, load(duration_seconds=WINDOW_SECONDS, warmup_seconds=1, repetitions=2)) as run:
        groups = {"conductor": [run.conductor.pid], "meters": [meter.pid for meter in run.meters.values()]}
        run.await_load(seconds_in=0.9)
        before = {name: cpu_seconds(pids) for name, pids in groups.items()}
        time.sleep(WINDOW_SECONDS + 0.2)
        spent = {name: cpu_seconds(pids) - before[name] for name, pids in groups.items()}
        (row,) = run.succeed()
    first, second = run.trials()
    print(f"between the two trials: {(second.started_at - first.ended_at).total_seconds():.2f} s")
    spent["OSDs, answering"] = _answering_seconds(ceph) * (WINDOW_SECONDS + 1)
    # A client watches its descendants too, and this process has the whole cluster for them.
    with multiprocessing.get_context("spawn").Pool(1) as apart:
        spent["clients, watching themselves"] = apart.apply(_watching_seconds, [ceph.conf]) * row.clients
    work = sum(side.user_cores + side.system_cores for side in (row.usage.osd, row.usage.client)) * WINDOW_SECONDS
    for name, seconds in spent.items():
        print(f"{name}: {seconds * 1e3:.0f} ms")
    print(f"collecting took {sum(spent.values()) / work:.2%} of the {work:.1f} CPU seconds of the load")
    return sum(spent.values()) <= 0.02 * work


def _answering_seconds(ceph: LoopbackCeph, rounds: int = 100) -> float:
    """For one reading of all OSDs."""
    with Client(Credentials(ceph.conf, "admin")) as client:
        client.connect({}, within=10, op_timeout=15)
        before = cpu_seconds(osd_pids(ceph))
        for osd in list(range(len(OSDS))) * rounds:
            client.tell_osd(osd, {"prefix": "perf dump"})
        return (cpu_seconds(osd_pids(ceph)) - before) / rounds


def _watching_seconds(conf: Path) -> float:
    """For one client and one window."""
    with Client(Credentials(conf, "admin")) as client:
        client.connect({}, within=10, op_timeout=15)
        before, now = time.process_time(), time.monotonic()
        with client_usage.watching(LoadSchedule(now, Window(now, 0.5), clock_offset=0)) as watched:
            watched.result()
        return time.process_time() - before


def main() -> None:
    checks = {check.__name__: check for check in (slow, cpu, cost)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checks", nargs="+", choices=checks)
    chosen = parser.parse_args().checks
    with loopback_ceph(OSDS) as ceph, tempfile.TemporaryDirectory() as folder:
        missed = [name for name in chosen if not checks[name](ceph, Path(folder))]
    sys.exit(f"missed: {', '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
