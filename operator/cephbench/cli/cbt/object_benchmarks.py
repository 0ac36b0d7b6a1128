"""CBT's benchmarks of objects: radosbench, and hsbench and cosbench, which both become S3."""

import re
from collections.abc import Iterator

from cephbench.api.base import Json
from cephbench.api.units import MIB, size_text
from cephbench.cli.cbt.cluster import CbtCluster
from cephbench.cli.cbt.fio import GUESSED_SECONDS
from cephbench.cli.cbt.keys import CbtSection
from cephbench.cli.cbt.loads import CbtLoad

_MAX_BUCKETS = 256
_READS = {"seq": "seqRead", "rand": "randRead"}
_HSBENCH = {"p": "put", "g": "get", "l": "list", "d": "delete"}


def radosbench(run: CbtSection, cluster: CbtCluster) -> Iterator[CbtLoad]:
    write_only, read_only = run.flag("write_only", False), run.flag("read_only", False)
    if write_only and read_only:
        raise run.refuse("read_only", "with write_only as well there is nothing to run: remove one")
    if run.flag("pool_per_proc", False):
        run.note("pool_per_proc", "dropped: all clients share one pool")
    size, depth = run.size("op_size", 4 * MIB), run.count("concurrent_ops", 16)
    # Both limits are for each process, and so for each client.
    objects = run.count("prefill_objects" if read_only else "max_objects", 0, least=0)
    phases = {} if read_only else {"write": "write_time"}
    phases |= {} if write_only else {_READS[run.choice("readmode", "seq", list(_READS))]: "read_time"}
    for operation, time in phases.items():
        load = CbtLoad(
            "rados",
            operation,
            cluster.pools.named_by(run, "pool_profile"),
            clients=cluster.client_hosts * run.count("concurrent_procs", 1),
            concurrency=depth,
            duration=run.seconds(time if run.has(time) else "time", 300),
            data_set=max(objects, depth) * size if objects else None,
            fields={"objectSizes": size_text(size), "engine": "radosBench"},
        )
        yield cluster.under_recovery(load)


def _gateway_pool(cluster: CbtCluster) -> str:
    pools = cluster.keys.section("rgw_pools")
    if pools.has("buckets_index"):
        cluster.pools.hold_metadata(pools, "buckets_index")
    if small := [key for key in ("root", "control", "meta", "log", "buckets") if pools.value(key)]:
        pools.notes.add(pools.path, f"dropped {', '.join(small)}: the gateway's small pools follow metadataPools")
    return cluster.pools.named_by(pools, "buckets_data")


def _buckets(run: CbtSection, key: str, count: int) -> int:
    if count > _MAX_BUCKETS:
        run.note(key, f"guessed {_MAX_BUCKETS} buckets, the most that there can be")
    return min(count, _MAX_BUCKETS)


def hsbench(run: CbtSection, cluster: CbtCluster) -> Iterator[CbtLoad]:
    endpoint = cluster.endpoint(run)
    endpoint.choice("driver", "s3", ["s3"])
    if not re.fullmatch("[cxiplgd]+", modes := run.text("modes", "cxiplgdcx")):
        raise run.refuse("modes", "must be hsbench's letters c, x, i, p, l, g and d")
    if set(modes) & set("ld"):
        run.note("modes", "list and delete get objects of their own, which have 4Ki and whose number the run chooses")
    if run.text("duration", "") in ("-1", "-1.0"):
        run.note("duration", f"-1 runs until the objects are done; guessed {GUESSED_SECONDS} s within as many")
        duration = GUESSED_SECONDS
    else:
        duration = run.seconds("duration", 0) or 60
    size, threads, objects = run.size("size", MIB), run.count("threads", 1), run.count("objects", 0, least=-1)
    for operation in (operation for letter, operation in _HSBENCH.items() if letter in modes):
        sized = operation in ("put", "get")
        fields: Json = {"objectSizes": size_text(size)} if sized else {}
        if operation == "list":
            fields["keysPerListing"] = [run.count("max_keys", 1000, most=1000)]
        load = CbtLoad(
            "s3",
            operation,
            _gateway_pool(cluster),
            clients=cluster.client_hosts * endpoint.count("endpoints_per_client", 1),
            concurrency=threads,
            duration=duration,
            data_set=max(objects, threads) * size if objects > 0 and sized else None,
            loops=run.count("loop", 1, most=100),
            fields=fields | {"buckets": _buckets(run, "buckets", run.count("buckets", 1))},
        )
        yield cluster.under_recovery(load)


def _selected(run: CbtSection, key: str) -> int:
    """How many a selector such as u(1,100) reaches. As in CBT, it wins over the key's _max."""
    most = run.count(f"{key}_max", 1)
    if not run.has(key):
        return most
    if not (match := re.fullmatch(r"([a-z])\((\d{1,9}), ?(\d{1,9})\)", run.text(key, ""))):
        raise run.refuse(key, "must be a selector, as in u(1,100)")
    if (count := int(match[3]) - int(match[2]) + 1) < 1:
        raise run.refuse(key, "its range is empty: write the lower end first")
    if run.has(f"{key}_max") and most != count:
        run.note(f"{key}_max", f"dropped: {key} sets the range, as in CBT")
    return count


def _cosbench_operation(run: CbtSection) -> tuple[str, Json]:
    mode = run.choice("mode", "write", ("read", "write", "mix"))
    reads = run.count("ratio", 50, least=0, most=100) if mode == "mix" else 100 * (mode == "read")
    if reads in (0, 100):
        return "get" if reads else "put", {}
    return "mixed", {"mix": {"get": reads, "put": 100 - reads}}


def cosbench(run: CbtSection, cluster: CbtCluster) -> Iterator[CbtLoad]:
    for key in ("obj_size", "workers", "runtime"):
        if not run.has(key):
            raise run.refuse(key, "it is missing, and CBT has no default for it")
    run.notes.add(run.path, "COSBench speaks Swift; guessed the same load over S3")
    run.note("workers", "COSBench's drivers are not in the plan; guessed one client with all the workers")
    size, workers = run.size("obj_size", 0, plain=1000), run.count("workers", 1)
    containers, objects = _selected(run, "containers"), _selected(run, "objects")
    operation, mix = _cosbench_operation(run)
    yield CbtLoad(
        "s3",
        operation,
        _gateway_pool(cluster),
        clients=1,
        concurrency=workers,
        duration=run.seconds("runtime", 0),
        warmup=run.seconds("rampup", 0),
        data_set=max(containers * objects, workers) * size,
        fields={**mix, "objectSizes": size_text(size), "buckets": _buckets(run, "containers", containers)},
    )
