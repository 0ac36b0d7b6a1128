"""The file system of an existing cluster, which the policy has to open by itself."""

from cephbench.api.refusal import Refusal
from cephbench.plan.run import RunPlan
from cephbench.workloads.registry import kinds_in


def checked(plan: RunPlan) -> RunPlan:
    """The run's pools stand for the file system's data pool in the rows and in the limits, so they must be like it."""
    spec, cluster, alike = plan.spec, plan.existing, dict(plan.class_pools)
    assert spec.cluster.existing
    assert cluster
    on_files = {f"{path}.{each.layer_name}": each for path, each, kind in kinds_in(spec) if kind.daemon == "mds"}
    if not on_files:
        # The clients' key and the clean-up then have nothing to do with the file system.
        return plan.replace(existing=cluster.replace(file_system=None))
    for path, workload in on_files.items():
        if not (lent := cluster.file_system):
            setting = f"policy.existingClusters.{spec.cluster.existing.name}.fileSystem"
            raise Refusal("NotAllowed", path, f"the policy opens no file system there: have the admin set {setting}")
        for pool in spec.pools_of(workload):
            if alike.setdefault(pool, lent.data_pool) != lent.data_pool:
                problem = f"the pool {pool} already stands for {alike[pool]}: give this load a pool of its own"
                raise Refusal("InvalidSpec", path, problem)
    return plan.replace(class_pools=alike)
