"""Which messenger carries the OSDs' traffic, by their counters. Ceph's options say only what was asked for."""

from dataclasses import dataclass

from cephbench.api.base import Json
from cephbench.api.refusal import listing
from cephbench.api.spec.rdma import Messenger, RdmaScope
from cephbench.conductor.cluster import PreparedCluster
from cephbench.conductor.runtime.errors import RunFailed
from cephbench.conductor.runtime.waiting import Wait
from cephbench.librados.binding import RadosError

# With scope Cluster an idle OSD is under a half, since each heartbeat goes out on both networks.
_NEARLY_ALL = 0.9
# So many OSDs are read where RDMA was not asked for.
_MOST_ASKED = 8
# The first heartbeat between two OSDs can take several of its intervals.
_PATIENCE_SECONDS = 90


@dataclass(frozen=True)
class _Traffic:
    """An OSD's bytes, in and out."""

    by_rdma: int
    # Ceph counts these above the transport.
    in_all: int
    can_rdma: bool

    def shows(self, scope: RdmaScope) -> bool:
        return self.by_rdma > 0 and (scope == "Cluster" or self.by_rdma >= _NEARLY_ALL * self.in_all)


def _traffic_in(dump: Json) -> _Traffic:
    def total(prefix: str, *names: str) -> int:
        workers = (counters for logger, counters in dump.items() if logger.startswith(f"AsyncMessenger::{prefix}"))
        return sum(counters.get(name, 0) for counters in workers for name in names)

    return _Traffic(
        by_rdma=total("RDMAWorker", "rx_bytes", "tx_bytes"),
        in_all=total("Worker", "msgr_recv_bytes", "msgr_send_bytes"),
        can_rdma=any(logger.startswith("AsyncMessenger::RDMAWorker") for logger in dump),
    )


async def _read_traffic(prepared: PreparedCluster, osds: list[int]) -> dict[int, _Traffic]:
    return dict(zip(osds, await prepared.ceph.tell_osds(osds, "perf dump", _traffic_in), strict=True))


async def observe(prepared: PreparedCluster) -> tuple[Messenger | None, RdmaScope | None]:
    """Raises RunFailed if RDMA was asked for and any OSD does without. Gives None where OSDs differ or will not say."""
    cluster = prepared.measurement.cluster
    if cluster and (asked := cluster.rdma_scope):
        await _await_rdma(prepared, asked)
        return "rdma", asked
    some = [osd.id for osd in prepared.osds.values() if osd.up][:_MOST_ASKED]
    try:
        carried = (await _read_traffic(prepared, some)).values()
    except RadosError:
        return None, None
    if carried and all(osd.by_rdma for osd in carried):
        # It answered us over TCP.
        return "rdma", "Cluster"
    return "tcp" if carried and all(osd.in_all and not osd.can_rdma for osd in carried) else None, None


async def _await_rdma(prepared: PreparedCluster, scope: RdmaScope) -> None:
    what = f"RDMA to carry {'all the' if scope == 'All' else 'the cluster'} traffic"

    async def pending_reason() -> str | None:
        carried = await _read_traffic(prepared, list(prepared.pool_factory.osds))
        if on_tcp := [f"osd.{osd}" for osd, its in carried.items() if not its.can_rdma]:
            problem = f"{listing(on_tcp)} started with no RDMA messenger: use an image whose Ceph was built with RDMA"
            raise RunFailed("ClusterMismatch", problem)
        short = [f"osd.{n} has {it.by_rdma} of {it.in_all} bytes" for n, it in carried.items() if not it.shows(scope)]
        return f"{what} ({listing(short)})" if short else None

    await Wait(_PATIENCE_SECONDS, "ClusterMismatch").until(what, pending_reason)
