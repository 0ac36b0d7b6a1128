"""Reads what the decision for a run's present step needs, and no more."""

import logging
from dataclasses import replace

from cephbench.api import API_VERSION
from cephbench.api.base import Json
from cephbench.api.reference import Ref
from cephbench.api.spec.benchmark import KIND
from cephbench.controller.benchmark.observe_tuning import tuning_reports
from cephbench.controller.decide import pods
from cephbench.controller.decide.snapshot import NamespaceContents, Snapshot
from cephbench.controller.decide.state import RunState
from cephbench.kube.client import ApiError, Kube
from cephbench.kube.facts import read_facts
from cephbench.objects import media
from cephbench.objects.builders import OWNER_LABEL, RBAC
from cephbench.objects.namespace import binding_name
from cephbench.protocol.node.media import MediaReport
from cephbench.protocol.records import RECORD_KEY, record_name
from cephbench.provisioners import existing, rook
from cephbench.provisioners.direct import objects as direct
from cephbench.results.record_log import RecordLog

logger = logging.getLogger(__name__)
_SLOW_STEP_SECONDS = 10
_NOT_YET_ADMITTED = ",".join(
    f"status.phase!={phase}" for phase in ("Succeeded", "Failed", "Provisioning", "Running", "TearingDown")
)


async def with_candidates(kube: Kube, seen: Snapshot) -> Snapshot:
    waiting = await kube.find(Ref(API_VERSION, KIND), fields=_NOT_YET_ADMITTED)
    return replace(seen, facts=await read_facts(kube), unfinished=waiting)


async def with_run(kube: Kube, seen: Snapshot, state: RunState, log: RecordLog) -> Snapshot:
    plan = state.plan
    namespace = await kube.get(Ref("v1", "Namespace", name=seen.owner.run_namespace))
    if namespace and not _is_ours(namespace, seen):
        return replace(seen, namespace_is_foreign=True)
    seen = replace(seen, namespace=namespace)
    measuring = state.has_reached("Baseline" if plan.spec.baseline else "Measure") and state.step not in (
        "Remove",
        "Done",
    )
    try:
        if namespace and state.step != "Namespace":
            # Pods first: a conductor that is seen to have ended has published all that it will.
            seen = replace(seen, contents=await _contents(kube, state, seen.seconds_since(state.stepped_at)))
            if measuring:
                await _read_records(kube, seen.owner.run_namespace, log)
    except ApiError as error:
        if error.status != 403:
            raise
        seen = replace(seen, contents=None)
    if plan.existing and state.step in ("Clients", "Release"):
        found = [
            await _get_if_allowed(kube, Ref("v1", "Secret", *where)) for where in existing.secrets_of(plan.existing)
        ]
        seen = replace(seen, existing_secrets=[secret for secret in found if secret] if all(found) else None)
    if plan.provisioner == "rook" and plan.rook and state.step == "Remove":
        seen = replace(seen, outside=await _outside(kube, seen, plan.rook.namespace))
    return replace(seen, log=log if measuring else None)


async def _get_if_allowed(kube: Kube, ref: Ref, otherwise: Json | None = None) -> Json | None:
    """These rights come and go with the policy. A pass that failed on them would never reach its deadline."""
    try:
        return await kube.get(ref)
    except ApiError as error:
        if error.status != 403:
            raise
        return otherwise


def _is_ours(body: Json, seen: Snapshot) -> bool:
    return bool(body["metadata"].get("labels", {}).get(OWNER_LABEL) == seen.owner.uid)


