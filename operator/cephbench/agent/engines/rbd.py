"""The RBD engine: fio over librbd, with one job for each image."""

import contextlib
import math

from cephbench.agent.engines.base import LoadSchedule
from cephbench.agent.engines.connection import CephConnection
from cephbench.agent.engines.fio import in_window, process
from cephbench.agent.runtime.step import StepContext, StepFailed
from cephbench.analysis.measure.window import merged
from cephbench.api.units import KIB
from cephbench.librados import images
from cephbench.librados.client import OP_TIMEOUT_SECONDS, SILENT
from cephbench.protocol.data import ClientLoad, DataSet, Images
from cephbench.protocol.samples import Counted, Sample

# Each sector can be checked alone, whatever block size wrote it.
# Without `verify_fatal`, fio reports a mismatch only if it is in the last sector of a block.
_STAMPS: process.Job = {"verify": "crc32c", "verify_interval": 512, "do_verify": 0, "verify_fatal": 1}
_SWEEP_BYTES_IN_FLIGHT = 32 * 2**20
# librbd's default.
_REMOVALS_IN_FLIGHT = 10
# OSDs forget a killed client after 30 s.
_WATCHER_SECONDS = 50


def _names(data: DataSet) -> list[str]:
    return [f"{data.namespace}.{number}" for number in range(data.parts)]


def _header_pool(data: DataSet) -> str:
    return data.address_as(Images).header_pool


def _image_bytes(data: DataSet) -> int:
    return data.objects // data.parts * data.object_bytes


def environment(cluster: CephConnection) -> dict[str, str]:
    options = {**SILENT, **cluster.options, "rados_osd_op_timeout": OP_TIMEOUT_SECONDS, "rbd_cache": "false"}
    # Ceph cuts this at spaces, and cannot be given an empty value.
    arguments = " ".join(f"--{name}={value}" for name, value in options.items() if value != "")
    return {"CEPH_CONF": str(cluster.credentials.conf.absolute()), "CEPH_ARGS": f"{arguments} --log_to_file=false"}


def _jobs(cluster: CephConnection, data: DataSet, mode: str, *, stamps: bool) -> list[process.Job]:
    job = {"ioengine": "rbd", "clientname": cluster.credentials.user, "pool": _header_pool(data), "rw": mode}
    return [{**job, **(_STAMPS if stamps else {}), "rbdname": name} for name in _names(data)]


def _sweep(cluster: CephConnection, data: DataSet, mode: str, task: StepContext) -> int:
    """Goes once through every image, and returns the mismatches."""
    jobs = _jobs(cluster, data, mode, stamps=data.address_as(Images).stamped)
    depth = max(data.depth(min(_SWEEP_BYTES_IN_FLIGHT // data.object_bytes, 32 * len(jobs))) // len(jobs), 1)
    whole = {"bs": data.object_bytes, "iodepth": depth}
    reports = process.run([{**job, **whole} for job in jobs], task, environment(cluster))
    mismatches = sum(report.mismatches for report in reports)
    moved, wanted = sum(each.bytes for each in reports), data.objects * data.object_bytes
    if moved != wanted and not mismatches:
        raise StepFailed(f"fio was to {mode} {wanted} bytes, and reports {moved}")
    return mismatches


def fill(cluster: CephConnection, data: DataSet, task: StepContext) -> None:
    # librbd would try a snapshot, which Ceph refuses in a pool that CephFS also uses.
    cluster.client.set_option("rbd_validate_pool", "false")
    data_pool = None if data.pool == _header_pool(data) else data.pool
    with cluster.client.open(_header_pool(data), "") as headers:
        for name in _names(data):
            images.create(headers, name, _image_bytes(data), data.object_bytes, data_pool)
    _sweep(cluster, data, "write", task)


def remove(cluster: CephConnection, data: DataSet, task: StepContext) -> None:
    steps = 0

    def progressed() -> None:
        nonlocal steps
        steps += 1

    task.progress = lambda: steps
    if data.most_in_flight:
        cluster.client.set_option("rbd_concurrent_management_ops", data.depth(_REMOVALS_IN_FLIGHT))
    with cluster.client.open(_header_pool(data), "") as headers:
        for name in _names(data):
            if not any(images.remove(headers, name, progressed) for _ in task.tries(_WATCHER_SECONDS, pause=1)):
                raise StepFailed(f"another client keeps image {name} open")


def _skipped_bytes(load: ClientLoad) -> int:
    assert load.block_bytes
    blocks = _image_bytes(load.data) // load.block_bytes if load.operation == "seqRead" else 0
    return int(load.start_share * blocks) * load.block_bytes


def load_jobs(cluster: CephConnection, load: ClientLoad) -> list[process.Job]:
    # A job that only reads and checks would end after one pass, so all checking waits until after the window.
    stamps = load.verify and not load.operation.endswith("Read")
    jobs = _jobs(cluster, load.data, process.RW[load.operation], stamps=stamps)
    mix = {"rwmixread": load.read_percent} if load.read_percent else {}
    common = {**mix, "offset": _skipped_bytes(load), "bs": load.block_bytes}
    return [
        {**job, **common, "iodepth": len(range(number, load.concurrency, len(jobs))), "randseed": load.seed + number}
        for number, job in enumerate(jobs)
    ]


class RbdLoad:
    def __init__(self, cluster: CephConnection, load: ClientLoad) -> None:
        self._cluster = cluster
        self._load = load
        self._held = contextlib.ExitStack()
        jobs = [{**job, **process.ENDLESS} for job in load_jobs(cluster, load)]
        self._jobs = self._held.enter_context(process.ready(jobs, StepContext(), environment(cluster)))

    def close(self) -> None:
        self._held.close()

    def run(self, schedule: LoadSchedule, task: StepContext) -> Sample:
        load, data = self._load, self._load.data
        assert load.block_bytes
        results = in_window.measure(self._jobs, schedule, task)
        totals = [result.totals for result in results]
        reads, writes = merged([each.reads for each in results]), merged([each.writes for each in results])
        by_operation = {"randRead": reads, "randWrite": writes} if load.operation == "randMixed" else {}
        total_bytes = sum(each.bytes for each in totals)
        # A load alongside may be checking at the same time.
        checked = data.replace(most_in_flight=data.most_in_flight and load.concurrency)
        mismatches = _sweep(self._cluster, checked, "read", task) if load.verify else 0
        if load.verify and not load.operation.endswith("Write"):
            # Ceph's count of this load takes in all reads, and is of whole KiB for each.
            blocks = data.objects * data.object_bytes // (math.ceil(load.block_bytes / KIB) * KIB)
            total_bytes += blocks * load.block_bytes
        return Sample(
            started_at=max(result.started_at for result in results) + schedule.clock_offset,
            progress=Counted(work=merged([reads, writes]), by_operation=by_operation),
            loops=["fio"],
            total_ops=total_bytes // load.block_bytes,
            total_bytes=total_bytes,
            mismatches=mismatches,
            first_error="an image does not hold what was written" if mismatches else None,
            rereads_cache=any(each.reads.bytes > _image_bytes(data) - _skipped_bytes(load) for each in totals),
            cpu_seconds=sum(result.cpu_seconds for result in results),
        )


prepare = RbdLoad
