"""The RBD engine: fio over librbd or over the kernel's client, with one job for each image, or else an open loop."""

import contextlib

from cephbench.agent.engines.base import PreparedLoad
from cephbench.agent.engines.connection import CephConnection
from cephbench.agent.engines.fio import blocks, process
from cephbench.agent.engines.rbd import access, kernel_devices
from cephbench.agent.engines.rbd.lifecycle import ImageKeeper
from cephbench.agent.engines.rbd.open_loop import OfferedLoad
from cephbench.agent.runtime.step import StepContext
from cephbench.api.loads.images import NO_CACHE, ClientCache
from cephbench.librados.client import OP_TIMEOUT_SECONDS, SILENT
from cephbench.protocol.data import ClientLoad, DataSet, Images


def environment(cluster: CephConnection, cache: ClientCache = NO_CACHE) -> dict[str, str]:
    options = {**SILENT, **access.options(cluster, cache), "rados_osd_op_timeout": OP_TIMEOUT_SECONDS}
    # Ceph cuts this at spaces, and cannot be given an empty value.
    arguments = " ".join(f"--{name}={value}" for name, value in options.items() if value != "")
    return {"CEPH_CONF": str(cluster.credentials.conf.absolute()), "CEPH_ARGS": f"{arguments} --log_to_file=false"}


def parts(cluster: CephConnection, data: DataSet) -> blocks.Parts:
    job = {"ioengine": "rbd", "clientname": cluster.credentials.user, "pool": access.header_pool(data)}
    return lambda skipped: [{**job, "rbdname": name, "offset": skipped} for name in access.loaded_names(data)]


def fill(cluster: CephConnection, data: DataSet, task: StepContext) -> None:
    at, keeper = data.address_as(Images), ImageKeeper(cluster, data, task)
    if at.state != "plain":
        keeper.add_state()
        return
    keeper.create()
    blocks.sweep(parts(cluster, data), data, "write", task, environment(cluster), stamped=at.stamped)


def remove(cluster: CephConnection, data: DataSet, task: StepContext) -> None:
    keeper = ImageKeeper(cluster, data, task)
    if data.address_as(Images).state == "plain":
        keeper.remove()
    else:
        keeper.remove_state()


class _KernelLoad(blocks.BlockLoad):
    def __init__(self, cluster: CephConnection, load: ClientLoad) -> None:
        with contextlib.ExitStack() as held:
            images = kernel_devices.mapped(
                cluster, access.header_pool(load.data), access.loaded_names(load.data), load.concurrency
            )
            devices, size = held.enter_context(images), blocks.part_bytes(load.data)

            def own(skipped: int) -> list[process.Job]:
                job = {"ioengine": "libaio", "direct": 1, "offset": skipped, "size": size - skipped}
                return [{**job, "filename": str(device)} for device in devices]

            super().__init__(own, load, {}, [process.flushing(job, load.flush) for job in blocks.load_jobs(own, load)])
            self._mappings = held.pop_all()

    def close(self) -> None:
        with self._mappings:
            super().close()


def prepare(cluster: CephConnection, load: ClientLoad) -> PreparedLoad:
    at = load.data.address_as(Images)
    if at.through_kernel:
        return _KernelLoad(cluster, load)
    if at.open_loop:
        return OfferedLoad(cluster, load)
    # librbd has one kind of flush, and fio sends it only for fsync.
    own, more = parts(cluster, load.data), {"fsync": load.flush.every} if load.flush else {}
    if at.cache != NO_CACHE:
        # Otherwise fio would turn the cache off, and empty it after each pass.
        more |= {"direct": 0, "invalidate": 0}
    jobs = [{**job, **more} for job in blocks.load_jobs(own, load)]
    return blocks.BlockLoad(own, load, environment(cluster, at.cache), jobs)
