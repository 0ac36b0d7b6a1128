"""How many processes a client may split its load over. It takes fewer if it finds fewer cores."""

import math
from collections import Counter

from cephbench.api.refusal import Refusal
from cephbench.api.spec.scheduling import Amounts, Resources
from cephbench.plan import memory
from cephbench.plan.run import RunPlan
from cephbench.protocol.measurement import USUAL_CONCURRENCY, Point
from cephbench.workloads.registry import KINDS

MOST_PROCESSES = 16
# With fewer in flight a process waits for Ceph, and not for its core.
LEAST_DEPTH = 16


def spread_clients(plan: RunPlan, policy_limit: int) -> RunPlan:
    """Further processes and a deeper search take only memory that is to spare, so no run is refused for them."""
    while (deep := [p for p in plan.points if p.most_concurrency > USUAL_CONCURRENCY]) and not _fits(
        plan, policy_limit
    ):
        # The loads with the most bytes in flight give way first.
        worst = max(p.depth * p.largest_op_bytes for p in deep)
        plan = plan.replace(points=[_shallower(point, worst) for point in plan.points])
    most = max((_useful(point) for point in plan.points), default=1)
    most = min(most, _cores_for_each(plan)) if most > 1 else 1
    while most > 1 and not _fits(_with_at_most(most, plan), policy_limit):
        most //= 2
    return _with_at_most(max(most, 1), plan)


def _fits(plan: RunPlan, policy_limit: int) -> bool:
    try:
        memory.budget(plan, policy_limit)
    except Refusal:
        return False
    return True


def _shallower(point: Point, bytes_in_flight: int) -> Point:
    gives_way = point.most_concurrency > USUAL_CONCURRENCY and point.depth * point.largest_op_bytes >= bytes_in_flight
    return point.replace(most_concurrency=max(point.most_concurrency // 2, USUAL_CONCURRENCY)) if gives_way else point


def _useful(point: Point) -> int:
    most = MOST_PROCESSES if KINDS[point.key.engine].multiprocess else 1
    return min(max(point.depth // LEAST_DEPTH, 1), most)


def _with_at_most(most: int, plan: RunPlan) -> RunPlan:
    return plan.replace(points=[point.replace(processes=min(_useful(point), most)) for point in plan.points])


def _cores_for_each(plan: RunPlan) -> int:
    """A client's cores on the most crowded host, so that all are alike. An OSD has the same claim as a client."""
    nodes = {node.name: node for node in plan.nodes}
    clients = [nodes[name] for name, _ in plan.placement.agent_slots]
    crowd = Counter(node.host for node in [*clients, *(nodes[osd.node] for osd in plan.layout.osds)])
    resources = plan.spec.clients.resources or Resources()
    cores = max(min(node.cores / crowd[node.host] for node in clients), resources.reserved.cores)
    return math.floor(min(cores, (resources.limits or Amounts()).cores or cores))
