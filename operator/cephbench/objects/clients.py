"""The conductor and its agents."""

from collections import defaultdict

from cephbench.api.base import Json
from cephbench.api.spec.scheduling import Scheduled
from cephbench.objects import builders, ceph_conf, conductor_access, media, rdma, s3_gateways
from cephbench.objects.conductor_access import CONDUCTOR
from cephbench.plan.checks.permissions import scheduled_parts
from cephbench.plan.facts import HOSTNAME_LABEL
from cephbench.plan.memory import conductor_need
from cephbench.plan.run import RunPlan
from cephbench.protocol.data import S3_KEYS_FILE
from cephbench.protocol.names import READ_AHEAD_DIR

CLEANUP = "cleanup"
_SECRET = "clients"
_MEASUREMENT = "measurement"
_CONF_ARGUMENT = ["--ceph-conf", f"{ceph_conf.CONF_DIR}/ceph.conf", "--ceph-user", "$(CEPH_USER)"]
# A lost agent voids only its trial; the conductor bounds the retries.
_REPLACEMENTS = 5
# Every pod of a Job carries the names of all its nodes.
_NODES_OF_A_JOB = 32
# It sees every process of its node, so it shares its user with none of them.
_METER_USER = 65521


def inputs(plan: RunPlan, credentials: ceph_conf.CephAccess, ready_timeout: float, entropy: bytes) -> list[Json]:
    measurement = plan.measurement(ready_timeout, s3_gateways.endpoint(plan)).model_dump_json()
    files = ceph_conf.client_files(plan, credentials)
    return [
        conductor_access.token(plan, entropy),
        builders.secret(plan, _SECRET, files | {"user": credentials.user}),
        *rdma.client_confs(plan, files["ceph.conf"]),
        builders.orders(plan, _MEASUREMENT, "measurement.json", measurement),
    ]


def client_objects(plan: RunPlan, conductor_address: str, first_record: int = 0) -> list[Json]:
    agent = conductor_access.agent_command("cephbench.agent", conductor_address)
    conductor = _conductor_pod(plan, plan.placement.client[-1:], ["--first-record", str(first_record)])
    made = conductor_access.conductor_objects(plan, CONDUCTOR, conductor, conductor_need(plan))
    for rank, nodes in _by_rank(plan.placement.agent_slots).items():
        pod = _pod(plan, "agent", [*agent, "--rank", str(rank)], nodes, privileged=plan.clients_mount)
        pod["containers"][0]["resources"] = builders.resources(plan.spec.clients)
        made += _one_on_each_node(plan, f"clients-{rank}", "client", pod, nodes)
    for role in plan.placement.extra:
        _, extra = scheduled_parts(plan.spec)[role]
        for rank, nodes in _by_rank(plan.placement.extra_slots(role)).items():
            command = [*agent, "--rank", str(rank), "--extra", role, "$(POD_IP)"]
            pod = _pod(plan, role, command, nodes, privileged=True, part=extra)
            pod["containers"][0]["resources"] = builders.resources(extra)
            made += _one_on_each_node(plan, f"{role}-{rank}", role, pod, nodes)
    if plan.on_block_devices:
        pod = _meter_pod(plan, agent, plan.spec.cluster.osd_spec, plan.placement.osd)
        made += _one_on_each_node(plan, "meters", "meter", pod, plan.placement.osd)
    for kind, part in (("mds", plan.spec.mds), ("rgw", plan.spec.rgw)):
        # A meter of one daemon is in that daemon's pod.
        if part and (nodes := [node for node, watched in plan.metered_servers if watched == kind]):
            pod = _meter_pod(plan, [*agent, "--server", kind], part, nodes)
            made += _one_on_each_node(plan, f"{kind}-meters", "meter", pod, nodes)
    return rdma.equipped(plan, made)


def _by_rank(slots: list[tuple[str, int]]) -> dict[int, list[str]]:
    nodes_of_rank: defaultdict[int, list[str]] = defaultdict(list)
    for node, rank in slots:
        nodes_of_rank[rank].append(node)
    return nodes_of_rank


