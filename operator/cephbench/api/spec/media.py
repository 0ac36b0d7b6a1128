"""The OSDs, and the media that they run on."""

from typing import Annotated, Literal

from pydantic import Field

from cephbench.api.base import Check, Count, Flag, Input, at_most_one
from cephbench.api.spec.scheduling import NodeCount, Scheduled
from cephbench.api.units import Size

MAX_MEDIA_PER_NODE = 100
SCRATCH_ANNOTATION = "cephbench.io/scratch-devices"
RAM_KINDS = ("tmpfs", "brd", "zram")

MediumSize = Annotated[int, Size("512Mi", "1Pi", "an OSD needs 512Mi")]
DeviceClass = Annotated[str, Field(min_length=1, max_length=32, pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]*$")]
_Pattern = Annotated[str, Field(min_length=1, max_length=256)]
_MediaCount = Annotated[Count, Field(ge=1, le=MAX_MEDIA_PER_NODE)]


class Memory(Input):
    """Media in RAM, which is the default. They measure Ceph's software, not a disk."""

    size: MediumSize | None = None
    """The size of each medium. By default 1Gi for each OSD, 5Gi on Rook, and for multipart uploads or radosBench
    with large objects as much as fits, up to 8Gi."""
    driver: Literal["tmpfs", "brd", "zram"] = "tmpfs"
    """A file in tmpfs, a disk of the brd module, or a zram block device.

    On tmpfs an OSD gets a file in its pod's own RAM, which needs no privilege and counts against the pod's memory
    limit. Before Linux 6.6, where tmpfs refuses `O_DIRECT`, the OSD preloads a small library that opens the file
    without that flag. On Rook, and with FileStore, a divided medium, `metadata`, `encrypted`, `readAhead` or a disk
    baseline, the file lies behind a loop device. That needs privilege, and gives write amplification.

    brd is loaded for the run and unloaded afterwards, which needs Linux 5.15 and `CAP_SYS_MODULE`. The run is refused
    if brd is already loaded or built in, or if two OSD nodes share a kernel. The module stays if someone else has begun
    to use it. The kernel counts no I/O on brd, so write amplification is absent unless the layout is LVM.

    zram takes a device that has not been set up, or adds one. `radosBench` is refused there, since zram would not store
    its one repeated letter.
    """


class File(Input):
    """Media that are files on each node's own disk, behind loop devices.

    The files are allocated beforehand in `/var/lib/cephbench-RUN`, and the loop devices use direct I/O.
    """

    size: MediumSize
    """The size of each file."""


# What rows call the storage class that a run makes. No real class can have this name.
OWN_CLASS = "(own)"
StorageClassName = Annotated[str, Field(min_length=1, max_length=253)]


class Volumes(Input):
    """Media that are block volumes, claimed for the run and given back wiped."""

    storage_class_name: StorageClassName
    """The storage class. The admin's policy must list it."""
    size: MediumSize
    """The size of each claim."""


class DeviceMatch(Input):
    """A choice among the devices in a node's cephbench.io/scratch-devices annotation. All given fields must match."""

    path: _Pattern | None = None
    """A shell pattern for the device's path or a link to it, as in /dev/nvme*. It only narrows the node's list."""
    model: _Pattern | None = None
    """A shell pattern for the model."""
    rotational: Flag | None = None
    """Whether the device spins, by the kernel's word."""
    transport: _Pattern | None = None
    """As lsblk names it (sata, sas, nvme, virtio), or an NVMe transport (pcie, tcp, rdma, fc), or loop."""
    min_size: Annotated[int, Size("1Mi")] | None = None
    """The smallest size."""
    max_size: Annotated[int, Size("1Mi")] | None = None
    """The largest size."""


class DeviceGroup(Input):
    """The devices of one CRUSH class. With no count here or in osds.perNode, every match is taken."""

    match: DeviceMatch | None = None
    per_node: _MediaCount | None = None
    """How many to take on each node; with total, the most."""
    total: Annotated[Count, Field(ge=1, le=10_000)] | None = None
    """How many to take in all, spread evenly over the nodes."""


class MetadataDevices(Input):
    """Devices for BlueStore's DB and WAL, or FileStore's journal. Each OSD gets a partition on one."""

    match: DeviceMatch | None = None
    size: Annotated[int, Size("256Mi", "100Ti")]
    """The size of each OSD's partition."""
    for_: DeviceClass | None = Field(default=None, alias="for")
    """Only for the OSDs of this class in osds.devices; by default for all."""


_LabelKey = Annotated[
    str, Field(max_length=317, pattern=r"^([a-z0-9]([a-z0-9.-]*[a-z0-9])?/)?[A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9])?$")
]


class Osds(Scheduled):
    """The OSDs and their media. Give at most one of memory, file, volumes and devices."""

    nodes: NodeCount | None = None
    """How many nodes get OSDs, or All. By default three, or as many as there are."""
    rack_label: _LabelKey | None = None
    """The node label whose value is a node's rack, such as topology.kubernetes.io/zone. Nodes are then taken from
    each rack in turn, and a pool may have failureDomain rack.

    The monitors are also taken from each rack in turn, and a node without the label gets no OSDs.

    Before any pool is made, each host is moved into the CRUSH bucket `rack_VALUE`, and the map is read back. That is
    the same on `direct` and on Rook, where it replaces the hierarchy that Rook derives from its own topology labels.

    The default pool and the metadata pools are spread over racks if there is a rack for each of their copies. A pool
    that you list is spread over hosts unless it says otherwise.

    With `--local` the nodes are only names. They are dealt over three racks, or over as many as the widest pool
    needs."""
    per_node: _MediaCount | None = None
    """Media on each node. By default one, or with devices every match."""
    per_device: Annotated[Count, Field(ge=1, le=32)] = 1
    """OSDs on each medium."""
    layout: Literal["Whole", "Partitions", "LVM"] | None = None
    """Whether an OSD gets the whole medium, a partition or a logical volume. By default Whole, or Partitions if
    perDevice is above one.

    Partitions and logical volumes lie on the very same bytes, so the two layouts differ only in device-mapper. With LVM
    each medium becomes the volume group `cephbench_RUN_MEDIUM`. The node needs no LVM tools, only the module `dm_mod`,
    which is loaded if need be and stays loaded.
    """
    memory: Memory | None = None
    file: File | None = None
    volumes: Volumes | None = None
    devices: Annotated[dict[DeviceClass, DeviceGroup], Field(min_length=1, max_length=8)] | None = None
    """CRUSH class → the block devices for it. Their content is destroyed.

    The classes choose one after another: first those that give a count, then those that give a `match`, and then the
    others. Each takes devices in the order of the node's annotation, and `status.devices` lists what was chosen.

    Any block device will do, but cephbench neither loads its driver nor connects to a target. List an NVMe namespace by
    its `wwid` or by its link under `/dev/disk/by-id`; a controller's serial will do only if it has one namespace. A
    namespace is used once, however many paths or nodes reach it. One that is disconnected at teardown stays claimed,
    and is wiped when it is back. A device with no serial, such as a RAM disk, needs Linux 5.15 to be told apart.
    """
    metadata: MetadataDevices | None = None
    encrypted: Flag | None = None
    """Put dm-crypt under the OSDs and their DBs. The keys are made for the run, and go with it.

    It needs BlueStore, `policy.privileged`, and OSD nodes with the module `dm_crypt` and Linux 5.9 or newer. `run
    --local` cannot do it. Encrypted OSDs in RAM are on loop devices, so a campaign has to give the plain variant
    block devices too, for example with `layout: Partitions`.

    Before the first trial, each OSD is asked which devices it has opened. The run fails with `ClusterMismatch`
    unless all are encrypted, and otherwise `status.cluster.encrypted` is true.

    On `direct`, which `auto` chooses, the node's Job encrypts with ceph-volume's cipher and options: AES-XTS with a
    key of 512 bits, and no work queues on flash. It takes all media, also divided ones. The key is only in the
    node's kernel, and there is no LUKS header. A disk baseline measures the encrypted device.

    Rook encrypts only if the spec names `rook`, since it runs LVM with all of the node's volume groups in reach. Its
    `encryptedDevice` puts LUKS on a logical volume, so the nodes need the package `lvm2` and the media must be
    whole. The key is with the run's monitors. A disk baseline measures the plain device.

    cephbench never reads a key back, so none is in a resource or a record. Whatever has the form of a key is taken
    out of the logs that are kept.

    The teardown closes the run's mappings before it wipes. On `direct` it closes a mapping only if both its name and
    its UUID derive from this run. On Rook the mapping must lie on a device that the run claimed, in a volume group
    that ceph-volume made on that device alone, and its volume must be tagged with the run's cluster or not yet with
    any. A mapping that is still in use is named in `status.teardown.leftovers`, and tried again."""

    checks = (
        at_most_one("give only one of memory, file, volumes and devices", "memory", "file", "volumes", "devices"),
        Check(
            "layout",
            "a Whole medium holds one OSD: use layout Partitions or LVM, or perDevice 1",
            "!has(self.layout) || self.layout != 'Whole' || self.perDevice == 1",
            lambda self: self.layout != "Whole" or self.per_device == 1,
        ),
        Check(
            "memory.driver",
            "zram cannot be divided: use perNode for several OSDs on a node, or another driver",
            "!has(self.memory) || self.memory.driver != 'zram'"
            " || (self.perDevice == 1 && (!has(self.layout) || self.layout == 'Whole'))",
            lambda self: not (self.memory and self.memory.driver == "zram" and self.divided),
        ),
        Check(
            "metadata",
            "metadata.for must name a class in osds.devices",
            "!has(self.metadata) || !has(self.metadata.__for__)"
            " || (has(self.devices) && self.metadata.__for__ in self.devices)",
            lambda self: not (self.metadata and self.metadata.for_) or self.metadata.for_ in (self.devices or {}),
        ),
    )

    @property
    def partitioned(self) -> bool:
        return self.divided and not self.on_lvm

    @property
    def on_lvm(self) -> bool:
        return self.layout == "LVM"

    @property
    def divided(self) -> bool:
        return self.layout in ("Partitions", "LVM") or self.per_device > 1

    @property
    def in_ram(self) -> bool:
        return self.kind in RAM_KINDS

    @property
    def kind(self) -> Literal["tmpfs", "brd", "zram", "file", "volume", "device"]:
        if self.devices:
            return "device"
        if self.volumes:
            return "volume"
        return "file" if self.file else (self.memory or Memory()).driver

    @property
    def uses_scratch_devices(self) -> bool:
        return bool(self.devices or self.metadata)
