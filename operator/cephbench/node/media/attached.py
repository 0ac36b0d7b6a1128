"""Every write to a device that the run did not make. Each first proves that the device is still the one claimed."""

import os

from cephbench.api.units import MIB
from cephbench.node.media import ceph_volume, crypt, lvm, partitions
from cephbench.node.media.blockdev import BlockDevice, opened
from cephbench.node.media.inspect import check_blank
from cephbench.node.media.signatures import LABEL_OFFSETS, describe, find_in_partition, find_signatures
from cephbench.node.tools import DeviceError
from cephbench.protocol.node.media import MediaOrder, Medium, Partition


def check_identity(device: BlockDevice, medium: Medium) -> None:
    if device.identity != medium.identity:
        raise DeviceError(f"it is now {device.identity}, not the {medium.identity} that was claimed")


def check_only_ours(device: BlockDevice, medium: Medium, order: MediaOrder) -> bool:
    """Whether it holds anything of ours. Raises if it, or a partition of ours on it, holds anything else."""
    signatures = find_signatures(device, order)
    if medium.partitions and signatures and all(signature.ours for signature in signatures):
        # Their tools keep our id whatever else they change.
        if medium.lvm:
            lvm.check_group(device, medium, order)
        elif partitions.table_on_disk(device) != [(part.offset, part.size) for part in medium.partitions]:
            raise DeviceError("its partitions are no longer those that this run made")
        signatures += [found for part in medium.partitions for found in find_in_partition(device, part, order)]
    if foreign := [signature for signature in signatures if not signature.ours]:
        raise DeviceError(f"{describe(foreign)}, which this run did not put there")
    return bool(signatures)


def check_unused(device: BlockDevice, medium: Medium, order: MediaOrder) -> None:
    """A raw write is refused even over an OSD of our own. Only our partition table or volume group may be there."""
    found = [each for part in medium.partitions for each in find_in_partition(device, part, order)]
    if signatures := found if medium.partitions else find_signatures(device, order):
        raise DeviceError(f"{describe(signatures)}, so it is not written raw")


def _marked_ranges(extent: Partition) -> list[tuple[int, int]]:
    """Wherever a label, a superblock or a table of ours can lie. The head is last: it is the proof of ownership."""
    starts = [extent.size - MIB, *(offset for offset in reversed(LABEL_OFFSETS) if offset < extent.size)]
    return [(extent.offset + start, min(MIB, extent.size - start)) for start in starts]


def _zero(device: BlockDevice, extents: list[Partition]) -> None:
    for offset, length in dict.fromkeys(marked for extent in extents for marked in _marked_ranges(extent)):
        os.pwrite(device.descriptor, bytes(length), offset)
        os.fsync(device.descriptor)
        if device.read(offset, length) != bytes(length):
            raise DeviceError(f"the zeros written at byte {offset} did not read back")


def prepare(medium: Medium, order: MediaOrder) -> Medium:
    with opened(str(medium.path), write=bool(medium.partitions)) as device:
        check_identity(device, medium)
        if medium.partitions and check_only_ours(device, medium, order):
            partitions.forget_partitions(device)
        else:
            check_blank(device, order, allow_loop_above=medium.kind == "volume")
        if medium.partitions:
            # What an earlier owner left at these offsets would show as a signature once a partition starts there.
            _zero(device, medium.partitions)
            begin_dividing(device, medium, order)
        return medium.replace(kernel_name=device.sysfs.name)


def begin_dividing(device: BlockDevice, medium: Medium, order: MediaOrder) -> None:
    """LVM opens a device exclusively itself, so for it only the remains of an earlier try are cleared."""
    if medium.lvm:
        _zero(device, [Partition(number=0, offset=0, size=MIB)])
    else:
        partitions.write_table(device, medium.partitions, order.table_id)


def unmap(medium: Medium, order: MediaOrder) -> None:
    """Takes away what the run has mapped over a medium of any kind, from the top down."""
    ceph_volume.close(medium, order)
    crypt.close(medium, order)
    lvm.deactivate(medium, order)


def wipe(medium: Medium, order: MediaOrder) -> None:
    """Returns only if the device was read back free of signatures. A blank one is not written."""
    unmap(medium, order)
    with opened(str(medium.path), write=True) as device:
        check_identity(device, medium)
        if check_only_ours(device, medium, order):
            partitions.forget_partitions(device)
            # LVM's first volume starts at 1 MiB, and with it the header of Rook's LUKS.
            luks = [Partition(number=0, offset=MIB, size=MIB)] * order.rook_encrypts
            _zero(device, [*luks, *medium.partitions, Partition(number=0, offset=0, size=device.size)])
        if left := find_signatures(device, order):
            raise DeviceError(f"after the wipe {describe(left)}")
