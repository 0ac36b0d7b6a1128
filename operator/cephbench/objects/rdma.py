"""Puts a run's pods on RDMA. Each gets the device, port and GID that were found on its own node."""

import copy

from cephbench.api.base import Json
from cephbench.api.spec.rdma import Rdma
from cephbench.objects import builders, ceph_conf, conductor_access
from cephbench.plan.features.rdma import roles
from cephbench.plan.options.allowed import ResolvedOptions
from cephbench.plan.run import RunPlan

_CONFS = "rdma"
_CONFS_DIR = "/etc/ceph-by-node"


def shared_options(plan: RunPlan) -> ResolvedOptions:
    if not (rdma := plan.spec.cluster.network.active_rdma):
        return {}
    options = {"ms_type" if rdma.scope == "All" else "ms_cluster_type": "async+rdma"}
    # An RDMA connection has no socket to ask for its own address, and Ceph aborts if it tries.
    options["ms_learn_addr_from_peer"] = "true"
    if rdma.type == "iwarp":
        options |= {"ms_async_rdma_type": "iwarp", "ms_async_rdma_cm": "true"}
    return {"global" if rdma.scope == "All" else "osd": options}


def _own_options(plan: RunPlan, node: str) -> dict[str, str]:
    """The GID goes by index: Ceph reads ms_async_rdma_local_gid only if built on a vendor's experimental verbs."""
    found = plan.rdma_attachments[node]
    values = {"device_name": found.device, "port_num": found.port, "gid_idx": found.gid_index}
    return {f"ms_async_rdma_{name}": str(value) for name, value in values.items()}


def _conf_key(plan: RunPlan, node: str) -> str:
    """Nodes that are alike share a file, which keeps the ConfigMap small."""
    return ".".join(_own_options(plan, node).values())


def client_confs(plan: RunPlan, shared: str) -> list[Json]:
    """A ceph.conf for each node, since a Job's pods learn their nodes only as they start."""
    if "client" not in roles(plan.spec.cluster.network.active_rdma):
        return []
    confs = {}
    for node in plan.rdma_attachments:
        own = ceph_conf.render(shared_options(plan), {"global": _own_options(plan, node)})
        confs[_conf_key(plan, node)] = shared.replace("[global]\n", own, 1)
    return [builders.namespaced(plan, "v1", "ConfigMap", _CONFS, immutable=True, data=confs)]


def equipped(plan: RunPlan, made: list[Json]) -> list[Json]:
    """The same objects, with the device and their node's own options for the pods that talk to Ceph over it."""
    rdma = plan.spec.cluster.network.active_rdma
    return [_equipped(plan, rdma, body) for body in made] if rdma else made


def _equipped(plan: RunPlan, rdma: Rdma, body: Json) -> Json:
    role = body["metadata"]["labels"].get(builders.ROLE_LABEL)
    if ("client" if role == conductor_access.CONDUCTOR else role) not in roles(rdma):
        return body
    # Jobs may share one pod's parts.
    body = copy.deepcopy(body)
    spec = body["spec"].get("template", body)["spec"]
    _give_device(rdma, spec["containers"][0])
    if body["kind"] == "Pod":
        _configure_daemon(plan, rdma, spec)
    else:
        _configure_client(plan, spec)
    return body


def _give_device(rdma: Rdma, container: Json) -> None:
    """Kubernetes cannot raise memlock. CAP_IPC_LOCK lifts it, and only root keeps a capability."""
    if not rdma.resource:
        container["securityContext"] = {"readOnlyRootFilesystem": True, "privileged": True}
    else:
        container.setdefault("resources", {}).setdefault("limits", {})[rdma.resource] = "1"
        if not container["securityContext"].get("privileged"):
            container["securityContext"]["capabilities"]["add"] = ["IPC_LOCK"]
    container["securityContext"] |= {"runAsNonRoot": False, "runAsUser": 0, "runAsGroup": 0}


def _configure_daemon(plan: RunPlan, rdma: Rdma, spec: Json) -> None:
    (node,) = builders.nodes_of(spec)
    # In the environment, the options also reach the tools that its script runs.
    variables = {"CEPH_ARGS": " ".join(f"--{name}={value}" for name, value in _own_options(plan, node).items())}
    if rdma.scope == "All":
        variables["MON_ON_RDMA"] = "true"
    spec["containers"][0]["env"] += [{"name": name, "value": value} for name, value in variables.items()]


def _configure_client(plan: RunPlan, spec: Json) -> None:
    container = spec["containers"][0]
    container["command"][container["command"].index("--ceph-conf") + 1] = f"{_CONFS_DIR}/$(NODE_NAME)"
    container["volumeMounts"].append({"name": _CONFS, "mountPath": _CONFS_DIR})
    files = [{"key": _conf_key(plan, node), "path": node} for node in builders.nodes_of(spec)]
    spec["volumes"].append({"name": _CONFS, "configMap": {"name": _CONFS, "items": files}})
