"""From an admitted plan to daemons and clients. Each step can be repeated, and advances only once it is done."""

from collections.abc import Callable

from cephbench.api.refusal import Refusal, listing
from cephbench.controller.decide import baseline, node_jobs, pods, tuning
from cephbench.controller.decide.snapshot import Inside, Move, SaveLedger, Snapshot, create, fail
from cephbench.controller.decide.state import Claim, RunState, Step
from cephbench.plan import rdma
from cephbench.plan.limits import MAX_STORED_BYTES, packed
from cephbench.plan.needs import check_met
from cephbench.plan.resolve import with_inspection
from cephbench.plan.tuning import is_tuned
from cephbench.provisioners import calling, clients, direct, existing, media, objects, rook
from cephbench.provisioners.ceph_conf import Credentials
from cephbench.provisioners.namespace import namespace_objects, network_policy
from cephbench.provisioners.profilers import profiler_jobs
from cephbench.provisioners.tuners import with_tuned_networks


def open_namespace(seen: Snapshot, state: RunState) -> Move:
    plan = state.plan
    guards = network_policy(plan), objects.service_account(plan, media.WRITER_ACCOUNT)
    made = [*namespace_objects(plan), *guards, calling.service(plan), *media.volume_objects(plan)]
    step: Step = "Inspect" if plan.nodes_to_inspect else _after_inspection(state)
    return Move(create(made), state.at(step, seen.now))


def _after_inspection(state: RunState) -> Step:
    return "Clients" if state.plan.existing else "Prepare" if state.plan.on_block_devices else _after_media(state)


def _after_media(state: RunState) -> Step:
    if is_tuned(state.plan.spec):
        return "Tune"
    return "Baseline" if state.plan.spec.baseline else "Daemons"


def _inspect(seen: Snapshot, state: RunState, inside: Inside) -> Move:
    plan = state.plan
    holders = [pod for pod in inside.pods if pods.role(pod) == media.HOLDER_ROLE]
    if any(pods.phase(pod) != "Running" for pod in holders):
        return Move(waiting_for=pods.hindrance(holders) or "the volumes to be attached")
    jobs = node_jobs.run(state, inside, "inspect", plan.nodes_to_inspect)
    if jobs.problems:
        return fail("MediaFailed", listing(jobs.problems.values(), 3, "; "))
    if jobs.pending:
        return jobs.wait("the devices to be inspected" if plan.borrows_media else "the inspection")
    claimed = {device for claim in seen.ledger.without(seen.owner).claims for device in claim.devices}
    found = {node: report.devices for node, report in jobs.reports.items()}
    plan, no_port = rdma.attach(plan, {node: report.rdma_ports for node, report in jobs.reports.items()})
    try:
        check_met({node: no_port.get(node, []) + report.lacks for node, report in jobs.reports.items()})
        if not plan.borrows_media:
            return Move(state=state.at(_after_inspection(state), seen.now, plan=plan))
        plan = with_inspection(plan, seen.settings.policy, found, claimed)
    except Refusal as refusal:
        return fail(refusal.reason, str(refusal))
    devices = [str(medium.identity) for medium in plan.layout.media if medium.borrowed]
    claim = (seen.ledger.of(seen.owner) or Claim(owner=seen.owner)).but(devices=devices)
    if len(packed(ledger := seen.ledger.with_claim(claim))) > MAX_STORED_BYTES:
        problem = f"the ledger has no room for {len(devices)} more devices: run this once other benchmarks have ended"
        return fail("TooLarge", f"spec.cluster.osds: {problem}")
    return Move([SaveLedger(ledger)], state.at("Prepare", seen.now, plan=plan))


def _prepare(seen: Snapshot, state: RunState, inside: Inside) -> Move:
    plan = state.plan
    jobs = node_jobs.run(state, inside, "prepare", plan.placement.osd)
    if jobs.problems:
        return fail("MediaFailed", listing(jobs.problems.values(), 3, "; "))
    if jobs.pending:
        return jobs.wait("the media to be prepared")
    ready = [medium for node in plan.placement.osd for medium in jobs.reports[node].media]
    return Move(state=state.at(_after_media(state), seen.now, plan=plan.but(layout=plan.layout.but(media=ready))))


def _start_daemons(seen: Snapshot, state: RunState, inside: Inside) -> Move:
    plan = state.plan
    if plan.provisioner == "rook" and plan.rook:
        made = rook.cluster_objects(plan, plan.rook.namespace, seen.entropy)
    elif absent := [
        service
        for service in (*direct.mon_services(plan), calling.service(plan))
        if pods.name(service) not in inside.service_addresses
    ]:
        return Move(create(absent), waiting_for="the mons' addresses", again_in=0)
    else:
        made = direct.daemon_objects(plan, inside.service_addresses, seen.entropy)
    return Move(create(with_tuned_networks(plan, made)), state.at("Clients", seen.now))


def borrowed_credentials(seen: Snapshot, state: RunState) -> Credentials | None:
    cluster = state.plan.existing
    return existing.credentials(cluster, seen.borrowed_secrets) if cluster and seen.borrowed_secrets else None


def _credentials(seen: Snapshot, state: RunState, inside: Inside) -> Credentials | None:
    secrets = inside.secrets
    if rook.MON_SECRET in secrets and rook.CONFIG_SECRET in secrets:
        found = rook.credentials(secrets[rook.MON_SECRET], secrets[rook.CONFIG_SECRET])
        return found if found.mon_host and found.key else None
    return direct.credentials(secrets[direct.SECRET]) if direct.SECRET in secrets else borrowed_credentials(seen, state)


def _start_clients(seen: Snapshot, state: RunState, inside: Inside) -> Move:
    plan = state.plan
    if not (credentials := _credentials(seen, state, inside)):
        if plan.existing:
            names = " and ".join(f"{namespace}/{name}" for namespace, name in existing.secrets_of(plan.existing))
            problem = f"the Secret {names} is missing, or lacks the mons' addresses or the key: have the admin mend it"
            return fail("BadCredentials", f"spec.cluster.existing.name: {problem}")
        return Move(
            waiting_for=pods.hindrance(inside.pods) or f"Rook to start the first mon{rook_says(inside)}", again_in=1
        )
    if calling.CONDUCTOR not in inside.service_addresses:
        return Move(create([calling.service(plan)]), waiting_for="the conductor's address")
    # The operator's own deadline comes first, and says more.
    timeout = plan.spec.timeouts.provision + 60
    made = clients.inputs(plan, credentials, timeout, seen.entropy)
    made += clients.client_objects(plan, inside.service_addresses[calling.CONDUCTOR], seen.log.count if seen.log else 0)
    made += profiler_jobs(plan, inside.service_addresses[calling.CONDUCTOR])
    return Move(create(with_tuned_networks(plan, made)), state.at("Measure", seen.now))


def rook_says(inside: Inside) -> str:
    message = (inside.ceph_cluster or {}).get("status", {}).get("message")
    return f" (Rook says: {message[:300]})" if message else ""


STEPS: dict[Step, Callable[[Snapshot, RunState, Inside], Move]] = {
    "Inspect": _inspect,
    "Prepare": _prepare,
    "Tune": tuning.advance,
    "Baseline": baseline.advance,
    "Daemons": _start_daemons,
    "Clients": _start_clients,
}
