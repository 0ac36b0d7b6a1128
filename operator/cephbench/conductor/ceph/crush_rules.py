"""A pool's place in CRUSH: whether the real tree lets it go clean, and its erasure-code profile and rule."""

import json
import math
from collections import Counter

from cephbench.api.base import Json
from cephbench.api.refusal import listing
from cephbench.conductor.ceph.commands import Ceph
from cephbench.conductor.ceph.osds import Osd, eligible
from cephbench.conductor.runtime.errors import RunFailed
from cephbench.protocol.measurement import ErasureCode, PoolPlan
from cephbench.protocol.names import Names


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
    if plan.failure_domain == "rack":
        _check_racks(plan, usable, kind)
        return
    share = plan.chunks_per_host
    hosts, needed = Counter(osd.host for osd in usable if osd.host), math.ceil(plan.size / share)
    if len(hosts) < needed:
        remedy = "make it narrower, or set failureDomain: osd"
        raise rejected(plan, f"it needs {needed} hosts with {kind} and the cluster has {len(hosts)}: {remedy}")
    # CRUSH picks hosts without counting their OSDs, and leaves a hole where one has too few.
    if small := [host for host, count in hosts.items() if count < share]:
        raise rejected(plan, f"host {listing(small)} has fewer than {share} {kind}: lower chunksPerHost")


def _check_racks(plan: PoolPlan, usable: list[Osd], kind: str) -> None:
    if len(racks := {osd.rack for osd in usable if osd.rack}) < plan.size:
        remedy = "make it narrower, or set failureDomain: host"
        raise rejected(plan, f"it needs {plan.size} racks with {kind} and the CRUSH map has {len(racks)}: {remedy}")
    # CRUSH would draw these by their weight and find no rack, and the pool's room would be counted wrongly.
    if outside := [f"osd.{osd.id}" for osd in usable if not osd.rack]:
        raise rejected(plan, f"the CRUSH map has {listing(outside)} in no rack: set failureDomain: host")


def _profile(plan: PoolPlan, code: ErasureCode, root: str) -> dict[str, str]:
    settings = {
        "k": code.k,
        "m": code.m,
        "plugin": code.plugin,
        "technique": code.technique,
        "stripe_unit": code.stripe_unit_bytes,
        "crush-root": root,
        "crush-failure-domain": plan.failure_domain,
        "crush-device-class": plan.device_class,
    }
    return {key: str(value) for key, value in settings.items() if value is not None}


def _steps(plan: PoolPlan) -> list[tuple[str, int]]:
    """What the rule must choose, and how many; 0 stands for the pool's size."""
    share = plan.chunks_per_host
    if share > 1 and plan.failure_domain == "host":
        return [("host", math.ceil(plan.size / share)), ("osd", share)]
    return [(plan.failure_domain, 0)]


async def _set_profile(ceph: Ceph, name: str, settings: dict[str, str]) -> None:
    pairs = [f"{key}={value}" for key, value in settings.items()]
    await ceph.mon("osd erasure-code-profile set", name=name, profile=pairs)


async def create(ceph: Ceph, names: Names, index: int, plan: PoolPlan, root: str) -> None:
    rule, code = names.rule(index), plan.erasure_code
    device_class = {"class": plan.device_class} if plan.device_class else {}
    if code is None:
        create_rule = "osd crush rule create-replicated"
        await ceph.mon(create_rule, name=rule, root=root, type=plan.failure_domain, **device_class)
        return
    await _set_profile(ceph, names.profile(index), _profile(plan, code, root))
    if len(_steps(plan)) == 1:
        await ceph.mon("osd crush rule create-erasure", name=rule, profile=names.profile(index))
        return
    # Only the lrc plugin makes a rule from given steps. A temporary profile of it gives us one on every release,
    # where the other way would be to replace the whole CRUSH map.
    temporary = {
        "plugin": "lrc",
        "mapping": "D" * (plan.size - 1) + "_",
        "layers": json.dumps([["D" * (plan.size - 1) + "c", ""]]),
        "crush-steps": json.dumps([["choose", kind, count] for kind, count in _steps(plan)]),
        "crush-root": root,
    } | {f"crush-device-{key}": value for key, value in device_class.items()}
    await _set_profile(ceph, names.rule_profile(index), temporary)
    await ceph.mon("osd crush rule create-erasure", name=rule, profile=names.rule_profile(index))
    await ceph.mon("osd erasure-code-profile rm", name=names.rule_profile(index))


async def read_back(ceph: Ceph, names: Names, index: int, plan: PoolPlan, root: str) -> tuple[int, Json]:
    """The rule's id, and the profile, which is empty for a replicated pool."""
    rule = await ceph.mon("osd crush rule dump", name=names.rule(index))
    takes = [step["item_name"] for step in rule["steps"] if step["op"] == "take"]
    chooses = [(step["type"], step["num"]) for step in rule["steps"] if step["op"].startswith("choose")]
    if takes != [f"{root}~{plan.device_class}" if plan.device_class else root] or chooses != _steps(plan):
        raise rejected(plan, f"Ceph made a rule that takes {takes} and chooses {chooses}")
    if plan.erasure_code is None:
        return rule["rule_id"], {}
    profile = await ceph.mon("osd erasure-code-profile get", name=names.profile(index))
    for key, asked in _profile(plan, plan.erasure_code, root).items():
        if profile.get(key) != asked:
            raise rejected(plan, f"Ceph made {key}={profile.get(key)} of {key}={asked}")
    return rule["rule_id"], profile
