"""What a kind of workload has to state. Its fields, axes and operations are in api/."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from cephbench.api.flushing import Flushing
from cephbench.api.operations import OPERATIONS
from cephbench.api.spec.benchmark import BenchmarkSpec
from cephbench.api.spec.workloads import Workload
from cephbench.api.status.benchmark import Role
from cephbench.api.status.results import PointKey
from cephbench.api.units import MIB, format_size
from cephbench.protocol.measurement import USUAL_CONCURRENCY, Point
from cephbench.protocol.node.needs import Need
from cephbench.protocol.volumes import VolumeClaim

AGENT_BYTES, FIO_BYTES = 96 * MIB, 80 * MIB
_USUAL_OBJECTS_PER_OSD = 1000

# A field below the workload, and what is wrong with it.
Problems = Iterable[tuple[str, str]]


@dataclass(frozen=True, kw_only=True)
class DataForm:
    """What a point's data looks like, whatever its amount. The amount is counted in objects, such as files."""

    object_bytes: int
    # What the objects are dealt over: a client's images or folders, or the buckets of all clients.
    parts: int = 1
    # The size of the pieces into which Ceph cuts an object.
    piece_bytes: int | None = None
    # Whether it is written with checksums.
    stamped: bool = False
    # Whether the objects of all clients lie in one file or folder.
    shared: bool = False
    # What an object holds whose size counts for nothing in a rate.
    small_bytes: int = 0
    # If set, each part has exactly this many objects.
    part_objects: int | None = None
    # Pairs of bytes and percent, if the objects differ in size. `object_bytes` is then their mean.
    size_mix: tuple[tuple[int, int], ...] = ()
    # The size of the parts in which a client sends an object.
    upload_part_bytes: int | None = None
    # Whether a trial removes it, so that each needs a set of its own.
    used_up: bool = False
    # The features of its images, and whether trials may make Ceph keep a second copy of each object.
    features: str | None = None
    copied: bool = False

    @property
    def pieces(self) -> int:
        return math.ceil(self.object_bytes / self.piece_bytes) if self.object_bytes and self.piece_bytes else 1


@dataclass(frozen=True, kw_only=True)
class ExtraAgents:
    """Privileged agents that make no load, and serve as gateways. spec.cluster.daemons.ROLE places them."""

    role: Role
    # What a finding calls one.
    title: str
    programs: Mapping[str, str]
    count: Callable[[BenchmarkSpec], int]
    # What each of them needs.
    memory_bytes: Callable[[Sequence[Point]], int]
    connections: int


