"""The C declarations. Handles are declared as integers, which cffi passes faster than pointers."""

import functools
import os
import resource
from collections.abc import Callable
from typing import Any

from cffi import FFI

FADVISE_DONTNEED = 0x20
FADVISE_NOCACHE = 0x40
HINT_SEQUENTIAL_WRITE = 0x01
HINT_SEQUENTIAL_READ = 0x04
HINT_APPEND_ONLY = 0x10
HINT_IMMUTABLE = 0x20

_COMMAND = "const char **, size_t, const char *, size_t, char **, size_t *, char **, size_t *"

ffi = FFI()
ffi.cdef(f"""
typedef uintptr_t handle;
typedef void (*callback)(handle, uintptr_t);

int rados_create(handle *, const char *);
int rados_conf_read_file(handle, const char *);
int rados_conf_set(handle, const char *, const char *);
int rados_conf_get(handle, const char *, char *, size_t);
int rados_connect(handle);
void rados_shutdown(handle);
int rados_wait_for_latest_osdmap(handle);

int rados_mon_command(handle, {_COMMAND});
int rados_mon_command_target(handle, const char *, {_COMMAND});
int rados_osd_command(handle, int, {_COMMAND});
int rados_pg_command(handle, const char *, {_COMMAND});
void rados_buffer_free(char *);

int rados_ioctx_create(handle, const char *, handle *);
void rados_ioctx_set_namespace(handle, const char *);
void rados_ioctx_destroy(handle);
int rados_nobjects_list_open(handle, handle *);
int rados_nobjects_list_next(handle, const char **, const char **, const char **);
void rados_nobjects_list_close(handle);

int rados_aio_create_completion2(uintptr_t, callback, handle *);
int rados_aio_get_return_value(handle);
int rados_aio_cancel(handle, handle);
void rados_aio_release(handle);
int rados_aio_write_full(handle, const char *, handle, const char *, size_t);
handle rados_create_write_op(void);
void rados_write_op_set_alloc_hint2(handle, uint64_t, uint64_t, uint32_t);
void rados_write_op_write_full(handle, const char *, size_t);
int rados_aio_write_op_operate(handle, handle, handle, const char *, uintptr_t, int);
void rados_release_write_op(handle);
int rados_aio_remove(handle, const char *, handle);
handle rados_create_read_op(void);
void rados_read_op_read(handle, uint64_t, size_t, char *, size_t *, int *);
void rados_read_op_set_flags(handle, int);
int rados_aio_read_op_operate(handle, handle, handle, const char *, int);
void rados_release_read_op(handle);

int rados_getxattr(handle, const char *, const char *, char *, size_t);
int rados_remove(handle, const char *);
int rados_stat(handle, const char *, uint64_t *, uintptr_t);
int rados_read(handle, const char *, char *, size_t, uint64_t);
int rados_write_full(handle, const char *, const char *, size_t);

void rbd_image_options_create(handle *);
int rbd_image_options_set_uint64(handle, int, uint64_t);
int rbd_image_options_set_string(handle, int, const char *);
void rbd_image_options_destroy(handle);
int rbd_create4(handle, const char *, uint64_t, handle);
int rbd_clone3(handle, const char *, const char *, handle, const char *, handle);
int rbd_open(handle, const char *, handle *, const char *);
int rbd_close(handle);
int rbd_flush(handle);
int rbd_snap_create(handle, const char *);
int rbd_snap_remove(handle, const char *);
int rbd_aio_create_completion(uintptr_t, callback, handle *);
ssize_t rbd_aio_get_return_value(handle);
void rbd_aio_release(handle);
int rbd_aio_read(handle, uint64_t, size_t, char *, handle);
int rbd_aio_write(handle, uint64_t, size_t, const char *, handle);
typedef int (*progress)(uint64_t, uint64_t, uintptr_t);
int rbd_remove_with_progress(handle, const char *, progress, uintptr_t);

int ceph_create_from_rados(handle *, handle);
int ceph_conf_set(handle, const char *, const char *);
int ceph_init(handle);
int ceph_select_filesystem(handle, const char *);
int ceph_mount(handle, const char *);
int ceph_mkdirs(handle, const char *, unsigned);
int ceph_setxattr(handle, const char *, const char *, const char *, size_t, int);
int ceph_mkdir(handle, const char *, unsigned);
int ceph_lsetxattr(handle, const char *, const char *, const char *, size_t, int);
int ceph_lgetxattr(handle, const char *, const char *, char *, size_t);
int ceph_unlink(handle, const char *);
int ceph_rmdir(handle, const char *);
struct dirent {{ uint64_t d_ino; int64_t d_off; unsigned short d_reclen; unsigned char d_type; char d_name[256]; }};
int ceph_opendir(handle, const char *, handle *);
int ceph_readdir_r(handle, handle, struct dirent *);
int ceph_closedir(handle, handle);
void ceph_shutdown(handle);
int ceph_mds_command(handle, const char *, {_COMMAND});

int unshare(int);
int fanotify_init(unsigned, unsigned);
int fanotify_mark(int, unsigned, uint64_t, int, const char *);
int memcmp(const void *, const void *, size_t);
int mallopt(int, int);
int malloc_trim(size_t);
""")


class RadosError(Exception):
    def __init__(self, action: str, result: int, detail: str = "") -> None:
        self.errno = abs(result)
        super().__init__(f"{action}: {detail or os.strerror(self.errno)}")


# Each library is loaded on first use.
librados: Callable[[], Any] = functools.cache(lambda: ffi.dlopen("librados.so.2"))
librbd: Callable[[], Any] = functools.cache(lambda: ffi.dlopen("librbd.so.1"))
libcephfs: Callable[[], Any] = functools.cache(lambda: ffi.dlopen("libcephfs.so.2"))
libc: Callable[[], Any] = functools.cache(lambda: ffi.dlopen(None))


def checked(action: str, result: int) -> int:
    if result < 0:
        raise RadosError(action, result)
    return result


def text_at(pointer: Any) -> bytes:
    text = ffi.string(pointer)
    assert isinstance(text, bytes)
    return text


def allow_many_connections() -> None:
    """librados keeps a connection to each OSD, and a container may start with a limit of 1,024 files.

    It may also start with 2^30, which would stall a child that closes each possible file when it forks.
    """
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 2**20), most))
