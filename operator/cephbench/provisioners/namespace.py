"""The run namespace, and the operator's own rights in it."""

from cephbench.api import FINALIZER
from cephbench.api.base import Json
from cephbench.plan.run import RunPlan
from cephbench.provisioners import objects


def binding_name(plan: RunPlan) -> str:
    return f"{plan.runtime.name}-run"


def namespace_objects(plan: RunPlan) -> list[Json]:
    needs_host = plan.on_block_devices or plan.mounts_cephfs or plan.spec.cluster.network.host_network
    level = "privileged" if needs_host else "restricted"
    metadata = {
        "name": plan.owner.run_namespace,
        "labels": objects.labels(plan) | {f"pod-security.kubernetes.io/{mode}": level for mode in ("enforce", "warn")},
        "annotations": {"cephbench.io/benchmark": f"{plan.owner.namespace}/{plan.owner.name}"},
    }
    binding = objects.role_binding(plan, binding_name(plan), [plan.runtime.name], plan.runtime.namespace)
    if plan.provisioner == "rook":
        # If someone deletes the namespace, Rook loses the right to lift its own finalizers. We keep ours to do it.
        binding["metadata"]["finalizers"] = [FINALIZER]
    return [
        {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata},
        binding,
        # Kubernetes makes it too, but pods are refused until it has.
        objects.service_account(plan, "default"),
    ]
