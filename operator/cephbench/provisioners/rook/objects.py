"""A CephCluster for the Rook that is installed.

Rook is given exact device names and never a filter, and is never asked to wipe: its clean-up picks OSDs by id,
which other clusters on the node share, and reports success whatever happened.
"""

from cephbench.api.base import Json
from cephbench.api.reference import Ref
from cephbench.api.spec.cluster import Gateways
from cephbench.api.spec.scheduling import Scheduled
from cephbench.api.status.benchmark import Role
from cephbench.objects import builders, ceph_conf, gateway_script, pod_metadata, s3_gateways
from cephbench.plan.facts import HOSTNAME_LABEL
from cephbench.plan.memory import pod_need
from cephbench.plan.run import RunPlan
from cephbench.protocol.names import FILESYSTEM, Names
from cephbench.protocol.node.media import host_folder, partition_path
from cephbench.provisioners.rook import storage_class

API_VERSION = "ceph.rook.io/v1"
CLUSTER = "bench"
MON_SECRET = "rook-ceph-mon"
ENDPOINTS = "rook-ceph-mon-endpoints"
OSD_ACCOUNT = "rook-ceph-osd"
_API_ACCOUNTS = ["rook-ceph-cmd-reporter", "rook-ceph-mgr", OSD_ACCOUNT]
# Off the nodes' network, Rook's Service and probes expect a gateway here, whatever its own port.
_GATEWAY_POD_PORT = 8080
# On a node that the load saturates, a liveness probe times out and has a sound daemon killed.
_NO_PROBE = {"disabled": True}


def secrets(namespace: str) -> list[Ref]:
    """The Secrets that `credentials` needs, in its order."""
    return [Ref("v1", "Secret", namespace, name) for name in (MON_SECRET, "rook-ceph-config")]


def credentials(mon_secret: Json, config_secret: Json) -> ceph_conf.CephAccess:
    user = builders.secret_value(mon_secret, "ceph-username").removeprefix("client.")
    mon_host, key = builders.secret_value(config_secret, "mon_host"), builders.secret_value(mon_secret, "ceph-secret")
    return ceph_conf.CephAccess(mon_host, key, user)


def cluster_objects(plan: RunPlan, rook_namespace: str, entropy: bytes, *, ipv6: bool = False) -> list[Json]:
    conf = ceph_conf.render(ceph_conf.daemon_defaults(plan), plan.options)
    accounts = (*_API_ACCOUNTS, "rook-ceph-default", "rook-ceph-rgw")
    return [
        # Every pod that Rook makes runs under one of these, and has its pull secrets from there.
        *(builders.service_account(plan, name) | builders.pulling(plan) for name in accounts),
        builders.role_binding(plan, "rook-ceph-cluster-mgmt", ["rook-ceph-system"], rook_namespace),
        builders.role_binding(plan, f"{plan.runtime.name}-rook-daemons", _API_ACCOUNTS),
        # It lets OSDs read their node's topology labels.
        builders.cluster_role_binding(plan, "rook-ceph-osd", [OSD_ACCOUNT]),
        # The daemons' ceph.conf. Unlike spec.cephConfig it holds from the first mon on.
        builders.namespaced(plan, "v1", "ConfigMap", "rook-config-override", data={"config": conf}),
        builders.namespaced(plan, API_VERSION, "CephCluster", CLUSTER, spec=_cluster_spec(plan, ipv6)),
        *([s3_gateways.keys(plan, entropy)] if plan.placement.rgw else []),
        *dependents(plan),
    ]


def dependents(plan: RunPlan) -> list[Json]:
    """Rook runs these daemons, on pools that the conductor makes. The CephCluster cannot go before they have."""
    made = []
    if mds := plan.spec.mds:
        # It requests no memory unasked, since Rook would size its cache by that.
        server = {"activeCount": mds.count, "livenessProbe": _NO_PROBE, **_scheduled(plan, mds, plan.placement.mds, 0)}
        file_system = {"metadataServer": server, "metadataPool": {}, "dataPools": []}
        made.append(builders.namespaced(plan, API_VERSION, "CephFilesystem", FILESYSTEM, spec=file_system))
    if rgw := plan.spec.rgw:
        store = s3_gateways.STORE
        keys = {"accessKeyRef": s3_gateways.ACCESS_KEY, "secretKeyRef": s3_gateways.SECRET_KEY}
        references = {field: {"name": s3_gateways.SECRET, "key": key} for field, key in keys.items()}
        user = {"store": store, "keys": [references], "quotas": {"maxBuckets": 0}, "capabilities": {"buckets": "read"}}
        made.append(builders.namespaced(plan, API_VERSION, "CephObjectStore", store, spec=_store_spec(plan, rgw)))
        made.append(builders.namespaced(plan, API_VERSION, "CephObjectStoreUser", store, spec=user))
    return made


