"""The clients, and the load that they make. Under a workload every list is an axis."""

from typing import Annotated, Literal

from pydantic import Field

from cephbench.api.base import Count, Distinct, Flag, Input, Name, written
from cephbench.api.results import Engine, Operation
from cephbench.api.scheduling import NodeCount, Scheduled
from cephbench.api.units import Duration, Size

MAX_CLIENTS = 1000
_AXIS = Field(min_length=1, max_length=32)


class Clients(Scheduled):
    """The pods that make the load."""

    nodes: NodeCount | None = None
    """How many nodes get clients, or All. By default enough for the workloads, or else as many as have OSDs."""
    placement: Literal["Separate", "Shared"] | None = None
    """Separate keeps off the OSDs' nodes; Shared takes those first. By default free nodes first, then the OSDs'."""


class Rados(Input):
    """Whole objects, through librados."""

    operations: Annotated[list[Operation], _AXIS, Distinct()] = ["write"]
    """What to do. Reads get data of their own, written beforehand and not measured."""
    object_sizes: Annotated[list[Annotated[int, Size("512", "128Mi", "Ceph's largest object")]], _AXIS, Distinct()] = (
        written(["4Mi"])
    )
    """The size of each object, and so of each operation."""
    engine: Engine = "native"
    """native checks every result and keeps a histogram. radosBench is the tool that people publish."""


class Workload(Input):
    """A load. Each combination of its lists is a point, and gets a row in status.results."""

    name: Name
    """What results call it."""
    rados: Rados
    pools: Annotated[list[Name], _AXIS, Distinct()] | None = None
    """The pools to load, by name. By default all."""
    clients: Annotated[list[Annotated[Count, Field(ge=1, le=MAX_CLIENTS)]], _AXIS, Distinct()] | None = None
    """How many clients work at once, dealt over the client nodes in turn. By default one on each."""
    concurrency: Annotated[list[Annotated[Count, Field(ge=1, le=4096)]], _AXIS, Distinct()] = [16]
    """Operations in flight, for each client."""
    data_set: Annotated[int, Size("512")] | None = None
    """How much data each client works within. By default it follows from the capacity."""
    cache: Literal["Drop", "Keep"] = "Drop"
    """Whether reads start with empty OSD caches and stay out of them."""
    verify: Flag = False
    """Check the content of the objects as well as each result and length."""
    warmup: Annotated[float, Duration("0s", "24h")] = written("2s")
    """Load before the window, not counted."""
    duration: Annotated[float, Duration("1s", "24h")] = written("10s")
    """The window that is measured."""
    repetitions: Annotated[Count, Field(ge=1, le=100)] = 3
    """Trials for each point."""
