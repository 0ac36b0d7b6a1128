"""When a run on Rook would disturb what else that Rook serves. `auto` then takes `direct`."""

from cephbench.api.refusal import Refusal, listing
from cephbench.plan.facts import Rook
from cephbench.plan.run import RunPlan
from cephbench.plan.settings import Policy

# Before 1.20, Rook sets the shared CSI drivers up from whichever CephCluster it lists first, and so restarts them.
# Before 1.20.5 it cannot use Ceph 20's keys. Later minor releases have not been read.
SAFE_MINOR_RELEASE, OLDEST_SAFE_PATCH = (1, 20), 5
_PROVISIONER = "spec.cluster.provisioner"
_HOST_NETWORK = "spec.cluster.network.hostNetwork"


def check_sharing(plan: RunPlan, rook: Rook, policy: Policy) -> None:
    ours = plan.runtime.installs_rook
    shared = not ours or bool(rook.other_clusters)
    if shared and not policy.shared_rook:
        why = f"also serves {listing(rook.other_clusters)}" if ours else "is not from cephbench's chart"
        raise Refusal("RookUnable", _PROVISIONER, f"the Rook in {rook.namespace} {why}, and policy.sharedRook is off")
    if shared and not _is_safe(rook):
        major, minor = SAFE_MINOR_RELEASE
        found = f"is {'.'.join(map(str, rook.release))}" if rook.release else "has no release in its image's tag"
        problem = (
            f"the Rook in {rook.namespace} {found}, and only {major}.{minor}.{OLDEST_SAFE_PATCH} and later releases"
            f" of {major}.{minor} are known to leave its other clusters alone"
        )
        raise Refusal("RookUnable", _PROVISIONER, problem)
    _check_network(plan, rook, shared)


def _is_safe(rook: Rook) -> bool:
    return bool(rook.release and rook.release[:2] == SAFE_MINOR_RELEASE and rook.release[2] >= OLDEST_SAFE_PATCH)


def _check_network(plan: RunPlan, rook: Rook, shared: bool) -> None:
    cluster = plan.spec.cluster
    if cluster.network.host_network:
        # A Ceph outside Kubernetes may have mons on these nodes too, so only a spec that names Rook gets it.
        if shared or cluster.provisioner == "auto":
            problem = "on the nodes' network Rook's mons take the ports 3300 and 6789, which another Ceph may need"
            raise Refusal("RookUnable", _HOST_NETWORK, problem)
    elif rook.enforces_host_network:
        problem = "Rook would put the daemons on the nodes' network unasked (enforceHostNetwork in its chart)"
        raise Refusal("RookUnable", _PROVISIONER, problem)
    elif rook.on_host_network:
        problem = (
            "Rook's operator is on its node's network (useOperatorHostNetwork in its chart), from where the run's"
            " NetworkPolicy may not let it reach the mons"
        )
        raise Refusal("RookUnable", _PROVISIONER, problem)