def _scheduled(plan: RunPlan, part: Scheduled, nodes: list[str], need: int) -> Json:
    own = {"placement": _placement(plan, part, sorted(set(nodes))), "resources": builders.resources(plan, need, part)}
    priority = plan.runtime.priority_class_name
    return own | pod_metadata.of_pods(plan.runtime) | ({"priorityClassName": priority} if priority else {})


def _store_spec(plan: RunPlan, rgw: Gateways) -> Json:
    own = Names(plan.owner.run_id).gateway_pool()
    targets = [
        {"name": name, "metadataPoolName": own, "dataPoolName": pool, "dataNonECPoolName": own}
        for name, pool in s3_gateways.placements(plan).items()
    ]
    port = s3_gateways.PORT if plan.spec.cluster.network.host_network else _GATEWAY_POD_PORT
    flags = {"rgw_frontends": f"{gateway_script.FRONTEND} port={port}"}
    gateway = {"port": s3_gateways.PORT, "instances": rgw.count, "rgwCommandFlags": flags}
    return {
        "sharedPools": {"metadataPoolName": own, "dataPoolName": own, "poolPlacements": targets},
        "gateway": gateway | _scheduled(plan, rgw, plan.placement.rgw, pod_need(plan, "rgw")),
    }


def _cluster_spec(plan: RunPlan, ipv6: bool) -> Json:
    cluster, placement = plan.spec.cluster, plan.placement
    parts: dict[Role, tuple[Scheduled, list[str]]] = {
        "mon": (cluster.daemon_spec.mon, placement.mon),
        "mgr": (cluster.daemon_spec.mgr, placement.mgr),
        "osd": (cluster.osd_spec, placement.osd),
    }
    placements: Json = {name: _placement(plan, part, nodes) for name, (part, nodes) in parts.items()}
    nodes = [{"name": plan.node(node).hostname, "devices": _devices(plan, node)} for node in placement.osd]
    # Ceph takes an OSD's request for its osd_memory_target, so the two have to be the same.
    resources = {role: builders.resources(plan, pod_need(plan, role), part) for role, (part, _) in parts.items()}
    metadata, priority = pod_metadata.of_pods(plan.runtime), plan.runtime.priority_class_name
    encrypted = {"config": {"encryptedDevice": "true"}} if plan.encrypted_by else {}
    spec = {
        "cephVersion": {"image": plan.image, "imagePullPolicy": plan.runtime.image_pull_policy},
        "dataDirHostPath": host_folder(plan.owner.run_id),
        "skipUpgradeChecks": True,
        "mon": {"count": len(placement.mon)},
        "mgr": {"count": len(placement.mgr)},
        "dashboard": {"enabled": False},
        "crashCollector": {"disable": True},
        "monitoring": {"metricsDisabled": True},
        "healthCheck": {"livenessProbe": dict.fromkeys(("mon", "mgr", "osd"), _NO_PROBE)},
        # Rook would otherwise wait on any volume whose class names this namespace. The teardown sees to ours.
        "cleanupPolicy": {"allowUninstallWithVolumes": True},
        "network": _network(plan) | ({"ipFamily": "IPv6"} if ipv6 else {}),
        "security": storage_class.KEYS if plan.spec.makes_class else {},
        "placement": placements | {"prepareosd": placements["osd"]},
        "resources": {role: own for role, own in resources.items() if own},
        "labels": {"all": metadata["labels"]},
        "annotations": {"all": metadata["annotations"]},
        "priorityClassNames": {"all": priority} if priority else {},
        "storage": {"useAllNodes": False, "useAllDevices": False, "nodes": nodes} | encrypted,
    }
    return _without_empty(spec)


def _placement(plan: RunPlan, part: Scheduled, nodes: list[str]) -> Json:
    names = {"key": HOSTNAME_LABEL, "operator": "In", "values": [plan.node(node).hostname for node in nodes]}
    required = {"nodeSelectorTerms": [{"matchExpressions": [names]}]}
    affinity = {"requiredDuringSchedulingIgnoredDuringExecution": required}
    return _without_empty({"nodeAffinity": affinity, "tolerations": builders.tolerations(part)})


def _without_empty(fields: Json) -> Json:
    """Rook drops an empty list or map as it adds its finalizer, takes that for an edit, and restarts all its work."""
    return {name: value for name, value in fields.items() if value not in ([], {})}


def _devices(plan: RunPlan, node: str) -> list[Json]:
    paths, devices = {medium.name: str(medium.path) for medium in plan.layout.media_on(node)}, []
    for osd in plan.layout.osds_of(node):
        path = paths[osd.data.medium]
        name = partition_path(path, osd.data.partition) if osd.data.partition else path
        devices.append({"name": name} | ({"config": {"deviceClass": osd.device_class}} if osd.device_class else {}))
    return devices


def _network(plan: RunPlan) -> Json:
    network = plan.spec.cluster.network
    if not network.host_network:
        return {}
    cidrs = {"public": network.public_cidr, "cluster": network.cluster_cidr}
    return _without_empty({"provider": "host", "addressRanges": {name: [cidr] for name, cidr in cidrs.items() if cidr}})