def _pod(
    plan: RunPlan,
    name: str,
    command: list[str],
    nodes: list[str],
    *,
    privileged: bool = False,
    part: Scheduled | None = None,
) -> Json:
    # On an existing cluster the conductor gives the agents a key of their own.
    keyring = ["keyring"] if name == CONDUCTOR or plan.spec.builds_cluster else []
    files = {_SECRET: ["ceph.conf", *keyring]} | ({s3_gateways.SECRET: [S3_KEYS_FILE]} if plan.placement.rgw else {})
    sources = [
        {"secret": {"name": secret, "items": [{"key": key, "path": key} for key in keys]}}
        for secret, keys in files.items()
    ]
    mounts = conductor_access.TOKEN_MOUNT | {"conf": ceph_conf.CONF_DIR}
    main = builders.container(plan, name, [*command, *_CONF_ARGUMENT], mounts=mounts, privileged=privileged)
    main["env"].append(builders.secret_variable("CEPH_USER", _SECRET, "user"))
    volumes = conductor_access.TOKEN_VOLUME | {"conf": {"projected": {"sources": sources}}}
    if privileged and any(need.name == READ_AHEAD_DIR for need in plan.needs):
        volumes["read-ahead"] = media.host_path(READ_AHEAD_DIR)
        main["volumeMounts"].append({"name": "read-ahead", "mountPath": READ_AHEAD_DIR})
    return builders.pod_spec(
        main, volumes, **builders.placed(plan, part or plan.spec.clients, nodes), **_name_lookup(plan)
    )


def _meter_pod(plan: RunPlan, agent: list[str], part: Scheduled, nodes: list[str]) -> Json:
    """With no privilege, but it sees its node's processes and cgroups, to count the daemons' CPU."""
    command = [*agent, "--meter", "--cgroups", "/cgroups"]
    main = builders.container(plan, "agent", command, mounts=conductor_access.TOKEN_MOUNT)
    main["volumeMounts"].append({"name": "cgroups", "mountPath": "/cgroups", "readOnly": True})
    main["securityContext"] |= {"runAsUser": _METER_USER, "runAsGroup": _METER_USER}
    volumes = conductor_access.TOKEN_VOLUME | {"cgroups": media.host_path("/sys/fs/cgroup")}
    placed = builders.placed(plan, part, nodes)
    return builders.pod_spec(main, volumes, hostPID=True, **placed)


def _name_lookup(plan: RunPlan) -> Json:
    """Mons and gateways may be named by a Service, which pods on the host's network would not find."""
    return {"dnsPolicy": "ClusterFirstWithHostNet"} if plan.spec.cluster.network.host_network else {}


def _one_on_each_node(plan: RunPlan, name: str, role: str, pod: Json, nodes: list[str]) -> list[Json]:
    return [
        _spread(plan, f"{name}-{first}" if first else name, role, pod, nodes[first : first + _NODES_OF_A_JOB])
        for first in range(0, len(nodes), _NODES_OF_A_JOB)
    ]


def _spread(plan: RunPlan, name: str, role: str, pod: Json, nodes: list[str]) -> Json:
    apart = {"labelSelector": {"matchLabels": {"batch.kubernetes.io/job-name": name}}, "topologyKey": HOSTNAME_LABEL}
    affinity = {
        "nodeAffinity": builders.on_nodes(nodes),
        "podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]},
    }
    indexed = {"completionMode": "Indexed", "completions": len(nodes), "parallelism": len(nodes)}
    return builders.job(plan, name, role, pod | {"affinity": affinity}, backoffLimit=_REPLACEMENTS, **indexed)


def _conductor_pod(plan: RunPlan, nodes: list[str], arguments: list[str]) -> Json:
    command = ["python", "-m", "cephbench.conductor", "--measurement", "/plan/measurement.json", *arguments]
    pod = _pod(plan, CONDUCTOR, command, nodes)
    pod["volumes"].append({"name": "plan", "configMap": {"name": _MEASUREMENT}})
    pod["containers"][0]["volumeMounts"].append({"name": "plan", "mountPath": "/plan"})
    return pod


def cleanup_job(plan: RunPlan) -> Json:
    """Takes the run's pools out of an existing cluster, however the conductor ended."""
    return builders.job(plan, CLEANUP, CLEANUP, _conductor_pod(plan, plan.placement.client, ["--cleanup"]))
