"""Ceph as plain pods. Fsid, keys and mon addresses are fixed beforehand, so all daemons start at once."""

import hashlib
from collections.abc import Mapping

from cephbench.api.base import Json
from cephbench.api.spec.scheduling import Scheduled
from cephbench.api.units import MIB
from cephbench.objects import builders, ceph_conf, conductor_access, media, rdma, s3_gateways
from cephbench.objects.ceph_conf import named
from cephbench.plan.media.file_systems import mount_options
from cephbench.plan.media.layout import OsdPlan, journal_size
from cephbench.plan.run import RunPlan
from cephbench.protocol.data import S3_KEYS_FILE
from cephbench.protocol.node.media import LINKS_DIR
from cephbench.provisioners.direct import scripts

SECRET = "ceph"
# Not Ceph's usual port, which a production mon on the host's network may hold.
MON_PORT = 3330
_MSGR1_PORT = 3331
# Behind a Service, a mon takes two protocols only on these.
_USUAL_PORTS = {"v2": 3300, "v1": 6789}
_DAEMON_LABEL = "cephbench.io/daemon"


def mon_services(plan: RunPlan) -> list[Json]:
    if plan.spec.cluster.network.host_network:
        return []
    names = (f"mon-{name}" for name in named(plan.placement.mon))
    services = [builders.service(plan, name, MON_PORT, {_DAEMON_LABEL: name}) for name in names]
    for service in services if plan.speaks_msgr1 else ():
        service["spec"]["ports"] = [{"name": protocol, "port": port} for protocol, port in _mon_ports(plan).items()]
    return services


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
    return "[" + ",".join(f"{protocol}:{address}:{port}" for protocol, port in _mon_ports(plan).items()) + "]"


def credentials(found: Json) -> ceph_conf.CephAccess:
    return ceph_conf.CephAccess(builders.secret_value(found, "mon-host"), builders.secret_value(found, "admin-key"))


def daemon_names(plan: RunPlan) -> list[str]:
    return [
        *(f"mon-{name}" for name in named(plan.placement.mon)),
        *(f"mgr-{name}" for name in named(plan.placement.mgr)),
        *(f"osd-{osd.id}" for osd in plan.layout.osds),
        *(f"mds-{name}" for name in named(plan.placement.mds)),
        *(f"rgw-{number}" for number in range(len(plan.placement.rgw))),
    ]


def daemon_objects(plan: RunPlan, service_addresses: Mapping[str, str], entropy: bytes) -> list[Json]:
    mons = _mon_addresses(plan, service_addresses)
    daemons = plan.spec.cluster.daemon_spec
    shared = {"MON_ADDRESS": mons["a"], "MON_PORT": str(_mon_ports(plan)["v2"]), "FSID": plan.owner.derived_id("fsid")}
    monmap = {"MONS": " ".join(f"{name}={_vector(plan, address)}" for name, address in mons.items())}
    monmap["OSDS"] = str(len(plan.layout.osds))
    if plan.speaks_msgr1:
        monmap["MSGR1"] = "host" if plan.spec.cluster.network.host_network else "pod"
    conductor = service_addresses[conductor_access.CONDUCTOR]
    made = [
        _secret(plan, ",".join(_vector(plan, address) for address in mons.values()), entropy),
        *(
            _pod(plan, "mon", name, node, daemons.mon, scripts.MON, shared | monmap)
            for name, node in named(plan.placement.mon).items()
        ),
        *(
            _pod(plan, "mgr", name, node, daemons.mgr, scripts.MGR, shared)
            for name, node in named(plan.placement.mgr).items()
        ),
        conductor_access.token(plan, entropy),
        *(_osd_pod(plan, osd, shared, conductor) for osd in plan.layout.osds),
        *(_mds_pod(plan, name, node, shared, conductor) for name, node in named(plan.placement.mds).items()),
        *(_gateway_objects(plan, shared, entropy, conductor) if plan.placement.rgw else ()),
    ]
    return rdma.equipped(plan, made)


def _secret(plan: RunPlan, mon_host: str, entropy: bytes) -> Json:
    """One object for all keys: a repeated pass has other entropy, and must not mix its keys with the first's."""

    def key(purpose: str) -> str:
        return ceph_conf.cephx_key(hashlib.sha256(entropy + purpose.encode()).digest()[:16])

    network = plan.spec.cluster.network
    own = ceph_conf.own_daemon_options(plan) | {
        "mon_host": mon_host,
        "keyring": f"{ceph_conf.CONF_DIR}/keyring",
        "run_dir": "/tmp",
        "crash_dir": "/tmp",
        "log_to_file": "false",
        "mon_cluster_log_to_stderr": "true",
        "ms_learn_addr_from_peer": "false",
    }
    cidrs = {"public_network": network.public_cidr, "cluster_network": network.cluster_cidr}
    for_osds = {"osd": {name: cidr for name, cidr in cidrs.items() if cidr}}
    # The mons add the OSDs' entries, of which a Secret would hold only a few thousand.
    keyring = [
        ceph_conf.keyring_entry(entity, key(entity), grants)
        for entity, grants in ceph_conf.entities(plan).items()
        if not entity.startswith("osd.")
    ]
    files = {
        "ceph.conf": ceph_conf.render(
            ceph_conf.daemon_defaults(plan), {"global": own}, for_osds, rdma.shared_options(plan), plan.options
        ),
        "keyring": "".join(keyring),
        "osd-key": key("osd"),
        "admin-key": key("client.admin"),
        "mon-host": mon_host,
    }
    return builders.secret(plan, SECRET, files)


