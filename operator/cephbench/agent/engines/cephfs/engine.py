"""The CephFS engine. It makes and removes a client's files, and chooses the load for an operation."""

import contextlib
from pathlib import Path

from cephbench.agent.engines.cephfs.files import MountedFiles
from cephbench.agent.engines.cephfs.metadata import MetadataLoad
from cephbench.agent.engines.cephfs.open_files import OpenFilesLoad, fill_share
from cephbench.agent.engines.cephfs.streams import StreamLoad
from cephbench.agent.engines.cephfs.whole_files import WholeFilesLoad
from cephbench.agent.engines.connection import CephConnection
from cephbench.agent.runtime.step import StepContext
from cephbench.api.operations import OPERATIONS
from cephbench.protocol.data import ClientLoad, DataSet, Folders

_FILL_BLOCK_BYTES = 2**20


def fill(cluster: CephConnection, data: DataSet, task: StepContext) -> None:
    if (sharing := data.address_as(Folders).sharing) and not data.object_bytes:
        # One client fills a folder much faster than several that take turns at it.
        if sharing.place:
            return
        data = data.replace(objects=data.objects * sharing.clients)
    with contextlib.closing(MountedFiles.for_upkeep(cluster, data, _FILL_BLOCK_BYTES, task)) as files:
        files.make_folders(task)
        workers, indices = files.workers, range(data.objects)
        if not data.object_bytes:
            workers.share(indices, lambda _, index: files.create(index, sync=True), task)
        elif sharing:
            fill_share(files, data, _FILL_BLOCK_BYTES, task)
        else:
            workers.share(indices, lambda stream, index: workers.drain(files.write(stream, index, sync=True)), task)
            if data.prefilled:
                # XRootD does not run as root.
                workers.share(indices, lambda _, index: Path(files.path(index)).chmod(0o666), task)


def remove(cluster: CephConnection, data: DataSet, task: StepContext) -> None:
    if (sharing := data.address_as(Folders).sharing) and sharing.place:
        # The first client removes what all of them share.
        return
    with contextlib.closing(MountedFiles.for_upkeep(cluster, data, 0, task)) as files:
        files.remove(task)


def prepare(cluster: CephConnection, load: ClientLoad) -> StreamLoad:
    effect = OPERATIONS["cephfs"][load.operation]
    if effect.moves == "nothing":
        return MetadataLoad(cluster, load)
    if effect.order == "random" or load.data.address_as(Folders).sharing:
        return OpenFilesLoad(cluster, load)
    return WholeFilesLoad(cluster, load)
