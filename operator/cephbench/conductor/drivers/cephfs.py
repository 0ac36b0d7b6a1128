"""Makes the file system, keeps its metadata servers quiet between trials, and has XRootD serve it."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace

from cephbench.api.base import Json
from cephbench.api.spec.engines.cephfs import CephFs
from cephbench.api.status.results import PointKey
from cephbench.api.units import KIB
from cephbench.conductor.ceph import filesystem, own_folder
from cephbench.conductor.ceph.commands import Ceph
from cephbench.conductor.ceph.pools import CephPool
from cephbench.conductor.drivers.base import MeasureLoad, T
from cephbench.conductor.drivers.counting import CountsBytes, pool_sums
from cephbench.conductor.drivers.data_set import DataSetSpec
from cephbench.conductor.drivers.loads import TrialLoad
from cephbench.conductor.runtime.agent_pool import AgentPool
from cephbench.conductor.runtime.waiting import Wait, with_watchdog
from cephbench.protocol import steps
from cephbench.protocol.data import DataSet, FolderHome, Folders, Mounting, Sharing
from cephbench.protocol.measurement import Point
from cephbench.protocol.names import FILESYSTEM, Names
from cephbench.protocol.samples import Served
from cephbench.workloads.cephfs import BACKTRACES, METADATA

_UNMOUNT_SECONDS = 25
# The request that each of these operations sends to an MDS, once.
_REQUESTS = {"create": "create", "stat": "lookup", "unlink": "unlink", "readdir": "readdir"}
_PAGE_BYTES, _LEAST_ODD_BLOCK_BYTES = 4 * KIB, 32 * KIB


class CephFsDriver(CountsBytes):
    @property
    def _home(self) -> FolderHome | None:
        """Where the run's files lie on an existing cluster."""
        lent = None if self.measurement.cluster else self.measurement.limits.file_system
        return own_folder.home_of(lent, Names(self.measurement.run_id)) if lent else None

    @property
    def _file_system(self) -> str:
        return self._home.file_system if self._home else FILESYSTEM

    async def set_up(self, wait: Wait) -> None:
        if self._home:
            await own_folder.create(self.ceph, self._home, wait)
            return
        loaded = [self.pools[plan.name] for plan in self.measurement.pools_of("cephfs")]
        side, servers = self.side_pools, self.measurement.metadata_servers
        await filesystem.create(self.ceph, side[METADATA], side[BACKTRACES], loaded, servers, wait)

    def address(self, spec: DataSetSpec, pool: CephPool, prefix: str, client: int, owner: str) -> Folders:
        # Only then is it known that the clients' nodes have the kernel's client.
        on_kernel = any(point.key.runs_in_kernel and not point.key.on_blocks for point in self.measurement.points)
        ranks = self.measurement.metadata_servers or 1
        return Folders(
            rank=0 if spec.shared else client % ranks,
            ranks=ranks,
            fsync=True,
            owner=owner,
            maintenance_mount="kernel" if on_kernel and not self._home else "fuse",
            sharing=Sharing(place=client, clients=spec.clients) if spec.shared else None,
            small_file_bytes=spec.small_bytes,
            folder_files=spec.part_objects,
            home=self._home,
        )

    def data_sets(self, spec: DataSetSpec, pool: CephPool, prefix: str, owner: str) -> list[DataSet]:
        each = spec.objects - spec.objects % (spec.part_objects or 1)
        sets = super().data_sets(spec.of(each), pool, prefix, owner)
        return [data.replace(namespace=prefix) for data in sets] if spec.shared else sets

    async def before_trial(self, point: Point, data: list[DataSet], wait: Wait) -> list[DataSet]:
        # Or the MDS would write out the journal of the last trial during this one.
        await self._await_idle(wait)
        key, cephfs = point.key, point.layer_as(CephFs)
        turn = key.read_share > 0 and cephfs.read_from == "OtherClient"
        mounting = Mounting(client=key.mount or "fuse", options=cephfs.options)
        whole_set = bool(point.data_set_bytes)
        data = [
            _with(each, fsync=cephfs.fsync, mounting=mounting, whole_set=whole_set, like_mdtest=cephfs.is_like_mdtest)
            for each in data[: key.clients]
        ]
        if key.shared:
            data = [_with(each, sharing=Sharing(place=place, clients=key.clients)) for place, each in enumerate(data)]
        return data[turn:] + data[:turn]

    async def around_trial(self, agents: AgentPool, load: TrialLoad, measure: MeasureLoad[T]) -> T:
        """Has the XRootD gateways serve a load that wants them. Losing one voids the attempt."""
        key, data = load.point.key, load.data
        if key.via != "xrootd":
            return await measure(load)
        gateways, folders = self.measurement.extra_agents["xrootd"], data[0].address_as(Folders)
        order = steps.Serve(owner=folders.owner, mounting=folders.mounting, reading=key.read_share > 0)
        try:
            at = [each.address for each in await agents.request_all(dict.fromkeys(gateways, order), steps.Serving)]
            # Each client starts where the one before it leaves off, so that the streams of all are spread evenly.
            turns = (client * load.point.depth % len(at) for client in range(len(data)))
            served = [_with(each, gateways=at[turn:] + at[:turn]) for each, turn in zip(data, turns, strict=True)]
            serving = agents.request_all(dict.fromkeys(gateways, steps.KeepServing()), steps.Done, busy_until=math.inf)
            return await with_watchdog(measure(replace(load, data=served)), serving)
        finally:
            idle = dict.fromkeys(gateways, steps.Idle())
            await agents.request_best_effort(idle, steps.Done, time.monotonic() + _UNMOUNT_SECONDS)

    def counted_kib(self, key: PointKey) -> float | None:
        if key.operation != "write":
            return super().counted_kib(key)
        if not key.shared:
            # The client joins its writes, so none is rounded up.
            return key.op_bytes / KIB
        # The kernel may cut a block at the edge of a page, and Ceph rounds each part up.
        is_sure = key.op_bytes % _PAGE_BYTES == 0 or key.op_bytes >= _LEAST_ODD_BLOCK_BYTES
        return super().counted_kib(key) if is_sure else None

    async def served(self, key: PointKey) -> Served:
        if key.operation == "readFile":
            return Served(ops=(await pool_sums(self))[self.pools[key.pool].id]["num_read"])
        if request := _REQUESTS.get(key.operation):
            dumps = await filesystem.tell_all(self.ceph, "perf dump", logger="mds_server")
            return Served(ops=sum(dump["mds_server"][f"req_{request}_latency"]["avgcount"] for dump in dumps))
        return await super().served(key)

    def counts_together(self, key: PointKey, other: PointKey) -> bool | None:
        if key.operation in _REQUESTS:
            # Any load may look files up and create them.
            return True if key.operation == other.operation else None
        # Small files add to the pool's count, and not to their clients' bytes.
        return None if key.small_file_bytes or other.small_file_bytes else super().counts_together(key, other)

    async def let_go(self, owner: str) -> None:
        await filesystem.evict(self.ceph, owner, self._file_system)

    async def settle(self, owner: str, wait: Wait) -> None:
        await self.let_go(owner)
        await self._await_idle(wait)

    async def _await_idle(self, wait: Wait) -> None:
        if self._home:
            await own_folder.await_purged(self.ceph, self._home)
        else:
            await filesystem.await_idle(self.ceph, wait)

    @staticmethod
    async def clean_up(ceph: Ceph, pools: Sequence[Json]) -> None:
        if any("cephfs" in pool["application_metadata"] for pool in pools):
            await filesystem.remove(ceph, {pool["pool"] for pool in pools})


def _with(data: DataSet, **changes: object) -> DataSet:
    return data.replace(address=data.address_as(Folders).replace(**changes))
