"""The claims of the volumes that clients load. Each is made for the run, in the run's own namespace."""

from cephbench.api.base import Json
from cephbench.api.spec.media import OWN_CLASS
from cephbench.api.status.results import VolumeMode
from cephbench.objects import builders
from cephbench.plan.run import RunPlan
from cephbench.protocol.volumes import CLAIMS_DIR, VolumeClaim

# Unless the runtime hands a device to the pod's user, it keeps the group that it has on the node: root, or disk.
_DEVICE_GROUPS = [0, 6]


def _spec(plan: RunPlan, claim: VolumeClaim) -> Json:
    return {
        "storageClassName": plan.owner.run_namespace if claim.storage_class == OWN_CLASS else claim.storage_class,
        "volumeMode": claim.mode,
        "accessModes": ["ReadWriteMany" if claim.shared else "ReadWriteOnce"],
        "resources": {"requests": {"storage": claim.size_bytes}},
    }


def shared_claims(plan: RunPlan) -> list[Json]:
    shared = (claim for claim in plan.claims if claim.shared)
    return [
        builders.namespaced(plan, "v1", "PersistentVolumeClaim", each.name, spec=_spec(plan, each)) for each in shared
    ]


def _source(plan: RunPlan, claim: VolumeClaim) -> Json:
    if claim.shared:
        return {"persistentVolumeClaim": {"claimName": claim.name}}
    # The pods of a Job are all alike, so Kubernetes makes a claim for each.
    return {
        "ephemeral": {
            "volumeClaimTemplate": {"metadata": {"labels": builders.labels(plan)}, "spec": _spec(plan, claim)}
        }
    }


def add_claims(plan: RunPlan, pod: Json) -> None:
    """Gives a client's pod all of the run's volumes."""
    for claim in plan.claims:
        volume = builders.Volume(claim.name, f"{CLAIMS_DIR}/{claim.name}", _source(plan, claim))
        add_volume(plan, pod, volume, claim.mode)


def add_volume(plan: RunPlan, pod: Json, volume: builders.Volume, mode: VolumeMode) -> None:
    """Also lets the pod's user write to it."""
    (main,), security = pod["containers"], pod["securityContext"]
    pod["volumes"].append({"name": volume.name, **volume.source})
    if mode == "Block":
        main.setdefault("volumeDevices", []).append({"name": volume.name, "devicePath": volume.path})
        security["supplementalGroups"] = _DEVICE_GROUPS
    else:
        main["volumeMounts"].append({"name": volume.name, "mountPath": volume.path})
        # OpenShift chooses this group itself.
        if not plan.runtime.on_openshift:
            security["fsGroup"] = security["runAsGroup"]
