"""A campaign's conditions and Events."""

from collections.abc import Iterator

from cephbench.api.refusal import Refusal
from cephbench.api.status.campaign import CampaignPhase, CampaignStatus, Round
from cephbench.controller.decide.campaign.snapshot import CampaignSnapshot, last_finished
from cephbench.controller.decide.conditions import Statements, stamp
from cephbench.controller.decide.events import Event
from cephbench.controller.decide.restores import IDENTITY_ANNOTATION
from cephbench.plan.campaign.configurations import CampaignPlan


def waiting(status: CampaignStatus, waiting_for: str | None) -> CampaignStatus:
    return status.replace(progress=status.progress and status.progress.replace(waiting_for=waiting_for))


def refused(seen: CampaignSnapshot, refusal: Refusal) -> CampaignStatus:
    status = _without_comparisons(seen.status).replace(progress=None, next_round_at=None)
    return _stamped(seen, status, "Failed", _ended(refusal.reason, str(refusal)))


def restored(seen: CampaignSnapshot) -> CampaignStatus:
    """Any rounds that were put back stay. So does their verdict, unless the spec asks for work that is not done."""
    message = (
        f"it comes from a backup, so nothing is built: to start it anew, remove the annotation {IDENTITY_ANNOTATION}"
    )
    held: Statements = {"Restored": (True, "Restored", message)}
    status, campaign_plan = seen.status.replace(next_round_at=None), seen.campaign_plan
    if isinstance(campaign_plan, CampaignPlan) and not campaign_plan.schedule:
        last = last_finished(seen.rounds, campaign_plan)
        if last and last.judged_by == campaign_plan.rules:
            phase: CampaignPhase = "Succeeded" if last.reason == "Succeeded" else "Failed"
            return _stamped(seen, status, phase, _verdict(last) | held)
    return _stamped(seen, status, "Failed", _ended("Restored", message) | held)


def _verdict(last: Round) -> Statements:
    return _ended(str(last.reason), f"round {last.number}: {last.message}") | _soundness(last)


def concluded(seen: CampaignSnapshot, campaign_plan: CampaignPlan, status: CampaignStatus) -> CampaignStatus:
    """A scheduled round leaves the conditions alone until it ends, or a GitOps tool would see them flap nightly."""
    if last := last_finished(status.rounds or [], campaign_plan):
        facts = _verdict(last)
        status = status if last.builds else status.replace(comparisons=None, comparisons_omitted=None, differences=None)
        return _stamped(seen, status, "Succeeded" if last.reason == "Succeeded" else "Failed", facts)
    phase: CampaignPhase = "Suspended" if campaign_plan.spec.suspend else "Running"
    message = f"waiting for {status.progress and status.progress.waiting_for}"
    facts = {"Ready": (False, phase, message), "Finished": (False, phase, "no round of this spec has ended")}
    if phase == "Running":
        facts["Reconciling"] = (True, phase, message)
    return _stamped(seen, _without_comparisons(status), phase, facts)


def _without_comparisons(status: CampaignStatus) -> CampaignStatus:
    """They would pass for the new spec's. If the edit is taken back, their round is judged again."""
    rounds = status.rounds and [round_.replace(judged_by=None) for round_ in status.rounds]
    return status.replace(comparisons=None, comparisons_omitted=None, differences=None, rounds=rounds)


def _ended(reason: str, message: str) -> Statements:
    facts = {"Ready": (reason == "Succeeded", reason, message), "Finished": (True, reason, message)}
    return facts if reason == "Succeeded" else facts | {"Stalled": (True, reason, message)}


def _soundness(last: Round) -> Statements:
    facts: Statements = {}
    if (failed := last.failed_builds) is not None:
        reason = "BuildsFailed" if failed else "NoVoidResults"
        facts["Valid"] = (not failed, reason, f"{failed} of {last.builds} builds failed or have void rows")
    if (missed := last.missed_expectations) is not None:
        reason = "ExpectationsNotMet" if missed else "AllMet"
        facts["ExpectationsMet"] = (not missed, reason, f"{missed} of {last.builds} builds missed an expectation")
    return facts


def _stamped(seen: CampaignSnapshot, status: CampaignStatus, phase: CampaignPhase, facts: Statements) -> CampaignStatus:
    generation = seen.campaign["metadata"]["generation"]
    conditions = stamp(facts, seen.status, generation, seen.now)
    uid = seen.restored_from or seen.owner.uid
    return status.replace(uid=uid, phase=phase, observed_generation=generation, conditions=conditions)


def events_between(old: CampaignStatus, new: CampaignStatus) -> Iterator[Event]:
    before = {round_.number: round_ for round_ in old.rounds or ()}
    for round_ in reversed(new.rounds or ()):
        was = before.get(round_.number)
        if not was and round_.builds:
            on = f", on provisioner {round_.provisioner}" if round_.provisioner else ""
            yield Event("RoundStarted", f"round {round_.number} has {round_.builds} builds{on}")
        if round_.reason and not (was and (was.reason, was.message) == (round_.reason, round_.message)):
            warning = round_.reason not in ("Succeeded", "Superseded")
            yield Event(round_.reason, f"round {round_.number}: {round_.message}", warning)
    if new.last_missed_at != old.last_missed_at:
        yield Event("RoundMissed", f"no round was started for {new.last_missed_at:%F %R} UTC", warning=True)
    stalled, was_stalled = new.condition("Stalled"), old.condition("Stalled")
    if stalled and not new.progress and not (was_stalled and was_stalled.message == stalled.message):
        yield Event(stalled.reason, stalled.message, warning=True)
