"""The importer reads a job file as the real fio does, which here runs it with no storage."""

import json
import subprocess

import pytest

from cephbench.api.access import mean_size
from tests.support.imports import fio_workloads

JOBS = """\
[global]
ioengine=ENGINE
direct=1
norandommap
size=64m
bs=8k ; 16k
[inherits]
[by-direction]
rw=randwrite
bs=4k,64KB
[last-share-wins]
rw=randrw
rwmixread=90
rwmixwrite=75
[blank-shares]
rw=randread
bssplit=4k/50:8k/:16k/0
[range-wins]
bsrange=32k-32k
bs=4k
[true-units]
bs=4KiB
size=16MiB
kb_base=1000
[global-again]
size=40MiB
blocksize=0x200
[swapped-units]
readwrite=write
"""


def test_sizes_and_shares_are_those_that_fio_runs(tmp_path):
    (tmp_path / "jobs.fio").write_text(JOBS.replace("ENGINE", "null\nthread"))
    command = ["fio", "--output-format=json", "jobs.fio"]
    ran = json.loads(subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, timeout=60).stdout)["jobs"]
    workloads = fio_workloads(JOBS.replace("ENGINE", "rbd\nstonewall"))
    assert [each.name for each in workloads] == [job["jobname"] for job in ran]
    for workload, job in zip(workloads, ran, strict=True):
        rbd, (operation,) = workload.rbd, workload.rbd.operations
        ops, moved = (job["read"][key] + job["write"][key] for key in ("total_ios", "io_bytes"))
        reads = rbd.read_percent[0] if operation == "randMixed" else 100 * operation.endswith("Read")
        block = mean_size(rbd.block_size_mix or {rbd.block_sizes[0]: 100})
        assert 100 * job["read"]["total_ios"] / ops == pytest.approx(reads, abs=2), workload.name
        assert moved / ops == pytest.approx(block, rel=0.03), workload.name
        assert moved == pytest.approx(workload.data_set, rel=0.001), workload.name
