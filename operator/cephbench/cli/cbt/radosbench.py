"""CBT's radosbench."""

from collections.abc import Iterator

from cephbench.api.units import MIB
from cephbench.cli.cbt.cluster import CbtCluster
from cephbench.cli.cbt.keys import CbtSection
from cephbench.cli.cbt.loads import CbtLoad, size_text

_READS = {"seq": "seqRead", "rand": "randRead"}


def radosbench(run: CbtSection, cbt_cluster: CbtCluster, name: str, source: str) -> Iterator[CbtLoad]:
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
            name,
            source,
            "rados",
            operation,
            cbt_cluster.pools.named_by(run, "pool_profile"),
            clients=cbt_cluster.client_hosts * run.count("concurrent_procs", 1),
            concurrency=depth,
            duration=run.seconds(time if run.has(time) else "time", 300),
            data_set=max(objects, depth) * size if objects else None,
            fields={"objectSizes": size_text(size), "engine": "radosBench"},
        )
        yield cbt_cluster.under_recovery(load)
