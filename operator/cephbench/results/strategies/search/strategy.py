"""A search builds the template, explores, and then builds its winner and the template afresh."""

import itertools
from collections import Counter
from collections.abc import Sequence

from cephbench.analysis.compare.across_builds import Build
from cephbench.analysis.search.trail import is_exhausted
from cephbench.api.refusal import listing
from cephbench.api.spec.campaign import MAX_BUILDS
from cephbench.api.status.campaign import Round
from cephbench.api.status.search import SearchOutcome, SearchStatus
from cephbench.api.words.figures import counted
from cephbench.plan.campaign.configurations import FIRST_LOOK, ComparedPair
from cephbench.plan.campaign.search.parameters import texts_of
from cephbench.plan.campaign.search.plan import SearchPlan, confirming_turns
from cephbench.plan.options.risks import risks_of
from cephbench.results.judge_round import Assessment
from cephbench.results.strategies.course import Course, NextStep
from cephbench.results.strategies.search.confirmation import ConfirmedWinner, confirmed
from cephbench.results.strategies.search.exploration import Exploration
from cephbench.scheduling.builds import in_turn

_TEMPLATE = 0
_TEMPLATE_TRIES = 2
_FAILING = ("LimitsMissed", "Unconfirmed", "NoWinner")


def assess(plan: SearchPlan, round_: Round, builds: Sequence[Build], _past: object = None) -> Assessment:
    course = Course.of(plan, round_, builds)
    seen = Exploration(plan, course)
    step = _next_step(seen)
    goes_on = step is not None and course.allows(step)
    last = None if goes_on else _last_confirmation(seen)
    winner = last.configuration if last else seen.best if not goes_on or (step and step.confirms) else None
    outcome, message = (last.outcome, last.message) if last else _state(seen, step if goes_on else None)
    if outcome != "Gain" and not (goes_on or course.is_cut):
        message += _way_on(seen)
    own = None if winner is None else plan.configuration_in(round_, winner)
    status = SearchStatus(
        metric=plan.metric,
        outcome=outcome,
        message=f"{message}.",
        winner=texts_of(own.values) if own else None,
        gain=last.gain if last else None,
        warnings=(own and risks_of(own.written, plan.spec.template.spec)) or None,
        parameters=seen.parameters(),
        trade_offs=seen.trade_offs() or None,
        builds=seen.builds(),
    )
    return course.assessment(
        step,
        confirmed=[last.sides] if last else [],
        comparisons=last.comparisons if last else [],
        summary=message,
        outcome={"search": status},
        failures={"NoWinner": message} if outcome in _FAILING else None,
        # A template that misses its expect is often why there is a search.
        references_may_miss=True,
    )


def _template_failures(seen: Exploration) -> list[str]:
    """Empty once it has been measured."""
    pairs = zip(seen.course.made, seen.readings, strict=True)
    failures = [reading.failure for made, reading in pairs if made.configuration == _TEMPLATE]
    return list(filter(None, failures)) if all(failures) else []


def _next_step(seen: Exploration) -> NextStep | None:
    plan, course = seen.plan, seen.course
    if failures := _template_failures(seen):
        # Without the template there could be no gain, however long the search went on.
        return NextStep([_TEMPLATE]) if len(failures) < _TEMPLATE_TRIES else None
    turns = confirming_turns(plan.budget)
    if course.left > 2 * turns and (step := _exploring(seen, course.left - 2 * turns)):
        return step
    turns = min(turns, course.left // 2)
    if (course.made and course.made[-1].confirms) or turns < FIRST_LOOK or seen.best is None:
        return None
    sides, round_ = (seen.best, _TEMPLATE), course.round
    order = [side for turn in range(turns) for side in in_turn(sides, round_.seed, round_.builds + turn)]
    return NextStep(order, confirms=ComparedPair(*sides))


def _exploring(seen: Exploration, left: int) -> NextStep | None:
    # It needs numpy.
    from cephbench.scheduling.search import next_choice

    if len(seen.choices) > seen.plan.most_candidates:
        return None
    total = len(seen.course.made) + left
    choice = next_choice(seen.plan.space, seen.trail, seen.beliefs, left=left, total=total, seed=seen.course.round.seed)
    if choice is None:
        return None
    if choice in seen.choices:
        return NextStep([seen.choices.index(choice)])
    return NextStep([len(seen.choices)], [seen.plan.values_of(choice)])


def _last_confirmation(seen: Exploration) -> ConfirmedWinner | None:
    """A search that is taken further explores first, so each unbroken run of confirming builds is one of its own."""
    course = seen.course
    runs = [list(run) for pair, run in itertools.groupby(course.made, lambda each: each.confirms) if pair]
    if not runs:
        return None
    # Whoever stopped it may have looked at every turn.
    unmade = course.round.builds - len(course.made) if course.made[-1].confirms else 0
    looks = (len(runs[-1]) + unmade) // 2 - 1 if unmade else 1
    return confirmed(seen.plan, course, runs[-1], len(runs), looks)


def _state(seen: Exploration, step: NextStep | None) -> tuple[SearchOutcome, str]:
    """Where a search stands that has no confirmation to show."""
    made = counted(len(seen.course.made), "build")
    if step and step.confirms:
        return "Confirming", f"After {made}, the winner and the template are built {len(step.builds) // 2} times each"
    if step:
        return "Searching", f"The search has made {made} of up to {seen.plan.budget}"
    if failures := _template_failures(seen):
        return "NoWinner", f"The template gave no figure ({listing(dict.fromkeys(failures))}), so nothing can beat it"
    if seen.best is not None:
        return "Unconfirmed", f"The search ended after {made}, before it could confirm its best configuration"
    own = [each for each in seen.builds() if each.choice]
    causes = Counter(f"missed {each.why}" if each.state == "LimitsMissed" else each.why or each.state for each in own)
    causes.update("refused" for _ in seen.course.refused)
    told = listing((f"{count} {cause}" for cause, count in causes.most_common()), 4)
    return "NoWinner", f"No configuration ran steadily and kept the limits{f' ({told})' if causes else ''}"


def _way_on(seen: Exploration) -> str:
    budgets = range(seen.plan.budget + 1, MAX_BUILDS + 1)
    enough = next((each for each in budgets if each - len(seen.course.made) > 2 * confirming_turns(each)), None)
    if not enough or _template_failures(seen) or is_exhausted(seen.plan.space, seen.trail):
        return ""
    return f". To search on, raise search.maxBuilds to {enough} or more"
