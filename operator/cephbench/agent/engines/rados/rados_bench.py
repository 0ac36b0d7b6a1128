"""The radosBench engine: Ceph's own tool, measured over the shared window from its per-second rows."""

import math
import os
import resource
import subprocess
import threading
import time
from dataclasses import dataclass

from cephbench.agent.engines.base import LoadSchedule, fill_depth
from cephbench.agent.engines.connection import CephConnection
from cephbench.agent.engines.pipelined import remove_all
from cephbench.agent.runtime.step import StepContext, StepFailed, TimedOut
from cephbench.agent.system.child_process import dying_with_agent
from cephbench.analysis.parsers.rados_bench import BenchOutput, Row
from cephbench.librados.client import OP_TIMEOUT_SECONDS
from cephbench.protocol.data import ClientLoad, DataSet
from cephbench.protocol.samples import MAX_INTERVALS, Logged, ProgressSample, Sample

_MODES = {"write": "write", "seqRead": "seq", "randRead": "rand"}
# The time limit of runs that end when their objects do.
_UNLIMITED_SECONDS = 10**6


def fill(cluster: CephConnection, data: DataSet, task: StepContext) -> None:
    output = _Bench(cluster, data, fill_depth(data), verify=False).run("write", _UNLIMITED_SECONDS, task)
    if output.total_ops != data.objects:
        raise StepFailed(f"rados bench wrote {output.total_ops} of {data.objects} objects")


remove = remove_all


class BenchLoad:
    def __init__(self, cluster: CephConnection, load: ClientLoad) -> None:
        self._bench = _Bench(cluster, load.data, load.concurrency, load.verify)
        self._load = load

    def close(self) -> None:
        """The tool holds nothing between runs."""

    def run(self, schedule: LoadSchedule, task: StepContext) -> Sample:
        load, mode = self._load, _MODES[self._load.operation]
        # The row of the tool's last second may never be printed, or be printed during the drain.
        seconds = math.ceil(round(schedule.window.closes_at - schedule.starts_at, 3)) + 1
        task.sleep_until(schedule.starts_at)
        to_conductor = time.monotonic() + schedule.clock_offset - time.time()
        cpu_before = _children_cpu_seconds()
        output = BenchOutput()
        task.mark = lambda: _mark(output.rows[-1], to_conductor) if output.rows else None
        self._bench.run(mode, seconds, task, output)
        cpu_seconds = _children_cpu_seconds() - cpu_before
        if not output.rows or output.total_ops is None or output.op_bytes is None or output.mean_latency is None:
            raise StepFailed(f"rados bench printed no rows or no totals: {output.last_message}")
        ended_at = time.monotonic() + schedule.clock_offset
        latency_seconds = output.mean_latency * output.total_ops
        final = ProgressSample(at=ended_at, ops=output.total_ops, latency_seconds=latency_seconds)
        mismatches = output.mismatches
        if mode == "write" and load.verify:
            mismatches += self._bench.run("seq", _UNLIMITED_SECONDS, task).mismatches
        rows = output.rows_under_load(seconds, None if mode == "rand" else load.data.objects)
        return Sample(
            started_at=output.rows[0].time + to_conductor,
            progress=Logged(totals=_marks(rows, to_conductor), final=final, op_bytes=output.op_bytes),
            loops=["radosBench"],
            total_ops=output.total_ops,
            total_bytes=output.total_ops * output.op_bytes,
            # The object in which the tool notes what it wrote.
            bookkeeping_ops=1,
            mismatches=mismatches,
            first_error="rados bench read an object that is not correct" if mismatches else None,
            rereads_cache=mode == "rand",
            cpu_seconds=cpu_seconds,
        )


prepare = BenchLoad


def _mark(row: Row, to_conductor: float) -> ProgressSample:
    latency = row.mean_latency * row.finished
    return ProgressSample(at=row.time + to_conductor, ops=row.finished, latency_seconds=latency, bytes=row.bytes)


def _marks(rows: list[Row], to_conductor: float) -> list[ProgressSample]:
    stride = math.ceil(len(rows) / MAX_INTERVALS) or 1
    return [_mark(row, to_conductor) for row in rows[:-1:stride] + rows[-1:]]


def _children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


@dataclass
class _Bench:
    cluster: CephConnection
    data: DataSet
    depth: int
    verify: bool

    def run(self, mode: str, seconds: int, task: StepContext, into: BenchOutput | None = None) -> BenchOutput:
        data = self.data
        command = [
            *dying_with_agent("rados", *self.cluster.arguments(rados_osd_op_timeout=OP_TIMEOUT_SECONDS)),
            # Object names hold only part of the host name and a process id; the namespace keeps clients apart.
            *("--pool", data.pool, "--namespace", data.namespace),
            *("bench", str(seconds), mode, "-t", str(self.depth), "--show-time", "--no-cleanup"),
        ]
        if mode == "write":
            command += ["-b", str(data.object_bytes), "--max-objects", str(data.objects)]
        elif not self.verify:
            command.append("--no-verify")

        output = into or BenchOutput()
        task.progress = lambda: output.rows[-1].finished if output.rows else 0
        with subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            env=os.environ | {"TZ": "UTC"},
        ) as tool:
            threading.Thread(target=_kill_when_aborted, args=(tool, task), daemon=True).start()
            for line in tool.stdout or ():
                output.read(line)
        task.check()
        if tool.returncode and not (output.mismatches and output.total_ops):
            failure = TimedOut if "timed out" in output.last_message else StepFailed
            raise failure(f"rados bench {mode} exited {tool.returncode}: {output.last_message}")
        return output


def _kill_when_aborted(tool: subprocess.Popen[str], task: StepContext) -> None:
    while tool.returncode is None:
        if task.aborted.wait(0.25):
            tool.kill()
            return
