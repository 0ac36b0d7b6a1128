"""The conductor and its agents."""

import hashlib
from collections import defaultdict

from cephbench.api.base import Json
from cephbench.api.scheduling import Scheduled
from cephbench.plan.facts import HOSTNAME_LABEL
from cephbench.plan.run import RunPlan
from cephbench.provisioners import ceph_conf, objects

CONDUCTOR = "conductor"
CLEANUP = "cleanup"
SECRET = "clients"
_MEASUREMENT = "measurement"
PORT = 8470
_TOKEN_ARGUMENT = ["--token-file", "/run/cephbench/token"]
_CONF_ARGUMENT = ["--ceph-conf", f"{ceph_conf.CONF_DIR}/ceph.conf"]
# A lost agent voids only its trial; the conductor bounds the retries.
_REPLACEMENTS = 5


def conductor_service(plan: RunPlan) -> Json:
    return objects.service(plan, CONDUCTOR, PORT, {objects.ROLE_LABEL: CONDUCTOR})


def inputs(plan: RunPlan, credentials: ceph_conf.Credentials, ready_timeout: float, entropy: bytes) -> list[Json]:
    own = {"token": hashlib.sha256(entropy + b"token").hexdigest(), "user": credentials.user}
    measurement = {"measurement.json": plan.measurement(ready_timeout).model_dump_json()}
    return [
        objects.secret(plan, SECRET, ceph_conf.client_files(plan, credentials) | own),
        objects.namespaced(plan, "v1", "ConfigMap", _MEASUREMENT, immutable=True, data=measurement),
    ]


def client_objects(plan: RunPlan, conductor_address: str) -> list[Json]:
    agent = ["python", "-m", "cephbench.agent", "--conductor", f"http://{conductor_address}:{PORT}"]
    agent += ["--node", "$(NODE_NAME)", *_TOKEN_ARGUMENT]
    nodes_of_rank: defaultdict[int, list[str]] = defaultdict(list)
    for node, rank in plan.placement.agent_slots:
        nodes_of_rank[rank].append(node)
    made = [
        objects.service_account(plan, CONDUCTOR),
        objects.role_binding(plan, f"{plan.runtime.name}-conductor", [CONDUCTOR]),
        _conductor_job(plan),
    ]
    for rank, nodes in nodes_of_rank.items():
        command = [*agent, "--rank", str(rank), *_CONF_ARGUMENT, "--ceph-user", "$(CEPH_USER)"]
        pod = _pod(plan, "agent", command, plan.spec.clients, nodes, with_ceph=True)
        pod["containers"][0]["resources"] = objects.resources(plan.spec.clients)
        made.append(_one_on_each_node(plan, f"clients-{rank}", "client", pod, len(nodes)))
    if plan.metered:
        nodes = plan.placement.osd
        pod = _pod(plan, "agent", [*agent, "--meter"], plan.spec.cluster.osd_spec, nodes, with_ceph=False)
        made.append(_one_on_each_node(plan, "meters", "meter", pod, len(nodes)))
    return made


def _pod(plan: RunPlan, name: str, command: list[str], part: Scheduled, nodes: list[str], *, with_ceph: bool) -> Json:
    def files(*keys: str) -> Json:
        return {"secret": {"secretName": SECRET, "items": [{"key": key, "path": key} for key in keys]}}

    volumes, mounts = {"token": files("token")}, {"token": "/run/cephbench"}
    if with_ceph:
        volumes["conf"], mounts["conf"] = files("ceph.conf", "keyring"), ceph_conf.CONF_DIR
    main = objects.container(plan, name, command, mounts=mounts)
    main["env"].append({"name": "CEPH_USER", "valueFrom": {"secretKeyRef": {"name": SECRET, "key": "user"}}})
    return objects.pod_spec(main, volumes, **objects.placed(plan, part, nodes), **_name_lookup(plan))


def _name_lookup(plan: RunPlan) -> Json:
    """An existing cluster's mons may be named by a Service, which pods on the host's network would not find."""
    return {"dnsPolicy": "ClusterFirstWithHostNet"} if plan.spec.cluster.network.host_network else {}


def _one_on_each_node(plan: RunPlan, name: str, role: str, pod: Json, count: int) -> Json:
    apart = {"labelSelector": {"matchLabels": {"batch.kubernetes.io/job-name": name}}, "topologyKey": HOSTNAME_LABEL}
    pod["affinity"]["podAntiAffinity"] = {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}
    indexed = {"completionMode": "Indexed", "completions": count, "parallelism": count}
    return objects.job(plan, name, role, pod, backoffLimit=_REPLACEMENTS, **indexed)


def _conductor_pod(plan: RunPlan, nodes: list[str], arguments: list[str]) -> Json:
    command = ["python", "-m", "cephbench.conductor", "--measurement", "/plan/measurement.json"]
    command += [*_CONF_ARGUMENT, "--ceph-user", "$(CEPH_USER)", *arguments]
    pod = _pod(plan, CONDUCTOR, command, plan.spec.clients, nodes, with_ceph=True)
    pod["volumes"].append({"name": "plan", "configMap": {"name": _MEASUREMENT}})
    pod["containers"][0]["volumeMounts"].append({"name": "plan", "mountPath": "/plan"})
    return pod


def _conductor_job(plan: RunPlan) -> Json:
    arguments = [*_TOKEN_ARGUMENT, "--listen", f"$(POD_IP):{PORT}", "--records-namespace", plan.owner.run_namespace]
    pod = _conductor_pod(plan, plan.placement.client[-1:], arguments)
    pod |= {"serviceAccountName": CONDUCTOR, "automountServiceAccountToken": True}
    return objects.job(plan, CONDUCTOR, CONDUCTOR, pod)


def cleanup_job(plan: RunPlan) -> Json:
    """Takes the run's pools out of an existing cluster, however the conductor ended."""
    return objects.job(plan, CLEANUP, CLEANUP, _conductor_pod(plan, plan.placement.client, ["--cleanup"]))
