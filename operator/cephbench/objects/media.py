"""The Jobs that inspect, prepare and release a node's media, and the claims for volumes."""

from collections.abc import Container

from cephbench.api.base import Json
from cephbench.objects import builders
from cephbench.objects.builders import Volume
from cephbench.plan.media.layout import OsdPlan
from cephbench.plan.run import RunPlan
from cephbench.protocol.node.media import HOST_ROOT, LINKS_DIR, VOLUMES_DIR, Format, MediaAction, MediaOrder, MediumPart
from cephbench.protocol.node.needs import MODULES_DIR

HOLDER_ROLE = "volumes"
# The account of every pod that may write to a medium, but for the wipe. It is made once and removed before the wipe,
# after which Kubernetes admits no such pod, whatever a slow or a second operator asks for.
WRITER_ACCOUNT = "writer"
# The volumes through which a pod reaches the devices that `linking` has checked.
LINKED = (builders.DEV, Volume("links", LINKS_DIR))
# Without the propagation a pod would pin whatever the kubelet unmounts below that folder meanwhile.
_HOST_ROOT = Volume("lib", HOST_ROOT, builders.host_path(HOST_ROOT), {"mountPropagation": "HostToContainer"})
# It has no type, since a kernel with no modules has no such folder.
_MODULES = Volume("modules", MODULES_DIR, {"hostPath": {"path": MODULES_DIR}}, {"readOnly": True})
_PROGRAM = ["python", "-m", "cephbench.node"]
# A privileged container is not given its block volumes, so a plain one says which of the node's devices they are.
_FIND_VOLUMES = f"""
for volume in {VOLUMES_DIR}/*; do
  device=$(readlink -e "/sys/dev/block/$(stat -c %Hr:%Lr "$volume")")
  ln -s "/dev/${{device##*/}}" "/links/${{volume##*/}}"
done
"""


def osd_uuid(plan: RunPlan, osd: OsdPlan) -> str:
    return plan.owner.derived_id(f"osd-{osd.id}")


def job_name(plan: RunPlan, action: str, node: str) -> str:
    """A Job is named by its node's place in the plan, since the node's name may be longer than a Job's can be."""
    return f"{action}-{plan.node_numbers[node]}"


def _order(plan: RunPlan, action: MediaAction, node: str, fsid: str | None) -> MediaOrder:
    own_osds = [osd_uuid(plan, osd) for osd in plan.layout.osds_of(node)]
    uses_listed = plan.spec.cluster.osd_spec.uses_scratch_devices and node in plan.placement.osd
    return MediaOrder(
        action=action,
        run_id=plan.owner.run_id,
        media=plan.layout.media_on(node),
        listed=plan.node(node).scratch_devices if uses_listed else [],
        table_id=plan.owner.derived_id("partition-table"),
        other_ids=[fsid or plan.owner.derived_id("fsid"), *own_osds],
        unfinished_osds_are_ours=plan.delegates_daemons,
        rook_encrypts=action == "release" and plan.encrypted_by == "cephVolume",
        needs=plan.needs_on(node) if action == "inspect" else [],
        finds_rdma_ports=bool(plan.spec.cluster.network.active_rdma),
    )


def _claims_on(plan: RunPlan, node: str) -> list[Volume]:
    names = (medium.name for medium in plan.layout.media_on(node) if medium.kind == "volume")
    return [Volume(name, f"{VOLUMES_DIR}/{name}", {"persistentVolumeClaim": {"claimName": name}}) for name in names]


def _as_devices(claims: list[Volume]) -> Json:
    return {"volumeDevices": [{"name": claim.name, "devicePath": claim.path} for claim in claims]}


def node_job(plan: RunPlan, action: MediaAction, node: str, fsid: str | None = None, skip: Container[str] = ()) -> Json:
    order = _order(plan, action, node, fsid)
    order = order.replace(media=[medium for medium in order.media if medium.name not in skip])
    if action == "release":
        order = order.replace(media=order.media if plan.on_block_devices else [], unmaps_images=plan.maps_images)
    volumes = [builders.DEV] if action == "inspect" else [builders.DEV, _HOST_ROOT]
    if plan.spec.cluster.osd_spec.kind == "zram" or order.needs or order.unmaps_images:
        # A pod's own sysfs is read-only even with privilege.
        volumes.append(builders.SYS)
    first, claims = [], _claims_on(plan, node) if action == "inspect" else []
    if claims:
        volumes.append(Volume("links", VOLUMES_DIR))
        find = builders.container(plan, "find", builders.shell(_FIND_VOLUMES), [Volume("links", "/links")])
        first.append(find | _as_devices(claims))
    if order.needs or (action == "prepare" and plan.needs):
        volumes.append(_MODULES)
    main = builders.container(plan, action, _PROGRAM, volumes, privileged=True, ORDER=order.model_dump_json())
    pod = builders.pod_spec(main, volumes + claims, initContainers=first, **builders.pinned(node))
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
    plan: RunPlan, action: MediaAction, node: str, links: dict[str, MediumPart], formats: dict[str, Format]
) -> Json:
    order, used = _order(plan, action, node, None), {part.medium for part in links.values()}
    order = order.replace(links=links, formats=formats, media=[each for each in order.media if each.name in used])
    return builders.container(plan, "link", _PROGRAM, LINKED, privileged=True, ORDER=order.model_dump_json())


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
        own = _claims_on(plan, node)
        main = builders.container(plan, "hold", ["sleep", "infinity"], []) | _as_devices(own)
        pod = builders.pod_spec(main, own, restartPolicy="Always", **builders.placed(plan, osds, [node]))
        made += [builders.namespaced(plan, "v1", "PersistentVolumeClaim", volume.name, spec=claim) for volume in own]
        made.append(builders.pod(plan, job_name(plan, HOLDER_ROLE, node), HOLDER_ROLE, pod))
    return made
