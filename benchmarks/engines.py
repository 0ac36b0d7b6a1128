"""Compares the native engine with `rados bench`: operations a second, and client CPU for each.

    python benchmarks/engines.py [--ceph-conf FILE --pool NAME]

Without a configuration it starts a Ceph on loopback, which needs the checkout. With one it needs only the
installed package, so it also runs in the client image. It writes only inside a RADOS namespace of its own,
and empties that again. Both engines do the same number of operations, in turns, so that noise falls on both.
"""

import argparse
import contextlib
import json
import resource
import statistics
import subprocess
import sys
import time
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from cephbench.agent import native, objects
from cephbench.agent.task import Cluster, Schedule, Task
from cephbench.agent.worker import connect
from cephbench.analysis.window import Window
from cephbench.api.results import Operation
from cephbench.librados.client import Credentials
from cephbench.protocol.data import ClientLoad, DataSet

DEPTH = 16
# Size → objects. Few enough for OSDs of 1 GiB.
OBJECTS = {4096: 3000, 4 * 2**20: 128}


@dataclass(frozen=True)
class Cost:
    ops_per_second: float
    cpu_per_op: float


def rados_bench(cluster: Cluster, data: DataSet, *arguments: object) -> tuple[int, float, float]:
    """Operations, the tool's own elapsed seconds, and CPU seconds."""
    command = ["rados", "-c", cluster.credentials.conf, "--id", cluster.credentials.user, "-p", data.pool]
    command += ["-N", data.namespace, "bench", *arguments, "--no-cleanup"]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    output = subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True, timeout=600).stdout
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    summary = dict(line.split(":", 1) for line in output.splitlines() if line.startswith("Total "))
    ops = int(summary.get("Total writes made") or summary["Total reads made"])
    return ops, float(summary["Total time run"]), sum(after[:2]) - sum(before[:2])


def run_tool(cluster: Cluster, data: DataSet, operation: Operation, seconds: float) -> Cost:
    def write(count: int) -> tuple[int, float, float]:
        return rados_bench(
            cluster, data, 600, "write", "-t", min(DEPTH, count), "-b", data.object_bytes, "--max-objects", count
        )

    # Starting and connecting are no part of an operation's cost.
    _, _, start_up = write(1)
    ops, elapsed, cpu = write(data.objects)
    if operation == "randRead":
        ops, elapsed, cpu = rados_bench(cluster, data, round(seconds), "rand", "-t", DEPTH, "--no-verify")
    return Cost(ops / elapsed, (cpu - start_up) / ops)


def run_native(cluster: Cluster, data: DataSet, operation: Operation, seconds: float) -> Cost:
    if operation == "randRead":
        native.fill(cluster, data, Task())
    load = native.prepare(
        cluster, ClientLoad(data=data, operation=operation, concurrency=DEPTH, verify=False, bypass_cache=False, seed=1)
    )
    with contextlib.closing(load):
        began = time.monotonic()
        sample = load.run(Schedule(began, Window(began, seconds), clock_offset=0), Task())
        # Timed as the tool times itself: to the end of the drain.
        elapsed = time.monotonic() - began
    if sample.first_error:
        raise SystemExit(sample.first_error)
    return Cost(sample.total_ops / elapsed, sample.cpu_seconds / sample.total_ops)


def compare(cluster: Cluster, pool: str, operation: Operation, size: int, rounds: int) -> dict[str, object]:
    costs: dict[object, list[Cost]] = {run_tool: [], run_native: []}
    seconds = 2.0
    for turn in range(rounds):
        for engine in (run_tool, run_native)[:: -1 if turn % 2 else 1]:
            namespace = f"cephbench-engines-{uuid.uuid4().hex}"
            data = DataSet(pool=pool, namespace=namespace, engine="native", object_bytes=size, objects=OBJECTS[size])
            try:
                costs[engine].append(engine(cluster, data, operation, seconds))
            finally:
                objects.remove_all(cluster.client, pool, namespace, Task())
            if operation == "write":
                # The native engine is bounded by time, so give it as long as the tool needs.
                seconds = data.objects / statistics.median(cost.ops_per_second for cost in costs[run_tool])
    pairs = list(zip(costs[run_native], costs[run_tool], strict=True))
    rates = sorted(ours.ops_per_second / tool.ops_per_second for ours, tool in pairs)
    return {
        "operation": operation,
        "objectBytes": size,
        "opsPerSecond": [round(statistics.median(c.ops_per_second for c in side)) for side in zip(*pairs, strict=True)],
        "cpuMicrosecondsPerOp": [
            round(statistics.median(c.cpu_per_op for c in side) * 1e6) for side in zip(*pairs, strict=True)
        ],
        "rateRatio": round(statistics.median(rates), 3),
        "rateRatioRange": [round(rates[0], 2), round(rates[-1], 2)],
        "cpuRatio": round(statistics.median(ours.cpu_per_op / tool.cpu_per_op for ours, tool in pairs), 3),
    }


@contextlib.contextmanager
def loopback() -> Iterator[tuple[Path, str]]:
    sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
    from tests.support.ceph import loopback_ceph

    with loopback_ceph(extra_conf="osd_pool_default_pg_autoscale_mode = off") as ceph:
        ceph.await_up()
        ceph.ceph("osd", "pool", "create", "engines", 32)
        yield ceph.conf, "engines"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--ceph-conf", type=Path)
    parser.add_argument("--ceph-user", default="admin")
    parser.add_argument("--pool", help="an existing pool; needed with --ceph-conf")
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    if bool(arguments.ceph_conf) != bool(arguments.pool):
        parser.error("--ceph-conf and --pool go together")
    given = contextlib.nullcontext((arguments.ceph_conf, arguments.pool))
    with given if arguments.pool else loopback() as (conf, pool):
        cluster = connect(Credentials(conf, arguments.ceph_user))
        print("Pairs are [native, rados bench]; ratios are native over rados bench, the median of the rounds.")
        with cluster.client:
            for size in OBJECTS:
                for operation in ("write", "randRead"):
                    print(json.dumps(compare(cluster, pool, operation, size, arguments.rounds)), flush=True)


if __name__ == "__main__":
    main()
