"""A load that mixes operations in fixed shares."""

from abc import abstractmethod
from typing import Annotated, ClassVar, cast

from pydantic import Field

from cephbench.api.base import Check, Count, Input
from cephbench.api.operations import Operation

Percent = Annotated[Count, Field(ge=0, le=100)]


class Mix(Input):
    """A subclass has an optional Percent for each operation, and `adds_up` among its checks."""

    # The operations that are not named as their fields are.
    renamed: ClassVar[dict[str, Operation]] = {}

    @property
    def shares(self) -> dict[Operation, int]:
        return {self.renamed.get(name, cast(Operation, name)): percent for name, percent in self if percent}


def adds_up(*fields: str) -> Check:
    total = " + ".join(f"(has(self.{name}) ? self.{name} : 0)" for name in fields)
    return Check("", "the shares must add up to 100", f"{total} == 100", lambda self: sum(self.shares.values()) == 100)


class Mixing(Input):
    """A layer that has the operation `mixed`."""

    @property
    @abstractmethod
    def shares(self) -> dict[Operation, int]:
        """Operation → its percent of a mixed load's operations."""
