"""How many processes a client may split its load over. It takes fewer if it finds fewer cores."""

import contextlib
import math
from collections import Counter

from cephbench.api.refusal import Refusal
from cephbench.api.spec.scheduling import Amounts, Resources
from cephbench.plan import memory
from cephbench.plan.run import RunPlan
from cephbench.protocol.measurement import Point
from cephbench.workloads.registry import KINDS

MOST_PROCESSES = 16
# With fewer in flight a process waits for Ceph, and not for its core.
LEAST_DEPTH = 16


def spread_clients(plan: RunPlan, policy_limit: int) -> RunPlan:
    """Further processes take only memory that is to spare, and so are never why a run is refused."""
    most = max((_useful(point) for point in plan.points), default=1)
    most = min(most, _cores_for_each(plan)) if most > 1 else 1
    while most > 1:
        with contextlib.suppress(Refusal):
            memory.budget(candidate := _with_at_most(most, plan), policy_limit)
            return candidate
        most //= 2
    return _with_at_most(1, plan)


def _useful(point: Point) -> int:
    most = MOST_PROCESSES if KINDS[point.key.engine].multiprocess else 1
    return min(max(point.key.concurrency // LEAST_DEPTH, 1), most)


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
