"""A load on RBD images."""

from typing import Annotated, Literal

from pydantic import Field

from cephbench.api.base import Count, Distinct, written
from cephbench.api.loads.images import ClientCache, ImageFeatures, ImageState
from cephbench.api.spec.engines.blocks import BlockOperation, Blocks
from cephbench.api.spec.engines.common import AXIS, Axes, BlockSize, ReadPercents
from cephbench.api.units import Size


class Rbd(Blocks):
    """Block images, as virtual machines use them. Images are written whole beforehand.

    Each client has its own images, and only points that write nothing share them. `concurrency` is a client's depth
    over all its images. On an erasure code, the images' headers lie in a pool that has the form of `metadataPools`.

    Each image has one fio process. It connects and opens, and is then held until the start time. At every edge of
    the window's intervals the agent asks it for its totals, and the differences give the series and the histogram.
    So memory does not grow with the operations, and an edge is as exact as fio's answer is prompt. The maximum is
    within 0.8%. Operations slower than 17 s, where fio's histogram ends, enter it at their mean for the interval.

    An I/O error, a report that cannot be read, or a fio that ends early or hangs voids the attempt. With `verify`,
    fio makes new data for every write and puts a header of 40 bytes in each sector, which costs client CPU. The
    checksums are read after the window, so a corrupted sector that the load overwrites is not seen.

    fio cannot time an operation from when it fell due, so cephbench makes an offered load itself, through librbd. A
    client then has up to 128 operations in flight by default, or 16 on an existing cluster. It is one Python
    process, and if its one core limits a row, the row is void and needs more clients. An offered load cannot be
    joined with `sync`, `verify` or the kernel's client.
    """

    operations: Annotated[list[BlockOperation], AXIS, Distinct()] = ["randWrite"]
    """What to do."""
    block_sizes: Annotated[list[BlockSize], AXIS, Distinct()] = written(["4Ki"])
    """The size of each operation: a multiple of 512."""
    read_percent: ReadPercents = [70]
    """The share of reads in randMixed."""
    images: Annotated[Count, Field(ge=1, le=64)] = 1
    """Images for each client. They share its dataSet and its concurrency. If dataSet is stated, a concurrency below
    this number loads only so many of them."""
    object_size: Annotated[int, Size("4Ki", "32Mi", "RBD's limits", binary=True)] = written("4Mi")
    """The size of an image's objects: a power of two."""
    mounts: Annotated[list[Literal["librbd", "kernel"]], AXIS, Distinct()] | None = None
    """The client: librbd, which is the default, or the kernel's own, which needs privileged pods.

    With `kernel`, the pod maps its images for each trial, and fio loads the devices with direct I/O. librbd still
    writes them beforehand. The clients' nodes need Linux 5.11 or newer with the module `rbd` loaded, and on Rook
    Linux 7.0. Such rows have no CPU figure for the clients, since the kernel's threads do their work. The teardown
    unmaps whatever a killed client has left. `kernel` is refused on an existing cluster and with `run --local`."""
    image_features: Annotated[list[ImageFeatures], AXIS, Distinct()] | None = None
    """Each entry is one set of features, by default layering alone. Ceph's own default is
    "layering,exclusive-lock,object-map,fast-diff,deep-flatten".

    Write each set in quotes, as in a storage class of Ceph CSI. Ceph's default has all the features that can be
    chosen. With `layering` alone, every read goes to an OSD. On an image that is written whole, the other features
    change little. They matter on clones and under snapshots, where the first write to an object also updates the
    object map. librbd uses that map only while it holds the lock, so a load that only reads gains nothing from it.

    librbd is told never to put a client on the blocklist when it takes over a lock."""
    client_caches: Annotated[list[ClientCache], AXIS, Distinct()] | None = None
    """The policy of librbd's cache. By default there is none.

    `writethrough` caches reads, and a write is done when Ceph has it. With `writearound`, which is Ceph's default,
    reads go to Ceph and a write is done once it is in the client's memory. `writeback` also caches reads, and lets
    later writes replace one that is still in memory. Options such as `rbd_cache_size` go under
    `cluster.config.client`. Rows and rules call this axis `clientCache`.

    The finding `ClientCache` says when writes were answered from memory, and what share of the bytes reached Ceph.
    That share is also the row's `counterRatio`. Add `sync: true` to time writes that a guest flushes.

    On an existing cluster, `writearound` and `writeback` are refused, since their writes cannot be held to
    `maxInFlight`."""
    image_states: Annotated[list[ImageState], AXIS, Distinct()] | None = None
    """What each trial starts on: the plain image, which is the default, a new clone of it, or the image under a new
    snapshot. Only the first write to an object copies it, so loads that write get no warm-up and a fixed window.

    That window is 60 s, or 10 s on OSDs in RAM, unless you state another. The finding `CopiedOnWrite` gives Ceph's
    own count of the objects that it copied, and the share of the writes that this was. The copies are also in
    `counterRatio`, which is far above 1 for small writes to a clone. Rows and rules call this axis `imageState`.

    Data that is written takes twice its size in the plan. After each trial the run waits until the OSDs have trimmed
    the snapshot, and the plan's times leave that wait out. Clones and snapshots are refused on an existing cluster,
    and in a pool that CephFS also uses."""

    @property
    def takes_snapshots(self) -> bool:
        return any(state != "plain" for state in self.image_states or ())

    @property
    def copies_on_write(self) -> bool:
        return self.takes_snapshots and not all(operation.endswith("Read") for operation in self.operations)

    def axes(self, operation: str) -> Axes:
        mixed = {"read_percent": self.read_percent} if operation == "randMixed" else {}
        flushes = self.flush_axes(writes=operation.endswith("Write"))
        sizes = {"object_size_bytes": [self.object_size], **self.access_axes(operation, self.block_sizes)}
        images: Axes = {
            "mount": self.mounts or [None],
            "image_features": self.image_features or [None],
            "client_cache": self.client_caches or [None],
            "image_state": self.image_states or [None],
        }
        return {**sizes, **images, **mixed, **flushes}
