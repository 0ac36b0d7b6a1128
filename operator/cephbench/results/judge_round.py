"""What a campaign's round comes to, against its references and the rounds before it, and so how it has ended."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import get_args

from cephbench.analysis.compare import across_builds
from cephbench.analysis.compare.across_builds import Build, ConfigurationResults
from cephbench.analysis.compare.metrics import is_rate
from cephbench.analysis.compare.ranking import Ranked, rank
from cephbench.analysis.compare.risk import Risk, bound_quantile
from cephbench.analysis.compare.statistics import Contrast, conclude, judged_at
from cephbench.analysis.compare.undecided import Undecided, loss_not_ruled_out, loss_percent, without_verdict
from cephbench.api.base import Json, grouped
from cephbench.api.refusal import listing
from cephbench.api.spec.campaign import MAX_BUILDS
from cephbench.api.status.benchmark import Shrinking
from cephbench.api.status.campaign import Round
from cephbench.api.status.history import History
from cephbench.api.status.verdicts import Comparison, Differences, Verdict
from cephbench.api.text import shortened
from cephbench.api.words.figures import agreeing, counted
from cephbench.api.words.labels import SideLabels
from cephbench.api.words.sentences import comparison_told, most_telling, subject_of_comparison
from cephbench.plan.campaign.configurations import FIRST_LOOK, CampaignPlan, ComparedPair
from cephbench.results.history import comparing
from cephbench.results.history.figures import figures_of
from cephbench.results.history.remembering import Past, remembered
from cephbench.results.history.telling import regressions_told
from cephbench.scheduling.builds import configurations_of, further_builds

# Up to a hundred rounds share one status.
MAX_MESSAGE = 800
_GROWN_HISTORY = 5
_LAST_FAILURES = ("HealthLost", "Interrupted")
_REGRESSED = ("History", "Worse")
_STOPS = ("Stopped", "Interrupted")


@dataclass(frozen=True)
class Assessment:
    """What a round's benchmarks come to."""

    number: int
    comparisons: list[Comparison]
    # Benchmark → why it is left out, in whole or in part.
    troubles: dict[str, str]
    missed_expectations: int | None
    differences: list[Differences] = field(default_factory=list)
    # The configurations to build before the round is judged again, and the comparison that needs them most.
    further: list[int] = field(default_factory=list)
    widest: Shrinking | None = None
    # If a stop has cost the round a build or a part of one: the builds that ran to their end, and those compared.
    cut_short: tuple[int, int] | None = None
    # The values of the candidates that `further` is the first to name, and the pair that its builds are to confirm.
    proposed: list[Json] = field(default_factory=list)
    confirms: ComparedPair | None = None
    # What a kind of round has to say of itself: a sentence, the fields of status in OUTCOMES, and why it has failed.
    summary: str | None = None
    outcome: Mapping[str, object] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    # With the round in it, unless that was stopped.
    history: History | None = None
    # The figures in which the history rules out a loss above the tolerated one.
    cleared: Collection[object] = ()

    @property
    def goes_on(self) -> bool:
        return bool(self.further or self.proposed)


def forbid_more(builds: Sequence[Build]) -> bool:
    """After a build that did harm, or once the run was stopped, nothing more is built."""
    return any(build.met_expectations is None or build.failure in _LAST_FAILURES for build in builds)


def ran_to_end(round_: Round, builds: Sequence[Build]) -> int:
    """The number of builds that come before those which a stop has cut short or prevented."""
    if not round_.stopped_after:
        return round_.made
    return round_.made - (builds[round_.made - 1].failure in _STOPS)


def _assemble(plan: CampaignPlan, round_: Round, builds: Sequence[Build]) -> list[ConfigurationResults]:
    indices = configurations_of(plan, round_, (build.configuration for build in builds))
    placed = grouped(zip(indices, builds, strict=True), lambda pair: pair[0])
    return [
        ConfigurationResults(each.variant, each.cell, each.label, [build for _, build in placed.get(index, ())])
        for index, each in enumerate(plan.configurations)
    ]


