"""The S3 gateway of an existing cluster, which the policy has to open by itself."""

import re

from cephbench.api.reference import Ref
from cephbench.api.refusal import Refusal
from cephbench.objects import builders
from cephbench.plan.run import RunPlan
from cephbench.provisioners.base import BadCredentials, Provisioned

# As AWS's tools name them, and as Rook does for a CephObjectStoreUser.
_KEY_NAMES = (("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), ("AccessKey", "SecretKey"))


def checked(plan: RunPlan) -> RunPlan:
    """The run's pools stand for the gateway's in the rows and in the limits, so they must be like it."""
    spec, gateway, alike = plan.spec, plan.existing_gateway, dict(plan.class_pools)
    assert spec.cluster.existing
    setting = f"policy.existingClusters.{spec.cluster.existing.name}"
    for path, workload in spec.through_gateway.items():
        if not gateway:
            problem = f"the policy does not open this cluster's gateway: have the admin add it to {setting}"
            raise Refusal("NotAllowed", path, problem)
        for pool in spec.pools_of(workload):
            if alike.setdefault(pool, gateway.data_pool) != gateway.data_pool:
                problem = f"the pool {pool} already stands for that of a ladder: give this load a benchmark of its own"
                raise Refusal("InvalidSpec", path, problem)
    for field, tls in spec.tls_stated.items():
        if gateway and tls != gateway.endpoint.startswith("https:"):
            raise Refusal("InvalidSpec", field, f"the endpoint in {setting} decides that, and differs: remove it")
    return plan.replace(class_pools=alike)


def secrets(plan: RunPlan) -> list[Ref]:
    gateway = plan.existing_gateway
    return [Ref("v1", "Secret", gateway.secret.namespace, gateway.secret.name)] if gateway else []


def keys(plan: RunPlan, found: Provisioned) -> str:
    """The text of the file that holds them. It is empty for a run that does not load the gateway."""
    for ref in secrets(plan):
        for names in _KEY_NAMES:
            text = "".join(f"{builders.secret_value(found.get(ref, {}), name).strip()}\n" for name in names)
            if re.fullmatch(r"([!-~]+\n){2}", text):
                return text
        problem = f"the Secret {ref.namespace}/{ref.name} is missing, or lacks {' and '.join(_KEY_NAMES[0])}"
        raise BadCredentials(f"spec.cluster.existing.name: {problem}: have the admin mend it")
    return ""
