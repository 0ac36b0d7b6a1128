"""Compares CephFS's profiles with IOR and mdtest themselves. Run as root, from the checkout's root:

    python -m benchmarks.ior PATH/ior PATH/mdtest

Both programs must be built with MPICH, whose mpirun is on the PATH. It starts a Ceph on loopback. There are two clients
of two streams or ranks each, and the tools work on mounts that the engine has made as for its own load. The two sides
take turns, so that noise falls on both. The OSDs and the MDS hold each message for a moment, so that Ceph sets the
rate. Otherwise the machine's CPU would, and MPI's ranks spin while they wait for each other.
"""

import argparse
import asyncio
import contextlib
import json
import os
import re
import statistics
import subprocess
import time
import uuid
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cephbench.agent.engines.base import LoadSchedule, SlowToPrepare
from cephbench.agent.engines.cephfs import engine
from cephbench.agent.engines.cephfs.files import MountedFiles
from cephbench.agent.engines.connection import CephConnection
from cephbench.agent.runtime.step import StepContext
from cephbench.analysis.measure.window import Window
from cephbench.api.spec.file_profiles import FILE_PROFILES
from cephbench.api.units import KIB, MIB
from cephbench.conductor.cluster import PreparedCluster
from cephbench.conductor.data.sizing import is_kept, size_data_sets
from cephbench.conductor.runtime.waiting import Wait
from cephbench.librados.client import Credentials
from cephbench.protocol.data import ClientLoad, DataSet
from cephbench.protocol.measurement import Point
from tests.support.ceph import LoopbackCeph, loopback_ceph
from tests.support.ceph_run import R2
from tests.support.layers import established, layer_point, served_by

CLIENTS, STREAMS, TOLERANCE = 2, 2, 0.1
# What each rank does. The engine has twice as much data, and as long as the tool took.
EASY_BYTES, HARD_BLOCKS, HARD_BYTES = 128 * MIB, 80, 47008
FILES = {"mdtestEasy": 300, "mdtestHard": 100}
IOR = {
    "iorEasy": ["-F", "-t", "2m", "-b", EASY_BYTES],
    "iorHard": ["-t", HARD_BYTES, "-b", HARD_BYTES, "-s", HARD_BLOCKS],
}
MDTEST = {"mdtestEasy": ["-u"], "mdtestHard": ["-w", 3901, "-e", 3901]}
# Each phase's flags, and its line in the summary.
PHASES: dict[str, tuple[list[str], str]] = {
    "write": (["-w", "-e"], "write"),
    # The engine's reads pass the client's caches.
    "seqRead": (["-r", "-C", "--posix.odirect"], "read"),
    "create": (["-C"], "File creation"),
    "stat": (["-T"], "File stat"),
    "readFile": (["-E"], "File read"),
    "unlink": (["-r"], "File removal"),
}
# The ranks talk through shared memory.
_LOCAL = {"UCX_TLS": "self,sm", "FI_PROVIDER": "shm", "MPIR_CVAR_POLLS_BEFORE_YIELD": "1"}


def points_of(profile: str) -> list[Point]:
    each = {"iorEasy": EASY_BYTES, "iorHard": HARD_BLOCKS * HARD_BYTES}.get(profile) or FILES[profile] * 4 * KIB
    sizes = dict.fromkeys(FILE_PROFILES[profile]["cephfs"]["operations"], 2 * STREAMS * each)
    spec: dict[str, Any] = {"profile": profile, **({"fileSize": EASY_BYTES} if profile == "iorEasy" else {})}
    return [
        layer_point(
            "cephfs",
            name,
            clients=CLIENTS,
            spec=spec,
            concurrency=[STREAMS],
            dataSet=size * (4 if name == "create" else 1),
        )
        for name, size in sizes.items()
    ]


