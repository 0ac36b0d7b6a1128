"""Removes a run in stored steps: stop every writer, release the media, and only then drop the namespace."""

from dataclasses import replace
from datetime import datetime, timedelta

from cephbench.api import GROUP
from cephbench.api.benchmark import KeepCluster
from cephbench.api.reference import Ref
from cephbench.api.refusal import listing
from cephbench.controller.decide import judgement, pods, release, tuning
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
from cephbench.provisioners import calling, media, rook
from cephbench.provisioners.namespace import namespace_objects
from cephbench.provisioners.objects import ROLE_LABEL

ABANDON_ANNOTATION = f"{GROUP}/abandon-leftovers"
# Rook does nothing for our cluster on deletion but lift its finalizers, so past this they are lifted for it.
_ROOK_GRACE_SECONDS = 20
# What a namespace is given to go, even once the leftovers have been abandoned.
_REMOVAL_SECONDS = 60


def kept_until(seen: Snapshot, state: RunState) -> datetime | None:
    """By the live spec, which may be edited while the cluster is kept."""
    if seen.deleted or not (seen.benchmark and state.outcome and state.ended_at and state.has_reached("Clients")):
        return None
    keep = KeepCluster.model_validate(seen.benchmark["spec"].get("keepCluster", {}))
    wanted = keep.when == "Always" or (
        keep.when == "OnFailure" and not judgement.outcome(seen, state.outcome).succeeded
    )
    intact = seen.namespace and not is_deleting(seen.namespace)
    if not (wanted and intact):
        return None
    until = state.ended_at + timedelta(seconds=keep.for_)
    if not (existing := state.plan.existing):
        return until
    # Its pools take room from other people's data.
    allowed = state.admitted_at + timedelta(seconds=existing.max_duration)
    return None if state.outcome.reason in ("HealthLost", "OsdFull", "TimeLimitReached") else min(until, allowed)


def begin(seen: Snapshot, state: RunState, outcome: Outcome) -> RunState:
    ended_at = seen.log.outcome.at if seen.log and seen.log.outcome else seen.now
    ended = state.at("Stop", seen.now, outcome=outcome, ended_at=ended_at)
    if kept_until(seen, ended):
        return ended.at("Keep", seen.now, finished_at=seen.now)
    return ended.at("Stop" if state.has_reached("Inspect") else "Remove", seen.now, teardown_at=seen.now)


def advance(seen: Snapshot, state: RunState) -> Move:
    if state.step == "Keep":
        return _keep(seen, state)
    if not state.is_overdue(seen.now):
        return _STEPS[state.step](seen, state)
    # By itself, since whatever holds the teardown up may well be an action that Kubernetes refuses.
    if not state.finished_at:
        return Move(state=state.but(finished_at=seen.now))
    move = _abandon(seen, state) or _STEPS[state.step](seen, state)
    return move if move.state else replace(move, actions=[*_let_others_run(seen, state), *move.actions], again_in=2)


def _abandon(seen: Snapshot, state: RunState) -> Move | None:
    annotations = seen.benchmark["metadata"].get("annotations", {}) if seen.benchmark else {}
    if annotations.get(ABANDON_ANNOTATION) != "true":
        return None
    if state.step != "Remove":
        return Move(state=state.at("Remove", seen.now, abandoned=release.unreleased(seen, state)))
    overstayed = seen.seconds_since(state.stepped_at) > _REMOVAL_SECONDS
    return Move(state=state.at("Done", seen.now, abandoned=leftovers(seen, state))) if overstayed else None


def _let_others_run(seen: Snapshot, state: RunState) -> list[Action]:
    """Only unwiped devices stay claimed, and the nodes that are still tuned or where the run may still be at work."""
    claim = seen.ledger.of(seen.owner)
    if not claim or state.step == "Stop":
        return []
    busy = {pod["spec"].get("nodeName") for pod in release.lingering(seen.inside)}
    # The next run would take our settings for the old ones.
    busy |= set(tuning.nodes_changed(state) if state.step == "Release" else ())
    occupied = {hold for n in state.plan.nodes if n.name in busy for hold in (f"node/{n.name}", f"host/{n.host}")}
    unwiped = [str(m.identity) for m in release.media_left(state) if m.borrowed and state.step == "Release"]
    smaller = claim.but(holds=[hold for hold in claim.holds if hold in occupied], devices=unwiped)
    return [SaveLedger(seen.ledger.with_claim(smaller))] if smaller != claim else []


