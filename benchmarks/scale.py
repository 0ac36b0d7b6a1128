"""A plan for 10,000 OSDs, what is stored of it, and the real conductor on it with 1,000 clients and 1,000 meters.

The agents and all but three of the OSDs are simulated. It needs Ceph's programs, and no lab:

python -m benchmarks.scale
"""

import argparse
import asyncio
import base64
import functools
import multiprocessing
import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

from benchmarks.simulated import agents
from benchmarks.simulated.ceph import Enlarged, capture, writes_between
from benchmarks.targets import Target, conclude
from cephbench.api.units import KIB, MIB
from cephbench.librados.binding import allow_many_connections
from cephbench.plan.run import RunPlan
from cephbench.protocol.measurement import Measurement
from cephbench.protocol.records import MAX_RECORD_BYTES, OutcomeRecord, TrialRecord, parse_record
from tests.support.ceph import free_port, loopback_ceph

_TOKEN = "simulated"


def _conduct(captured: dict, orders: Path, arguments: list[str]) -> None:
    from cephbench.conductor import __main__ as conductor
    from cephbench.conductor import ceph, program

    hosts = Measurement.model_validate_json(program.read_orders(orders)).cluster.hosts
    ceph.Client = functools.partial(Enlarged, captured, hosts)
    sys.argv[1:] = arguments
    conductor.main()


def _simulate(address: str, names: list[str], ops: int) -> None:
    allow_many_connections()
    asyncio.run(agents.serve(f"http://{address}", _TOKEN, names, ops))


def _peak_memory(process: multiprocessing.Process) -> float:
    """In MiB, once it has ended. Its rusage would take in the memory of this process at the fork."""
    peak = 0.0
    while process.is_alive():
        for line in Path(f"/proc/{process.pid}/status").read_text().splitlines():
            peak = int(line.split()[1]) / 1024 if line.startswith("VmHWM") else peak
        time.sleep(0.1)
    return peak


def conduct(plan: RunPlan, folder: Path) -> tuple[float, list[Path], int]:
    """The conductor's peak memory, its records, and the operations of one trial."""
    from cephbench.provisioners import objects

    measurement, address = plan.measurement(600), f"127.0.0.1:{free_port()}"
    stored = objects.orders(plan, "measurement", "file", measurement.model_dump_json())
    orders = folder / "measurement.json"
    orders.write_bytes(
        stored["data"]["file"].encode() if "data" in stored else base64.b64decode(stored["binaryData"]["file"])
    )
    (folder / "token").write_text(_TOKEN)
    spawn = multiprocessing.get_context("spawn")
    with loopback_ceph() as ceph:
        captured = capture(ceph)
        # As many as the OSDs will have counted.
        ops = writes_between(captured) * len(plan.layout.osds) // len(measurement.agents)
        sample = agents.sample(plan.points[0].duration_seconds, ops).model_dump_json(exclude_none=True)
        print(f"a perf dump has {len(captured['perf'][1])} bytes, and a sample {len(sample)}")
        flags = {"measurement": orders, "ceph-conf": ceph.conf, "token-file": folder / "token", "listen": address}
        arguments = [f"--{name}={value}" for name, value in (flags | {"records-dir": folder / "records"}).items()]
        conductor = spawn.Process(target=_conduct, args=(captured, orders, arguments))
        fleet = spawn.Process(target=_simulate, args=(address, [*measurement.agents, *measurement.meters], ops))
        try:
            conductor.start()
            fleet.start()
            peak = _peak_memory(conductor)
        finally:
            for process in (conductor, fleet):
                process.kill()
    return peak, sorted(folder.glob("records/record-*")), ops * len(measurement.agents)


def _check(trial: TrialRecord, ops: int) -> None:
    """A trial that left something out would be quick to reduce."""
    series, cost = trial.osd_series, trial.usage and trial.usage.osd
    whole = {
        "every client's operations": trial.work and sum(trial.work.ops) == ops,
        "every OSD's count": trial.osd_ops == ops,
        "every OSD's counters, twice inside the window": cost and cost.rx_bytes_per_second,
        "every meter's figures": cost and cost.user_cores and trial.device_writes,
        "the OSDs' series": series and all(None not in row for row in series.latency_microseconds or [[None]]),
    }
    if lacking := [what for what, there in whole.items() if not there]:
        sys.exit(f"A trial lacks {', '.join(lacking)}. {trial.void_reason or ''}")


def main() -> None:
    from tests.support import large
    from tests.support.specs import workload

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--nodes", type=int, default=1000, help="each has ten OSDs, a meter and a client")
    parser.add_argument("--duration", default="30s")
    parser.add_argument("--trials", type=int, default=2)
    arguments = parser.parse_args()
    rados = {"operations": ["write"], "objectSizes": [agents.OP_BYTES]}
    load = workload(rados=rados, warmup="1s", duration=arguments.duration, repetitions=arguments.trials, dataSet="8Mi")
    machines, began = large.machines(arguments.nodes), time.process_time()
    plan = large.on_drives(*machines, {"workloads": [load]})
    spent = time.process_time() - began
    print(f"{len(plan.layout.osds)} OSDs and {plan.pools[0].pgs} PGs planned in {spent:.1f} s of CPU")

    started = datetime.now(UTC)
    with tempfile.TemporaryDirectory() as folder:
        peak, files, ops = conduct(plan, Path(folder))
        texts, written = [file.read_text() for file in files], [file.stat().st_mtime for file in files]
    records = list(map(parse_record, texts))
    if not (records and isinstance(records[-1], OutcomeRecord)) or records[-1].failure:
        sys.exit(f"The run failed: {records[-1:]}")
    reductions = []
    for record, at in zip(records, written, strict=True):
        if isinstance(record, TrialRecord):
            _check(record, ops)
            reductions.append(at - record.ended_at.timestamp())
    print(f"the run took {(records[-1].at - started).total_seconds():.0f} s")
    print("trials reduced in", ", ".join(f"{seconds:.2f} s" for seconds in reductions))
    sizes = large.stored_sizes(plan, texts)
    conclude(
        [
            Target("the conductor's peak memory, MiB", peak, at_most=512),
            Target("a trial reduced, from its window's close to its record, s", max(reductions), at_most=2),
            Target("the largest record, KiB", max(map(len, texts)) / KIB, at_most=MAX_RECORD_BYTES / KIB),
            *(Target(f"{what}, KiB", size / KIB, at_most=MIB / KIB) for what, size in sizes.items()),
        ]
    )


if __name__ == "__main__":
    main()