def _pod(
    plan: RunPlan,
    role: str,
    identity: str,
    node: str,
    part: Scheduled,
    script: str,
    env: Mapping[str, str],
    *,
    data: Json | None = None,
    link: Json | None = None,
) -> Json:
    volumes = {"conf": {"secret": {"secretName": SECRET}}, "data": {"emptyDir": data or {}}}
    mounts = {"conf": ceph_conf.CONF_DIR, "data": "/data"}
    if link:
        volumes |= {"dev": media.host_path("/dev"), "links": {"emptyDir": {}}}
        mounts |= {"dev": "/dev", "links": LINKS_DIR}
    main = builders.container(
        plan,
        role,
        builders.shell(script),
        image=plan.image,
        env={"ID": identity, **env},
        mounts=mounts,
        privileged=bool(link),
    )
    spec = builders.pod_spec(
        main | {"resources": builders.resources(part)},
        volumes,
        initContainers=[link] if link else [],
        serviceAccountName=media.WRITER_ACCOUNT,
        **builders.placed(plan, part, [node]),
    )
    pod = builders.namespaced(plan, "v1", "Pod", f"{role}-{identity}", role, spec=spec)
    pod["metadata"]["labels"][_DAEMON_LABEL] = f"{role}-{identity}"
    return pod


def _mds_pod(plan: RunPlan, name: str, node: str, shared: Mapping[str, str], conductor_address: str) -> Json:
    part = plan.spec.cluster.daemon_spec.mds or Scheduled()
    pod = _pod(plan, "mds", name, node, part, scripts.MDS, shared)
    _add_meter(plan, pod["spec"], part, ["--server", f"mds.{name}"], conductor_address)
    return pod


def _gateway_objects(plan: RunPlan, shared: Mapping[str, str], entropy: bytes, conductor_address: str) -> list[Json]:
    env = {
        **shared,
        **s3_gateways.script_variables(plan),
        "KEYS_FILE": f"/s3/{S3_KEYS_FILE}",
        "PORT": str(s3_gateways.PORT),
        "DATA_DIR": "/data",
    }
    part, made = plan.spec.cluster.daemon_spec.rgw or Scheduled(), []
    for number, node in enumerate(plan.placement.rgw):
        pod = _pod(plan, "rgw", str(number), node, part, scripts.RGW, env)
        pod["spec"]["volumes"].append({"name": "s3", "secret": {"secretName": s3_gateways.SECRET}})
        pod["spec"]["containers"][0]["volumeMounts"].append({"name": "s3", "mountPath": "/s3"})
        _add_meter(plan, pod["spec"], part, ["--server", f"rgw.{number}"], conductor_address)
        made.append(pod)
    service = builders.service(plan, s3_gateways.SERVICE, s3_gateways.PORT, {builders.ROLE_LABEL: "rgw"})
    return [s3_gateways.keys(plan, entropy), service, *made]


def _osd_pod(plan: RunPlan, osd: OsdPlan, shared: Mapping[str, str], conductor_address: str) -> Json:
    cluster = plan.spec.cluster
    env = {
        **shared,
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
    link = media.link_container(plan, osd) if plan.on_block_devices else None
    in_ram = None if link else {"medium": "Memory", "sizeLimit": osd.size + 16 * MIB}
    pod = _pod(plan, "osd", str(osd.id), osd.node, cluster.osd_spec, scripts.OSD, env, data=in_ram, link=link)
    if plan.has_meters_in_pods:
        _add_meter(plan, pod["spec"], cluster.osd_spec, ["--osd", str(osd.id)], conductor_address)
    return pod


def _add_meter(plan: RunPlan, spec: Json, part: Scheduled, watched: list[str], conductor_address: str) -> None:
    """With no privilege, only a process in its own pod can see a daemon's CPU."""
    command = [*conductor_access.agent_command("cephbench.agent", conductor_address), "--meter", *watched]
    meter = builders.container(plan, "meter", command, mounts=conductor_access.TOKEN_MOUNT)
    if "limits" in builders.resources(part):
        # Without limits of its own it would take the pod out of the class Guaranteed.
        meter["resources"] = {"limits": {"cpu": "500m", "memory": "128Mi"}, "requests": {"cpu": "500m"}}
    spec["containers"].append(meter)
    spec["volumes"] += [{"name": name, **source} for name, source in conductor_access.TOKEN_VOLUME.items()]
    spec["shareProcessNamespace"] = True
