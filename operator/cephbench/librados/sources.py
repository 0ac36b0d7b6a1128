"""Where a write request gets its bytes: from a slice of one block.

The C interface copies them for each request, which at 4 MiB is a third of a client's CPU. The C++ interface shares
them. Its names carry the version of its layouts, so a library that has these names has these layouts too.
"""

from typing import Any

from cephbench.librados.binding import ffi, librados

_LIST = "_ZN4ceph6buffer7v15_2_04list"
_APPEND = f"{_LIST}6appendEPKcj"
_SLICE = f"{_LIST}9substr_ofERKS2_jj"
_WRITE_FULL = "_ZN8librados7v14_2_020ObjectWriteOperation10write_fullERKN4ceph6buffer7v15_2_04listE"
# Up to this, a copy costs next to nothing.
COPIED_BYTES = 64 * 2**10

ffi.cdef(f"""
typedef struct {{ void *first, *last, *carriage; unsigned length, parts; }} bufferlist;
typedef struct {{ void *virtuals; handle request; }} write_operation;

void {_APPEND}(bufferlist *, const char *, unsigned);
void {_SLICE}(bufferlist *, const bufferlist *, unsigned, unsigned);
void {_WRITE_FULL}(write_operation *, const bufferlist *);
""")


class Shared:
    """A source for one thread at a time. librados owns the one copy of the block, which outlives a cancelled write."""

    def __init__(self, block: Any) -> None:
        self._cut, self._write_full = getattr(librados(), _SLICE), getattr(librados(), _WRITE_FULL)
        self._operation: Any = ffi.new("write_operation *")
        self._whole, self._slice = _new_list(), _new_list()
        getattr(librados(), _APPEND)(self._whole, block, len(block))

    def write_full(self, request: int, offset: int, length: int) -> None:
        self._cut(self._slice, self._whole, offset, length)
        self._operation.request = request
        self._write_full(self._operation, self._slice)

    def close(self) -> None:
        _clear(self._slice)
        _clear(self._whole)


def worth_sharing(slice_bytes: int) -> bool:
    """Whether such slices are large enough to share, and the library can share them."""
    return slice_bytes > COPIED_BYTES and all(hasattr(librados(), name) for name in (_APPEND, _SLICE, _WRITE_FULL))


def _empty_ring() -> Any:
    made: Any = ffi.new("bufferlist *")
    made.first = made.last = made
    return made


def _new_list() -> Any:
    made = _empty_ring()
    # This also sets the carriage, to a value that is private to the library.
    _clear(made)
    return made


def _clear(buffers: Any) -> None:
    """The library exports no constructor, destructor or `clear`, but taking a slice begins with the last."""
    getattr(librados(), _SLICE)(buffers, _empty_ring(), 0, 0)
