"""Spells a campaign out: a whole spec for each variant and cell, and what is compared with what."""

import contextlib
import itertools
import json
import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, TypeVar

from cephbench.api.base import Json, digest
from cephbench.api.refusal import Refusal, for_each, parse, refuse_all
from cephbench.api.spec.benchmark import BenchmarkSpec
from cephbench.api.spec.campaign import MAX_BUILDS, CampaignSpec, Variant
from cephbench.api.status.campaign import Round
from cephbench.api.words.labels import full_label, value_text
from cephbench.plan.campaign.patches import merge, patch_for
from cephbench.plan.campaign.schedule import RoundSchedule
from cephbench.plan.run import RunPlan

_Checked = TypeVar("_Checked")
# A round's rows are in the operator's memory together while it is judged.
MAX_ROWS = 10_000
# With fewer builds a side, an interval is too wide to be worth the risk that a look takes.
FIRST_LOOK = 3
_USUAL_BUILDS, _USUAL_MOST_BUILDS, _TOLERATED_LOSS_PERCENT = 5, 12, 20
_COUNT = re.compile(r"cluster\.osds\.(nodes|perNode|perDevice)|clients\.nodes|workloads\..+\.(clients|concurrency)")


@dataclass(frozen=True)
class Configuration:
    """One variant in one cell."""

    variant: str | None
    values: dict[str, object]
    # The spec as it was written, with no default filled in.
    written: Json
    # A label in place of the one that names every path in full.
    title: str | None = None

    @property
    def cell(self) -> dict[str, str] | None:
        return {path: value_text(value) for path, value in self.values.items()} or None

    @property
    def label(self) -> str:
        return full_label(self.title, None) if self.title else full_label(self.variant, self.cell)


@dataclass(frozen=True)
class ComparedPair:
    """Indexes of two configurations, and the ratio of the count in which they differ, if they do in just one."""

    configuration: int
    reference: int
    growth: float | None = None


