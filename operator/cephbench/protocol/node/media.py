"""The operator's orders to the Jobs that handle a node's media, and their reports."""

from typing import Literal

from cephbench.api.base import Model
from cephbench.api.status.results import FileSystem
from cephbench.api.units import MIB
from cephbench.protocol.node.needs import Lack, Need, RdmaPort

MediumKind = Literal["tmpfs", "brd", "zram", "file", "volume", "device"]
MediaAction = Literal["inspect", "prepare", "link", "linkBlank", "release"]

# This path is the same on the node and in the pods.
HOST_ROOT = "/var/lib"
# These paths are in the pods.
VOLUMES_DIR = "/volumes"
LINKS_DIR = "/media"
# Encryption leaves the start of a device alone, since ciphertext there could pass for someone's signature.
CRYPT_OFFSET = MIB


class Partition(Model):
    number: int
    offset: int
    size: int


class Medium(Model):
    """A block device for OSDs: one that the run makes (in RAM or on a file), or an attached one."""

    # Unique within the run.
    name: str
    node: str
    kind: MediumKind
    size: int
    # A CRUSH class, or "data" or "metadata".
    use: str = "data"
    partitions: list[Partition] = []
    # Whether `partitions` are logical volumes instead.
    lvm: bool = False
    # Whether the node's Jobs put dm-crypt over each part.
    encrypted: bool = False
    loop_index: int | None = None
    # Known from inspection for an attached medium, and from preparation for a made one.
    path: str | None = None
    kernel_name: str | None = None
    identity: str | None = None
    shares_controller: bool = False
    # Known from preparation: the kernel's names for the LVs, and whether the kernel counts the I/O.
    logical_volumes: list[str] = []
    counted: bool = True
    # Known from preparation: the kernel's names for the dm-crypt devices.
    encrypted_devices: list[str] = []

    @property
    def parts(self) -> list[int | None]:
        """The numbers of its partitions or logical volumes, or None for all of it."""
        return [partition.number for partition in self.partitions] or [None]

    def usable(self, part_size: int) -> int:
        return part_size - CRYPT_OFFSET * self.encrypted

    @property
    def counters(self) -> list[str]:
        """The devices whose counts add up to all that its OSDs write."""
        return self.logical_volumes or ([self.kernel_name] if self.kernel_name else [])

    @property
    def is_attached(self) -> bool:
        return self.kind in ("volume", "device")


class MediumPart(Model):
    """All of a medium, or one of its partitions or logical volumes."""

    medium: str
    partition: int | None = None


class Format(Model):
    file_system: FileSystem
    uuid: str


class MediaOrder(Model):
    action: MediaAction
    run_id: str
    media: list[Medium] = []
    # The node's annotation. No other device is inspected or prepared.
    listed: list[str] = []
    # The GUID of our partition tables. With `other_ids` (fsid, OSD UUIDs), all that marks a signature as ours.
    table_id: str
    other_ids: list[str] = []
    # Rook picks its OSDs' UUIDs itself, and a label gets the cluster's id only as mkfs ends. So on Rook a data
    # label with no cluster at all, on a device that was blank when claimed, is an OSD of ours that was cut short.
    unfinished_osds_are_ours: bool = False
    # For `release`: whether Rook was asked to encrypt, and so has put LVM and LUKS on each medium.
    rook_encrypts: bool = False
    # For `link` and `linkBlank`: file name under LINKS_DIR → what it points at.
    links: dict[str, MediumPart] = {}
    # For `link`: such a name → the file system to make there.
    formats: dict[str, Format] = {}
    # For `inspect`: what to look for.
    needs: list[Need] = []
    finds_rdma_ports: bool = False
    # For `release`: whether a client that was killed may have left the run's RBD images mapped.
    unmaps_images: bool = False


class Device(Model):
    """What inspection found behind one entry of the annotation, or behind one volume."""

    entry: str
    # Why it may not be written. None for a device that is free and blank.
    refusal: str | None = None
    # The most stable path, then every other one.
    paths: list[str] = []
    kernel_name: str = ""
    identity: str = ""
    size: int = 0
    model: str = ""
    transport: str = ""
    rotational: bool = False
    partitionable: bool = True
    # Whether it is a whole NVMe namespace whose controller has others, or may have.
    shares_controller: bool = False


class MediaReport(Model):
    devices: list[Device] = []
    lacks: list[Lack] = []
    rdma_ports: list[RdmaPort] = []
    # After `prepare`: the media with their paths and identities.
    media: list[Medium] = []
    # After `release`: attached media that were read back clean.
    wiped: list[str] = []
    problems: list[str] = []


def host_folder(run_id: str) -> str:
    """All that a run keeps on a node's own disk."""
    return f"{HOST_ROOT}/cephbench-{run_id}"


def partition_path(disk_path: str, number: int) -> str:
    """Names a partition as the kernel and udev do."""
    if disk_path.startswith("/dev/disk/"):
        return f"{disk_path}-part{number}"
    return f"{disk_path}p{number}" if disk_path[-1].isdigit() else f"{disk_path}{number}"