def _keep(seen: Snapshot, state: RunState) -> Move:
    until = kept_until(seen, state)
    if not until or until <= seen.now:
        return Move(state=state.at("Stop", seen.now, teardown_at=seen.now))
    conductor = seen.inside.jobs.get(calling.CONDUCTOR) if seen.inside else None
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
    if inside.admits_writers:
        return Move([Delete(Ref("v1", "ServiceAccount", namespace, media.WRITER_ACCOUNT))], again_in=0)
    if inside.rook_dependents:
        # Rook would first ask Ceph to empty them, and then refuse because they hold data.
        going: list[Action] = [
            SetFinalizers(body, []) if is_deleting(body) else Delete(Ref.of(body)) for body in inside.rook_dependents
        ]
        return Move(going, waiting_for="Rook's file system and object store to go", again_in=0.2)
    if inside.ceph_cluster:
        return _stop_rook(seen, state, inside)
    running = [pod for pod in inside.pods if pods.role(pod) != media.HOLDER_ROLE]
    # Those that are on their way out are waited for in the next step, node by node.
    if all(map(is_deleting, running)) and not (inside.jobs or inside.rook_deployments):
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
    return Move(actions, waiting_for=release.waiting_for_pods(inside))


def _stop_rook(seen: Snapshot, state: RunState, inside: Inside) -> Move:
    actions: list[Action] = []
    if inside.ceph_cluster and not is_deleting(inside.ceph_cluster):
        actions.append(Delete(Ref.of(inside.ceph_cluster)))
    elif seen.seconds_since(state.stepped_at) > _ROOK_GRACE_SECONDS:
        actions += [SetFinalizers(body, []) for body in inside.held_by_rook]
    return Move(actions, waiting_for=f"Rook to let go of the CephCluster, or else {_ROOK_GRACE_SECONDS} s to pass")


def _release(seen: Snapshot, state: RunState) -> Move:
    if release.nodes_left(state) or tuning.nodes_left(state) or release.pools_left(seen, state):
        if not seen.inside or not seen.namespace or is_deleting(seen.namespace):
            return _regain_namespace(seen, state)
        return (release.release_pools if state.plan.existing else release.release_nodes)(seen, state, seen.inside)
    if release.lingering(seen.inside):
        return Move(waiting_for=release.waiting_for_pods(seen.inside))
    if seen.uncopied:
        # Only the namespace stays, since it holds the records.
        freed = [] if state.is_overdue(seen.now) else _let_others_run(seen, state)
        return Move(freed, waiting_for="the records to be copied beside the benchmark", again_in=2)
    if not seen.deleted and seen.log and seen.records_copied < seen.log.count:
        return Move(waiting_for="status to show the last records")
    return Move(state=state.at("Remove", seen.now))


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
    # The CSI operator lifts its finalizer from a profile only while the profile's connection is still there.
    has_profile = any(ref.kind == "ClientProfile" for ref in seen.outside)
    actions: list[Action] = [Delete(ref) for ref in seen.outside if not (has_profile and ref.kind == "CephConnection")]
    if seen.namespace:
        actions += _lift_finalizers(seen.inside)
        if not is_deleting(seen.namespace):
            actions.append(Delete(Ref.of(seen.namespace)))
        return Move(actions, waiting_for=_namespace_going(seen))
    if actions:
        return Move(actions, waiting_for=f"{listing(seen.outside)} to go")
    return Move(state=state.at("Done", seen.now, finished_at=state.finished_at or seen.now))


_STEPS = {"Stop": _stop, "Release": _release, "Remove": _remove}


def _only_records_were_late(seen: Snapshot, state: RunState) -> bool:
    if state.step == "Remove":
        return seen.seconds_since(state.stepped_at) <= _REMOVAL_SECONDS
    return state.step == "Release" and not release.lingering(seen.inside)


def leftovers(seen: Snapshot, state: RunState) -> list[str]:
    """What is still there past the deadline, or was given up on."""
    if not state.is_overdue(seen.now):
        return state.abandoned
    borrowed = state.abandoned if state.step == "Remove" else release.unreleased(seen, state)
    if state.records and not borrowed and _only_records_were_late(seen, state):
        return []
    namespace = [f"Namespace {seen.owner.run_namespace}"] if seen.namespace else []
    return [*borrowed, *namespace, *map(str, seen.outside)]
