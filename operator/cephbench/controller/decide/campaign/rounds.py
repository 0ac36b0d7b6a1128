"""Starts, advances, ends and prunes a campaign's rounds. A round is stored before its first benchmark is made."""

from dataclasses import dataclass, field
from typing import Literal

from cephbench.api import API_VERSION, GROUP
from cephbench.api.base import Json
from cephbench.api.reference import Ref, is_deleting
from cephbench.api.refusal import Refusal
from cephbench.api.spec.benchmark import KIND
from cephbench.api.status import campaign
from cephbench.api.status.benchmark import FINAL_PHASES
from cephbench.api.status.campaign import OUTCOMES, CampaignProgress, CampaignStatus, Round
from cephbench.api.status.verdicts import MAX_COMPARISONS, MAX_DIFFERENCES
from cephbench.controller.decide.campaign.feasibility import pinned, planned_round, template_lacks, with_candidate
from cephbench.controller.decide.campaign.history import with_caught_up, with_history
from cephbench.controller.decide.campaign.snapshot import (
    BuildState,
    CampaignSnapshot,
    has_new_trigger,
    last_finished,
    own_rounds,
    running,
)
from cephbench.controller.decide.campaign.status import concluded, refused, restored, without_outcome
from cephbench.controller.decide.conditions import waiting
from cephbench.controller.decide.fitting import NODES_ANNOTATION, Promise
from cephbench.controller.decide.snapshot import Create, Delete
from cephbench.plan.campaign.configurations import CampaignPlan
from cephbench.plan.checks.bare_keys import check_bare_keys
from cephbench.plan.facts import Facts
from cephbench.plan.run import Owner
from cephbench.results import builds
from cephbench.results.judge_round import MAX_MESSAGE, Assessment, judged
from cephbench.scheduling.builds import configurations_of

# A benchmark that ends wakes its campaign. This covers what that misses, and a wall clock that has jumped.
_POLL_SECONDS = 300.0
# Nodes and policy change with no edit of the campaign.
_RECHECK_SECONDS = 60.0
_RESUMING = "spec.suspend to be set to false"
_RECIPE_ANNOTATION = f"{GROUP}/recipe"


@dataclass(frozen=True)
class StopBuild:
    ref: Ref


BuildAction = Create | Delete | StopBuild


@dataclass(frozen=True)
class CampaignDecision:
    status: CampaignStatus
    actions: list[BuildAction] = field(default_factory=list)
    again_in: float | None = None


def decide(seen: CampaignSnapshot) -> CampaignDecision:
    if seen.restored_from:
        return CampaignDecision(restored(seen))
    plan = seen.campaign_plan
    if isinstance(plan, Refusal):
        # A round that is running only pauses, so that a typo does not cost its builds.
        return CampaignDecision(refused(seen, plan))
    if seen.assessment:
        return (_extend if seen.assessment.goes_on else _end)(seen, plan, seen.assessment)
    if seen.caught_up:
        return CampaignDecision(with_caught_up(seen, plan, seen.caught_up), again_in=0)
    if seen.facts:
        return _start(seen, plan, seen.facts)

    gone = seen.expired(plan)
    actions = [action for round_ in gone for action in _deletions(seen, round_, "Unfinished", "Finished", "Harmful")]
    status = _on_schedule(seen, plan, seen.status).replace(rounds=[r for r in seen.rounds if r not in gone])
    current, again_in = running(seen.rounds, plan), None
    if current and current.number == plan.spec.stop_round and current.stopped_after is None:
        return _note_stop(seen, plan, current)
    if current:
        made, progress = _next_build(seen, plan, current)
        actions += made
    else:
        progress = CampaignProgress(done=seen.rounds[0].made, total=seen.rounds[0].builds)
    if status.next_round_at:
        again_in = min(_POLL_SECONDS, (status.next_round_at - seen.now).total_seconds())
    elif current and not plan.spec.suspend:
        again_in = _POLL_SECONDS
    return CampaignDecision(concluded(seen, plan, status.replace(progress=progress)), actions, again_in)


def hindered(seen: CampaignSnapshot, decision: CampaignDecision, error: str) -> CampaignStatus:
    """The status of a pass whose actions failed. It says why, and forgets no round whose benchmarks may remain."""
    plan, status = seen.campaign_plan, decision.status.replace(rounds=seen.status.rounds)
    status = waiting(status, f"Kubernetes to accept a request ({error[:600]})")
    return concluded(seen, plan, status) if isinstance(plan, CampaignPlan) else decision.status


def _deletions(seen: CampaignSnapshot, round_: Round, *which: BuildState) -> list[BuildAction]:
    names = [name for name in seen.names(round_) if seen.children.get(name) in which]
    return [Delete(Ref(API_VERSION, KIND, seen.owner.namespace, name)) for name in names]


