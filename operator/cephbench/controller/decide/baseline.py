"""Runs a baseline to its end. No daemon starts until the last probe has let go of its media."""

from cephbench.api.reference import Ref
from cephbench.controller.decide import judgement, pods
from cephbench.controller.decide.snapshot import Action, Delete, Inside, Move, Snapshot, create, fail
from cephbench.controller.decide.state import RunState
from cephbench.provisioners import calling, probes
from cephbench.provisioners.tuners import with_tuned_networks

_ROLES = (calling.CONDUCTOR, probes.ROLE)


def advance(seen: Snapshot, state: RunState, inside: Inside) -> Move:
    log = seen.log
    if log and log.problem:
        return fail("BadRecord", log.problem)
    if log and log.outcome and log.outcome.failure:
        return _lost(inside) or fail(log.outcome.failure, log.outcome.message)
    if log and log.baseline.is_complete and (state.plan.points or log.outcome):
        return _hand_over(seen, state, inside)
    if calling.CONDUCTOR not in inside.service_addresses:
        return Move(create([calling.service(state.plan)]), waiting_for="the conductor's address")
    if probes.CONDUCTOR_JOB not in inside.jobs:
        if log and log.count:
            return fail("ConductorLost", f"Job {probes.CONDUCTOR_JOB} was deleted")
        made = probes.baseline_objects(state.plan, inside.service_addresses[calling.CONDUCTOR], seen.entropy)
        return Move(create(with_tuned_networks(state.plan, made)), waiting_for="the baseline to start")
    waiting_for = pods.hindrance(inside.pods) or (log and log.waiting_for) or "the baseline"
    return _lost(inside) or Move(waiting_for=waiting_for, again_in=1)


def _lost(inside: Inside) -> Move | None:
    for name, job in inside.jobs.items():
        own = inside.pods_of(name)
        if pods.role(job) in _ROLES and (pods.job_failed(job) or any(pods.phase(pod) == "Failed" for pod in own)):
            return fail("BaselineFailed" if pods.role(job) == probes.ROLE else "ConductorLost", pods.last_words(own))
    return None


def _hand_over(seen: Snapshot, state: RunState, inside: Inside) -> Move:
    if state.baseline_seconds is None:
        return Move(state=state.but(baseline_seconds=round(seen.seconds_since(state.stepped_at), 2)))
    if not state.plan.points:
        return Move(outcome=judgement.success(0, 0))
    jobs: list[Action] = [Delete(Ref.of(job)) for job in inside.jobs.values() if pods.role(job) in _ROLES]
    if jobs or any(pods.role(pod) in _ROLES for pod in inside.pods):
        return Move(jobs, waiting_for="the baseline's pods to stop")
    return Move(state=state.at("Daemons", seen.now))
