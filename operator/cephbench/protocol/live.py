"""What the conductor tells the operator of the trial that is under way. It is a view, and enters no result."""

from typing import Annotated, Literal

from pydantic import Field

from cephbench.api.base import Model
from cephbench.protocol.records import Index
from cephbench.protocol.samples import Seconds

# Answered with a Reading, or with 204 if there is none.
LIVE_PATH = "/live"
MAX_READING_BYTES = 1024


class Reading(Model):
    """All clients of the trial together, over the last seconds that every one of them has reported."""

    # The index in `Measurement.points`.
    point: Index
    stage: Literal["warmup", "window"]
    ops_per_second: Annotated[float, Field(ge=0, le=1e12)]
    bytes_per_second: Annotated[float, Field(ge=0, le=1e18)]
    # Absent if no operation ended.
    mean_latency_seconds: Seconds | None = None
