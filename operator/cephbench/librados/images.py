"""Makes and removes RBD images."""

import errno
from collections.abc import Callable

from cephbench.librados.binding import checked, ffi, librbd
from cephbench.librados.client import RadosNamespace

_FEATURES, _ORDER, _DATA_POOL = 1, 2, 10
# No exclusive lock, whose holder a later client would put on the cluster's blocklist after a crash.
# No object map either, so every read goes to an OSD.
_LAYERING = 1


def create(headers: RadosNamespace, name: str, size: int, object_bytes: int, data_pool: str | None) -> None:
    lib, options = librbd(), ffi.new("handle *")
    lib.rbd_image_options_create(options)
    try:
        lib.rbd_image_options_set_uint64(options[0], _FEATURES, _LAYERING)
        lib.rbd_image_options_set_uint64(options[0], _ORDER, object_bytes.bit_length() - 1)
        # Even when empty, or a cluster's `rbd_default_data_pool` would take the data elsewhere.
        lib.rbd_image_options_set_string(options[0], _DATA_POOL, (data_pool or "").encode())
        checked(f"create image {name}", lib.rbd_create4(headers.handle, name.encode(), size, options[0]))
    finally:
        lib.rbd_image_options_destroy(options[0])


def remove(headers: RadosNamespace, name: str, progressed: Callable[[], None]) -> bool:
    """Returns False while a client still counts as having the image open."""

    def progress(*_: int) -> int:
        progressed()
        return 0

    result = librbd().rbd_remove_with_progress(headers.handle, name.encode(), ffi.callback("progress", progress), 0)
    if result not in (-errno.ENOENT, -errno.EBUSY):
        checked(f"remove image {name}", result)
    return bool(result != -errno.EBUSY)
