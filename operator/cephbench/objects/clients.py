"""The conductor and its agents."""

from collections.abc import Iterator
from datetime import datetime

from cephbench.api.base import Json, grouped
from cephbench.api.spec.scheduling import Scheduled
from cephbench.objects import builders, ceph_conf, claims, conductor_access, media, rdma, s3_gateways, volume_life
from cephbench.objects.builders import Volume
from cephbench.objects.conductor_access import CONDUCTOR, TOKEN_VOLUME
from cephbench.plan.checks.permissions import scheduled_parts
from cephbench.plan.facts import HOSTNAME_LABEL
from cephbench.plan.features.profiles import profiled_nodes
from cephbench.plan.memory import METER, conductor_need, pod_need
from cephbench.plan.run import RunPlan
from cephbench.protocol.data import S3_KEYS_FILE
from cephbench.protocol.names import READ_AHEAD_DIR

CLEANUP, PROFILER = "cleanup", "profiler"
_SECRET = "clients"
_MEASUREMENT = "measurement"
_CONF_ARGUMENT = ["--ceph-conf", f"{ceph_conf.CONF_DIR}/ceph.conf", "--ceph-user", "$(CEPH_USER)"]
# For each agent, so that one drain of many nodes counts once. A loss voids only the trial under way.
_REPLACEMENTS = 5
# Every pod of a Job carries the names of all its nodes.
_NODES_OF_A_JOB = 32
# It sees every process of its node, so it shares its user with none of them.
_METER_USER = 65521


def inputs(plan: RunPlan, credentials: ceph_conf.CephAccess | None, ready_timeout: float, entropy: bytes) -> list[Json]:
    """A run with no Ceph has no credentials."""
    measurement = plan.measurement(ready_timeout, s3_gateways.endpoint(plan))
    text = measurement.replace(volume_life=volume_life.orders(plan)).model_dump_json()
    made = [conductor_access.token(plan, entropy)]
    if credentials:
        files = ceph_conf.client_files(plan, credentials)
        keys = {S3_KEYS_FILE: credentials.gateway_keys} if plan.existing_gateway else {}
        made.append(builders.secret(plan, _SECRET, files | keys | {"user": credentials.user}))
        made += rdma.client_confs(plan, files["ceph.conf"])
    return [*made, builders.orders(plan, _MEASUREMENT, "measurement.json", text)]


def client_objects(plan: RunPlan, conductor_address: str, first_record: int = 0) -> list[Json]:
    agent = conductor_access.agent_command(conductor_address)
    conductor = _conductor_pod(plan, plan.placement.client[-1:], ["--first-record", str(first_record)])
    made = volume_life.rights(plan)
    made += conductor_access.conductor_objects(plan, CONDUCTOR, conductor, conductor_need(plan))
    made += claims.shared_claims(plan)
    for rank, nodes in _by_rank(plan.placement.agent_slots).items():
        command = [*agent, "--rank", str(rank)]
        pod = _pod(plan, "agent", command, plan.spec.clients, nodes, privileged=plan.clients_mount)
        pod["containers"][0]["resources"] = builders.resources(plan, pod_need(plan, "client"), plan.spec.clients)
        claims.add_claims(plan, pod)
        made += _one_on_each_node(plan, f"clients-{rank}", "client", pod, nodes)
    for role in plan.placement.extra:
        _, extra = scheduled_parts(plan.spec)[role]
        for rank, nodes in _by_rank(plan.placement.extra_slots(role)).items():
            command = [*agent, "--rank", str(rank), "--extra", role, "$(POD_IP)"]
            pod = _pod(plan, role, command, extra, nodes, privileged=True)
            pod["containers"][0]["resources"] = builders.resources(plan, pod_need(plan, role), extra)
            made += _one_on_each_node(plan, f"{role}-{rank}", role, pod, nodes)
    if plan.on_block_devices:
        made += _meter_jobs(plan, "meters", agent, plan.spec.cluster.osd_spec, plan.placement.osd)
    for kind, part in (("mds", plan.spec.mds), ("rgw", plan.spec.rgw)):
        # A meter of one daemon is in that daemon's pod.
        if part and (nodes := [node for node, watched in plan.metered_servers if watched == kind]):
            made += _meter_jobs(plan, f"{kind}-meters", [*agent, "--server", kind], part, nodes)
    return rdma.equipped(plan, made)


def successor_objects(plan: RunPlan, began_at: datetime, term: int) -> list[Json]:
    """The conductor that follows `term` lost ones, of which the first was started at `began_at`."""
    pod = _conductor_pod(plan, plan.placement.client[-1:], ["--began-at", began_at.isoformat()])
    return rdma.equipped(plan, conductor_access.conductor_objects(plan, CONDUCTOR, pod, conductor_need(plan), term))


def _by_rank(slots: list[tuple[str, int]]) -> dict[int, list[str]]:
    return {rank: [node for node, _ in own] for rank, own in grouped(slots, lambda slot: slot[1]).items()}


