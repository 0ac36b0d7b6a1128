"""A load on the omaps of RADOS objects."""

from typing import Annotated, Literal

from pydantic import Field

from cephbench.api.base import Count, Distinct, Input
from cephbench.api.spec.engines.common import AXIS, Axes, KeyCount
from cephbench.api.units import Size

ValueSize = Annotated[int, Size("16", "64Ki", binary=True)]


class Omap(Input):
    """Keys and values in the omaps of RADOS objects, as in RGW's bucket indexes. It needs replicated pools.

    `set` adds keys at random places, `get` looks keys up by their names, and `list` reads keys and values in order
    from a random place.

    The keys of one operation are neighbours in one object. Rows, `compare` and `expect.where` call the axes
    `valueSize` and `keysPerOperation`. Rates in bytes and `dataSet` count only the values. Every read checks the
    name and the length of each key. `verify` also checks the values, and reads back what `set` wrote. `counterRatio`
    is in operations. An open loop and `steadyState` both work. A client is one Python process, so long listings may
    need more clients.

    RocksDB's cache cannot be dropped, so reads always have the finding `CacheNotDropped`. On real media the default
    data is therefore four times an OSD's `osd_memory_target` and its drive's cache, which can take hours to write
    with small values. With less than three times, the row is void. To measure an index that fits in memory, set
    `cache: Keep`.

    An erasure-coded pool has no omaps, and is refused. So is an `existing` cluster, whose OSDs the removed keys
    would slow down until their databases were compacted.
    """

    operations: Annotated[list[Literal["set", "get", "list"]], AXIS, Distinct()] = ["set"]
    """What to do. get and list have keys of their own, set beforehand and not measured."""
    value_sizes: Annotated[list[ValueSize], AXIS, Distinct()] = [256]
    """The size of each key's value."""
    keys_per_operation: Annotated[list[KeyCount], AXIS, Distinct()] = [1]
    """The keys in one set or get."""
    keys_per_listing: Annotated[list[KeyCount], AXIS, Distinct()] = [1000]
    """The keys in one list. Rows call it keysPerOperation too."""
    objects: Annotated[Count, Field(ge=1, le=65536)] = 1024
    """The objects that each client deals its keys over. It takes more if their omaps would grow large.

    Each client deals its keys over `objects` objects. When these hold 100,000 keys or 512 MiB each, which is half of
    what makes Ceph warn of a large omap, it goes on to as many new ones. The data is sized so that RocksDB has room
    for three times as much. After keys were written beforehand or removed, the OSDs compact their databases before
    the next trial. The run fails if a database spills over from its own device onto the data device."""

    def keys_of(self, operation: str) -> list[int]:
        return self.keys_per_listing if operation == "list" else self.keys_per_operation

    def axes(self, operation: str) -> Axes:
        keys = self.keys_of(operation)
        return {"object_size_bytes": [0], "value_size_bytes": self.value_sizes, "keys_per_operation": keys}
