"""A daemon's stacks, as a profiler takes them and a record keeps them."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from cephbench.api.base import Model
from cephbench.api.profiles import ProfiledDaemon
from cephbench.api.status.provenance import Text

MAX_STACKS, MAX_DEPTH, MAX_NAME = 4000, 160, 160
MAX_STACK_BYTES = 400 * 1024
# With fewer samples, a share could be over 10 points out by chance alone.
FEWEST_SAMPLES = 100
# How long a profiler may take to turn its samples into stacks.
FOLDING_SECONDS = 300
# The suffix by which flame graph tools know a frame of the kernel.
KERNEL_MARK = "_[k]"

CpuShareKind = Literal["kernelNetwork", "messenger", "other"]
_Samples = Annotated[int, Field(ge=0, le=10**9)]


class Stack(Model):
    # Indexes of names, from the thread to the function that was running.
    frames: Annotated[list[Annotated[int, Field(ge=0)]], Field(min_length=1, max_length=MAX_DEPTH)]
    samples: Annotated[_Samples, Field(ge=1)]
    # The part of the whole stack, before a rare one was cut short.
    part: CpuShareKind


class Stacks(Model):
    names: Annotated[list[Annotated[str, Field(max_length=MAX_NAME)]], Field(max_length=4 * MAX_STACKS)]
    stacks: Annotated[list[Stack], Field(min_length=1, max_length=MAX_STACKS)]
    # The samples whose running function has no name.
    unresolved_samples: _Samples

    @property
    def samples(self) -> int:
        return sum(stack.samples for stack in self.stacks)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if any(max(stack.frames) >= len(self.names) for stack in self.stacks):
            raise ValueError("a stack has a frame with no name")
        if self.unresolved_samples > self.samples:
            raise ValueError("more samples are unresolved than were taken")
        return self


class TakeProfile(Model):
    kind: Literal["takeProfile"] = "takeProfile"
    fsid: str
    daemon: ProfiledDaemon
    # None leaves it to the profiler to take the busiest.
    osd: int | None = None
    opens_in_seconds: float
    duration_seconds: float


class Profiled(Model):
    """Stacks, or why there are none."""

    kind: Literal["profiled"] = "profiled"
    daemon: Text = ""
    hertz: Annotated[int, Field(ge=0, le=10**5)] = 0
    seconds: Annotated[float, Field(ge=0, le=10**5)] = 0
    stacks: Stacks | None = None
    problem: Annotated[str, Field(max_length=1000)] = ""
