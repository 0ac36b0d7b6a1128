"""Ceph as plain pods, which nothing restarts. Fsid, keys and mon addresses are fixed first, so all start at once."""

import hashlib
from collections.abc import Mapping, Sequence

from cephbench.api.addresses import is_ipv6, with_port
from cephbench.api.base import Json
from cephbench.api.reference import Ref
from cephbench.api.status.benchmark import Role
from cephbench.api.units import MIB
from cephbench.objects import builders, ceph_conf, conductor_access, media, rdma, s3_gateways
from cephbench.objects.builders import Volume
from cephbench.objects.ceph_conf import CephAccess, named
from cephbench.plan import memory, sizing
from cephbench.plan.checks.permissions import scheduled_parts
from cephbench.plan.media.file_systems import mount_options
from cephbench.plan.media.layout import OsdPlan, journal_size
from cephbench.plan.run import RunPlan
from cephbench.plan.settings import Policy
from cephbench.protocol.data import S3_KEYS_FILE
from cephbench.provisioners.base import Provisioned, Provisioner
from cephbench.provisioners.direct import scripts

SECRET = "ceph"
# This is not Ceph's usual port, which a production mon on the host's network may hold.
MON_PORT = 3330
_MSGR1_PORT = 3331
# Behind a Service, a mon takes two protocols only on these.
_USUAL_PORTS = {"v2": 3300, "v1": 6789}
# The Dockerfile builds it from tmpfs_open.c.
TMPFS_OPEN = "/opt/cephbench/libtmpfs_open.so"
_DAEMON_LABEL = "cephbench.io/daemon"
_SCRIPTS = {"mon": scripts.MON, "mgr": scripts.MGR, "osd": scripts.OSD, "mds": scripts.MDS, "rgw": scripts.RGW}
_CONF, _DATA = Volume("conf", ceph_conf.CONF_DIR, {"secret": {"secretName": SECRET}}), Volume("data", "/data")


class DirectProvisioner(Provisioner):
    name = "direct"
    usual_seconds = (15, 300)

    def completed(self, policy: Policy, inspection: sizing.Inspection | None) -> RunPlan:
        # A plan that inspection has taken from Rook still holds the target that Rook would have derived.
        target = memory.osd_memory_target(self.plan.spec, self.plan.options)
        return sizing.fitted(self.adopted().replace(osd_memory_target=target), policy, inspection)

    def services(self) -> list[Json]:
        plan = self.plan
        mons = () if plan.spec.cluster.network.host_network else named(plan.placement.mon)
        return [*(_mon_service(plan, f"mon-{name}") for name in mons), conductor_access.service(plan)]

    def cluster_objects(self, addresses: Mapping[str, str], entropy: bytes) -> list[Json]:
        return daemon_objects(self.plan, addresses, entropy)

    def secrets(self) -> list[Ref]:
        return [Ref("v1", "Secret", self.plan.owner.run_namespace, SECRET)]

    def credentials(self, found: Provisioned) -> CephAccess | None:
        if not (secret := found.get(self.secrets()[0])):
            return None
        return CephAccess(builders.secret_value(secret, "mon-host"), builders.secret_value(secret, "admin-key"))

    def vital_pods(self) -> list[str]:
        return [
            *(f"mon-{name}" for name in named(self.plan.placement.mon)),
            *(f"mgr-{name}" for name in named(self.plan.placement.mgr)),
            *(f"osd-{osd.id}" for osd in self.plan.layout.osds),
            *(f"mds-{name}" for name in named(self.plan.placement.mds)),
            *(f"rgw-{number}" for number in range(len(self.plan.placement.rgw))),
        ]


def _mon_service(plan: RunPlan, name: str) -> Json:
    service = builders.service(plan, name, MON_PORT, {_DAEMON_LABEL: name})
    if plan.speaks_msgr1:
        service["spec"]["ports"] = [{"name": protocol, "port": port} for protocol, port in _mon_ports(plan).items()]
    return service


def _mon_ports(plan: RunPlan) -> dict[str, int]:
    if not plan.speaks_msgr1:
        return {"v2": MON_PORT}
    return {"v2": MON_PORT, "v1": _MSGR1_PORT} if plan.spec.cluster.network.host_network else _USUAL_PORTS


def _mon_addresses(plan: RunPlan, service_addresses: Mapping[str, str]) -> dict[str, str]:
    on_host = plan.spec.cluster.network.host_network
    return {
        name: str(plan.node(node).address) if on_host else service_addresses[f"mon-{name}"]
        for name, node in named(plan.placement.mon).items()
    }


