"""Removes a run in stored steps: stop every writer, release the media, and only then drop the namespace."""

from dataclasses import replace
from datetime import datetime, timedelta

from cephbench.api import GROUP
from cephbench.api.benchmark import KeepCluster
from cephbench.api.reference import Ref
from cephbench.api.refusal import listing
from cephbench.controller.decide import judgement, node_jobs, pods, provisioning
from cephbench.controller.decide.snapshot import (
    Action,
    Delete,
    Inside,
    Move,
    SaveLedger,
    SetFinalizers,
    Snapshot,
    create,
    is_deleting,
)
from cephbench.controller.decide.state import Outcome, RunState
from cephbench.provisioners import clients, media, rook
from cephbench.provisioners.namespace import namespace_objects
from cephbench.provisioners.objects import ROLE_LABEL

ABANDON_ANNOTATION = f"{GROUP}/abandon-leftovers"
# Rook does nothing for our cluster on deletion but lift its finalizers, so past this they are lifted for it.
_ROOK_GRACE_SECONDS = 20
_RETRY_SECONDS = 15
_OVERDUE_RETRY_SECONDS = 60


def kept_until(seen: Snapshot, state: RunState) -> datetime | None:
    """By the live spec, which may be edited while the cluster is kept."""
    if seen.deleted or not (seen.benchmark and state.outcome and state.ended_at and state.has_reached("Clients")):
        return None
    keep = KeepCluster.model_validate(seen.benchmark["spec"].get("keepCluster", {}))
    wanted = keep.when == "Always" or (
        keep.when == "OnFailure" and not judgement.outcome(seen, state.outcome).succeeded
    )
    intact = seen.namespace and not is_deleting(seen.namespace)
    return state.ended_at + timedelta(seconds=keep.for_) if wanted and intact else None


def begin(seen: Snapshot, state: RunState, outcome: Outcome) -> RunState:
    ended_at = seen.log.outcome.at if seen.log and seen.log.outcome else seen.now
    ended = state.at("Stop", seen.now, outcome=outcome, ended_at=ended_at)
    if kept_until(seen, ended):
        return ended.at("Keep", seen.now, finished_at=seen.now)
    return ended.at("Stop" if state.has_reached("Inspect") else "Remove", seen.now, teardown_at=seen.now)


def is_overdue(seen: Snapshot, state: RunState) -> bool:
    limit = state.plan.spec.timeouts.teardown
    return state.step != "Done" and state.teardown_at is not None and seen.seconds_since(state.teardown_at) > limit


def advance(seen: Snapshot, state: RunState) -> Move:
    if state.step == "Keep":
        return _keep(seen, state)
    if state.step != "Remove" and _abandoned(seen, state):
        return Move(state=state.at("Remove", seen.now))
    move = {"Stop": _stop, "Release": _release, "Remove": _remove}[state.step](seen, state)
    if not is_overdue(seen, state) or move.state:
        return move
    if not state.finished_at:
        return replace(move, state=state.but(finished_at=seen.now))
    return replace(move, actions=[*_let_others_run(seen, state), *move.actions], again_in=5)


def _abandoned(seen: Snapshot, state: RunState) -> bool:
    annotations = seen.benchmark["metadata"].get("annotations", {}) if seen.benchmark else {}
    return annotations.get(ABANDON_ANNOTATION) == "true" and is_overdue(seen, state)


def _let_others_run(seen: Snapshot, state: RunState) -> list[Action]:
    """Once nothing of the run is running, only its unwiped devices stay claimed."""
    claim = seen.ledger.of(seen.owner)
    if not claim or not claim.holds or state.step == "Stop":
        return []
    reports = seen.inside.reports.values() if seen.inside else ()
    wiped = {name for report in reports for name in report.wiped}
    unwiped = [str(m.identity) for m in state.plan.layout.media if m.borrowed and m.name not in wiped]
    devices = unwiped if state.step == "Release" else []
    return [SaveLedger(seen.ledger.with_claim(claim.but(holds=[], devices=devices)))]


