"""Each job file must come to the load that fio would have made."""

import pytest

from cephbench.api.units import GIB, KIB, MIB
from tests.support.cli import cephbench, succeeding
from tests.support.imports import fio_workloads, plan_on_large_nodes, specs_in

RBD = "[global]\nioengine=rbd\ndirect=1\n"
FILES = "[global]\nioengine=libaio\ndirect=1\n"
ON_CLASS = ("--storage-class", "fast")


def only(options, head=RBD, *words):
    (workload,) = fio_workloads(f"{head}[job]\n" + options.replace(" ", "\n"), *words)
    return workload


def test_a_job_has_fios_defaults():
    job = only("")
    assert (job.rbd.operations, job.rbd.block_sizes, job.clients, job.concurrency) == (["seqRead"], [4096], [1], [1])
    assert (job.data_set, job.warmup, job.duration, job.rbd.client_caches) == (None, None, None, None)


def test_a_job_for_virtual_machines_keeps_all_that_shapes_its_load(tmp_path):
    options = "rw=randrw rwmixwrite=30 bssplit=4k/60:16k/:64k/ random_distribution=zipf:1.2 iodepth=8 size=256m"
    options += " buffer_compress_percentage=50 runtime=2m time_based ramp_time=500ms"
    job = only(options)
    assert (job.rbd.operations, job.rbd.read_percent, job.rbd.skews) == (["randMixed"], [70], ["zipf:1.2"])
    assert job.rbd.block_size_mix == {4 * KIB: 60, 16 * KIB: 20, 64 * KIB: 20}
    assert (job.concurrency, job.data_set, job.compressible_percent) == ([8], 256 * MIB, 50)
    assert (job.warmup, job.duration) == (0.5, 120)
    manifests = succeeding("import", "fio", "-", stdin=f"{RBD}[job]\n" + options.replace(" ", "\n"))
    assert plan_on_large_nodes(tmp_path, manifests).returncode == 0


def test_a_global_section_holds_only_for_the_jobs_below_it():
    text = f"{RBD}bs=8k\n[a]\n[global-again]\nbs=16k\nstonewall\n[b]\n[c]\nblocksize=32k\nname=own\n[global]\nbs=1m\n"
    found = [(job.name, job.rbd.block_sizes) for job in fio_workloads(text)]
    assert found == [("a", [8 * KIB]), ("b", [16 * KIB]), ("own", [32 * KIB])]
    assert "stdin:13: dropped [global]: no job comes after it" in cephbench("import", "fio", "-", stdin=text).stderr


def test_a_file_reads_the_same_however_it_was_typed():
    clean = "[global]\nioengine=rbd\ndirect=1\n[a]\nrw=randwrite\nbs=4k\niodepth=8\n"
    typed = "\ufeff; old\r\n\r\n [global] # all\r\n\tioengine = rbd \r\nbuffered=0\r\n[a]\r\nrw=read\r\n"
    typed += "readwrite=randwrite ; new\r\nbs=4KB#1m\r\niodepth=0x8"
    assert fio_workloads(typed) == fio_workloads(clean)


def test_a_synchronous_engine_has_one_operation_in_flight_for_each_job():
    assert only("ioengine=psync iodepth=32 numjobs=3").concurrency == [3]
    assert only("ioengine=io_uring iodepth=32 numjobs=3").concurrency == [96]


@pytest.mark.parametrize(
    ("options", "head", "mebibytes"),
    [
        ("", RBD, 32),
        ("offset_increment=32m", RBD, 96),
        ("", FILES, 96),
        ("filename=one", FILES, 32),
        ("filename=one nrfiles=2 filesize=20m", FILES, 40),
    ],
)
def test_copies_of_a_job_share_an_image_or_a_named_file(options, head, mebibytes):
    job = only(f"size=32m numjobs=3 {options}", head)
    assert (job.data_set, job.rbd.images) == (mebibytes * MIB, 3)


@pytest.mark.parametrize(
    ("options", "offered", "reads"),
    [
        ("rw=randread rate_iops=100 numjobs=3", 300, None),
        ("rw=write bs=64k rate=,1m", 16, None),
        ("rw=randrw rwmixread=90 rate_iops=100", 200, 50),
        ("rw=randrw rate_iops=300,100", 400, 75),
    ],
)
def test_a_rate_is_for_each_job_and_each_direction(options, offered, reads):
    job = only(options)
    assert job.offered_ops_per_second == [offered]
    assert not reads or job.rbd.read_percent == [reads]


