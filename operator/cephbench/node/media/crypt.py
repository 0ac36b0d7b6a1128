"""dm-crypt over a medium, or over each of its parts, with the cipher and the options that ceph-volume would give it.

A key goes from the random source through a pipe to the kernel, and is kept nowhere else. So there is no LUKS header,
and what was written is lost for good once the mapping is closed.
"""

import os
import secrets
import uuid

from cephbench.api.units import KIB, MIB
from cephbench.node.media import mapper
from cephbench.node.media.blockdev import SYS_BLOCK, BlockDevice, ensure_device_file, opened, read_attribute
from cephbench.node.tools import DeviceError
from cephbench.protocol.node.media import CRYPT_OFFSET, MediaOrder, Medium

_CIPHER, _KEY_BYTES = "aes-xts-plain64", 64
_SECTOR, _LARGE_SECTOR = 512, 4 * KIB


def _name(part: int | None, medium: Medium, order: MediaOrder) -> str:
    return f"cephbench_{order.run_id}_{medium.name}_crypt{part or ''}".replace("-", "_")


def _uuid(name: str, order: MediaOrder) -> str:
    """It marks a mapping as this run's. Tools know the kind of a mapping by the prefix."""
    return f"CRYPT-PLAIN-{uuid.uuid5(uuid.UUID(order.table_id), name).hex}"


def _is_ours(name: str, kernel_name: str, order: MediaOrder) -> bool:
    return read_attribute(SYS_BLOCK / kernel_name / "dm/uuid") == _uuid(name, order)


def _table(below: BlockDevice, key: str) -> list[str]:
    sectors = (below.size - CRYPT_OFFSET) // _LARGE_SECTOR * _LARGE_SECTOR // _SECTOR
    number = f"{os.major(below.number)}:{os.minor(below.number)}"
    return ["0", str(sectors), "crypt", _CIPHER, key, "0", number, str(CRYPT_OFFSET // _SECTOR)]


def _options(below: BlockDevice) -> list[str]:
    options = ["allow_discards"]
    if read_attribute(below.disk / "queue/rotational") != "1":
        options += ["no_read_workqueue", "no_write_workqueue"]
    if int(read_attribute(below.disk / "queue/physical_block_size")) >= _LARGE_SECTOR:
        options.append(f"sector_size:{_LARGE_SECTOR}")
    return [str(len(options)), *options]


def create(below: BlockDevice, part: int | None, medium: Medium, order: MediaOrder) -> str:
    """Returns the kernel's name for the encrypted device."""
    name, key = _name(part, medium, order), secrets.token_hex(_KEY_BYTES)
    mapper.load()
    try:
        table = " ".join([*_table(below, key), *_options(below)])
        mapper.dmsetup("create", name, "--uuid", _uuid(name, order), stdin=f"{table}\n")
    except DeviceError as error:
        raise DeviceError(f"it cannot be encrypted: {str(error).replace(key, 'KEY')}") from None
    kernel_name = find(below, part, medium, order)
    # A new mapping reads as noise, in which blkid now and then sees a partition table.
    with opened(ensure_device_file(kernel_name), write=True, exclusive=False) as device:
        os.pwrite(device.descriptor, bytes(MIB), 0)
        os.fsync(device.descriptor)
    return kernel_name


def find(below: BlockDevice, part: int | None, medium: Medium, order: MediaOrder) -> str:
    """The kernel's name for the encrypted device, if by the kernel's own table it encrypts `below` and nothing else."""
    name = _name(part, medium, order)
    found = mapper.mapped().get(name)
    # dmsetup shows a key as zeros.
    wanted = _table(below, "00" * _KEY_BYTES)
    if not (found and _is_ours(name, found, order)) or mapper.dmsetup("table", name).split()[: len(wanted)] != wanted:
        raise DeviceError(f"its encrypted device {name} is not where it was made")
    return found


def close(medium: Medium, order: MediaOrder) -> None:
    for part in medium.parts if medium.encrypted else ():
        name = _name(part, medium, order)
        found = mapper.mapped().get(name)
        if not found or _is_ours(name, found, order):
            mapper.remove(name, "encrypted device")
