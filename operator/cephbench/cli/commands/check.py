"""`check`: a short standard set of loads on one storage class, and what the class is good for."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

from cephbench.analysis.compare.metrics import figure
from cephbench.api import API_VERSION
from cephbench.api.base import Json
from cephbench.api.spec.benchmark import KIND
from cephbench.api.status.results import Result
from cephbench.api.status.verdicts import Metric
from cephbench.api.units import MIB, format_size
from cephbench.api.words.figures import measure
from cephbench.cli.arguments import TABLES, KubeOptions, OutputFormat
from cephbench.cli.commands.follow import run_on_cluster
from cephbench.cli.commands.results import headline
from cephbench.cli.commands.run import exit_code
from cephbench.cli.errors import BadInput, ExitCode
from cephbench.cli.input.documents import Document
from cephbench.cli.input.manifests import Manifest
from cephbench.cli.input.sources import checked
from cephbench.cli.output import table
from cephbench.cli.output.formats import write_table
from cephbench.cli.output.streams import note, say
from cephbench.cli.stopping import Stop
from cephbench.exports.loaded import Benchmark, Stored


class _Limit(NamedTuple):
    workload: str
    operation: str
    metric: Metric
    # A rate has to reach it, and a time to stay within it.
    value: float
    words: str

    def reached(self, rows: Sequence[Result]) -> float | None:
        own = (row for row in rows if (row.workload, row.operation) == (self.workload, self.operation) and row.valid)
        return next((figure(row, self.metric) for row in own), None)

    def is_met_by(self, value: float) -> bool:
        return value >= self.value if self.metric.endswith("PerSecond") else value <= self.value


# etcd's limit is its own. The rates are what a plain cloud disk gives, which is what most software is tried on.
_USES = {
    "etcd": [_Limit("log", "seqWrite", "syncLatencyMicroseconds.p99", 10_000, "p99 of a flush")],
    "databases": [
        _Limit("log", "seqWrite", "syncLatencyMicroseconds.mean", 5000, "mean of a flush"),
        _Limit("page", "randRead", "latencyMicroseconds.mean", 2000, "mean of a read"),
    ],
    "virtual machines": [
        _Limit("small", "randRead", "opsPerSecond", 3000, "4Ki reads"),
        _Limit("small", "randWrite", "opsPerSecond", 3000, "4Ki writes"),
    ],
    "large files": [
        _Limit("large", "seqRead", "bytesPerSecond", 125 * MIB, "1Mi reads"),
        _Limit("large", "seqWrite", "bytesPerSecond", 125 * MIB, "1Mi writes"),
    ],
}
_LOG = {"sync": "fdatasync", "direct": False, "newFile": True}
# By workload: its operations, its block size, its depth and its further fields.
_LOADS: dict[str, tuple[list[str], int | str, int, Json]] = {
    "log": (["seqWrite"], 2300, 1, _LOG),
    "page": (["randRead"], "8Ki", 1, {}),
    "small": (["randRead", "randWrite"], "4Ki", 32, {}),
    "large": (["seqRead", "seqWrite"], "1Mi", 8, {}),
}
_BRIEFLY = {"clients": [1], "dataSet": "512Mi", "warmup": "1s", "duration": "5s", "repetitions": 2}
# A client works within four fifths of its volume.
_LEAST_SIZE = 640 * MIB


def manifest_for(storage_class: str, size: str) -> Manifest:
    workloads = [
        {"name": name, "concurrency": [depth], **_BRIEFLY}
        | {
            "pvc": {
                "storageClasses": [storage_class],
                "size": size,
                "operations": operations,
                "blockSizes": [block],
                **more,
            }
        }
        for name, (operations, block, depth, more) in _LOADS.items()
    ]
    body = {"apiVersion": API_VERSION, "kind": KIND, "metadata": {"generateName": "check-"}}
    return Manifest(Document("check", lines={"": 1}), "", body | {"spec": {"workloads": workloads}})


def verdicts(rows: Sequence[Result]) -> list[Json]:
    found = []
    for use, limits in _USES.items():
        reached = [(limit, limit.reached(rows)) for limit in limits]
        met = [None if value is None else limit.is_met_by(value) for limit, value in reached]
        because = (
            f"{limit.words}: {'no valid figure' if value is None else measure(limit.metric, value)}"
            f" (limit {measure(limit.metric, limit.value)})"
            for limit, value in reached
        )
        verdict = "no" if False in met else "unknown" if None in met else "yes"
        found.append({"use": use, "good": verdict, "because": "; ".join(because)})
    return found


async def _run(manifest: Manifest, where: KubeOptions, stop: Stop) -> Stored:
    (stored,) = [each async for each in run_on_cluster([manifest], where, False, stop)]
    return stored


def check(storage_class: str, size: str, form: OutputFormat, where: KubeOptions) -> int:
    manifest, stop = manifest_for(storage_class, size), Stop()
    with manifest.blamed():
        claimed = manifest.spec().workloads[0].pvc
    if claimed and claimed.size < _LEAST_SIZE:
        raise BadInput(f"--size: the check writes 512Mi to a volume, so give at least {format_size(_LEAST_SIZE)}")
    with stop.listening():
        try:
            ended = checked(asyncio.run(_run(manifest, where, stop)), "the result")
        except asyncio.CancelledError:
            return 128 + stop.by if stop.by else ExitCode.RUN_FAILED
    assert isinstance(ended, Benchmark)
    if code := exit_code(ended.status):
        note(headline(ended.name, ended.status))
    if not (rows := ended.status.results):
        return code
    if form not in TABLES:
        write_table("-", form, verdicts(rows))
        return code
    say(f"What {storage_class} is good for, with one pod and 512Mi of data:")
    table.print_table(verdicts(rows), wide=form == "wide")
    say(
        "",
        "So short a look can be flattered by caches and bursts.",
        "For the rates that last, run a pvc workload that states no duration.",
    )
    say(f"All figures and findings: cephbench results {ended.name}")
    return code
