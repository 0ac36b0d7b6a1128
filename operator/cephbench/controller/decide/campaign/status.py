"""A campaign's conditions and Events."""

from collections.abc import Iterator

from cephbench.api.base import grouped
from cephbench.api.refusal import Refusal
from cephbench.api.status.campaign import OUTCOMES, CampaignPhase, CampaignStatus, Round
from cephbench.api.status.history import History
from cephbench.api.words.figures import counted, share
from cephbench.controller.decide.campaign.snapshot import (
    CampaignSnapshot,
    awaits_request,
    last_finished,
    outruled,
    running,
)
from cephbench.controller.decide.conditions import Statements, ended, final_phase, of_the_archiver, stamp, working
from cephbench.controller.decide.events import Event
from cephbench.controller.decide.restores import IDENTITY_ANNOTATION
from cephbench.plan.campaign.configurations import CampaignPlan
from cephbench.results import answer
from cephbench.results.history.telling import changes_told, drops_told

_NEWS = {"Open": "RegressionFound", "Gone": "RegressionGone", "Accepted": "RegressionAccepted", None: "GainFound"}


def refused(seen: CampaignSnapshot, refusal: Refusal) -> CampaignStatus:
    status = seen.status if seen.lost_builds else without_outcome(_without_comparisons(seen.status))
    status = status.replace(progress=None, next_round_at=None)
    return _stamped(seen, status, "Failed", ended(refusal.reason, str(refusal)))


def restored(seen: CampaignSnapshot) -> CampaignStatus:
    """Any rounds that were put back stay. So does their verdict, unless the spec asks for work that is not done."""
    remedy = f"to start it anew, remove the annotation {IDENTITY_ANNOTATION}"
    message = f"it comes from a backup, so nothing is built: {remedy}"
    held: Statements = {"Restored": (True, "Restored", message)}
    status, plan = seen.status.replace(next_round_at=None), seen.campaign_plan
    if isinstance(plan, CampaignPlan) and not plan.schedule:
        last = last_finished(seen.rounds, plan)
        if last and last.judged_by == plan.rules and not awaits_request(seen.rounds, plan):
            return _with_verdict(seen, status, last, held)
    return _stamped(seen, status, "Failed", ended("Restored", message) | held)


def concluded(seen: CampaignSnapshot, plan: CampaignPlan, status: CampaignStatus) -> CampaignStatus:
    """A scheduled round leaves the conditions alone until it ends, or a GitOps tool would see them flap nightly."""
    last = last_finished(status.rounds or [], plan)
    if last and not awaits_request(status.rounds or [], plan):
        status = (
            status
            if last.builds
            else without_outcome(status).replace(comparisons=None, comparisons_omitted=None, differences=None)
        )
        is_stuck = seen.lost_builds and outruled(status.rounds or [], plan)
        return _with_verdict(seen, status, _not_judged_again(last, seen.lost_builds) if is_stuck else last, {})
    phase: CampaignPhase = "Suspended" if plan.spec.suspend else "Running"
    message = f"waiting for {(status.progress and status.progress.waiting_for) or 'the next round'}"
    if last:
        return _stamped(seen, status, phase, working(phase, phase, message, "the requested round has not ended"))
    facts = working(phase, phase, message, "no round of this spec has ended")
    status = status.replace(progress=status.progress and status.progress.replace(most=plan.budget))
    status = status if running(status.rounds or [], plan) else without_outcome(status)
    return _stamped(seen, _without_comparisons(status), phase, facts)


def _not_judged_again(last: Round, lost: int) -> Round:
    """For the conditions alone. A round that passed the old rules must not seem to have passed the new ones."""
    message = (
        f"it cannot be judged by the edited spec, since the results of {counted(lost, 'build')} are gone. Take the edit"
        f" back, or start a round with `cephbench start`. As it was judged before: {last.message}"
    )
    return last.replace(reason="BuildsDeleted" if last.reason == "Succeeded" else last.reason, message=message)


