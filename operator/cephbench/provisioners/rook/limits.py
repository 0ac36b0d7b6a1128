"""What Rook cannot do. `auto` falls back to `direct` for the same reasons that `rook` is refused."""

from cephbench.api.addresses import is_ipv6
from cephbench.api.refusal import Refusal, listing
from cephbench.api.spec.media import Osds
from cephbench.api.spec.scheduling import Resources
from cephbench.api.units import GIB, format_size
from cephbench.plan.checks.permissions import ceph_release
from cephbench.plan.facts import Rook
from cephbench.plan.features.tuning import pod_settings
from cephbench.plan.options.allowed import osd_option
from cephbench.plan.run import RunPlan
from cephbench.plan.settings import Policy
from cephbench.workloads.ladder import BLOCK_DRIVER
from cephbench.workloads.registry import kernel_needs

SMALLEST_ROOK_OSD = 5 * GIB
OLDEST_ROOK_RELEASE = 19
# The CephCluster names every device, and Kubernetes has to store it.
MAX_ROOK_OSDS = 5000
# Before 1.20, Rook sets the shared CSI drivers up from whichever CephCluster it lists first, and so restarts them.
# Before 1.20.5 it cannot use Ceph 20's keys. Later minor releases have not been read.
SAFE_MINOR_RELEASE, OLDEST_SAFE_PATCH = (1, 20), 5
_PROVISIONER = "spec.cluster.provisioner"
_OSDS = "spec.cluster.osds"


def _unable(field: str, problem: str) -> Refusal:
    return Refusal("RookUnable", field, problem)


def check_rook(plan: RunPlan, policy: Policy) -> None:
    cluster, osds = plan.spec.cluster, plan.spec.cluster.osd_spec
    if cluster.store == "filestore":
        raise _unable("spec.cluster.objectStore", "Rook cannot make FileStore OSDs")
    if cluster.network.active_rdma:
        raise _unable("spec.cluster.network.messenger", "Rook has no RDMA")
    if field := next((path for path, tls in plan.spec.tls_stated.items() if tls), None):
        raise _unable(field, "Rook's gateways cannot sign a certificate of their own")
    if not plan.rook:
        raise _unable(_PROVISIONER, "Rook is not installed (the chart's rook.install adds it)")
    if not plan.rook.running:
        raise _unable(_PROVISIONER, f"Rook's operator in {plan.rook.namespace} is scaled to zero")
    if not plan.rook.watches_all_namespaces:
        raise _unable(_PROVISIONER, "Rook watches only its own namespace (currentNamespaceOnly in its chart)")
    if not policy.privileged:
        raise _unable(_PROVISIONER, "Rook's pods are privileged, and policy.privileged is off")
    _check_sharing(plan, plan.rook, policy)
    if (release := ceph_release(plan.image or "")) and release < OLDEST_ROOK_RELEASE:
        raise _unable("spec.cluster.image", f"Rook needs Ceph {OLDEST_ROOK_RELEASE} or newer, not {release}")
    _check_layout(osds)
    # As with the nodes' network, only a spec that names Rook gets this.
    if osds.encrypted and cluster.provisioner == "auto":
        problem = "to encrypt, Rook runs LVM with all of the node's volume groups in reach, so it has to be named"
        raise _unable(f"{_OSDS}.encrypted", problem)
    if (osds.resources or Resources()).reserved.memory and osd_option(plan.options, "osd_memory_target"):
        problem = "Rook sets osd_memory_target from these, which would override the one in spec.cluster.config"
        raise _unable(f"{_OSDS}.resources", problem)
    _check_kernel_clients(plan)
    if pod_settings(plan.spec):
        problem = "without hostNetwork each pod has its own net.* sysctls, and Rook cannot set them in its pods"
        raise _unable("spec.cluster.tuning.sysctls", problem)
    _check_media(plan)


def _check_sharing(plan: RunPlan, rook: Rook, policy: Policy) -> None:
    """Refuses a run that would disturb what else that Rook serves."""
    from_chart = plan.runtime.installs_rook
    shared = not from_chart or bool(rook.other_clusters)
    if shared and not policy.shared_rook:
        why = f"also serves {listing(rook.other_clusters)}" if from_chart else "is not from cephbench's chart"
        raise _unable(_PROVISIONER, f"the Rook in {rook.namespace} {why}, and policy.sharedRook is off")
    safe = rook.release and rook.release[:2] == SAFE_MINOR_RELEASE and rook.release[2] >= OLDEST_SAFE_PATCH
    if shared and not safe:
        major, minor = SAFE_MINOR_RELEASE
        found = f"is {'.'.join(map(str, rook.release))}" if rook.release else "has no release in its image's tag"
        known = f"{major}.{minor}.{OLDEST_SAFE_PATCH} and later releases of {major}.{minor}"
        problem = f"the Rook in {rook.namespace} {found}, and only {known} are known to leave its other clusters alone"
        raise _unable(_PROVISIONER, problem)
    _check_network(plan, rook, shared)


