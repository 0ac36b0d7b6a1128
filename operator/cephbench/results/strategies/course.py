"""What a steered round has built so far, and what holds for its next step whatever its strategy is."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

from cephbench.analysis.compare.across_builds import Build, ConfigurationResults, what_differed
from cephbench.api.base import Json, Model
from cephbench.api.status.campaign import Round
from cephbench.api.status.verdicts import Comparison
from cephbench.plan.campaign.configurations import ComparedPair, Configuration
from cephbench.plan.campaign.steered import MAX_CANDIDATES, SteeredPlan
from cephbench.results.judge_round import Assessment, forbid_more, ran_to_end
from cephbench.scheduling.builds import configurations_of, in_turn

Sides = tuple[ConfigurationResults, ConfigurationResults]


class MadeBuild(NamedTuple):
    configuration: int
    # The pair that it was made to compare, if it was.
    confirms: ComparedPair | None
    build: Build


@dataclass(frozen=True)
class NextStep:
    """The configurations to build, in this order. Those `proposed` are numbered on from all that the round has."""

    builds: list[int]
    proposed: list[Json] = field(default_factory=list)
    confirms: ComparedPair | None = None


@dataclass(frozen=True)
class Course:
    plan: SteeredPlan
    round: Round
    # In their order, without those that a stop has cut short or prevented.
    made: list[MadeBuild]
    is_cut: bool

    @classmethod
    def of(cls, plan: SteeredPlan, round_: Round, builds: Sequence[Build]) -> Self:
        ended = builds[: ran_to_end(round_, builds)]
        indices = configurations_of(plan, round_, (build.configuration for build in ended))
        pairs = {
            place: ComparedPair(each.configuration, each.reference)
            for each in round_.confirmations or ()
            for place in each.builds
        }
        made = [MadeBuild(indices[place], pairs.get(place), build) for place, build in enumerate(ended)]
        return cls(plan, round_, made, round_.stopped_after is not None or forbid_more(builds))

    @cached_property
    def configurations(self) -> list[Configuration]:
        count = len(self.plan.configurations) + len(self.round.candidates or ())
        return [self.plan.configuration_in(self.round, index) for index in range(count)]

    @property
    def refused(self) -> dict[int, str]:
        """The candidates that are never built, and why."""
        numbered = enumerate(self.round.candidates or (), len(self.plan.configurations))
        return {index: each.refused for index, each in numbered if each.refused}

    @property
    def left(self) -> int:
        return max(self.plan.budget - self.round.builds, 0)

    def allows(self, step: NextStep) -> bool:
        has_room = len(self.round.candidates or ()) + len(step.proposed) <= MAX_CANDIDATES
        return has_room and len(step.builds) <= self.left and not self.is_cut

    def results(self, index: int, among: Iterable[MadeBuild] | None = None) -> ConfigurationResults:
        own, made = self.configurations[index], self.made if among is None else among
        builds = [each.build for each in made if each.configuration == index]
        return ConfigurationResults(own.variant, own.cell, own.label, builds)

    def confirmation(self, pair: ComparedPair, among: Iterable[MadeBuild] | None = None) -> Sides:
        """Both sides in whole turns, from the builds that were made for nothing but to compare them."""
        fresh = [each for each in (self.made if among is None else among) if each.confirms == pair]
        side, reference = (self.results(index, fresh) for index in (pair.configuration, pair.reference))
        turns = min(len(side.made), len(reference.made))
        return replace(side, made=side.made[:turns]), replace(reference, made=reference.made[:turns])

    def turn(self, pair: ComparedPair) -> NextStep:
        order = in_turn((pair.configuration, pair.reference), self.round.seed, self.round.builds)
        return NextStep(order, confirms=pair)

    def assessment(
        self,
        step: NextStep | None,
        *,
        confirmed: Sequence[Sides],
        comparisons: list[Comparison],
        summary: str,
        outcome: Mapping[str, Model],
        failures: dict[str, str] | None = None,
        references_may_miss: bool = False,
    ) -> Assessment:
        """A build that fails is part of exploring, so only those of the `confirmed` sides count against the round.

        With `references_may_miss`, only the first side of each pair is held to the template's expect.
        """
        counted = [side for sides in confirmed for side in sides]
        troubles = {name: why for side in counted for name, why in side.troubles.items()}
        troubles |= {each.build.name: "HealthLost" for each in self.made if each.build.failure == "HealthLost"}
        met = [
            build.met_expectations
            for side in ([own for own, _ in confirmed] if references_may_miss else counted)
            for build in side.made
            if self.plan.spec.template.spec.get("expect") and build.met_expectations is not None
        ]
        differences = (what_differed(side, other.typical.provenance, other.label) for side, other in confirmed)
        was_stopped = self.round.stopped_after is not None and (step or len(self.made) < self.round.builds)
        taken = step if step and self.allows(step) else NextStep([])
        return Assessment(
            number=self.round.number,
            comparisons=comparisons,
            troubles=troubles,
            missed_expectations=met.count(False) if met else None,
            differences=[found for found in differences if found],
            further=taken.builds,
            cut_short=(len(self.made), sum(len(side.made) for side in counted)) if was_stopped else None,
            proposed=taken.proposed,
            confirms=taken.confirms,
            summary=summary,
            outcome=outcome,
            failures=failures or {},
        )
