"""Numbers in the values of Ceph options. Ceph reads 4K as 4096 in some options and as 4000 in the others."""

import re
from fnmatch import fnmatchcase

from cephbench.api.refusal import Refusal
from cephbench.api.units import GIB, KIB, MIB

# Options of Ceph's type `size`, in which K is 1024. Not every option that holds bytes has that type.
SIZE_OPTIONS = (
    "bluestore_cache_size*",
    "bluestore_max_blob_size*",
    "bluestore_min_alloc_size_*",
    "bluestore_prefer_deferred_size*",
    "bluestore_throttle*_bytes",
    "filestore_queue_max_bytes",
    "journal_max_write_bytes",
    "mds_cache_memory_limit",
    "ms_async_rdma_buffer_size",
    "ms_dispatch_throttle_bytes",
    "ms_tcp_rcvbuf",
    "objecter_inflight_op_bytes",
    "osd_client_message_size_cap",
    "osd_max_object_size",
    "osd_memory_cache_min",
    "osd_memory_target",
)
_PREFIXES = "KMGTP"
_UNITS = {"Gi": GIB, "Mi": MIB, "Ki": KIB}
_LARGEST = 2**64 - 1
_WITH_UNIT = re.compile(r"([0-9]+(?:\.[0-9]+)?) ?([KMGTP])(i?)(B?)", re.IGNORECASE)
_CEPH_SIZE = re.compile(r"([0-9]+)(?:([KMGTP])[iB]?|B)?")


def ceph_size(value: str) -> int | None:
    """The bytes that Ceph reads from an option of the type `size`."""
    if not (match := _CEPH_SIZE.fullmatch(value)):
        return None
    return int(match[1]) << 10 * (_PREFIXES.index(match[2]) + 1 if match[2] else 0)


def read_value(name: str, value: str, field: str) -> str:
    """The value in a form that Ceph reads as it was meant."""
    # YAML turns a long run of digits into a float.
    numbers = (*map(int, re.findall("[0-9]+", value.partition(".")[0])), ceph_size(value) or 0)
    if max(numbers) > _LARGEST or re.fullmatch(r"-?[0-9.]+e\+[0-9]+", value):
        raise Refusal("InvalidSpec", field, "this number is too large for Ceph, which keeps 64 bits: lower it")
    is_size = any(fnmatchcase(name, pattern) for pattern in SIZE_OPTIONS)
    # In an option that holds a time, 5m is five minutes.
    if not (match := _WITH_UNIT.fullmatch(value)) or (value.endswith("m") and not (is_size or "size" in name)):
        return value
    if name == "osd_max_write_size":
        raise Refusal("InvalidSpec", field, "this option counts in MiB: write a number with no unit, as in 128")
    size = ceph_size(value)
    if size is not None and is_size:
        return value
    if size is not None and match[3]:
        # Every option takes a plain number, and only sizes take Ki.
        return str(size)
    power = _PREFIXES.index(match[2].upper()) + 1
    binary, decimal = (round(float(match[1]) * base**power) for base in (1024, 1000))
    if is_size or match[3]:
        whole = next((f"{binary // scale}{unit}" for unit, scale in _UNITS.items() if not binary % scale), binary)
        problem = f"Ceph cannot read {value!r} as a size: write a whole number, as in {whole}"
        raise Refusal("InvalidSpec", field, problem)
    problem = f"{value} is ambiguous, since Ceph reads a unit such as K as 1000 in some options and as 1024 in others"
    raise Refusal("InvalidSpec", field, f"{problem}: write {binary} or {decimal}")