def _check_network(plan: RunPlan, rook: Rook, shared: bool) -> None:
    cluster = plan.spec.cluster
    if cluster.network.host_network:
        # A Ceph outside Kubernetes may have mons on these nodes too, so only a spec that names Rook gets it.
        if shared or cluster.provisioner == "auto":
            problem = "on the nodes' network Rook's mons take the ports 3300 and 6789, which another Ceph may need"
            raise _unable("spec.cluster.network.hostNetwork", problem)
        cidr = cluster.network.public_cidr or cluster.network.cluster_cidr
        firsts = [address for node in plan.nodes for address in node.addresses[:1]]
        if cidr and any(is_ipv6(address) != is_ipv6(cidr) for address in firsts):
            problem = f"Rook's mons take their nodes' first addresses, which are of another IP family than {cidr}"
            raise _unable("spec.cluster.network", problem)
    elif rook.enforces_host_network:
        problem = "Rook would put the daemons on the nodes' network unasked (enforceHostNetwork in its chart)"
        raise _unable(_PROVISIONER, problem)
    elif rook.on_host_network:
        cause = "Rook's operator is on its node's network (useOperatorHostNetwork in its chart)"
        raise _unable(_PROVISIONER, f"{cause}, from where the run's NetworkPolicy may not let it reach the mons")


def _check_layout(osds: Osds) -> None:
    if osds.metadata:
        raise _unable(f"{_OSDS}.metadata", "Rook would put such OSDs on LVM of its own, which cephbench does not wipe")
    if osds.on_lvm:
        raise _unable(f"{_OSDS}.layout", "Rook would run LVM itself, with all of the node's volume groups in reach")
    if osds.encrypted and osds.divided:
        raise _unable(f"{_OSDS}.encrypted", "Rook encrypts only whole media, and these are divided")
    if osds.kind in ("brd", "zram"):
        raise _unable(f"{_OSDS}.memory.driver", f"Rook's ceph-volume does not take {osds.kind} devices")


def _check_kernel_clients(plan: RunPlan) -> None:
    if plan.spec.makes_class and plan.rook and not plan.rook.volume_driver:
        raise _unable(_PROVISIONER, f"the CSI driver {plan.rook.namespace}.{BLOCK_DRIVER} is not installed")
    for need in kernel_needs(plan.spec):
        nodes = sorted({node for role in need.roles for node in plan.placement.by_role[role]})
        if old := [node for node in nodes if plan.node(node).runs_linux_before(7, 0)]:
            problem = f"Rook's keys are of a kind that the kernel reads only from Linux 7.0, unlike on {listing(old)}"
            raise _unable(need.field, problem)


def _check_media(plan: RunPlan) -> None:
    if (count := len(plan.layout.osds)) > MAX_ROOK_OSDS:
        raise _unable(_OSDS, f"one CephCluster has room for the names of {MAX_ROOK_OSDS} OSDs, and these are {count}")
    if (smallest := min((osd.size for osd in plan.layout.osds), default=SMALLEST_ROOK_OSD)) < SMALLEST_ROOK_OSD:
        problem = f"Rook needs {format_size(SMALLEST_ROOK_OSD)} for each OSD, and these have {format_size(smallest)}"
        raise _unable(_OSDS, problem)
    for medium in plan.layout.media:
        name, path = medium.kernel_name or "", medium.path or ""
        if medium.is_attached and name.startswith(("dm-", "md", "ram", "rbd", "zram")):
            raise _unable(_OSDS, f"Rook would skip {path} on {medium.node}, or put it under LVM")
        # Rook prepares again at every reconcile, by name alone. A loop device does not outlive a reboot.
        if medium.is_attached and path and not (path.startswith("/dev/disk/by-id/") or name.startswith("loop")):
            raise _unable(_OSDS, f"{path} on {medium.node} has no name by id, and Rook could take another disk for it")
        # ceph-volume runs `nvme format` on a whole namespace, which some controllers apply to all of theirs.
        if medium.shares_controller and not medium.partitions:
            problem = f"Rook would format {path} on {medium.node}, which can erase its controller's other namespaces"
            raise _unable(_OSDS, problem)
    loops = any(m.loop_index or (m.kernel_name or "").startswith("loop") for m in plan.layout.media)
    if loops and plan.rook and not plan.rook.allows_loop_devices:
        raise _unable(_OSDS, "these media are loop devices, and allowLoopDevices is off in Rook's chart")
