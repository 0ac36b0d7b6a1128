"""A load on PersistentVolumes."""

from typing import Annotated

from pydantic import Field

from cephbench.api.base import Distinct, Flag, unstated
from cephbench.api.spec.engines.blocks import BlockOperation, Blocks
from cephbench.api.spec.engines.common import AXIS, Axes, BlockSize, ReadPercents
from cephbench.api.spec.media import OWN_CLASS, StorageClassName
from cephbench.api.spec.volume_profiles import VolumeProfile
from cephbench.api.status.results import VolumeMode
from cephbench.api.units import Size


class Pvc(Blocks):
    """PersistentVolumes, through fio with direct I/O. They are claimed for the run, and written before any trial.

    The run chooses the lengths and the depth as it does on real disks, but it does not age the storage. Rows have an
    empty `pool`, and no figures on OSDs or on the CPU for each operation.

    Storage does not go to its media for a block that was never written, so each client writes all
    of its data before the first trial. A client that is replaced writes its new volume first.

    After each trial the client asks the kernel how much of its data is in the page cache, and whether the volume
    lies on a loop device that buffers its file. Either gives the finding `PageCache` and voids the row. Only writes
    with `sync` may go through the cache, and those must be able to leave it.

    Every client holds all of the run's volumes, of which there may be 16. Workloads share a volume if they have the
    same class, mode, `size` and `dataSet`. A client opens a raw volume through the groups root and disk. If a node
    gives it to neither, set `device_ownership_from_security_context` in its container runtime.

    A claim that stays Pending or a volume that will not attach ends the run after two minutes, or after
    `timeouts.volumes`, with the reason `VolumeUnavailable` and the driver's own words. A quota ends it at once.
    """

    storage_classes: Annotated[list[StorageClassName], Field(min_length=1, max_length=8), Distinct()] | None = None
    """The classes to claim from, which the admin's policy must list. With none, a ladder on Rook makes its own.

    Two runs on one class take turns, and `policy.volumeLimits` bounds each. `maxInFlight` is for the operations of
    all clients together, and `maxBytes` for all claims. `maxDuration` is the time until the last trial. Writing the
    data, reckoned at 100 MiB/s, may take two fifths of it. A run that also has a Ceph is only planned to fit it.

    Rows call a ladder's own class `(own)`. It needs Rook's CSI driver for RBD and one replicated pool, and its
    volumes may take half of the pool's room. The teardown removes the volumes first, then the cluster, and then the
    class. If the cluster dies before its volumes, a node gives up on them after two minutes."""
    profile: VolumeProfile | None = None
    """A ready-made load. It stands for fields of pvc and of the workload, and a field that you state wins.

    `etcd` is the published fio test: one writer appends 2,300 bytes and calls `fdatasync`. It goes on until the
    figure is known, and not for 22 MiB. The benchmark fails if the p99 of a flush is over 10 ms, unless `expect`
    sets that metric for the whole workload.

    `postgres` is commits of 8Ki and random reads of 8Ki, with 1 and with 8 at a time. `vm` is 70% reads and 30%
    writes of 4Ki and of 64Ki on a raw volume, with 1 and with 32 in flight.

    `kubestr` is the four jobs of kubestr's default test. kubestr runs them at the same time, so they hold each other
    back, and this profile does the same. Compare its rows only with kubestr's figures."""
    volume_modes: Annotated[list[VolumeMode], AXIS, Distinct()] = unstated(["Filesystem"])
    """Whether a client loads a file on the volume, which is the default, or the volume as a raw device."""
    size: Annotated[int, Size("64Mi", binary=True)] = unstated("10Gi")
    """The size of each claim, by default 10Gi. Without dataSet, a client works within four fifths of it."""
    shared: Flag = False
    """Whether all clients share one ReadWriteMany volume, each with a part of its own. By default each has a volume."""
    operations: Annotated[list[BlockOperation], AXIS, Distinct()] = unstated(["randWrite"])
    """What to do. By default randWrite."""
    block_sizes: Annotated[list[BlockSize], AXIS, Distinct()] = unstated(["4Ki"])
    """The size of each operation, by default 4Ki. With direct I/O it is a multiple of 512."""
    read_percent: ReadPercents = [70]
    """The share of reads in randMixed."""
    direct: Flag = unstated(default=True)
    """With false, writes with sync go through the page cache, and their rows time only the flushes."""
    new_file: Flag = unstated(default=False)
    """Whether each trial of seqWrite gets a newly allocated file, as etcd's log does. By default it overwrites."""
    together: Flag = unstated(default=False)
    """Whether all operations and block sizes run at once, each on its own part of the data. Each still gets its row."""

    @property
    def loads(self) -> list[tuple[BlockOperation, int]]:
        return [(operation, size) for operation in self.operations for size in self.block_sizes]

    def axes(self, operation: str) -> Axes:
        return {
            "object_size_bytes": [0],
            "storage_class": self.storage_classes or [OWN_CLASS],
            "volume_mode": self.volume_modes,
            **self.access_axes(operation, self.block_sizes),
            "read_percent": self.read_percent if operation == "randMixed" else [None],
            "io": [None if self.direct else "buffered"],
            "loads_at_once": [len(self.loads) if self.together else None],
            **self.flush_axes(writes=operation.endswith("Write")),
        }
