"""The axes of a point. Rules, tables, reports and metrics all go by this table.

A new axis is a row here, a field of `PointKey` and of `Where`, and a name in `Axis`. A test holds the four together.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from cephbench.api.units import format_size


@dataclass(frozen=True)
class PointAxis:
    # The field of PointKey, which is also the label of a metric.
    field: str
    # A spec writes a binary size in Ki or Mi, and another size in any unit.
    values: Literal["name", "count", "size", "binarySize"]
    # Its column in a table, and a value in a sentence. The axes with neither are the core of every point's name.
    heading: str = ""
    phrase: str = ""
    # The value that a short name leaves unsaid.
    usual: str | int | None = None
    # Whether a workload may leave it out, so that a row without it differs from one with it.
    optional: bool = False
    # Whether spec.compare takes it, and whether a rate should grow in proportion to it.
    compared: bool = True
    scales: bool = False

    @property
    def is_size(self) -> bool:
        return self.values in ("size", "binarySize")

    def text(self, value: int | str, size: Callable[[int], str] = format_size) -> str:
        return size(int(value)) if self.is_size else str(value)


# The axes, by their names in a spec.
AXES = {
    "workload": PointAxis("workload", "name"),
    "pool": PointAxis("pool", "name"),
    "operation": PointAxis("operation", "name"),
    "engine": PointAxis("engine", "name", compared=False),
    "objectSize": PointAxis("object_size_bytes", "binarySize"),
    "clients": PointAxis("clients", "count", scales=True),
    "concurrency": PointAxis("concurrency", "count", scales=True),
    "blockSize": PointAxis("block_size_bytes", "binarySize"),
    "readPercent": PointAxis("read_percent", "count", "read %", "{}% reads"),
    "mount": PointAxis("mount", "name", "mount", "{} client", usual="fuse"),
    "via": PointAxis("via", "name", "via", "via {}", usual="mount", optional=True),
    "streamBytesPerSecond": PointAxis(
        "stream_bytes_per_second", "size", "stream limit/s", "streams of {}/s", optional=True
    ),
    "offeredOpsPerSecond": PointAxis(
        "offered_ops_per_second", "count", "offered op/s", "{} op/s offered", optional=True
    ),
    "fillPercent": PointAxis("fill_percent", "count", "fill %", "{}% full", optional=True),
    "fault": PointAxis("fault", "name", "fault", "{}", optional=True),
    "background": PointAxis("beside", "name", "beside", "beside {}", optional=True, compared=False),
    "valueSize": PointAxis("value_size_bytes", "binarySize", "value", "values of {}"),
    "keysPerOperation": PointAxis("keys_per_operation", "count", "keys", "{} at a time"),
    "storageClass": PointAxis("storage_class", "name", "class", "class {}"),
    "volumeMode": PointAxis("volume_mode", "name", "mode", "{} volumes", usual="Filesystem"),
    "sync": PointAxis("sync", "name", "sync", "with {}", optional=True),
    "syncEvery": PointAxis("sync_every", "count", "every", "every {} writes", usual=1, optional=True),
    "objectSizeMix": PointAxis("object_size_mix", "name", "object sizes", "sizes {}", optional=True, compared=False),
    "buckets": PointAxis("buckets", "count", "buckets", "buckets: {}", optional=True),
    "gateways": PointAxis("gateways", "count", "gateways", "gateways: {}", optional=True, scales=True),
    "io": PointAxis("io", "name", "I/O", "{}", optional=True, compared=False),
    "loadsAtOnce": PointAxis("loads_at_once", "count", "at once", "one of {} loads", optional=True, compared=False),
    "blockSizeMix": PointAxis("block_size_mix", "name", "sizes", "sizes {}", optional=True, compared=False),
    "skew": PointAxis("skew", "name", "skew", "{} access", optional=True),
    "smallFileSize": PointAxis("small_file_bytes", "binarySize", "file", "files of {}", optional=True),
    "shared": PointAxis("shared", "name", "shared", "one shared {}", optional=True, compared=False),
    "imageFeatures": PointAxis("image_features", "name", "features", "features {}", optional=True),
    "clientCache": PointAxis("client_cache", "name", "cache", "cache {}", optional=True),
    "imageState": PointAxis("image_state", "name", "image", "{} images", optional=True),
}
# The axes that a point's name gives after its core.
DETAILS = {name: axis for name, axis in AXES.items() if axis.phrase}