def _in_whole_turns(
    ended: Sequence[ConfigurationResults], planned: Sequence[ConfigurationResults]
) -> list[ConfigurationResults]:
    """Leaves out the turn that a stop fell in, whose quick builds are likelier to have ended than its slow ones."""
    lacking = [len(own.made) for own, due in zip(ended, planned, strict=True) if len(own.made) < len(due.made)]
    turns = min(lacking, default=MAX_BUILDS)
    # A build that failed still says that its side may be slow.
    return [replace(own, made=[b for n, b in enumerate(own.made) if n < turns or b.failure]) for own in ended]


def _against_history(
    plan: CampaignPlan, round_: Round, sides: Sequence[ConfigurationResults], past: Past
) -> tuple[History, list[Contrast], list[Differences | None]]:
    history = remembered(past, plan, figures_of(round_, sides, plan.spec.metrics))
    before = past.earlier[-1].sides if past.earlier else {}
    differences = [
        across_builds.what_differed(own, before[own.label].facts, "the round before")
        for own in sides
        if own.label in before
    ]
    return history, list(comparing.contrasts(history, round_.number, sides, plan)), differences


def assess(plan: CampaignPlan, round_: Round, builds: Sequence[Build], past: Past | None = None) -> Assessment:
    """`builds` has one for each place in the round, in their order. Without `past`, no history is kept."""
    ran, metrics, margin = ran_to_end(round_, builds), plan.spec.metrics, plan.spec.margin_percent
    ended, was_stopped = _assemble(plan, round_, builds[:ran]), ran < round_.builds
    results = _in_whole_turns(ended, _assemble(plan, round_, builds)) if was_stopped else ended
    met = [
        build.met_expectations
        for configuration, own in zip(plan.configurations, ended, strict=True)
        for build in own.made
        if configuration.written.get("expect") and build.met_expectations is not None
    ]
    contrasts: list[Contrast] = []
    differences = []
    for pair in plan.pairs:
        own, reference = results[pair.configuration], results[pair.reference]
        if round_.max_builds:
            # A pair that is decided takes no further look, though its reference is built on for others.
            reference = replace(reference, made=reference.made[: len(own.made)])
        contrasts += across_builds.against_reference(own, reference, metrics, margin, pair.growth)
        differences.append(across_builds.what_differed(own, reference.typical.provenance, reference.label))
    history = remembered(past, plan) if past and was_stopped else None
    if past and not was_stopped:
        history, with_earlier, since_last = _against_history(plan, round_, results, past)
        contrasts, differences = contrasts + with_earlier, differences + since_last
    looks = _chances_to_stop(plan, round_) if was_stopped else _looks(round_)
    comparisons = conclude(contrasts, looks)
    comparisons = comparing.settled(comparisons, history) if history else comparisons
    undecided = _undecided(plan, results, comparisons)
    is_cut = was_stopped or forbid_more(builds)
    built = [len(own.made) for own in results]
    ranked = rank(results, metrics, margin, looks, comparisons) if plan.has_cells else Ranked()
    # With variants, a matrix only says where they are compared, and which of its cells is best is not the question.
    leading = [pair for pair in plan.pairs if pair.configuration in ranked.contenders and not plan.compares_variants]
    further = [] if is_cut or round_.finished_at else further_builds([*undecided, *leading], built, round_)
    open_ones = [each for pair, own in undecided.items() if pair.configuration in further for each in own]
    return Assessment(
        number=round_.number,
        comparisons=comparisons,
        history=history,
        cleared=_cleared(plan, contrasts),
        further=further,
        widest=_shrinking(plan, max(open_ones, key=lambda each: each.reach / max(each.wanted, 1e-9)))
        if open_ones
        else None,
        troubles={name: why for own in (*results, *ended) for name, why in own.troubles.items()},
        missed_expectations=met.count(False) if met else None,
        differences=[found for found in differences if found],
        cut_short=(ran, sum(not build.failure for own in results for build in own.builds)) if was_stopped else None,
        outcome={} if further else {"ranking": ranked.rankings or None, "ranking_omitted": ranked.omitted or None},
    )


def _figure_of(each: Comparison) -> object:
    return each.against, each.variant, tuple((each.cell or {}).items()), each.point, each.metric