def _pod(
    plan: RunPlan, name: str, command: list[str], part: Scheduled, nodes: list[str], *more: Volume, privileged: bool
) -> Json:
    """The pod of a program that talks to Ceph, if the run has one."""
    if not plan.spec.uses_ceph:
        main = builders.container(plan, name, command, [TOKEN_VOLUME, *more])
        return builders.pod_spec(main, [TOKEN_VOLUME, *more], **builders.placed(plan, part, nodes))
    # On an existing cluster the conductor gives the agents a key of their own.
    keyring = ["keyring"] if name == CONDUCTOR or plan.spec.builds_cluster else []
    files = {_SECRET: ["ceph.conf", *keyring]} | ({s3_gateways.SECRET: [S3_KEYS_FILE]} if plan.placement.rgw else {})
    files[_SECRET] += [S3_KEYS_FILE] if plan.existing_gateway else []
    items = {secret: [{"key": key, "path": key} for key in keys] for secret, keys in files.items()}
    sources = [{"secret": {"name": secret, "items": own}} for secret, own in items.items()]
    volumes = [TOKEN_VOLUME, Volume("conf", ceph_conf.CONF_DIR, {"projected": {"sources": sources}}), *more]
    if privileged and any(need.name == READ_AHEAD_DIR for need in plan.needs):
        volumes.append(Volume("read-ahead", READ_AHEAD_DIR, builders.host_path(READ_AHEAD_DIR)))
    if privileged and plan.maps_images:
        volumes.append(builders.SYS)
    main = builders.container(plan, name, [*command, *_CONF_ARGUMENT], volumes, privileged=privileged)
    main["env"].append({"name": "CEPH_USER", "valueFrom": {"secretKeyRef": {"name": _SECRET, "key": "user"}}})
    pod = builders.pod_spec(main, volumes, **builders.placed(plan, part, nodes))
    # Mons and gateways may be named by a Service, which pods on the host's network would not find.
    return pod | {"dnsPolicy": "ClusterFirstWithHostNet"} if pod["hostNetwork"] else pod


def _meter_jobs(plan: RunPlan, name: str, agent: list[str], part: Scheduled, nodes: list[str]) -> Iterator[Json]:
    """A meter has no privilege, but sees its node's processes and cgroups, to count the daemons' CPU."""
    volumes = [TOKEN_VOLUME, Volume("cgroups", "/cgroups", builders.host_path("/sys/fs/cgroup"), {"readOnly": True})]
    main = builders.container(plan, "agent", [*agent, "--meter", "--cgroups", "/cgroups"], volumes)
    main["securityContext"] |= {"runAsUser": _METER_USER, "runAsGroup": _METER_USER}
    if plan.runtime.on_openshift:
        # SELinux hides the processes of one container from another of the usual type.
        main["securityContext"]["seLinuxOptions"] = {"type": "spc_t"}
    main["resources"] = builders.resources(plan, METER)
    pod = builders.pod_spec(main, volumes, hostPID=True, **builders.placed(plan, part, nodes))
    return _one_on_each_node(plan, name, "meter", pod, nodes)


def _one_on_each_node(plan: RunPlan, name: str, role: str, pod: Json, nodes: list[str]) -> Iterator[Json]:
    for first in range(0, len(nodes), _NODES_OF_A_JOB):
        job, own = f"{name}-{first}" if first else name, nodes[first : first + _NODES_OF_A_JOB]
        apart = {"labelSelector": {"matchLabels": {"batch.kubernetes.io/job-name": job}}, "topologyKey": HOSTNAME_LABEL}
        affinity = {
            "nodeAffinity": builders.on_nodes(own),
            "podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]},
        }
        indexed = {"completionMode": "Indexed", "completions": len(own), "parallelism": len(own)}
        limits = {
            "backoffLimitPerIndex": _REPLACEMENTS,
            "backoffLimit": _REPLACEMENTS * len(own),
            "maxFailedIndexes": 0,
        }
        yield builders.job(plan, job, role, pod | {"affinity": affinity}, **indexed, **limits)


def _conductor_pod(plan: RunPlan, nodes: list[str], arguments: list[str]) -> Json:
    command = ["python", "-m", "cephbench.conductor", "--measurement", "/plan/measurement.json", *arguments]
    orders = Volume("plan", "/plan", {"configMap": {"name": _MEASUREMENT}})
    return _pod(plan, CONDUCTOR, command, plan.spec.clients, nodes, orders, privileged=False)


def cleanup_job(plan: RunPlan) -> Json:
    """Takes the run's pools out of an existing cluster, however the conductor ended."""
    return builders.job(plan, CLEANUP, CLEANUP, _conductor_pod(plan, plan.placement.client, ["--cleanup"]))


def profiler_jobs(plan: RunPlan, conductor_address: str) -> list[Json]:
    """An agent that runs perf, on each node whose daemon may be chosen. It costs next to nothing until it is asked."""
    command = [*conductor_access.agent_command(conductor_address), "--profiler"]
    main = builders.container(plan, PROFILER, command, [TOKEN_VOLUME], privileged=True)
    parts, made = scheduled_parts(plan.spec), []
    for node in profiled_nodes(plan.spec, plan.placement):
        part = next(part for role, (_, part) in parts.items() if node in plan.placement.by_role[role])
        pod = builders.pod_spec(main, [TOKEN_VOLUME], hostPID=True, **builders.placed(plan, part, [node]))
        made.append(builders.job(plan, media.job_name(plan, PROFILER, node), PROFILER, pod, backoffLimit=2))
    return made