@dataclass(frozen=True)
class Site:
    prepared: PreparedCluster
    cluster: CephConnection
    ior: Path
    mdtest: Path

    def new_data(self, point: Point) -> list[DataSet]:
        pool = self.prepared.pools[point.key.pool]
        (spec,) = size_data_sets([point], {point.key.pool: pool.layout}, self.prepared.room)
        return self.prepared.drivers["cephfs"].data_sets(spec, pool, uuid.uuid4().hex[:6], "test")

    def when_idle(self, point: Point, data: list[DataSet]) -> list[DataSet]:
        return asyncio.run(self.prepared.drivers["cephfs"].before_trial(point, data, Wait(120, "ClusterLost")))

    def remove(self, data: Sequence[DataSet]) -> None:
        for each in data:
            engine.remove(self.cluster, each, StepContext())

    def by_engine(self, point: Point, data: list[DataSet], seconds: float) -> float:
        with contextlib.ExitStack() as stack, ThreadPoolExecutor(CLIENTS) as threads:
            loads = []
            for each in self.when_idle(point, data):
                order = ClientLoad(
                    data=each,
                    operation=point.key.operation,
                    concurrency=STREAMS,
                    verify=False,
                    bypass_cache=True,
                    seed=1,
                    block_bytes=point.key.block_size_bytes,
                )
                loads.append(stack.enter_context(contextlib.closing(engine.prepare(self.cluster, order))))
            list(threads.map(lambda load: isinstance(load, SlowToPrepare) and load.set_up(StepContext()), loads))
            at = time.monotonic() + 0.05
            samples: list[Any] = list(
                threads.map(lambda load: load.run(LoadSchedule(at, Window(at, seconds), 0), StepContext()), loads)
            )
        if problem := next((sample.first_error for sample in samples if sample.first_error), None):
            raise SystemExit(problem)
        if any(sample.ran_out_at or sample.starved_seconds > seconds / 10 for sample in samples):
            print(f"In one round of {point.key.operation} the engine ran out of files, which lowers its rate.")
        return float(sum(sum(sample.progress.work.ops) for sample in samples) / seconds)

    @contextlib.contextmanager
    def mounted(self, point: Point, data: DataSet) -> Iterator[list[str]]:
        """One folder with the layout of a load, as each client's new mount shows it."""
        self.when_idle(point, [data] * CLIENTS)
        with contextlib.ExitStack() as stack:
            tops = []
            for _ in range(CLIENTS):
                files = MountedFiles(self.cluster, data, 1, 0, StepContext(), reading=point.key.operation == "seqRead")
                stack.enter_context(contextlib.closing(files)).make_folders(StepContext())
                tops.append(files.mount.root + files.names.tops[0])
            yield tops

    def by_tool(self, profile: str, point: Point, data: DataSet) -> tuple[float, float]:
        """Its operations a second, and how long they took."""
        flags, line = PHASES[point.key.operation]
        command: list[object] = ["mpirun", "-launcher", "fork", "-hosts", "127.0.0.1", "-iface", "lo"]
        with self.mounted(point, data) as tops:
            for top in tops:
                if profile in IOR:
                    own = [self.ior, *IOR[profile], *flags, "-k", "-Q", STREAMS, "-o", f"{top}/0/file"]
                else:
                    # Each folder on the way to a file costs FUSE a call, so the paths must be as deep as the engine's.
                    parent = Path(top).parent
                    os.setxattr(parent, "ceph.dir.layout.pool", data.pool.encode())
                    own = [
                        self.mdtest,
                        "-F",
                        "-n",
                        FILES[profile],
                        "-N",
                        STREAMS,
                        *MDTEST[profile],
                        *flags,
                        "-d",
                        parent,
                    ]
                command += ["-n", STREAMS, *own, ":"]
            words = list(map(str, command[:-1]))
            done = subprocess.run(words, capture_output=True, text=True, env=os.environ | _LOCAL, timeout=120)
        found = re.search(rf"^\s*{line}[\s:]+([\d.]+)", done.stdout, re.MULTILINE)
        if (
            done.returncode
            or not found
            or re.search("unable to (create|stat|open|read|write)", done.stdout + done.stderr)
        ):
            raise SystemExit(f"{' '.join(words)} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
        rate, each = float(found[1]), FILES.get(profile, 0)
        if profile in IOR:
            rate, each = rate * MIB / point.key.op_bytes, HARD_BLOCKS if point.key.shared else EASY_BYTES // (2 * MIB)
        return rate, CLIENTS * STREAMS * each / rate


def compare(site: Site, profile: str, rounds: int) -> Iterator[dict[str, object]]:
    points = points_of(profile)
    # The operations that only read do so from one set of files.
    kept = site.new_data(next(filter(is_kept, points)))
    with ThreadPoolExecutor(CLIENTS) as threads:
        list(threads.map(lambda each: engine.fill(site.cluster, each, StepContext()), kept))
    pairs: dict[str, list[tuple[float, float]]] = {point.key.operation: [] for point in points}
    for _ in range(rounds):
        tools = site.new_data(points[0])[0]
        for point in points:
            theirs, seconds = site.by_tool(profile, point, tools)
            data = kept if is_kept(point) else site.new_data(point)
            pairs[point.key.operation].append((ours := site.by_engine(point, data, seconds), theirs))
            print(f"{profile} {point.key.operation}: {ours:.0f} against {theirs:.0f} in {seconds:.1f} s", flush=True)
            if data is not kept:
                site.remove(data)
        if profile in IOR:
            site.remove([tools])
    site.remove(kept)
    for operation, rates in pairs.items():
        ratios = sorted(ours / theirs for ours, theirs in rates)
        yield {
            "profile": profile,
            "operation": operation,
            "opsPerSecond": [round(statistics.median(side)) for side in zip(*rates, strict=True)],
            "ratio": round(statistics.median(ratios), 3),
            "ratioRange": [round(ratios[0], 2), round(ratios[-1], 2)],
            "withinTarget": abs(statistics.median(ratios) - 1) <= TOLERANCE,
        }


def hold_messages(ceph: LoopbackCeph, seconds: float) -> None:
    for option, value in {"duration": seconds, "probability": 1}.items():
        ceph.ceph("config", "set", "osd", f"osd_debug_inject_dispatch_delay_{option}", value)
    # The messenger draws each delay evenly from up to its maximum.
    for option, value in {"type": "client", "max": 2 * seconds, "probability": 1}.items():
        ceph.ceph("config", "set", "mds", f"ms_inject_delay_{option}", value)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("ior", type=Path)
    parser.add_argument("mdtest", type=Path)
    parser.add_argument("--profiles", nargs="+", choices=list(FILE_PROFILES), default=list(FILE_PROFILES))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--delay", type=float, default=0.003, help="the seconds for which daemons hold each message")
    arguments = parser.parse_args()
    print("Pairs are [ours, the tool's]; a ratio is ours over the tool's, the median of the rounds.")
    with loopback_ceph(osd_bytes=5 * 2**30) as ceph, served_by(ceph, *points_of("iorEasy"), pools=[R2]) as plan:
        cluster = CephConnection(Credentials(ceph.conf, "admin"))
        site = Site(asyncio.run(established(ceph, plan)), cluster, arguments.ior.resolve(), arguments.mdtest.resolve())
        hold_messages(ceph, arguments.delay)
        for profile in arguments.profiles:
            for result in compare(site, profile, arguments.rounds):
                print(json.dumps(result), flush=True)
    # An orderly exit would wait for librados.
    os._exit(0)


if __name__ == "__main__":
    main()
