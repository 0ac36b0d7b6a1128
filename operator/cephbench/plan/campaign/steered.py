"""The plan of a round whose results decide what it builds next, within a budget."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from pydantic.alias_generators import to_camel

from cephbench.api.base import digest
from cephbench.api.refusal import Refusal
from cephbench.api.spec.campaign import MAX_BUILDS, CampaignSpec
from cephbench.plan.campaign.configurations import CampaignPlan

# They are stored in status, and one that is refused costs no build.
MAX_CANDIDATES = 2 * MAX_BUILDS


@dataclass(frozen=True)
class SteeredPlan(CampaignPlan, ABC):
    links_rounds = False

    @property
    @abstractmethod
    def field(self) -> str:
        """The field of the spec that asks for it."""

    @property
    @abstractmethod
    def budget(self) -> int: ...

    @property
    @abstractmethod
    def openers(self) -> Sequence[int]: ...

    @property
    @abstractmethod
    def least_builds(self) -> int: ...

    @property
    def least_in_all(self) -> int:
        """The fewest builds of a round in which nothing fails."""
        return len(self.openers) * self.least_builds

    @property
    def subject(self) -> object:
        """What else than its configurations starts a new round if it is edited."""
        return None

    @property
    def aim(self) -> object:
        """What else than the budget has a round judged again, and perhaps taken further, if it is edited."""
        return None

    @property
    def fixed_builds(self) -> int:
        return self.least_builds

    @property
    def builds_field(self) -> str:
        return f"spec.{self.field}.maxBuilds"

    def most_rows(self, points: Sequence[int]) -> int:
        return max(points) * self.budget

    @property
    def _task(self) -> object:
        return {self.field: self.subject}

    def follows(self, recipe: str) -> bool:
        return recipe == self.recipe

    @property
    def rules(self) -> str:
        return digest([super().rules, self.budget, self.aim])


def check_alone(spec: CampaignSpec, field: str) -> None:
    remedies = {
        "variants": "put what they share into the template",
        "matrix": "put one of its cells into the template",
        "builds": f"set {field}.maxBuilds instead",
        "max_builds": f"move it to {field}.maxBuilds",
        "schedule": "remove it, and use `cephbench start` to run the campaign again",
    }
    for name, remedy in remedies.items():
        if getattr(spec, name):
            raise Refusal("InvalidSpec", f"spec.{to_camel(name)}", f"this does not go with {field}: {remedy}")