async def _contents(kube: Kube, state: RunState, step_seconds: float) -> NamespaceContents:
    namespace = state.plan.owner.run_namespace
    # Before the pods: once it is gone, the list holds every writer that there will ever be.
    writer = state.step == "Stop" and await kube.get(Ref("v1", "ServiceAccount", namespace, media.WRITER_ACCOUNT))
    found = await kube.find(Ref("v1", "Pod", namespace), keep=pods.slim)
    contents = NamespaceContents(
        admits_writers=bool(writer),
        pods=found,
        jobs={pods.name(job): job for job in await kube.find(Ref("batch/v1", "Job", namespace))},
        reports=await _reports(kube, [pod for pod in found if pods.role(pod) == state.step.lower()]),
    )
    if state.step in ("Tune", "Release"):
        contents = replace(contents, tuning_reports=await tuning_reports(kube, found))
    if step_seconds > _SLOW_STEP_SECONDS and (state.step == "Release" or not (state.ready_at or state.outcome)):
        contents = replace(contents, warnings=await kube.find(Ref("v1", "Event", namespace), fields="type=Warning"))
    if state.step in ("Baseline", "Daemons", "Clients"):
        services = await kube.find(Ref("v1", "Service", namespace))
        contents = replace(contents, service_addresses={pods.name(s): s["spec"]["clusterIP"] for s in services})
    if state.plan.provisioner == "rook":
        return await _with_rook(kube, state, contents)
    if state.step == "Clients":
        return replace(contents, secrets=await _secrets(kube, namespace, direct.SECRET))
    return contents


async def _secrets(kube: Kube, namespace: str, *names: str) -> dict[str, Json]:
    return {name: found for name in names if (found := await kube.get(Ref("v1", "Secret", namespace, name)))}


async def _with_rook(kube: Kube, state: RunState, contents: NamespaceContents) -> NamespaceContents:
    namespace = state.plan.owner.run_namespace
    cluster = await kube.get(Ref(rook.API_VERSION, "CephCluster", namespace, rook.CLUSTER))
    contents = replace(contents, ceph_cluster=cluster)
    if state.step == "Measure" and state.fsid:
        return contents
    secrets = await _secrets(kube, namespace, rook.MON_SECRET, rook.CONFIG_SECRET)
    if not state.outcome:
        return replace(contents, secrets=secrets)
    dependents = [found for body in rook.dependents(state.plan) if (found := await kube.get(Ref.of(body)))]
    endpoints = await kube.get(Ref("v1", "ConfigMap", namespace, rook.ENDPOINTS))
    held = (*dependents, secrets.get(rook.MON_SECRET), endpoints, cluster)
    return replace(
        contents,
        secrets=secrets,
        rook_dependents=dependents,
        rook_deployments=await kube.find(Ref("apps/v1", "Deployment", namespace)),
        held_by_rook=[body for body in held if body and body["metadata"].get("finalizers")],
        binding=await kube.get(Ref(RBAC, "RoleBinding", namespace, binding_name(state.plan))),
    )


async def _reports(kube: Kube, node_pods: list[Json]) -> dict[str, MediaReport]:
    reports = {}
    for pod in node_pods:
        if pods.phase(pod) == "Succeeded":
            try:
                report = MediaReport.model_validate_json(await kube.last_log_line(Ref.of(pod)))
            except ApiError as error:
                # The kubelet may answer next time; the step's deadline bounds the wait.
                logger.warning("the log of pod %s cannot be read: %s", pods.name(pod), error)
                continue
            except ValueError as error:
                report = MediaReport(
                    problems=[f"the report of pod {pods.name(pod)} cannot be read: {str(error)[:200]}"]
                )
            reports[pod["metadata"]["labels"]["batch.kubernetes.io/job-name"]] = report
    return reports


async def _read_records(kube: Kube, namespace: str, log: RecordLog) -> None:
    while log.is_open and (found := await kube.get(Ref("v1", "ConfigMap", namespace, record_name(log.count)))):
        log.add(found.get("data", {}).get(RECORD_KEY, ""))


async def _outside(kube: Kube, seen: Snapshot, rook_namespace: str) -> list[Ref]:
    """What a Rook run has beyond its namespace: our binding, and two objects that Rook makes and never removes."""
    name = seen.owner.run_namespace
    binding = Ref(RBAC, "ClusterRoleBinding", name=name)
    # What may not be read cannot be called gone.
    unseen = {"metadata": {"labels": {OWNER_LABEL: seen.owner.uid}}}
    left = [binding] if (found := await _get_if_allowed(kube, binding, unseen)) and _is_ours(found, seen) else []
    leaked = (Ref("csi.ceph.io/v1", kind, rook_namespace, name) for kind in ("ClientProfile", "CephConnection"))
    return left + [ref for ref in leaked if await _get_if_allowed(kube, ref, unseen)]