def _cleared(plan: CampaignPlan, contrasts: Sequence[Contrast]) -> set[object]:
    """The intervals are widened against false verdicts. No build can narrow them, so they would fail flat rounds."""
    if not (tolerated := plan.tolerated_loss_percent):
        return set()
    bounded = (
        judged_at(each, each.estimate, bound_quantile(each.estimate.freedom)).replace(verdict="Inconclusive")
        for each in contrasts
        if each.estimate and each.draft.against == "History"
    )
    return {_figure_of(each) for each in bounded if not loss_not_ruled_out(each, tolerated)}


def _looks(round_: Round) -> int:
    return max((round_.max_builds or 0) - FIRST_LOOK + 1, 1)


def _chances_to_stop(plan: CampaignPlan, round_: Round) -> int:
    """Whoever stops a round may have looked at every turn from the second on, and stopped when it pleased them."""
    return max((round_.max_builds or plan.least_builds) - 1, 1)


def _undecided(
    plan: CampaignPlan, results: Sequence[ConfigurationResults], comparisons: Sequence[Comparison]
) -> dict[ComparedPair, list[Undecided]]:
    """A comparison with no interval is not among them: what it lacks, further builds would lack too."""

    def side(variant: str | None, cell: dict[str, str] | None) -> object:
        return variant, tuple((cell or {}).items())

    pairs = {side(results[pair.configuration].variant, results[pair.configuration].cell): pair for pair in plan.pairs}
    found: defaultdict[ComparedPair, list[Undecided]] = defaultdict(list)
    for each in (each for each in comparisons if each.against == "Reference"):
        gated = plan.tolerated_loss_percent and loss_not_ruled_out(each, plan.tolerated_loss_percent)
        if still := without_verdict(each, plan.spec.margin_percent) or gated:
            found[pairs[side(each.variant, each.cell)]].append(still)
    return found


def _labels(plan: CampaignPlan) -> SideLabels:
    return SideLabels(plan.spec.to_json())


def _shrinking(plan: CampaignPlan, still: Undecided) -> Shrinking:
    percent, wanted = (round(100 * math.expm1(reach), 1) for reach in (still.reach, still.wanted))
    return Shrinking(of=subject_of_comparison(still.comparison, _labels(plan)), percent=percent, wanted_percent=wanted)


def judged(round_: Round, plan: CampaignPlan, found: Assessment, now: datetime) -> Round:
    counts = Counter(comparison.verdict for comparison in found.comparisons)
    verdicts = {verdict: counts[verdict] for verdict in get_args(Verdict) if counts[verdict]}
    tally = listing(f"{count} {verdict}" for verdict, count in verdicts.items())
    failures = _failures(plan, round_, found)
    built = counted(round_.builds, "build")
    if found.cut_short:
        built = f"{counted(found.cut_short[1], 'build')} {agreeing(found.cut_short[1], 'is', 'are')} compared"
    regressions = regressions_told(found.history, plan.spec.accept_regressions or ())
    parts = [*failures.values(), found.summary or (f"{built}; comparisons: {tally}" if verdicts else built)]
    if regressions and regressions not in failures.get("GateFailed", ""):
        parts.append(regressions[0].upper() + regressions[1:])
    told = dict.fromkeys([parts[0], *(re.sub("^it ", "It ", part) for part in parts[1:])])
    between = [each for each in found.comparisons if each.against == "Reference"]
    if between and not (failures or found.summary or regressions):
        told[f"Above all, {comparison_told(most_telling(between)[0], _labels(plan))}"] = None
    return round_.replace(
        finished_at=round_.finished_at or now.replace(microsecond=0),
        reason=next(iter(failures), "Succeeded"),
        message=shortened(_labels(plan).shortened(". ".join(told)), MAX_MESSAGE),
        failed_builds=len(found.troubles),
        missed_expectations=found.missed_expectations,
        verdict=next(iter(verdicts), "Inconclusive" if plan.pairs else None),
        verdicts=verdicts or None,
        judged_by=plan.rules,
    )


