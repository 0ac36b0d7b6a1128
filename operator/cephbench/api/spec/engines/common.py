"""What the models of several layers share."""

from collections.abc import Mapping, Sequence
from typing import Annotated

from pydantic import Field

from cephbench.api.base import Count, Distinct
from cephbench.api.units import Size

AXIS = Field(min_length=1, max_length=32)
# A field of PointKey → its values.
Axes = Mapping[str, Sequence[object]]
ObjectSize = Annotated[int, Size("512", "128Mi", "Ceph's largest object", binary=True)]
BlockSize = Annotated[int, Size("512", "128Mi", binary=True)]
# An OSD returns at most 1,024 at once.
KeyCount = Annotated[Count, Field(ge=1, le=1000)]
ReadPercents = Annotated[list[Annotated[Count, Field(ge=1, le=99)]], AXIS, Distinct()]
