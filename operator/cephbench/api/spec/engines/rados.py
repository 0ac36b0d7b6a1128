"""A load on whole objects, through librados."""

from typing import Annotated, Literal

from pydantic import Field

from cephbench.api.base import Check, Count, Distinct, written
from cephbench.api.loads.mixes import Mix, Mixing, adds_up
from cephbench.api.operations import Operation
from cephbench.api.spec.engines.common import AXIS, Axes, ObjectSize

RadosEngine = Literal["native", "radosBench"]


class RadosMix(Mix):
    """The shares of the operation mixed, in percent. By default 70 and 30.

    The objects are written beforehand. Each operation draws one at random, and reads or replaces all of it. The row
    has figures for `randRead` and `write` in `byOperation`, which a rule of `expect` reaches with `part`.
    """

    read: Annotated[Count, Field(ge=1, le=99)]
    """Reads of objects that are drawn at random. Results call them randRead."""
    write: Annotated[Count, Field(ge=1, le=99)]
    """Writes that replace such objects."""

    renamed = {"read": "randRead"}
    checks = (adds_up("read", "write"),)


class Rados(Mixing):
    """Whole objects, through librados."""

    operations: Annotated[list[Literal["write", "seqRead", "randRead", "mixed"]], AXIS, Distinct()] = ["write"]
    """What to do. Reads get data of their own, written beforehand and not measured."""
    object_sizes: Annotated[list[ObjectSize], AXIS, Distinct()] = written(["4Mi"])
    """The size of each object, and so of each operation."""
    engine: RadosEngine = "native"
    """native checks every result and keeps a histogram. radosBench is the tool that people publish."""
    mix: RadosMix | None = None

    checks = (
        Check(
            "engine",
            "rados bench cannot mix reads and writes: use the engine native",
            "self.engine == 'native' || !('mixed' in self.operations)",
            lambda self: self.engine == "native" or "mixed" not in self.operations,
        ),
    )

    @property
    def shares(self) -> dict[Operation, int]:
        return (self.mix or RadosMix(read=70, write=30)).shares

    def axes(self, operation: str) -> Axes:
        mixed = {"read_percent": [self.shares["randRead"]]} if operation == "mixed" else {}
        return {"object_size_bytes": self.object_sizes, **mixed}
