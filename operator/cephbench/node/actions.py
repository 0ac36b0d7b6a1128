"""Carries out one order. Every action may be repeated."""

import shutil
import time
from collections.abc import Callable
from pathlib import Path

from cephbench import mapped_images
from cephbench.node.media import attached, created, crypt, file_systems, lvm
from cephbench.node.media.blockdev import BlockDevice, ensure_device_file, opened
from cephbench.node.media.inspect import inspect
from cephbench.node.media.partitions import kernel_partitions
from cephbench.node.needs import find_lacks, find_ports
from cephbench.node.tools import DeviceError
from cephbench.protocol.names import Names
from cephbench.protocol.node.media import LINKS_DIR, MediaOrder, MediaReport, Medium, MediumPart, host_folder
from cephbench.seal import seal_file, seal_of

# A daemon that was just killed, or udev, can hold a device for a moment.
_TRIES = 10


def carry_out(order: MediaOrder) -> MediaReport:
    if order.action == "inspect":
        ports = list(find_ports()) if order.finds_rdma_ports else []
        return MediaReport(devices=inspect(order), lacks=find_lacks(order.needs), rdma_ports=ports)
    return {"prepare": _prepare, "link": _link, "linkBlank": _link, "release": _release}[order.action](order)


def _problem(medium: Medium, error: Exception) -> str:
    return f"{medium.path or f'the {medium.kind} medium {medium.name}'} on {medium.node}: {error}"


def _prepare(order: MediaOrder) -> MediaReport:
    ready = []
    for medium in order.media:
        try:
            _retry(attached.unmap, medium, order)
            begun = attached.prepare(medium, order) if medium.is_attached else created.make(medium, order)
            ready.append(_encrypted(_finished(begun, order), order))
        except (DeviceError, OSError) as error:
            return MediaReport(problems=[_problem(medium, error)])
    return MediaReport(media=ready)


def _finished(medium: Medium, order: MediaOrder) -> Medium:
    with opened(str(medium.path), exclusive=False) as device:
        attached.check_identity(device, medium)
        if not medium.lvm:
            return medium.replace(counted=device.is_counted())
        lvm.write_group(device, medium, order)
        volumes = lvm.activate(device, medium, order)
    with opened(ensure_device_file(volumes[0]), exclusive=False) as first:
        return medium.replace(logical_volumes=volumes, counted=first.is_counted())


def _encrypted(medium: Medium, order: MediaOrder) -> Medium:
    made = []
    for part in medium.parts if medium.encrypted else ():
        with opened(str(medium.path), exclusive=False) as device:
            attached.check_identity(device, medium)
            with opened(_plain_path(part, device, medium, order), exclusive=False) as below:
                made.append(crypt.create(below, part, medium, order))
    return medium.replace(encrypted_devices=made)


def _link(order: MediaOrder) -> MediaReport:
    media = {medium.name: medium for medium in order.media}
    for name, part in order.links.items():
        try:
            _link_one(Path(LINKS_DIR, name), media[part.medium], part, order)
        except (DeviceError, OSError) as error:
            return MediaReport(problems=[_problem(media[part.medium], error)])
    return MediaReport()


def _link_one(link: Path, medium: Medium, part: MediumPart, order: MediaOrder) -> None:
    blank = order.action == "linkBlank"
    # For an OSD, those on the device's other partitions may have started. A mapping holds its device.
    exclusive = (blank or part.partition is None) and not (medium.lvm or medium.encrypted)
    with opened(str(medium.path), exclusive=exclusive) as device:
        attached.check_identity(device, medium)
        attached.check_only_ours(device, medium, order)
        if blank:
            attached.check_unused(device, medium, order)
        link.symlink_to(_path_of(part, device, medium, order))
        if blank and medium.encrypted:
            with opened(str(link)) as inside:
                attached.check_unused(inside, medium.replace(partitions=[]), order)
        if blank:
            with link.open("rb") as linked:
                seal_file(link).write_text(seal_of(linked.fileno()))
    if wanted := order.formats.get(link.name):
        # mkfs opens it exclusively itself. While it is open here, no other device can take its number.
        with opened(str(medium.path), exclusive=False) as device:
            attached.check_identity(device, medium)
            file_systems.make(_path_of(part, device, medium, order), wanted)


def _path_of(part: MediumPart, device: BlockDevice, medium: Medium, order: MediaOrder) -> str:
    path = _plain_path(part.partition, device, medium, order)
    if not medium.encrypted:
        return path
    with opened(path, exclusive=False) as below:
        return ensure_device_file(crypt.find(below, part.partition, medium, order))


def _plain_path(number: int | None, device: BlockDevice, medium: Medium, order: MediaOrder) -> str:
    if number is None:
        return ensure_device_file(device.sysfs.name)
    if medium.lvm:
        return ensure_device_file(lvm.find_volume(device, medium.partitions[number - 1], medium, order))
    for name, partition in kernel_partitions(device).items():
        if partition.number == number and partition in medium.partitions:
            return ensure_device_file(name)
    raise DeviceError(f"its partition {number} is not where it was made")


def _retry(undo: Callable[[Medium, MediaOrder], None], medium: Medium, order: MediaOrder) -> None:
    for tries_left in reversed(range(_TRIES)):
        try:
            return undo(medium, order)
        except (DeviceError, OSError):
            if not tries_left:
                raise
            time.sleep(0.3)
    return None


def _release(order: MediaOrder) -> MediaReport:
    wiped, problems, all_removed = [], [], True
    try:
        if order.unmaps_images:
            mapped_images.remove(lambda pool, _: Names(order.run_id).includes(pool))
    except OSError as error:
        problems.append(f"the kernel still has an image of the run mapped: {error}")
    for medium in order.media:
        try:
            _retry(attached.wipe if medium.is_attached else created.remove, medium, order)
            wiped += [medium.name] if medium.is_attached else []
        except (DeviceError, OSError) as error:
            problems.append(_problem(medium, error))
            all_removed &= medium.is_attached
    folder = Path(host_folder(order.run_id))
    # It holds the notes by which a later try finds what this one could not remove.
    if all_removed and folder.exists():
        shutil.rmtree(folder)
    return MediaReport(wiped=wiped, problems=problems)
