"""The Jobs that inspect, prepare and release a node's media, and the claims for volumes."""

from collections.abc import Container, Sequence

from cephbench.api.base import Json
from cephbench.objects import builders
from cephbench.plan.media.layout import OsdPlan
from cephbench.plan.run import RunPlan
from cephbench.protocol.node.media import (
    HOST_ROOT,
    LINKS_DIR,
    VOLUMES_DIR,
    Format,
    MediaAction,
    MediaOrder,
    Medium,
    MediumPart,
)
from cephbench.protocol.node.needs import MODULES_DIR

HOLDER_ROLE = "volumes"
# Of every pod that may write to a medium, but for the wipe. It is made once and removed before the wipe, after which
# Kubernetes admits no such pod, whatever a slow or a second operator asks for.
WRITER_ACCOUNT = "writer"
_PROGRAM = ["python", "-m", "cephbench.node"]
# A privileged container is not given its block volumes, so a plain one says which of the node's devices they are.
_FIND_VOLUMES = f"""
for volume in {VOLUMES_DIR}/*; do
  device=$(readlink -e "/sys/dev/block/$(stat -c %Hr:%Lr "$volume")")
  ln -s "/dev/${{device##*/}}" "/links/${{volume##*/}}"
done
"""


def host_path(path: str) -> Json:
    return {"hostPath": {"path": path, "type": "Directory"}}


def osd_uuid(plan: RunPlan, osd: OsdPlan) -> str:
    return plan.owner.derived_id(f"osd-{osd.id}")


def job_name(plan: RunPlan, action: str, node: str) -> str:
    """By the node's place in the plan, since its name may be longer than a Job's can be."""
    return f"{action}-{plan.node_numbers[node]}"


def _order(plan: RunPlan, action: MediaAction, node: str, fsid: str | None) -> MediaOrder:
    own_osds = [osd_uuid(plan, osd) for osd in plan.layout.osds_of(node)]
    lends = plan.spec.cluster.osd_spec.uses_scratch_devices and node in plan.placement.osd
    return MediaOrder(
        action=action,
        run_id=plan.owner.run_id,
        media=plan.layout.media_on(node),
        listed=plan.node(node).scratch_devices if lends else [],
        table_id=plan.owner.derived_id("partition-table"),
        other_ids=[fsid or plan.owner.derived_id("fsid"), *own_osds],
        unfinished_osds_are_ours=plan.delegates_daemons,
        needs=plan.needs_on(node) if action == "inspect" else [],
        finds_rdma_ports=bool(plan.spec.cluster.network.active_rdma),
    )


def _volumes_on(plan: RunPlan, node: str) -> list[Medium]:
    return [medium for medium in plan.layout.media_on(node) if medium.kind == "volume"]


def _attach(volumes: Sequence[Medium]) -> tuple[Json, dict[str, Json]]:
    """A container's field, and its pod's volumes."""
    devices = [{"name": volume.name, "devicePath": f"{VOLUMES_DIR}/{volume.name}"} for volume in volumes]
    return {"volumeDevices": devices}, {v.name: {"persistentVolumeClaim": {"claimName": v.name}} for v in volumes}


def node_job(plan: RunPlan, action: MediaAction, node: str, fsid: str | None = None, skip: Container[str] = ()) -> Json:
    order = _order(plan, action, node, fsid)
    env = {"ORDER": order.replace(media=[m for m in order.media if m.name not in skip]).model_dump_json()}
    host_paths = ["/dev"] if action == "inspect" else ["/dev", HOST_ROOT]
    if plan.spec.cluster.osd_spec.kind == "zram" or order.needs:
        # A pod's own sysfs is read-only even with privilege.
        host_paths.append("/sys")
    mounts = {path.rpartition("/")[2]: path for path in host_paths}
    volumes: dict[str, Json] = {name: host_path(path) for name, path in mounts.items()}
    first = []
    if action == "inspect" and (claims := _volumes_on(plan, node)):
        attached, claimed = _attach(claims)
        volumes |= claimed | {"links": {"emptyDir": {}}}
        mounts["links"] = VOLUMES_DIR
        first = [builders.container(plan, "find", builders.shell(_FIND_VOLUMES), mounts={"links": "/links"}) | attached]
    main = builders.container(plan, action, _PROGRAM, env=env, mounts=mounts, privileged=True)
    if order.needs or (action == "prepare" and plan.needs):
        # With no type, since a kernel with no modules has no such folder.
        volumes["modules"] = {"hostPath": {"path": MODULES_DIR}}
        main["volumeMounts"].append({"name": "modules", "mountPath": MODULES_DIR, "readOnly": True})
    for mount in main["volumeMounts"]:
        if mount["mountPath"] == HOST_ROOT:
            # Without it this pod would pin whatever the kubelet unmounts below that folder meanwhile.
            mount["mountPropagation"] = "HostToContainer"
    # Past the scheduler, so that a node that was cordoned or tainted since can still be cleaned.
    pod = builders.pod_spec(main, volumes, initContainers=first, nodeName=node, tolerations=[{"operator": "Exists"}])
    if order.needs:
        # What lies under /proc/sys/net depends on it.
        pod["hostNetwork"] = plan.spec.cluster.network.host_network
    if action == "prepare":
        pod["serviceAccountName"] = WRITER_ACCOUNT
    return builders.job(plan, job_name(plan, action, node), action, pod)


def link_container(plan: RunPlan, osd: OsdPlan) -> Json:
    """Checks an OSD's devices once more, right before the OSD writes to them, and makes FileStore's file system."""
    links = {"data": osd.data} | ({"metadata": osd.metadata} if osd.metadata else {})
    file_system = plan.spec.cluster.file_system
    formats = {"data": Format(file_system=file_system, uuid=osd_uuid(plan, osd))} if file_system else {}
    return linking(plan, "link", osd.node, links, formats)


def linking(
    plan: RunPlan,
    action: MediaAction,
    node: str,
    links: dict[str, MediumPart],
    formats: dict[str, Format] | None = None,
) -> Json:
    order = _order(plan, action, node, None)
    used = {part.medium for part in links.values()}
    order = order.replace(
        links=links, formats=formats or {}, media=[medium for medium in order.media if medium.name in used]
    )
    mounts = {"dev": "/dev", "links": LINKS_DIR}
    return builders.container(
        plan, "link", _PROGRAM, env={"ORDER": order.model_dump_json()}, mounts=mounts, privileged=True
    )


def volume_objects(plan: RunPlan) -> list[Json]:
    """The claims, and on each node a pod that keeps them attached from inspection until the wipe."""
    osds = plan.spec.cluster.osd_spec
    if not osds.volumes:
        return []
    claim = {
        "storageClassName": osds.volumes.storage_class_name,
        "volumeMode": "Block",
        "accessModes": ["ReadWriteOnce"],
        "resources": {"requests": {"storage": osds.volumes.size}},
    }
    made = []
    for node in plan.placement.osd:
        own = _volumes_on(plan, node)
        attached, volumes = _attach(own)
        main = builders.container(plan, "hold", ["sleep", "infinity"]) | attached
        pod = builders.pod_spec(main, volumes, **builders.placed(plan, osds, [node]) | {"restartPolicy": "Always"})
        made += [builders.namespaced(plan, "v1", "PersistentVolumeClaim", volume.name, spec=claim) for volume in own]
        made.append(builders.namespaced(plan, "v1", "Pod", job_name(plan, HOLDER_ROLE, node), HOLDER_ROLE, spec=pod))
    return made
