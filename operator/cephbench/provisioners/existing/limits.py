"""Holds a run to the limits that the policy sets for an existing cluster, as far as the spec shows them."""

from cephbench.api.refusal import Refusal, listing
from cephbench.api.units import format_duration, format_size
from cephbench.plan.points import estimate_seconds, least_data
from cephbench.plan.run import RunPlan
from cephbench.protocol.limits import Limits
from cephbench.protocol.measurement import Point, PoolPlan


def check_limits(plan: RunPlan, limits: Limits) -> None:
    _check_classes(plan, limits)
    pools, workloads = {pool.name: pool for pool in plan.pools}, [workload.name for workload in plan.spec.workloads]
    for point in plan.points:
        path = f"spec.workloads[{workloads.index(point.key.workload)}]"
        loads = [point] if point.alongside is None else [point, plan.points[point.alongside]]
        who = "all clients" if point.alongside is None else "all clients, with those alongside,"
        if (depth := sum(load.key.clients * load.key.concurrency for load in loads)) > limits.max_in_flight:
            problem = f"{who} would have {depth} operations in flight, and the limit is {limits.max_in_flight}"
            raise _refusal(plan, f"{path}.concurrency", f"{problem}: lower it or clients", "maxInFlight")
        if (size := sum(_raw_bytes(load, pools[load.key.pool]) for load in loads)) > limits.max_bytes:
            field = "dataSet" if point.data_set_bytes else "concurrency"
            limit = format_size(limits.max_bytes)
            problem = f"{who} would store {format_size(size)} with Ceph's redundancy, and the limit is {limit}"
            raise _refusal(plan, f"{path}.{field}", f"{problem}: lower it", "maxBytes")
    if (seconds := estimate_seconds(plan.points)) > limits.max_duration:
        problem = (
            f"the trials alone take {format_duration(seconds)}, and the limit is"
            f" {format_duration(limits.max_duration)}: lower duration or repetitions, shorten a list"
        )
        raise _refusal(plan, "spec.workloads", problem, "maxDuration")


def _raw_bytes(point: Point, pool: PoolPlan) -> float:
    stored = point.key.clients * (point.data_set_bytes or least_data(point))
    return stored * pool.size / (pool.erasure_code.k if pool.erasure_code else 1)


def _check_classes(plan: RunPlan, limits: Limits) -> None:
    pools = {f"spec.pools[{index}]": pool for index, pool in enumerate(plan.pools)}
    if plan.metadata_pools:
        pools["spec.cluster.metadataPools"] = plan.metadata_pools
    for path, pool in pools.items():
        if limits.device_classes and pool.device_class not in (None, *limits.device_classes):
            problem = f"the policy does not allow {pool.device_class}: use {listing(limits.device_classes)}"
            raise _refusal(plan, f"{path}.deviceClass", problem, "deviceClasses")


def _refusal(plan: RunPlan, field: str, problem: str, setting: str) -> Refusal:
    assert plan.spec.cluster.existing
    where = f"policy.existingClusters.{plan.spec.cluster.existing.name}.{setting}"
    return Refusal("NotAllowed", field, f"{problem}, or have the admin change {where}")
