"""Loads of blocks on images, files or devices that were written whole beforehand, with one job for each."""

import contextlib
import math
from collections.abc import Callable, Sequence

from cephbench.agent.engines.base import LoadSchedule
from cephbench.agent.engines.fio import in_window, process
from cephbench.agent.runtime.step import StepContext, StepFailed
from cephbench.analysis.measure.window import merged
from cephbench.analysis.parsers.fio import FioReport
from cephbench.api.units import KIB
from cephbench.protocol.data import ClientLoad, DataSet
from cephbench.protocol.samples import Counted, Sample

# Each sector can be checked alone, whatever block size wrote it.
# Without `verify_fatal`, fio reports a mismatch only if it is in the last sector of a block.
_STAMPS: process.Job = {"verify": "crc32c", "verify_interval": 512, "do_verify": 0, "verify_fatal": 1}
_SWEEP_BYTES_IN_FLIGHT = 32 * 2**20
_FLUSH_TOLERANCE = 0.02
# For each part of the data, the options that open it from so many bytes into it until its end.
Parts = Callable[[int], Sequence[process.Job]]


def part_bytes(data: DataSet) -> int:
    return data.objects // data.parts * data.object_bytes


def _contents(data: DataSet) -> process.Job:
    percent = data.compressible_percent
    return {"buffer_compress_percentage": percent, "buffer_compress_chunk": 512} if percent else {}


def sweep(
    parts: Parts, data: DataSet, mode: str, task: StepContext, environment: process.Environment, *, stamped: bool
) -> int:
    """Goes once through all of the data, and returns the mismatches."""
    depth = max(data.depth(min(_SWEEP_BYTES_IN_FLIGHT // data.object_bytes, 32 * data.parts)) // data.parts, 1)
    whole = {"rw": mode, **_contents(data), **(_STAMPS if stamped else {}), "bs": data.object_bytes, "iodepth": depth}
    reports = process.run([{**job, **whole} for job in parts(0)], task, environment)
    mismatches = sum(report.mismatches for report in reports)
    moved, wanted = sum(each.bytes for each in reports), data.objects * data.object_bytes
    if moved != wanted and not mismatches:
        raise StepFailed(f"fio was to {mode} {wanted} bytes, and reports {moved}")
    return mismatches


def skipped_bytes(load: ClientLoad) -> int:
    size = max(load.block_shares)
    blocks = part_bytes(load.data) // size if load.operation == "seqRead" else 0
    return int(load.start_share * blocks) * size


def _access(load: ClientLoad) -> process.Job:
    job: dict[str, object] = {"bs": max(load.block_shares)}
    if load.block_mix:
        # To visit each block once, fio would cut large operations down to the gaps that small ones have left.
        job |= {"bssplit": ":".join(f"{size}/{share}" for size, share in load.block_mix.items()), "norandommap": 1}
    if load.skew:
        job |= {"random_distribution": load.skew, "norandommap": 1}
    return job


def load_jobs(parts: Parts, load: ClientLoad) -> list[process.Job]:
    # A job that only reads and checks would end after one pass, so all checking waits until after the window.
    stamps = _STAMPS if load.verify and not load.operation.endswith("Read") else {}
    mix = {"rwmixread": load.read_percent} if load.read_percent else {}
    jobs, common = (
        parts(skipped_bytes(load))[: load.concurrency],
        {"rw": process.RW[load.operation], **_contents(load.data), **stamps, **mix, **_access(load)},
    )
    return [
        {**job, **common, "iodepth": len(range(number, load.concurrency, len(jobs))), "randseed": load.seed + number}
        for number, job in enumerate(jobs)
    ]


def _check_flushes(totals: Sequence[FioReport], every: int, writers: int) -> None:
    """Too few flushes would flatter the rate, and too many the time that one takes."""
    flushes, writes = sum(each.flushes.ops for each in totals), sum(each.writes.ops for each in totals)
    if abs(flushes - writes / every) > writers + _FLUSH_TOLERANCE * flushes:
        raise StepFailed(f"fio was to flush after every {every} of {writes} writes, and did so {flushes} times")


class BlockLoad:
    def __init__(
        self,
        parts: Parts,
        load: ClientLoad,
        environment: process.Environment,
        jobs: Sequence[process.Job],
        beside: Sequence[process.Job] = (),
    ) -> None:
        """`jobs` are those of `load_jobs`, with what the engine adds. Those `beside` are not counted."""
        self._parts, self._load, self._environment = parts, load, environment
        self._held = contextlib.ExitStack()
        endless = [{**job, **process.ENDLESS} for job in (*jobs, *beside)]
        ready = self._held.enter_context(process.ready(endless, StepContext(), environment))
        self._jobs, self._beside = ready[: len(jobs)], ready[len(jobs) :]

    def close(self) -> None:
        self._held.close()

    def run(self, schedule: LoadSchedule, task: StepContext) -> Sample:
        load, data = self._load, self._load.data
        assert load.block_bytes
        results = in_window.measure(self._jobs, schedule, task, self._beside, one_size=not load.block_mix)
        totals = [result.totals for result in results]
        reads, writes = merged([each.reads for each in results]), merged([each.writes for each in results])
        by_operation = {"randRead": reads, "randWrite": writes} if load.operation == "randMixed" else {}
        total_ops, total_bytes = sum(each.ops for each in totals), sum(each.bytes for each in totals)
        if load.flush:
            _check_flushes(totals, load.flush.every, load.concurrency)
        flushes = merged([each.flushes for each in results]) if load.flush else None
        # A load alongside may be checking at the same time.
        checked = data.replace(most_in_flight=data.most_in_flight and load.concurrency)
        mismatches = sweep(self._parts, checked, "read", task, self._environment, stamped=True) if load.verify else 0
        if load.verify and not load.operation.endswith("Write"):
            # Ceph's count of this load takes in all reads, and is of whole KiB for each.
            size = KIB if load.block_mix else load.block_bytes
            total_bytes += data.objects * data.object_bytes // (math.ceil(size / KIB) * KIB) * size
        return Sample(
            started_at=max(result.started_at for result in results) + schedule.clock_offset,
            progress=Counted(work=merged([reads, writes]), by_operation=by_operation, flushes=flushes),
            loops=["fio"],
            total_ops=total_ops if load.block_mix else total_bytes // load.block_bytes,
            total_bytes=total_bytes,
            mismatches=mismatches,
            first_error="the data is not what was written" if mismatches else None,
            rereads_cache=not load.skew
            and any(each.reads.bytes > part_bytes(data) - skipped_bytes(load) for each in totals),
            cpu_seconds=sum(result.cpu_seconds for result in results),
        )