def test_librbds_cache_is_on_unless_the_job_is_direct():
    assert only("direct=0").rbd.client_caches == ["writearound"]


def test_jobs_run_at_once_until_a_stonewall():
    text = f"{RBD}rw=randread\n[a]\niodepth=2\n[b]\niodepth=2\n[c]\nrw=write\n[d]\nstonewall\n[e]\nwait_for=d\n"
    found = [(job.name, job.concurrency, job.alongside) for job in fio_workloads(text)]
    assert found == [("a", [4], "c"), ("c", [1], None), ("d", [1], None), ("e", [1], None)]


def test_more_jobs_than_a_benchmark_holds_are_split():
    text = f"{RBD}stonewall\n" + "".join(f"[depth]\niodepth={depth}\n" for depth in range(1, 41))
    specs = specs_in(succeeding("import", "fio", "-", stdin=text))
    assert [len(spec["workloads"]) for spec in specs] == [32, 8]
    assert [each["concurrency"] for spec in specs for each in spec["workloads"]] == [[n] for n in range(1, 41)]


def test_flushes_carry_over():
    job = only("rw=randwrite fsync=4 numjobs=2")
    assert (job.rbd.sync, job.rbd.sync_every, job.rbd.images, job.concurrency) == ("fsync", 4, 2, [2])
    assert only("rw=randwrite sync=1").rbd.sync is None
    job = only("rw=randwrite sync=dsync iodepth=4 filename=/dev/rbd0", FILES)
    assert (job.rbd.sync, job.rbd.mounts, job.concurrency) == ("fdatasync", ["kernel"], [4])


def test_etcds_job_on_a_storage_class_is_etcds_load():
    job = only("rw=write ioengine=sync fdatasync=1 size=22m bs=2300", "", *ON_CLASS)
    assert (job.pvc.block_sizes, job.pvc.sync, job.pvc.direct, job.pvc.new_file) == ([2300], "fdatasync", False, True)
    assert (job.pvc.volume_modes, job.data_set, job.concurrency) == (["Filesystem"], 22 * MIB, [1])


def test_loads_at_once_on_a_volume_are_together_and_the_claim_holds_their_data(tmp_path):
    text = f"{FILES}size=3g\niodepth=8\nruntime=15\n" + "".join(
        f"[{mode}-{size}]\nrw={mode}\nbs={size}\n" for mode in ("randread", "randwrite") for size in ("4k", "128k")
    )
    (job,) = fio_workloads(text, *ON_CLASS)
    assert (job.pvc.together, len(job.pvc.loads), job.concurrency, job.data_set) == (True, 4, [8], 12 * GIB)
    manifests = succeeding("import", "fio", "-", *ON_CLASS, stdin=text)
    assert "policy.storageClasses: [fast]" in manifests
    assert plan_on_large_nodes(tmp_path, manifests, storageClasses=["fast"]).returncode == 0


def test_a_running_cluster_gets_the_whole_data():
    (spec,) = specs_in(succeeding("import", "fio", "-", "--existing", "prod", stdin=f"{RBD}[a]\nsize=100g"))
    assert (spec["cluster"], spec["workloads"][0]["dataSet"]) == ({"existing": {"name": "prod"}}, "100Gi")


def test_only_a_file_beside_the_job_file_is_included(tmp_path):
    (tmp_path / "in").mkdir()
    for folder in (tmp_path, tmp_path / "in"):
        (folder / "sizes.fio").write_text("bs=8k\n")
    (job := tmp_path / "in/job.fio").write_text(f"{RBD}[a]\nbs=4k\ninclude sizes.fio\n")
    assert specs_in(succeeding("import", "fio", job))[0]["workloads"][0]["rbd"]["blockSizes"] == ["8Ki"]
    for name, problem in (("../sizes.fio", "own folder"), ("again.fio", "include itself")):
        (tmp_path / "in/again.fio").write_text("include again.fio\n")
        job.write_text(f"{RBD}[a]\ninclude {name}\n")
        assert problem in cephbench("import", "fio", job).stderr