def _keep(seen: Snapshot, state: RunState) -> Move:
    until = kept_until(seen, state)
    if not until or until <= seen.now:
        return Move(state=state.at("Stop", seen.now, teardown_at=seen.now))
    conductor = seen.inside.jobs.get(clients.CONDUCTOR) if seen.inside else None
    # After a timeout it would go on measuring. The agents stop their load when they lose it.
    still_at_work = conductor and seen.log and not seen.log.outcome and conductor.get("status", {}).get("active")
    actions: list[Action] = [Delete(Ref.of(conductor))] if conductor and still_at_work else []
    return Move(actions, again_in=min(30, (until - seen.now).total_seconds()))


def _regain_namespace(seen: Snapshot, state: RunState) -> Move:
    """Someone deleted it, or our binding in it, while there was still work to do there."""
    if seen.namespace_is_foreign or (seen.namespace and is_deleting(seen.namespace)):
        return Move(_lift_finalizers(seen.inside), waiting_for=_namespace_going(seen))
    return Move(create(namespace_objects(state.plan)), waiting_for="the operator's rights in the run namespace")


def _stop(seen: Snapshot, state: RunState) -> Move:
    inside, namespace = seen.inside, seen.owner.run_namespace
    if not seen.namespace:
        return Move(state=state.at("Release", seen.now))
    if not inside:
        return _regain_namespace(seen, state)
    if inside.ceph_cluster:
        return _stop_rook(seen, state, inside)
    running = [pod for pod in inside.pods if pods.role(pod) != media.HOLDER_ROLE]
    if not (running or inside.jobs or inside.rook_deployments):
        return Move(state=state.at("Release", seen.now))
    actions: list[Action] = []
    if state.plan.provisioner == "rook":
        # With its account gone, no OSD pod that Rook was about to make can start after the wipe.
        actions += [Delete(Ref("v1", "ServiceAccount", namespace, rook.OSD_ACCOUNT))]
        actions += [Delete(Ref("apps/v1", "Deployment", namespace))]
    if inside.jobs:
        actions.append(Delete(Ref("batch/v1", "Job", namespace)))
    if not all(map(is_deleting, running)):
        actions.append(Delete(Ref("v1", "Pod", namespace), f"{ROLE_LABEL}!={media.HOLDER_ROLE}"))
    return Move(actions, waiting_for=f"pods to stop ({listing(map(pods.name, running), 4)})")


def _stop_rook(seen: Snapshot, state: RunState, inside: Inside) -> Move:
    actions: list[Action] = []
    if inside.ceph_cluster and not is_deleting(inside.ceph_cluster):
        actions.append(Delete(Ref.of(inside.ceph_cluster)))
    elif seen.seconds_since(state.stepped_at) > _ROOK_GRACE_SECONDS:
        actions += [SetFinalizers(body, []) for body in inside.held_by_rook]
    return Move(actions, waiting_for=f"Rook to let go of the CephCluster, or else {_ROOK_GRACE_SECONDS} s to pass")


def _release(seen: Snapshot, state: RunState) -> Move:
    has_media = state.plan.on_block_devices and state.has_reached("Prepare")
    has_pools = state.plan.existing and state.has_reached("Clients") and _may_have_pools(seen, state)
    if has_media or has_pools:
        if not seen.inside or not seen.namespace or is_deleting(seen.namespace):
            return _regain_namespace(seen, state)
        if move := (_release_media if has_media else _release_pools)(seen, state, seen.inside):
            return move
    progress = seen.status.progress
    if not seen.deleted and seen.log and progress and progress.records < seen.log.count:
        return Move(waiting_for="the records to be copied beside the benchmark")
    return Move(state=state.at("Remove", seen.now, release_problems=[]))


def _may_have_pools(seen: Snapshot, state: RunState) -> bool:
    return not (state.outcome and state.outcome.reason == "BadCredentials")


def _retry(seen: Snapshot, state: RunState, inside: Inside, jobs: list[str]) -> list[Action]:
    pause = _OVERDUE_RETRY_SECONDS if is_overdue(seen, state) else _RETRY_SECONDS
    made_at = {name: datetime.fromisoformat(inside.jobs[name]["metadata"]["creationTimestamp"]) for name in jobs}
    return [Delete(Ref.of(inside.jobs[name])) for name in jobs if seen.seconds_since(made_at[name]) > pause]