@dataclass(frozen=True, kw_only=True)
class WorkloadKind(ABC):
    """One engine's load. A method has a default only where that means that the kind asks for nothing."""

    # For reports: its name, and a sentence on how the load is made.
    title: str
    method: str
    # A sentence on what it writes if the workload has no compressiblePercent.
    usual_data: str = "The data is random, so compression can only cost."
    # For `run --local`: a program → its package on Debian and Ubuntu.
    programs: Mapping[str, str]
    # The daemon that stands between its clients and the OSDs.
    daemon: Literal["mds", "rgw"] | None
    extra_agents: ExtraAgents | None = None
    # Whether its clients mount a file system, which takes privilege.
    mounts: bool
    # Why it may not load an existing cluster. None if it may.
    not_on_existing: str | None
    # Whether the engine sees single operations. Only then is there a histogram, and a window that can be shared.
    times_operations: bool
    # Whether a client can spread its load over processes.
    multiprocess: bool
    # The most operations that one client has any use for, in the search for the knee.
    most_concurrency: int
    # Whether its reads can ask to stay out of the OSDs' caches.
    bypasses_cache: bool
    # Whether the OSDs keep the data in their database: packed, and in a cache that cannot be dropped.
    in_database: bool
    # Whether the data is whole before any trial, in parts of one size, so that writes only ever overwrite.
    preallocated: bool
    # How a load goes through its data. ring: round and round, from where the last trial ended. once: from the first
    # object, until the last. passes: over each block once in a pass, and then again from where it began.
    walk: Literal["ring", "once", "passes"]
    # Whether a trial may write to a pool of its own, which is quicker to remove than its objects.
    scratch_pools: bool
    # What it does in an erasure-coded pool. One that writes wholeStripes still needs overwrites to be allowed.
    coded_writes: Literal["wholeObjects", "wholeStripes", "overwrites", "impossible"]

    @abstractmethod
    def problems(self, spec: BenchmarkSpec, workload: Workload, largest_write: int) -> Problems:
        """Why the workload could not work, whatever the nodes."""

    @abstractmethod
    def data_form(self, point: Point) -> DataForm: ...

    @abstractmethod
    def least_objects(self, point: Point) -> int:
        """With fewer objects than this, a client's operations would queue on each other."""

    @abstractmethod
    def stored_as(self, form: DataForm, objects: int) -> tuple[int, int]:
        """The size and the number of the RADOS objects that take as much room as so many of a client's objects."""

    @abstractmethod
    def tool_bytes(self, point: Point) -> int:
        """The RAM that a client needs beside its agent and the data in flight."""

    @abstractmethod
    def connections(self, point: Point) -> int:
        """How many connections a client has to Ceph, with those of the tools that it starts."""

    def least_concurrency(self, point: Point) -> int:
        return 1

    def fewest_writers(self, workload: Workload) -> int:
        """The depth of a load that flushes, unless the spec states one."""
        return 1

    def usual_concurrency(self, workload: Workload) -> int:
        """The depth of a load that cannot search for its knee, unless the spec states one."""
        return USUAL_CONCURRENCY

    def wears_off(self, workload: Workload) -> bool:
        """Whether what it measures passes as a trial goes on, so that a warm-up would hide it."""
        return False

    def least_data(self, point: Point) -> int:
        """The smallest dataSet that a spec may give."""
        return self.least_objects(point) * self.data_form(point).object_bytes

    def usual_objects(self, point: Point, osds: int) -> int:
        """How many objects all clients together read from, where no cache has to be outgrown."""
        return _USUAL_OBJECTS_PER_OSD * osds // self.data_form(point).pieces

    def idle_objects(self, point: Point, objects: int) -> int:
        """How many of a client's objects the load can never come to."""
        return 0

    def keeps_data(self, key: PointKey) -> bool:
        """Whether the point's data is written beforehand, and stays from trial to trial."""
        return self.preallocated or key.read_share > 0

    def uses_up_data(self, key: PointKey) -> bool:
        """Whether the load removes what was written beforehand, and ends early if none is left."""
        return False

    def may_overwrite(self, key: PointKey) -> bool:
        """Whether a load that would run out of new objects may be given old ones to replace."""
        return key.only_writes and not self.preallocated and self.walk != "once"

    def servers(self, key: PointKey) -> list[Role]:
        """The roles of all that the point's load goes through on its way to the OSDs."""
        return [self.daemon] if self.daemon else []

    def side_pools(self, *, coded: bool) -> list[str]:
        """What it needs replicated pools for, beside those under test. `coded` says if one of these is."""
        return []

    def claim(self, point: Point) -> VolumeClaim | None:
        """The volumes that the point loads in place of a pool."""
        return None

    def needs(self, workload: Workload, path: str) -> Iterable[Need]:
        return ()

    def problems_on_arm(self, workload: Workload) -> Problems:
        """What it asks for that the client image has on x86-64 alone."""
        return ()

    def speaks_msgr1(self, point: Point) -> bool:
        return False


def in_pieces(form: DataForm, objects: int) -> tuple[int, int]:
    """How data is stored whose every piece is a RADOS object."""
    return math.ceil(form.object_bytes / form.pieces), objects * form.pieces


def flush_problems(workload: Workload) -> Iterator[tuple[str, str]]:
    layer, effects = workload.layer, OPERATIONS[workload.engine]
    assert isinstance(layer, Flushing)
    moving = {effects[name].direction for name in layer.operations if effects[name].moves != "nothing"}
    if layer.sync and "mixed" in moving:
        yield (
            f"{workload.layer_name}.sync",
            "fio would flush after the reads of randMixed too: give it a workload of its own",
        )
    if problem := layer.flush_problem(writes="write" in moving):
        yield f"{workload.layer_name}.{problem[0]}", problem[1]


def oversized(field: str, size: int, largest_write: int) -> Iterator[tuple[str, str]]:
    if size > largest_write:
        remedy = "or raise osd_max_write_size (in MiB) under spec.cluster.config.global"
        yield field, f"OSDs refuse a write of {format_size(size)}: use at most {format_size(largest_write)}, {remedy}"