def _closed_gate(plan: CampaignPlan, found: Assessment) -> str | None:
    """An open regression closes it even in a round that lacks its figure."""
    gate, accepted = plan.spec.fail_on or [], plan.spec.accept_regressions or ()
    regressions = regressions_told(found.history, accepted) if "Worse" in gate else None
    caught = [each for each in found.comparisons if each.verdict in gate]
    if not (others := [each for each in caught if not (regressions and (each.against, each.verdict) == _REGRESSED)]):
        return regressions
    told = f"{comparison_told(others[0], _labels(plan))}. spec.failOn catches {counted(len(caught), 'comparison')}"
    return f"{told}, and {regressions}" if regressions else told


def _failures(plan: CampaignPlan, round_: Round, found: Assessment) -> dict[str, str]:
    """Reason → message, the most telling first."""
    gate, failures = plan.spec.fail_on or [], {}
    if found.cut_short:
        of = f" of {round_.builds}" if found.cut_short[0] < round_.builds else ""
        failures["Stopped"] = (
            f"it was stopped after {f'{found.cut_short[0]}{of} builds' if of else counted(found.cut_short[0], 'build')}"
        )
    if closed := _closed_gate(plan, found):
        failures["GateFailed"] = closed
    failures |= found.failures
    if found.troubles:
        names = listing((f"{name} ({reason})" for name, reason in sorted(found.troubles.items())), 3)
        failures["BuildsFailed"] = f"it left out {counted(len(found.troubles), 'build')}, in whole or in part: {names}"
    if found.missed_expectations:
        failures["ExpectationsNotMet"] = f"{counted(found.missed_expectations, 'build')} missed the template's expect"
    if found.cut_short:
        return failures
    # A young history is no fault, but a figure that this round should have had is.
    unjudged = (c for c in found.comparisons if c.low is None)
    blind = [c for c in unjudged if c.against == "Reference" or not c.samples or c.reference_samples > 1]
    if gate and blind:
        first = comparison_told(blind[0], _labels(plan))
        failures["ComparisonsIncomplete"] = f"spec.failOn cannot judge {counted(len(blind), 'comparison')}: {first}"
    if doubt := _doubt(plan, round_, found):
        failures["Undecided"] = doubt
    return failures


def _doubt(plan: CampaignPlan, round_: Round, found: Assessment) -> str | None:
    """Why a gate against losses cannot be passed, though no loss is proven."""
    if not (tolerated := plan.tolerated_loss_percent):
        return None

    def is_excused(each: Comparison) -> bool:
        """A young history cannot rule anything out, so only a loss that shows counts against it."""
        is_young = each.against == "History" and each.reference_samples < _GROWN_HISTORY
        return _figure_of(each) in found.cleared or (is_young and loss_percent(each, each.ratio or 1) <= tolerated)

    comparisons = found.comparisons
    doubts = [still for each in comparisons if (still := loss_not_ruled_out(each, tolerated)) and not is_excused(each)]
    if not doubts:
        return None
    worst = doubts[0].comparison
    loss, risk = (
        loss_percent(worst, worst.ratio or 1),
        Risk(sum(c.low is not None for c in comparisons), _looks(round_)),
    )
    against_history = worst.against == "History"
    samples = worst.reference_samples if against_history else min(worst.samples, worst.reference_samples)
    needed = risk.samples_needed(samples, doubts[0].reach, doubts[0].wanted)
    words = ("slower", "faster") if is_rate(worst.metric) else ("worse", "better")
    limit = f"a loss above {tolerated:g}%"
    state = f"but {limit} is not {'proven' if loss > tolerated else 'ruled out'}"
    remedy = "over 200 would be needed" if needed > MAX_BUILDS else f"about {needed} are needed"
    basis = "earlier rounds" if against_history else f"builds a side; {remedy}"
    others = f". The same doubt remains in {counted(len(doubts) - 1, 'more comparison')}" * (len(doubts) > 1)
    return (
        f"{subject_of_comparison(worst, _labels(plan))} is {abs(loss):.0f}% {words[loss < 0]}, {state} with {samples}"
        f" {basis}{others}"
    )