def _stops(seen: CampaignSnapshot, round_: Round) -> list[BuildAction]:
    return [StopBuild(Ref(API_VERSION, KIND, seen.owner.namespace, name)) for name in seen.unfinished(round_)]


def _note_stop(seen: CampaignSnapshot, plan: CampaignPlan, current: Round) -> CampaignDecision:
    """The stop is stored with the round before a build hears of it, so that no later edit can take half of it back."""
    rounds = [each.replace(stopped_after=seen.made(each)) if each is current else each for each in seen.rounds]
    return CampaignDecision(concluded(seen, plan, seen.status.replace(rounds=rounds)), again_in=0)


def _on_schedule(seen: CampaignSnapshot, plan: CampaignPlan, status: CampaignStatus) -> CampaignStatus:
    if not plan.schedule or plan.spec.suspend:
        return status.replace(next_round_at=None)
    was = seen.status.next_round_at
    missed = was and was <= seen.now and plan.schedule.includes(was) and was != seen.due_at(plan)
    last_missed_at = was if missed else status.last_missed_at
    return status.replace(next_round_at=plan.schedule.after(seen.now), last_missed_at=last_missed_at)


def _next_build(
    seen: CampaignSnapshot, plan: CampaignPlan, current: Round
) -> tuple[list[BuildAction], CampaignProgress]:
    """The builds run one at a time. A benchmark that was deleted is missing again, and so is made again."""
    names, interval = seen.names(current), seen.status.progress and seen.status.progress.interval
    progress = CampaignProgress(done=seen.done(current), total=current.builds, interval=interval)
    busy = next(iter(seen.unfinished(current)), None)
    if current.stopped_after is not None:
        return _stops(seen, current), progress.replace(waiting_for=f"benchmark {busy} to stop", benchmark=busy)
    if not busy and plan.spec.suspend:
        return [], progress.replace(waiting_for=_RESUMING)
    name = busy or next(name for name in names if name not in seen.children)
    *_, index = configurations_of(plan, current, map(seen.stated.get, names[: names.index(name) + 1]))
    made = [] if busy else [manifest(seen.owner, current, name, plan, index)]
    waiting_for = f"benchmark {name} ({plan.configuration_in(current, index).label})"
    return list(map(Create, made)), progress.replace(waiting_for=waiting_for, benchmark=name)


def _cause(seen: CampaignSnapshot, plan: CampaignPlan) -> Literal["Spec", "Schedule", "Request"]:
    if not own_rounds(seen.rounds, plan):
        return "Spec"
    return "Request" if has_new_trigger(seen.rounds, plan) else "Schedule"


def _start(seen: CampaignSnapshot, plan: CampaignPlan, facts: Facts) -> CampaignDecision:
    now, total = seen.now.replace(microsecond=0), len(plan.openers) * plan.least_builds
    new = Round(
        number=seen.next_number,
        trigger=_cause(seen, plan),
        trigger_value=plan.spec.trigger,
        recipe=plan.recipe,
        meaning=plan.meaning,
        seed=plan.spec.seed,
        builds=total,
        max_builds=None if plan.fixed_builds else plan.most_builds(points=0),
        steered=None if plan.links_rounds else True,
        started_at=now,
    )
    try:
        check_bare_keys(seen.campaign)
        last = next((round_ for round_ in own_rounds(seen.rounds, plan) if round_.nodes), None)
        new = planned_round(seen.owner, plan, facts, seen.settings, new, last)
    except Refusal as refusal:
        if new.trigger == "Spec":
            return CampaignDecision(refused(seen, refusal), again_in=_RECHECK_SECONDS)
        new = new.replace(builds=0, finished_at=now, reason=refusal.reason, message=str(refusal)[:MAX_MESSAGE])

    status = _on_schedule(seen, plan, seen.status).replace(progress=CampaignProgress(done=0, total=new.builds))
    if plan.spec.suspend:
        return CampaignDecision(concluded(seen, plan, waiting(status, _RESUMING)))
    actions, rounds = [], [new]
    for round_ in (each.outdated() if new.nodes else each for each in seen.rounds):
        if round_.finished_at:
            rounds.append(round_)
        else:
            is_stopped = round_.stopped_after is not None or round_.number == plan.spec.stop_round
            actions += _stops(seen, round_) if is_stopped else _deletions(seen, round_, "Unfinished")
            message = f"the spec was edited after {seen.done(round_)} of {round_.builds} builds"
            rounds.append(round_.replace(finished_at=now, reason="Superseded", message=message))
    status = waiting(status.replace(rounds=rounds), "the first build")
    status = status if last_finished(rounds, plan) else without_outcome(status)
    return CampaignDecision(concluded(seen, plan, status), actions, 0)


