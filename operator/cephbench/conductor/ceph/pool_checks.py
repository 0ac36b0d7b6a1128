"""Decides from the real CRUSH tree whether a pool can go clean, before anything is created."""

import math
from collections import Counter

from cephbench.api.refusal import listing
from cephbench.conductor.ceph.osds import Osd, eligible
from cephbench.conductor.runtime.errors import RunFailed
from cephbench.protocol.measurement import PoolPlan


def rejected(plan: PoolPlan, problem: object) -> RunFailed:
    return RunFailed("PoolRejected", f"pool {plan.name}: {problem}")


def crush_root(osds: dict[int, Osd]) -> str:
    roots = sorted({osd.root for osd in osds.values() if osd.root and osd.weight > 0})
    if "default" in roots:
        return "default"
    if len(roots) == 1:
        return roots[0]
    found = f"OSDs under {listing(roots)} and none under default" if roots else "no OSD that is in"
    raise RunFailed("PoolRejected", f"the CRUSH map has {found}, so it is not clear where pools belong")


def check(plan: PoolPlan, osds: dict[int, Osd], root: str) -> None:
    usable = eligible(osds, root, plan.device_class)
    kind = f"OSDs of class {plan.device_class}" if plan.device_class else "OSDs"
    if down := [f"osd.{osd.id}" for osd in usable if not osd.up]:
        raise rejected(plan, f"it cannot go clean while {listing(down)} is down and in")
    if len(usable) < plan.size:
        raise rejected(plan, f"it needs {plan.size} {kind} and the cluster has {len(usable)}: make it narrower")
    if plan.failure_domain == "osd":
        return
    share = plan.chunks_per_host
    hosts, needed = Counter(osd.host for osd in usable if osd.host), math.ceil(plan.size / share)
    if len(hosts) < needed:
        remedy = "make it narrower, or set failureDomain: osd"
        raise rejected(plan, f"it needs {needed} hosts with {kind} and the cluster has {len(hosts)}: {remedy}")
    # CRUSH picks hosts without counting their OSDs, and leaves a hole where one has too few.
    if small := [host for host, count in hosts.items() if count < share]:
        raise rejected(plan, f"host {listing(small)} has fewer than {share} {kind}: lower chunksPerHost")
