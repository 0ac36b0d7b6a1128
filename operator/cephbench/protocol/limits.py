"""What one run may ask of a cluster that was already there."""

from typing import Annotated

from pydantic import Field

from cephbench.api.base import Count, Input, Name, written
from cephbench.api.units import TIB, Duration, Size


class Limits(Input):
    # The operations of all clients together.
    max_in_flight: Annotated[Count, Field(ge=1)] = 128
    # The data held at one time, with all copies and coding chunks.
    max_bytes: Annotated[int, Size("1Mi")] = TIB
    # The time from the first look at the cluster to the end of the last trial.
    max_duration: Annotated[float, Duration("1s", "8760h")] = written("1h")
    # The first is for a pool that names none. With no list, only the class with the most capacity is open.
    device_classes: list[Name] = []