def _release_media(seen: Snapshot, state: RunState, inside: Inside) -> Move | None:
    jobs = node_jobs.run(state, inside, "release", media.nodes_to_release(state.plan))
    if jobs.pending:
        wait = jobs.wait("the media to be released")
        return replace(wait, waiting_for=_mended(state) or wait.waiting_for)
    wiped, problems = sum(len(report.wiped) for report in jobs.reports.values()), list(jobs.problems.values())
    if (wiped, problems) != (state.devices_wiped, state.release_problems):
        return Move(state=state.but(devices_wiped=wiped, release_problems=problems))
    failed = [media.job_name(state.plan, "release", node) for node in jobs.problems]
    return Move(_retry(seen, state, inside, failed), waiting_for=_mended(state), again_in=2) if failed else None


def _release_pools(seen: Snapshot, state: RunState, inside: Inside) -> Move | None:
    job, own = inside.jobs.get(clients.CLEANUP), pods.of_job(inside.pods, clients.CLEANUP)
    if any(pods.phase(pod) == "Succeeded" for pod in own):
        return None
    waiting_for = _mended(state) or pods.hindrance(own) or "the run's pools to be removed from the existing cluster"
    if not job and not own and (credentials := provisioning.borrowed_credentials(seen, state)):
        made = [*clients.inputs(state.plan, credentials, 60, seen.entropy), clients.cleanup_job(state.plan)]
        return Move(create(made), waiting_for=waiting_for)
    if not job or not pods.job_failed(job):
        return Move(waiting_for=waiting_for)
    if not state.release_problems:
        problem = f"pools named after {seen.owner.run_id} in the existing cluster: {pods.last_words(own)}"
        return Move(state=state.but(release_problems=[problem]))
    return Move(_retry(seen, state, inside, [clients.CLEANUP]), waiting_for=waiting_for, again_in=2)


def _mended(state: RunState) -> str | None:
    return f"another try at {listing(state.release_problems, 3, '; ')}" if state.release_problems else None


def _lift_finalizers(inside: Inside | None) -> list[Action]:
    """Our binding is last, since its finalizer is what keeps our right to lift the others."""
    held = [*inside.held_by_rook, *filter(None, [inside.binding])] if inside else []
    return [SetFinalizers(body, []) for body in held if body["metadata"].get("finalizers")]


def _namespace_going(seen: Snapshot) -> str:
    conditions = (seen.namespace or {}).get("status", {}).get("conditions", ())
    held = next(
        (c["message"] for c in conditions if c["type"].endswith("FinalizersRemaining") and c["status"] == "True"), ""
    )
    return f"namespace {seen.owner.run_namespace} to go" + (f" ({held[:300]})" if held else "")


def _remove(seen: Snapshot, state: RunState) -> Move:
    actions: list[Action] = [Delete(ref) for ref in seen.outside]
    if seen.namespace:
        actions += _lift_finalizers(seen.inside)
        if not is_deleting(seen.namespace):
            actions.append(Delete(Ref.of(seen.namespace)))
        return Move(actions, waiting_for=_namespace_going(seen))
    if actions:
        return Move(actions, waiting_for=f"{listing(seen.outside)} to go")
    return Move(state=state.at("Done", seen.now, finished_at=state.finished_at or seen.now))


def leftovers(seen: Snapshot, state: RunState) -> list[str]:
    """What is still there past the deadline, or was given up on."""
    if not is_overdue(seen, state):
        return state.release_problems if state.step == "Done" else []
    unreleased = state.step in ("Stop", "Release") and state.plan.on_block_devices and state.has_reached("Prepare")
    media_left = [f"{m.path or m.name} on {m.node}" for m in state.plan.layout.media] if unreleased else []
    namespace = [f"Namespace {seen.owner.run_namespace}"] if seen.namespace else []
    return [*(state.release_problems or media_left), *namespace, *map(str, seen.outside)]
