"""Makes, opens and removes RBD images, their snapshots and their clones."""

import contextlib
import errno
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from cephbench.librados.binding import RadosError, checked, ffi, librbd
from cephbench.librados.client import RadosNamespace
from cephbench.librados.pipeline import Completions

_FEATURES, _ORDER, _DATA_POOL, _CLONE_FORMAT = 1, 2, 10, 12


@dataclass(frozen=True)
class ImageLayout:
    object_bytes: int
    feature_bits: int
    # None for the pool of the header.
    data_pool: str | None


@contextlib.contextmanager
def _options(layout: ImageLayout) -> Iterator[int]:
    lib, options = librbd(), ffi.new("handle *")
    lib.rbd_image_options_create(options)
    try:
        lib.rbd_image_options_set_uint64(options[0], _FEATURES, layout.feature_bits)
        lib.rbd_image_options_set_uint64(options[0], _ORDER, layout.object_bytes.bit_length() - 1)
        # Even when empty, or a cluster's `rbd_default_data_pool` would take the data elsewhere.
        lib.rbd_image_options_set_string(options[0], _DATA_POOL, (layout.data_pool or "").encode())
        yield options[0]
    finally:
        lib.rbd_image_options_destroy(options[0])


def create(headers: RadosNamespace, name: str, size: int, layout: ImageLayout) -> None:
    with _options(layout) as options:
        checked(f"create image {name}", librbd().rbd_create4(headers.handle, name.encode(), size, options))


def clone(headers: RadosNamespace, parent: str, snapshot: str, name: str, layout: ImageLayout) -> None:
    with _options(layout) as options:
        # This is the format of Ceph CSI's clones, whose snapshot need not be protected.
        librbd().rbd_image_options_set_uint64(options, _CLONE_FORMAT, 2)
        source = (headers.handle, parent.encode(), snapshot.encode())
        checked(f"clone image {parent}", librbd().rbd_clone3(*source, headers.handle, name.encode(), options))


@contextlib.contextmanager
def opened(headers: RadosNamespace, name: str) -> Iterator[int]:
    image = ffi.new("handle *")
    checked(f"open image {name}", librbd().rbd_open(headers.handle, name.encode(), image, ffi.NULL))
    try:
        yield image[0]
    finally:
        librbd().rbd_close(image[0])


def flush(image: int) -> None:
    checked("flush an image", librbd().rbd_flush(image))


def create_snapshot(headers: RadosNamespace, name: str, snapshot: str) -> None:
    with opened(headers, name) as image:
        checked(f"take a snapshot of image {name}", librbd().rbd_snap_create(image, snapshot.encode()))


def remove_snapshot(headers: RadosNamespace, name: str, snapshot: str) -> None:
    """Neither it nor its image need be there."""
    try:
        with opened(headers, name) as image:
            checked(f"remove the snapshot of image {name}", librbd().rbd_snap_remove(image, snapshot.encode()))
    except RadosError as error:
        if error.errno != errno.ENOENT:
            raise


def remove(headers: RadosNamespace, name: str, progressed: Callable[[], None]) -> bool:
    """Returns False while a client still counts as having the image open."""

    def progress(*_: int) -> int:
        progressed()
        return 0

    result = librbd().rbd_remove_with_progress(headers.handle, name.encode(), ffi.callback("progress", progress), 0)
    if result not in (-errno.ENOENT, -errno.EBUSY):
        checked(f"remove image {name}", result)
    return bool(result != -errno.EBUSY)


def completions() -> Completions:
    """librbd cannot call an operation off, so one that hangs lasts until the client's timeout."""
    lib = librbd()
    return Completions(lib.rbd_aio_create_completion, lib.rbd_aio_get_return_value, lib.rbd_aio_release, lambda _: None)
