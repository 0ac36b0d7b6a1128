"""CBT's librbdfio, and its fio on endpoints."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from cephbench.api.base import Json
from cephbench.api.refusal import Refusal
from cephbench.api.units import MIB, size_text
from cephbench.cli.cbt.cluster import CbtCluster
from cephbench.cli.cbt.keys import CbtSection
from cephbench.cli.cbt.loads import CbtLoad
from cephbench.cli.fio import values
from cephbench.cli.fio.job_file import FioOption

GUESSED_SECONDS = 60
_Value = TypeVar("_Value")
_OPERATIONS = {"write": "seqWrite", "read": "seqRead", "randwrite": "randWrite", "randread": "randRead"}
_MIXED = ("randrw", "rw", "readwrite")
_MODES = (*_OPERATIONS, *_MIXED, "trim", "randtrim", "trimwrite", "randtrimwrite")
_DRIVERS = ("librbd", "rbd-kernel", "rbd-nbd", "rbd-fuse", "rbd-tcmu", "cephfs-kernel", "cephfs-fuse")


def librbdfio(run: CbtSection, cluster: CbtCluster) -> Iterator[CbtLoad]:
    volumes = run.count("volumes_per_client", 1, most=64)
    if run.has("total_iodepth"):
        depth = run.count("total_iodepth", 16)
        if run.has("iodepth"):
            run.note("iodepth", "dropped where total_iodepth is set, as in CBT")
    else:
        depth = run.count("iodepth", 16) * volumes
    pool, size = cluster.pools.for_data(run), run.count("vol_size", 65536)
    order, jobs = _order(run, "vol_object_size"), _jobs(run, "procs_per_volume")
    block = run.size("op_size", 4 * MIB, with_i=None)
    yield from _on_rbd(run, cluster, pool, volumes, size, order, depth, jobs, {block: 100})


def fio(run: CbtSection, cluster: CbtCluster) -> Iterator[CbtLoad]:
    endpoint = cluster.endpoint(run)
    if not endpoint.has("driver"):
        raise endpoint.refuse("driver", f"it is missing: give one of {', '.join(_DRIVERS)}")
    driver, count = endpoint.choice("driver", "", _DRIVERS), endpoint.count("endpoints_per_client", 1, most=64)
    block = run.size("bs" if run.has("bs") else "op_size", 4 * MIB, with_i=None)
    if run.has("bsrange"):
        run.note("bsrange", "dropped: name each size and its share with bssplit")
    if endpoint.has("endpoint_size"):
        endpoint.note("endpoint_size", "dropped: only the part that fio's size covers is made")
    if driver.startswith("cephfs"):
        yield from _on_cephfs(run, cluster, endpoint, block)
        return
    jobs, size = _jobs(run, "procs_per_endpoint"), run.count("size", 4096)
    if driver != "librbd":
        endpoint.note("driver", f"guessed librbd for {driver}: no device is mapped, and no file system made")
        # There each job has a file of its own; through librbd they share the image's start.
        size *= jobs
    depth = run.count("iodepth", 16) * count
    pool, order = cluster.pools.for_data(endpoint), _order(endpoint, "order")
    sizes = _as_fio(run, "bssplit", lambda option: values.block_sizes(option, {False, True})) or {block: 100}
    yield from _on_rbd(run, cluster, pool, count, size, order, depth, jobs, sizes)


def _as_fio(run: CbtSection, key: str, read: Callable[[FioOption], _Value]) -> _Value | None:
    """A value that CBT hands to fio as it stands."""
    if not run.has(key):
        return None
    option = FioOption(key, run.text(key, ""), "")
    try:
        return read(option)
    except Refusal as refusal:
        raise run.refuse(key, refusal.problem) from None


def _order(section: CbtSection, key: str) -> int:
    if not section.text(key, "22").isdecimal():
        raise section.refuse(key, "must be an RBD order, not a size: 22 means 4 MiB")
    return section.count(key, 22, least=12, most=25)


def _jobs(run: CbtSection, procs: str) -> int:
    counts = {key: run.count(key, 1) for key in ("numjobs", procs)}
    for key in (key for key, count in counts.items() if count > 1):
        run.note(key, "multiplied into concurrency: as many operations are in flight, from fewer processes")
    return counts["numjobs"] * counts[procs]


def _timing(run: CbtSection) -> Json:
    if not run.has("time"):
        run.note("time", f"absent, so fio would go through its data once; guessed {GUESSED_SECONDS} s")
    elif not run.flag("time_based", False):
        run.note("time_based", "fio would stop at the end of its data; guessed that it runs for all of time")
    return {"duration": run.seconds("time", GUESSED_SECONDS), "warmup": run.seconds("ramp", 0)}


def _operation(run: CbtSection) -> tuple[str | None, Json]:
    mode = run.choice("mode", "write", _MODES)
    if mode not in _MIXED:
        if mode not in _OPERATIONS:
            run.note("mode", f"dropped {mode}: nothing is trimmed")
        return _OPERATIONS.get(mode), {}
    reads = run.count("rwmixread", 50, least=0, most=100)
    if reads in (0, 100):
        return _OPERATIONS[("rand" if mode == "randrw" else "") + ("read" if reads else "write")], {}
    if mode != "randrw":
        run.note("mode", f"there is no sequential mix; guessed randMixed for {mode}")
    return "randMixed", {"readPercent": reads}


def _on_rbd(
    run: CbtSection,
    cluster: CbtCluster,
    pool: str,
    images: int,
    mebibytes: int,
    order: int,
    depth: int,
    jobs: int,
    sizes: dict[int, int],
) -> Iterator[CbtLoad]:
    """A client host has `images` of `mebibytes` each, with `jobs` on each, and `depth` in flight for one job on all."""
    operation, fields = _operation(run)
    if not operation:
        return
    if len(sizes) > 1:
        fields |= values.size_fields(sizes)
    else:
        fields["blockSizes"] = size_text(min(sizes))
    if operation.startswith("rand") and (skew := _as_fio(run, "random_distribution", values.skew)):
        fields["skews"] = skew
    if limit := run.count("rate_iops", 0, least=0):
        run.note("rate_iops", "it is an offered load here, so latency counts from when an operation falls due")
        if operation == "randMixed":
            run.note("rwmixread", "fio holds reads and writes each to rate_iops, which makes 50% reads")
            limit, fields["readPercent"] = 2 * limit, 50
        images = min(images, depth)
        fields["offeredOpsPerSecond"] = limit * jobs * images * cluster.client_hosts
    load = CbtLoad(
        "rbd",
        operation,
        pool,
        clients=cluster.client_hosts,
        concurrency=depth * jobs,
        data_set=images * mebibytes * MIB,
        fields={**fields, "images": images, "objectSize": size_text(1 << order)},
        **_timing(run),
    )
    yield cluster.under_recovery(load, run)


def _on_cephfs(run: CbtSection, cluster: CbtCluster, endpoint: CbtSection, block: int) -> Iterator[CbtLoad]:
    operation, mix = _operation(run)
    if not operation:
        return
    if run.has("bssplit"):
        run.note("bssplit", "dropped: on CephFS a point has one block size, that of bs or op_size")
    run.note("iodepth", "dropped: on CephFS each job is a stream with one operation in flight")
    streams, size = run.count("numjobs", 1) * run.count("procs_per_endpoint", 1), run.count("size", 4096) * MIB
    limit = run.count("rate_iops", 0, least=0)
    load = CbtLoad(
        "cephfs",
        "write" if operation == "seqWrite" else operation,
        cluster.pools.for_data(endpoint),
        # Each endpoint is a mount, and so a client.
        clients=cluster.client_hosts * endpoint.count("endpoints_per_client", 1),
        concurrency=streams,
        data_set=streams * size,
        fields={
            "blockSizes": size_text(block),
            **mix,
            **({"streamBytesPerSecond": size_text(limit * block)} if limit else {}),
            **({"mounts": ["kernel"]} if endpoint.choice("driver", "", _DRIVERS) == "cephfs-kernel" else {}),
            "fileSize": size_text(size),
            "fsync": run.flag("end_fsync", False),
            "readFrom": "Self",
        },
        **_timing(run),
    )
    yield cluster.under_recovery(load, run)