@dataclass(frozen=True)
class CampaignPlan:
    """A round that compares every variant and cell. Other kinds of round derive from it."""

    spec: CampaignSpec
    configurations: list[Configuration]
    pairs: list[ComparedPair]
    schedule: RoundSchedule | None
    # Whether a round is set against those before it, and their outcome stands until it has ended.
    links_rounds: ClassVar[bool] = True

    @property
    def openers(self) -> Sequence[int]:
        """A round begins with `least_builds` of each of these configurations."""
        return range(len(self.configurations))

    def try_values(self, check: Callable[[Configuration], _Checked]) -> list[_Checked]:
        """Runs a check on each value that its candidates may have, and raises the Refusal of one that none can."""
        return []

    def check_build(self, build: RunPlan) -> None:
        """Raises a Refusal if this kind of round could not judge such a build."""

    @property
    def budget(self) -> int | None:
        """The most builds of the whole round, if the spec states that."""
        return None

    @property
    def has_cells(self) -> bool:
        return any(len(values) > 1 for values in (self.spec.matrix or {}).values())

    @property
    def compares_variants(self) -> bool:
        return len(self.spec.variants or ()) > 1

    def configuration_in(self, round_: Round, index: int) -> Configuration:
        """A round's candidates are numbered on from the configurations that the spec lists."""
        if index < len(self.configurations):
            return self.configurations[index]
        candidate = (round_.candidates or [])[index - len(self.configurations)]
        values = json.loads(candidate.values)
        return (
            Configuration(None, values, {}) if candidate.refused else laid_over(self.spec.template.spec, None, values)
        )

    @property
    def fixed_builds(self) -> int | None:
        """With nothing to compare inside a round, there is nothing that further builds could decide."""
        return self.spec.builds or (None if self.pairs else min(self.spec.max_builds or _USUAL_BUILDS, _USUAL_BUILDS))

    @property
    def least_builds(self) -> int:
        return self.fixed_builds or min(self.spec.max_builds or FIRST_LOOK, FIRST_LOOK)

    def most_builds(self, points: int) -> int:
        """`points` are those of all configurations together."""
        room = min(MAX_BUILDS // len(self.configurations), MAX_ROWS // max(points, 1))
        return self.fixed_builds or self.spec.max_builds or max(min(_USUAL_MOST_BUILDS, room), FIRST_LOOK)

    def most_rows(self, points: Sequence[int]) -> int:
        """`points` are those of each configuration."""
        return sum(points) * self.most_builds(sum(points))

    @property
    def builds_field(self) -> str:
        return "spec.maxBuilds" if self.spec.max_builds else "spec.builds"

    @property
    def tolerated_loss_percent(self) -> float | None:
        """None unless there is a gate against losses."""
        gated = "Worse" in (self.spec.fail_on or ())
        return self.spec.tolerated_loss_percent or _TOLERATED_LOSS_PERCENT if gated else None

    def _recipe(self, builds: object) -> str:
        return digest([builds, [(each.variant, each.values, each.written) for each in self.configurations]])

    @property
    def _task(self) -> object:
        """What else than its configurations starts a new round if it is edited."""
        return self.fixed_builds or {"maxBuilds": self.spec.max_builds}

    @property
    def recipe(self) -> str:
        return self._recipe(self._task)

    @cached_property
    def meaning(self) -> str:
        """It cannot replace the recipe, since a later release may read the same spec into another form."""
        specs = (parse(BenchmarkSpec, each.written) for each in self.configurations)
        read = [each.model_dump(mode="json", exclude_unset=True) for each in specs]
        return digest([self._task, [(each.variant, each.values) for each in self.configurations], read])

    def follows(self, recipe: str) -> bool:
        """Whether a stored recipe is this one, perhaps with the default of builds that release 0.1.0 stored."""
        is_unstated = not (self.spec.builds or self.spec.max_builds)
        return recipe == self.recipe or (is_unstated and recipe == self._recipe(_USUAL_BUILDS))

    @property
    def rules(self) -> str:
        pairs, spec = [(pair.configuration, pair.reference) for pair in self.pairs], self.spec
        if_stated = filter(None, [spec.tolerated_loss_percent, sorted(spec.accept_regressions or ())])
        return digest([pairs, spec.metrics, spec.margin_percent, spec.fail_on, *if_stated])


class ConfigurationRefusal(Refusal):
    def __init__(self, configuration: Configuration, refusal: Refusal) -> None:
        super().__init__(refusal.reason, f"in {configuration.label}, {refusal.field}", refusal.problem)
        self.variant, self.field_of_build = configuration.variant, refusal.field
        self.kind, self.rule = refusal.kind, refusal.rule
        self.steps = ("template", "spec", *refusal.steps) if refusal.steps else ()


@contextlib.contextmanager
def blamed_on(configuration: Configuration) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        refuse_all(ConfigurationRefusal(configuration, each) for each in refusal.each)


def plan_comparison(spec: CampaignSpec, schedule: RoundSchedule | None) -> CampaignPlan:
    matrix = dict(sorted((spec.matrix or {}).items()))
    variants: list[Variant | None] = [*spec.variants] if spec.variants else [None]
    cells = math.prod(map(len, matrix.values()))
    each = spec.builds or spec.max_builds or FIRST_LOOK
    if (builds := len(variants) * cells * each) > MAX_BUILDS:
        problem = (
            f"{len(variants)} variants, {cells} cells and {each} builds of each come to {builds} benchmarks,"
            f" and the limit is {MAX_BUILDS}: use fewer, or split the campaign"
        )
        raise Refusal("TooLarge", "spec.maxBuilds" if spec.max_builds else "spec.builds", problem)
    every = (dict(zip(matrix, values, strict=True)) for values in itertools.product(*matrix.values()))
    configurations = for_each(
        itertools.product(every, variants), lambda each: laid_over(spec.template.spec, each[1], each[0])
    )
    pairs = _pairs(spec, configurations)
    _check_gate(spec, pairs)
    return CampaignPlan(spec, configurations, pairs, schedule)


def laid_over(
    template: Json, variant: Variant | None, values: dict[str, object], where: str = "spec.matrix"
) -> Configuration:
    """`where` is the field that the values' paths are written in."""
    name, patch = (variant.name, variant.patch or {}) if variant else (None, {})
    with blamed_on(Configuration(name, {}, {})):
        written = merge(template, patch)
    laid = {f"variant {name}": patch}
    for path, value in values.items():
        field = f"{where}[{path}]"
        try:
            step = patch_for(path, value, written)
        except ValueError as error:
            raise Refusal("InvalidSpec", field, str(error)) from None
        with blamed_on(Configuration(name, values, {})):
            written = merge(written, step)
        for source, earlier in laid.items():
            if merge(written, earlier, strict=False) != written:
                raise Refusal("InvalidSpec", field, f"this would undo what {source} sets: set it in only one of them")
        laid[path] = step
    configuration = Configuration(name, values, written)
    with blamed_on(configuration):
        if "suspend" in written:
            raise Refusal("InvalidSpec", "spec.suspend", "it would hold the round up for ever: suspend the campaign")
        if "stop" in written:
            raise Refusal("InvalidSpec", "spec.stop", "it would end a build before it began: use spec.stopRound")
        if "ttlSecondsAfterFinished" in written:
            problem = "a build that is deleted would be made again: set it on the campaign"
            raise Refusal("InvalidSpec", "spec.ttlSecondsAfterFinished", problem)
        parse(BenchmarkSpec, written)
    return configuration


def _pairs(spec: CampaignSpec, configurations: list[Configuration]) -> list[ComparedPair]:
    names = [variant.name for variant in spec.variants or ()]
    if len(names) < 2:
        first, *others = configurations
        return [ComparedPair(index, 0, _growth(each, first)) for index, each in enumerate(others, start=1)]
    offset = names.index(spec.reference or names[0])
    pairs = (ComparedPair(index, index - index % len(names) + offset) for index in range(len(configurations)))
    return [pair for pair in pairs if pair.configuration != pair.reference]


def _growth(configuration: Configuration, reference: Configuration) -> float | None:
    differing = [path for path, value in configuration.values.items() if value != reference.values[path]]
    if len(differing) != 1 or not _COUNT.fullmatch(differing[0]):
        return None
    match [each.values[differing[0]] for each in (configuration, reference)]:
        case [int(count) | [int(count)], int(reference_count) | [int(reference_count)]]:
            return count / reference_count
    return None


def _check_gate(spec: CampaignSpec, pairs: list[ComparedPair]) -> None:
    """A gate that could never close would look like one that was passed."""
    if not spec.fail_on:
        return
    if pairs and spec.builds == 1:
        raise Refusal("InvalidSpec", "spec.failOn", "with one build a side every verdict is Inconclusive: raise builds")
    if not pairs and not (spec.schedule or spec.trigger):
        problem = "there is nothing to compare: add a variant, a matrix, a schedule or a trigger"
        raise Refusal("InvalidSpec", "spec.failOn", problem)