def _vector(plan: RunPlan, address: str) -> str:
    return "[" + ",".join(f"{protocol}:{with_port(address, port)}" for protocol, port in _mon_ports(plan).items()) + "]"


def daemon_objects(plan: RunPlan, service_addresses: Mapping[str, str], entropy: bytes) -> list[Json]:
    mons = _mon_addresses(plan, service_addresses)
    shared = {"MON_ADDRESS": mons["a"], "MON_PORT": str(_mon_ports(plan)["v2"]), "FSID": plan.owner.derived_id("fsid")}
    monmap = {"MONS": " ".join(f"{name}={_vector(plan, address)}" for name, address in mons.items())}
    monmap["OSDS"] = str(len(plan.layout.osds))
    if plan.speaks_msgr1:
        monmap["MSGR1"] = "host" if plan.spec.cluster.network.host_network else "pod"
    conductor = service_addresses[conductor_access.CONDUCTOR]
    pods = _DaemonPods(plan, shared, conductor)
    made = [
        _secret(plan, list(mons.values()), entropy),
        *(pods.daemon("mon", name, node, monmap) for name, node in named(plan.placement.mon).items()),
        *(pods.daemon("mgr", name, node, {}) for name, node in named(plan.placement.mgr).items()),
        conductor_access.token(plan, entropy),
        *map(pods.osd, plan.layout.osds),
        *(pods.server("mds", name, node, {}) for name, node in named(plan.placement.mds).items()),
        *(_gateway_objects(plan, pods, conductor, entropy) if plan.placement.rgw else ()),
    ]
    return rdma.equipped(plan, made)


def _secret(plan: RunPlan, mons: list[str], entropy: bytes) -> Json:
    """One object for all keys: a repeated pass has other entropy, and must not mix its keys with the first's."""

    def key(purpose: str) -> str:
        return ceph_conf.cephx_key(hashlib.sha256(entropy + purpose.encode()).digest()[:16])

    network, mon_host = plan.spec.cluster.network, ",".join(_vector(plan, address) for address in mons)
    own = ceph_conf.own_daemon_options(plan) | {
        "mon_host": mon_host,
        "keyring": f"{ceph_conf.CONF_DIR}/keyring",
        "run_dir": "/tmp",
        "crash_dir": "/tmp",
        "log_to_file": "false",
        # As under Rook. Otherwise a pod's log has only errors, and nothing on slow operations or compactions.
        "log_to_stderr": "true",
        "mon_cluster_log_to_stderr": "true",
        "ms_learn_addr_from_peer": "false",
    }
    if is_ipv6(mons[0]):
        own |= {"ms_bind_ipv4": "false", "ms_bind_ipv6": "true"}
    cidrs = {"public_network": network.public_cidr, "cluster_network": network.cluster_cidr}
    for_osds = {"osd": {name: cidr for name, cidr in cidrs.items() if cidr}}
    # The mons add the OSDs' entries, of which a Secret would hold only a few thousand.
    entities = {entity: grants for entity, grants in ceph_conf.entities(plan).items() if not entity.startswith("osd.")}
    keyring = [ceph_conf.keyring_entry(entity, key(entity), grants) for entity, grants in entities.items()]
    layers = ceph_conf.daemon_defaults(plan), {"global": own}, for_osds, rdma.shared_options(plan), plan.options
    files = {
        "ceph.conf": ceph_conf.render(*layers),
        "keyring": "".join(keyring),
        "osd-key": key("osd"),
        "admin-key": key("client.admin"),
        "mon-host": mon_host,
    }
    return builders.secret(plan, SECRET, files)


