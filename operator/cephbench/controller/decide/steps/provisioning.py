"""From an admitted plan to daemons and clients. Each step can be repeated, and advances only once it is done."""

from collections.abc import Callable

from cephbench.api.refusal import Refusal, listing
from cephbench.api.text import printable
from cephbench.controller.decide import images, pods, volumes
from cephbench.controller.decide.snapshot import NamespaceContents, SaveLedger, Snapshot, StepResult, create, fail
from cephbench.controller.decide.state import Claim, RunState, RunStep
from cephbench.controller.decide.steps import baseline, node_jobs, tuning
from cephbench.objects import builders, clients, conductor_access, media
from cephbench.objects.tuners import with_tuned_networks
from cephbench.plan.checks.limits import MAX_STORED_BYTES, packed
from cephbench.plan.features import rdma
from cephbench.plan.features.needs import check_met
from cephbench.plan.features.tuning import is_tuned
from cephbench.plan.run import RunPlan
from cephbench.provisioners import option_check
from cephbench.provisioners.base import BadCredentials
from cephbench.provisioners.resolve import with_inspection


def open_namespace(seen: Snapshot, state: RunState) -> StepResult:
    plan, provisioner = state.plan, state.provisioner
    guards = provisioner.network_policy(), builders.service_account(plan, media.WRITER_ACCOUNT)
    actions = create([*provisioner.namespace_objects(), *guards, conductor_access.service(plan)])
    actions += [*images.copy_secrets(seen, plan, {}), *create(media.volume_objects(plan))]
    step: RunStep = "Inspect" if plan.nodes_to_inspect or option_check.is_needed(plan) else _after_inspection(state)
    return StepResult(actions, state.at(step, seen.now))


def _after_inspection(state: RunState) -> RunStep:
    if not state.plan.spec.builds_cluster:
        return "Clients"
    return "Prepare" if state.plan.on_block_devices else _after_media(state)


def _after_media(state: RunState) -> RunStep:
    if is_tuned(state.plan.spec):
        return "Tune"
    return "Baseline" if state.plan.spec.baseline else "Daemons"


def _check_options(plan: RunPlan, contents: NamespaceContents) -> StepResult | None:
    """None once the image has taken them all."""
    job, own = contents.jobs.get(option_check.JOB), contents.pods_of(option_check.JOB)
    if not option_check.is_needed(plan) or (job and job.get("status", {}).get("succeeded")):
        return None
    if refused := next((pod for pod in own if pods.exit_code(pod) == option_check.REFUSED), None):
        said = pods.container_statuses(refused)[0]["state"]["terminated"].get("message", "")
        return fail("InvalidSpec", printable(said).strip())
    if job and pods.job_failed(job):
        return fail("OptionNotApplied", f"the image could not check the options: {pods.exit_message(own)}")
    waiting_for = pods.blocked_reason(own) or "the Ceph image to check the options"
    return StepResult(create([] if job else [option_check.job(plan)]), waiting_for=waiting_for)


def _inspect(seen: Snapshot, state: RunState, contents: NamespaceContents) -> StepResult:
    plan = state.plan
    if unchecked := _check_options(plan, contents):
        return unchecked
    holders = [pod for pod in contents.pods if pods.role(pod) == media.HOLDER_ROLE]
    if any(pods.phase(pod) != "Running" for pod in holders):
        return StepResult(waiting_for=pods.blocked_reason(holders) or "the volumes to be attached")
    jobs = node_jobs.on_media(state, contents, "inspect", plan.nodes_to_inspect)
    if jobs.problems:
        return fail("MediaFailed", listing(jobs.problems.values(), 3, "; "))
    if jobs.pending:
        return jobs.wait("the devices to be inspected" if plan.attaches_media else "the inspection")
    claimed = {device for claim in seen.ledger.without(seen.owner).claims for device in claim.devices}
    found = {node: report.devices for node, report in jobs.reports.items()}
    plan, no_port = rdma.attach(plan, {node: report.rdma_ports for node, report in jobs.reports.items()})
    try:
        check_met({node: no_port.get(node, []) + report.lacks for node, report in jobs.reports.items()})
        if not plan.attaches_media:
            return StepResult(state=state.at(_after_inspection(state), seen.now, plan=plan))
        plan = with_inspection(plan, seen.settings.policy, found, claimed)
    except Refusal as refusal:
        return fail(refusal.reason, str(refusal))
    devices = [str(medium.identity) for medium in plan.layout.media if medium.is_attached]
    claim = (seen.ledger.of(seen.owner) or Claim(owner=seen.owner)).replace(devices=devices)
    if len(packed(ledger := seen.ledger.with_claim(claim))) > MAX_STORED_BYTES:
        problem = f"the ledger has no room for {len(devices)} more devices: run this once other benchmarks have ended"
        return fail("TooLarge", f"spec.cluster.osds: {problem}")
    return StepResult([SaveLedger(ledger)], state.at("Prepare", seen.now, plan=plan))


def _prepare(seen: Snapshot, state: RunState, contents: NamespaceContents) -> StepResult:
    plan = state.plan
    jobs = node_jobs.on_media(state, contents, "prepare", plan.placement.osd)
    if jobs.problems:
        return fail("MediaFailed", listing(jobs.problems.values(), 3, "; "))
    if jobs.pending:
        return jobs.wait("the media to be prepared")
    ready = [medium for node in plan.placement.osd for medium in jobs.reports[node].media]
    plan = plan.replace(layout=plan.layout.replace(media=ready))
    return StepResult(state=state.at(_after_media(state), seen.now, plan=plan))


def _start_daemons(seen: Snapshot, state: RunState, contents: NamespaceContents) -> StepResult:
    provisioner, addresses = state.provisioner, contents.service_addresses
    if absent := [service for service in provisioner.services() if pods.name(service) not in addresses]:
        return StepResult(create(absent), waiting_for="the mons' addresses", again_in=0)
    made = provisioner.cluster_objects(addresses, seen.entropy)
    return StepResult(create(with_tuned_networks(state.plan, made)), state.at("Clients", seen.now))


def _start_clients(seen: Snapshot, state: RunState, contents: NamespaceContents) -> StepResult:
    plan = state.plan
    if problem := volumes.used_before(plan, contents.volumes) or volumes.over_quota(seen):
        return fail("VolumeUnavailable", problem)
    try:
        credentials = state.provisioner.credentials(contents.provisioned)
    except BadCredentials as error:
        return fail("BadCredentials", str(error))
    if plan.spec.uses_ceph and not credentials:
        waiting_for = f"the first mon to start{state.provisioner.remark(contents.provisioned)}"
        return StepResult(waiting_for=pods.blocked_reason(contents.pods) or waiting_for, again_in=1)
    if (address := contents.service_addresses.get(conductor_access.CONDUCTOR)) is None:
        return StepResult(create([conductor_access.service(plan)]), waiting_for="the conductor's address")
    # The operator's own deadline comes first, and says more.
    timeout = plan.spec.timeouts.provision + 60
    made = clients.inputs(plan, credentials, timeout, seen.entropy)
    made += clients.client_objects(plan, address, seen.log.count if seen.log else 0)
    made += clients.profiler_jobs(plan, address)
    return StepResult(create(with_tuned_networks(plan, made)), state.at("Measure", seen.now, resumable=True))


STEPS: dict[RunStep, Callable[[Snapshot, RunState, NamespaceContents], StepResult]] = {
    "Inspect": _inspect,
    "Prepare": _prepare,
    "Tune": tuning.advance,
    "Baseline": baseline.advance,
    "Daemons": _start_daemons,
    "Clients": _start_clients,
}