def without_outcome(status: CampaignStatus) -> CampaignStatus:
    return status.replace(**dict.fromkeys(OUTCOMES))


def _without_comparisons(status: CampaignStatus) -> CampaignStatus:
    """The comparisons would pass for the new spec's. If the edit is taken back, their round is judged again."""
    rounds = status.rounds and [round_.replace(judged_by=None) for round_ in status.rounds]
    return status.replace(comparisons=None, comparisons_omitted=None, differences=None, rounds=rounds)


def _with_verdict(seen: CampaignSnapshot, status: CampaignStatus, last: Round, more: Statements) -> CampaignStatus:
    facts = ended(str(last.reason), f"round {last.number}: {last.message}")
    if (failed := last.failed_builds) is not None:
        reason = "BuildsFailed" if failed else "NoVoidResults"
        facts["Valid"] = (not failed, reason, f"{share(failed, last.made, 'build')} failed or had void rows")
    if (missed := last.missed_expectations) is not None:
        reason = "ExpectationsNotMet" if missed else "AllMet"
        who = f"{counted(missed, 'fresh build')} of the winner" if status.search else share(missed, last.made, "build")
        facts["ExpectationsMet"] = (not missed, reason, f"{who} missed an expectation")
        if not missed and last.reason in ("Stopped", "Interrupted"):
            facts["ExpectationsMet"] = (False, last.reason, "the round ended before all its builds were judged")
    return _stamped(seen, status, final_phase(last.reason), facts | more)


def _stamped(seen: CampaignSnapshot, status: CampaignStatus, phase: CampaignPhase, facts: Statements) -> CampaignStatus:
    generation = seen.campaign["metadata"]["generation"]
    conditions = [*stamp(facts, seen.status, generation, seen.now), *of_the_archiver(seen.status)]
    uid = seen.restored_from or seen.owner.uid
    status = status.replace(uid=uid, phase=phase, observed_generation=generation, conditions=conditions)
    return status.replace(answer=answer.of_campaign(status, seen.campaign["spec"]))


def _events_of_history(old: History | None, new: History | None) -> Iterator[Event]:
    """One for each kind of news, however many series it concerns."""
    if old is new:
        return
    known = {(told.change.name, told.change.state) for told in changes_told(old)}
    news = (told for told in changes_told(new) if (told.change.name, told.change.state) not in known)
    for state, (first, *others) in grouped(news, lambda told: told.change.state).items():
        more = f", and {len(others)} more" if others else ""
        yield Event(_NEWS[state], f"{first.sentence}{more}. {first.cause}", warning=state == "Open")
    if (dropped := drops_told(new)) and dropped != drops_told(old):
        yield Event("HistoryCut", dropped, warning=bool(new and new.omitted_series))


def events_between(old: CampaignStatus, new: CampaignStatus) -> Iterator[Event]:
    before = {round_.number: round_ for round_ in old.rounds or ()}
    for round_ in reversed(new.rounds or ()):
        was = before.get(round_.number)
        if not was and round_.builds:
            on = f", on provisioner {round_.provisioner}" if round_.provisioner else ""
            yield Event("RoundStarted", f"round {round_.number} has {counted(round_.builds, 'build')}{on}")
        if round_.reason and not (was and (was.reason, was.message) == (round_.reason, round_.message)):
            warning = round_.reason not in ("Succeeded", "Stopped", "Superseded")
            yield Event(round_.reason, f"round {round_.number}: {round_.message}", warning)
    yield from _events_of_history(old.history, new.history)
    if new.last_missed_at != old.last_missed_at:
        yield Event("RoundMissed", f"no round was started for {new.last_missed_at:%F %R} UTC", warning=True)
    stalled, was_stalled = new.condition("Stalled"), old.condition("Stalled")
    if stalled and not new.progress and not (was_stalled and was_stalled.message == stalled.message):
        yield Event(stalled.reason, stalled.message, warning=True)
