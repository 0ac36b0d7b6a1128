"""Makes and removes a client's images, and the snapshots and clones that a trial lays over them."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from cephbench.agent.engines.connection import CephConnection
from cephbench.agent.engines.fio import blocks
from cephbench.agent.engines.rbd import access, kernel_devices
from cephbench.agent.runtime.step import StepContext, StepFailed
from cephbench.api.loads.images import feature_bits
from cephbench.librados import images
from cephbench.librados.client import RadosNamespace
from cephbench.protocol.data import DataSet, Images

_SNAPSHOT = "before-trial"
# librbd's default.
_REMOVALS_IN_FLIGHT = 10
# OSDs forget a killed client after 30 s.
_WATCHER_SECONDS = 50
# Each snapshot waits about a second for a new map of the OSDs.
_SNAPSHOTS_AT_ONCE = 16


class ImageKeeper:
    def __init__(self, cluster: CephConnection, data: DataSet, task: StepContext) -> None:
        self._client, self._data, self._task, self._steps = cluster.client, data, task, 0
        self._at, self._counting = data.address_as(Images), threading.Lock()
        data_pool = None if data.pool == self._at.header_pool else data.pool
        self._layout = images.ImageLayout(data.object_bytes, feature_bits(self._at.features), data_pool)
        task.progress = lambda: self._steps
        # librbd would try a snapshot, which Ceph refuses in a pool that CephFS also uses.
        options: dict[str, object] = {"rbd_validate_pool": "false", **access.NO_BLOCKLIST}
        if data.most_in_flight:
            options["rbd_concurrent_management_ops"] = data.depth(_REMOVALS_IN_FLIGHT)
        for name, value in options.items():
            self._client.set_option(name, value)

    def create(self) -> None:
        size = blocks.part_bytes(self._data)
        self._for_each(lambda headers, name: images.create(headers, name, size, self._layout))

    def add_state(self) -> None:
        """An attempt that was cut short may have left its own, which goes first."""

        def add(headers: RadosNamespace, name: str) -> None:
            images.create_snapshot(headers, name, _SNAPSHOT)
            if self._at.state == "clone":
                images.clone(headers, name, _SNAPSHOT, access.clone_name(name), self._layout)

        self.remove_state()
        self._for_each(add, _SNAPSHOTS_AT_ONCE)

    def remove_state(self) -> None:
        def remove(headers: RadosNamespace, name: str) -> None:
            self._remove(headers, access.clone_name(name))
            images.remove_snapshot(headers, name, _SNAPSHOT)

        self._unmap()
        self._for_each(remove, _SNAPSHOTS_AT_ONCE)

    def remove(self) -> None:
        if self._at.has_snapshots:
            self.remove_state()
        self._unmap()
        self._for_each(self._remove)

    def _unmap(self) -> None:
        names = access.written_names(self._data)
        kernel_devices.unmap(self._at.header_pool, [*names, *map(access.clone_name, names)])

    def _for_each(self, work: Callable[[RadosNamespace, str], None], at_once: int = 1) -> None:
        def one(name: str) -> None:
            self._task.check()
            work(headers, name)
            self._progressed()

        with self._client.open(self._at.header_pool, "") as headers, ThreadPoolExecutor(at_once) as threads:
            list(threads.map(one, access.written_names(self._data)))

    def _remove(self, headers: RadosNamespace, name: str) -> None:
        if not any(images.remove(headers, name, self._progressed) for _ in self._task.tries(_WATCHER_SECONDS, pause=1)):
            raise StepFailed(f"another client keeps image {name} open")

    def _progressed(self) -> None:
        with self._counting:
            self._steps += 1