class _DaemonPods:
    """Makes the daemons' pods. `shared` holds the variables that every script reads."""

    def __init__(self, plan: RunPlan, shared: Json, conductor_address: str) -> None:
        self._plan, self._shared, self._parts = plan, shared, scheduled_parts(plan.spec)
        self._meter = [*conductor_access.agent_command(conductor_address), "--meter"]

    def daemon(
        self, role: Role, name: str, node: str, env: Json, own: Sequence[Volume] = (_DATA,), link: Json | None = None
    ) -> Json:
        plan, (_, part), volumes = self._plan, self._parts[role], [_CONF, *own]
        script, env = builders.shell(_SCRIPTS[role]), {"ID": name} | self._shared | env
        main = builders.container(plan, role, script, volumes, privileged=bool(link), **env)
        # Pages of tmpfs count against whoever writes them.
        ram_disks = sum(volume.source.get("emptyDir", {}).get("sizeLimit", 0) for volume in own)
        need = memory.pod_need(plan, role) + ram_disks
        main |= {"image": plan.image, "resources": builders.resources(plan, need, part)}
        spec = builders.pod_spec(main, volumes, **builders.placed(plan, part, [node]))
        spec |= {"initContainers": [link] if link else [], "serviceAccountName": media.WRITER_ACCOUNT}
        pod = builders.pod(plan, f"{role}-{name}", role, spec)
        pod["metadata"]["labels"][_DAEMON_LABEL] = f"{role}-{name}"
        return pod

    def server(self, role: Role, name: str, node: str, env: Json, *more: Volume) -> Json:
        return self._metered(self.daemon(role, name, node, env, [_DATA, *more]), "--server", f"{role}.{name}")

    def osd(self, osd: OsdPlan) -> Json:
        plan, cluster = self._plan, self._plan.spec.cluster
        env = {
            "OSD_UUID": media.osd_uuid(plan, osd),
            "STORE": cluster.store,
            "SIZE": str(osd.size),
            "CLASS": osd.device_class or ("" if plan.on_block_devices else "ssd"),
            "PUBLIC_CIDR": cluster.network.public_cidr or "",
            # Zero means all of the journal's own partition.
            "JOURNAL_MIB": str(journal_size(cluster, osd) // MIB),
            "MOUNT_OPTIONS": mount_options(cluster),
            "FILE_SYSTEM": cluster.file_system or "",
        }
        if plan.on_block_devices:
            link = media.link_container(plan, osd)
            return self.daemon("osd", str(osd.id), osd.node, env, [_DATA, *media.LINKED], link)
        in_ram = _DATA._replace(source={"emptyDir": {"medium": "Memory", "sizeLimit": osd.size + 16 * MIB}})
        pod = self.daemon("osd", str(osd.id), osd.node, env, [in_ram])
        if not plan.node(osd.node).tmpfs_takes_direct_io:
            _preload_tmpfs_open(plan, pod["spec"], in_ram)
        return self._metered(pod, "--osd", str(osd.id)) if plan.has_meters_in_pods else pod

    def _metered(self, pod: Json, *watched: str) -> Json:
        """With no privilege, only a process in its own pod can see a daemon's CPU."""
        spec, token = pod["spec"], conductor_access.TOKEN_VOLUME
        meter = builders.container(self._plan, "meter", [*self._meter, *watched], [token])
        meter["resources"] = builders.resources(self._plan, memory.METER)
        if "limits" in spec["containers"][0]["resources"]:
            # Without limits of its own it would take the pod out of the class Guaranteed.
            meter["resources"] = {"limits": {"cpu": "500m", "memory": "128Mi"}, "requests": {"cpu": "500m"}}
        spec["containers"].append(meter)
        spec["volumes"].append({"name": token.name, **token.source})
        spec["shareProcessNamespace"] = True
        return pod


def _preload_tmpfs_open(plan: RunPlan, spec: Json, shared: Volume) -> None:
    """The library is in the client image, and the OSD runs in Ceph's."""
    copy = f"{shared.path}/tmpfs_open.so"
    spec["initContainers"].append(builders.container(plan, "preload", ["cp", TMPFS_OPEN, copy], [shared]))
    spec["containers"][0]["env"].append({"name": "LD_PRELOAD", "value": copy})


def _gateway_objects(plan: RunPlan, pods: _DaemonPods, any_service_address: str, entropy: bytes) -> list[Json]:
    keys = Volume("s3", "/s3", {"secret": {"secretName": s3_gateways.SECRET}})
    env = s3_gateways.script_variables(plan) | {"SERVICE_ADDRESS": any_service_address}
    env |= {"KEYS_FILE": f"{keys.path}/{S3_KEYS_FILE}", "PORT": str(s3_gateways.PORT), "DATA_DIR": _DATA.path}
    env |= {"TLS_PORT": str(s3_gateways.TLS_PORT)} if s3_gateways.serve_tls(plan) else {}
    made = [pods.server("rgw", str(number), node, env, keys) for number, node in enumerate(plan.placement.rgw)]
    service = builders.service(plan, s3_gateways.SERVICE, s3_gateways.PORT, {builders.ROLE_LABEL: "rgw"})
    return [s3_gateways.keys(plan, entropy), service, *made]
