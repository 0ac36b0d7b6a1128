"""What each layer under a load costs."""

from typing import Literal

from cephbench.api.base import Model
from cephbench.api.status.results import ReferredPoint

LadderLayer = Literal["disk", "rados", "rbd", "volume"]
MAX_LADDERS = 50


class LadderStep(Model):
    """One layer under the same load as the others."""

    layer: LadderLayer
    """Where the load went in."""
    ops_per_second: float
    """The rate there. For the disk it is that of one medium."""
    microseconds: int
    """The time for one operation with its share of any flush: the operations in flight, over the rate."""
    added_microseconds: int
    """What this layer adds to the one below. No layer counts for more time than one above it has taken."""
    added_margin_microseconds: int | None = None
    """How far the 95% interval of that reaches to either side. Absent if a row has no interval."""
    lost_percent: float | None = None
    """The share of the rate of the layer below that this one loses. Absent for the lowest."""


class Ladder(Model):
    """One point of a workload with ladder, and the layers below it."""

    point: ReferredPoint
    """What was measured, in the fields that tell the rows of results apart."""
    steps: list[LadderStep]
    """From the lowest layer up. A layer that has no valid row is left out, and the next takes in its cost."""
    largest_loss: LadderLayer | None = None
    """The layer that adds the most time. Absent if the intervals do not tell it from the next largest."""
    message: str
    """The same for people."""