def _extend(seen: CampaignSnapshot, plan: CampaignPlan, found: Assessment) -> CampaignDecision:
    """The further builds are stored with the round before any of them is made. A round that had ended opens again."""
    current, *older = seen.rounds
    if seen.facts and (lacks := template_lacks(seen.owner, plan, seen.facts, seen.settings, current)):
        return _await_template(seen, plan, found, lacks)
    for values in found.proposed:
        assert seen.facts
        current = with_candidate(seen.owner, plan, seen.facts, seen.settings, current, values)
    unfit = {index for index, each in enumerate(current.candidates or (), len(plan.configurations)) if each.refused}
    longer = current.reopened().extended([index for index in found.further if index not in unfit])
    if pair := found.confirms:
        longer = longer.confirming(pair.configuration, pair.reference, range(current.builds, longer.builds))
    progress = CampaignProgress(
        done=current.builds, total=longer.builds, interval=found.widest, waiting_for="the next build"
    )
    status = seen.status.replace(rounds=[longer, *older], progress=progress, **found.outcome)
    return CampaignDecision(concluded(seen, plan, status), again_in=0)


def _await_template(seen: CampaignSnapshot, plan: CampaignPlan, found: Assessment, lacks: str) -> CampaignDecision:
    """Every candidate would be refused now, and a refusal is for good."""
    current, *older = seen.rounds
    if current.number == plan.spec.stop_round and not current.finished_at:
        return _note_stop(seen, plan, current)
    waiting_for = f"the template to fit again ({lacks[:600]})"
    progress = CampaignProgress(done=current.builds, total=current.builds, waiting_for=waiting_for)
    status = seen.status.replace(rounds=[current.reopened(), *older], progress=progress, **found.outcome)
    return CampaignDecision(concluded(seen, plan, status), again_in=_RECHECK_SECONDS)


def _end(seen: CampaignSnapshot, plan: CampaignPlan, found: Assessment) -> CampaignDecision:
    rounds = [judged(r, plan, found, seen.now) if r.number == found.number else r for r in seen.rounds]
    status = seen.status.replace(
        rounds=rounds,
        comparisons=found.comparisons[:MAX_COMPARISONS] or None,
        differences=found.differences[:MAX_DIFFERENCES] or None,
        comparisons_omitted=len(found.comparisons[MAX_COMPARISONS:]) or None,
        **dict.fromkeys(OUTCOMES) | dict(found.outcome),
    )
    if rounds[0].finished_at:
        status = status.replace(progress=CampaignProgress(done=rounds[0].made, total=rounds[0].builds))
    return CampaignDecision(with_history(seen, concluded(seen, plan, status), found.history), again_in=0)


def _recipe(round_: Round) -> str:
    return f"{round_.recipe}/{round_.seed}"


def manifest(owner: Owner, round_: Round, name: str, plan: CampaignPlan, index: int) -> Json:
    """The benchmark that builds configuration number `index` for a round."""
    configuration = plan.configuration_in(round_, index)
    annotations = {builds.CONFIGURATION_ANNOTATION: configuration.label, builds.INDEX_ANNOTATION: str(index)}
    annotations[_RECIPE_ANNOTATION] = _recipe(round_)
    if round_.node_counts:
        annotations[NODES_ANNOTATION] = Promise(**dict(round_.node_counts[index]), among=round_.nodes).model_dump_json()
    variant = {builds.VARIANT_LABEL: configuration.variant} if configuration.variant else {}
    parent = {"apiVersion": API_VERSION, "kind": campaign.KIND, "name": owner.name, "uid": owner.uid}
    return {
        "apiVersion": API_VERSION,
        "kind": KIND,
        "metadata": {
            "name": name,
            "namespace": owner.namespace,
            "labels": {builds.CAMPAIGN_LABEL: owner.uid, builds.ROUND_LABEL: str(round_.number), **variant},
            "annotations": annotations,
            "ownerReferences": [parent | {"controller": True}],
        },
        "spec": pinned(configuration, round_.provisioner),
    }


def build_state(owner: Owner, round_: Round, child: Json) -> BuildState:
    # A campaign whose status was replaced counts its rounds anew, and may meet builds of an earlier spec.
    recipe = child["metadata"].get("annotations", {}).get(_RECIPE_ANNOTATION)
    if builds.campaign_of(child["metadata"]) != owner or recipe not in (None, _recipe(round_)):
        return "Foreign"
    if is_deleting(child):
        return "Deleting"
    if child.get("status", {}).get("phase") not in FINAL_PHASES:
        return "Unfinished"
    return "Harmful" if builds.did_harm(child) else "Finished"
