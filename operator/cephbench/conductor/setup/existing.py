"""Decides where a run's pools go in a cluster that was already there, and how much room they get. It only reads."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Self

from cephbench.api.base import Json, grouped
from cephbench.api.refusal import listing
from cephbench.api.units import KIB, MIB
from cephbench.conductor.ceph import crush_rules
from cephbench.conductor.ceph.commands import Ceph
from cephbench.conductor.ceph.crush_rules import rejected
from cephbench.conductor.ceph.osds import Osd, await_usage, eligible, read_osds, used_kb
from cephbench.conductor.ceph.pool_layout import Space
from cephbench.conductor.ceph.pools import PoolFactory, overwritten_pools
from cephbench.conductor.data.sizing import room_on
from cephbench.conductor.drivers.registry import side_pools
from cephbench.conductor.runtime.errors import RunFailed
from cephbench.conductor.runtime.waiting import Wait, gather_or_cancel
from cephbench.protocol.measurement import MAX_POOL_PGS, Limits, Measurement, PoolPlan
from cephbench.protocol.names import Names
from cephbench.workloads.registry import KINDS

_PGS_PER_OSD = 100
_FEWEST_PGS = 8
# A run takes this share of the PGs that the OSDs could still take, so that the cluster's owner can add pools too.
_HEADROOM_SHARE = 0.5
# Newer autoscalers take ours out of their target, and shrink the other pools to fit what is left.
_AUTOSCALER_SHARE = 0.25
# The manager's pool has one placement group, whatever the autoscaler does.
_MANAGERS_POOLS = (".mgr", "device_health_metrics")
# Our data ends this far below the cluster's nearfull ratio.
_UNDER_NEARFULL = 0.1
_ERASURE_CODED = 3
# What each copy of the smallest object counts for in maxBytes.
_LEAST_OBJECT_BYTES = 4 * KIB
# A few of a pool's OSDs may be out.
_SAME_OSDS_SHARE = 0.9
# https://tracker.ceph.com/issues/70390
_BROKEN_OVERWRITES = re.compile(r"19\.([01]\.\d+|2\.[0-3])(?!\d)")


@dataclass(frozen=True)
class PgBudget:
    """How many PGs a pool may have."""

    most_per_osd: int
    target_per_osd: int
    # Ceph reaches a larger number by splitting, in steps that each wait for a clean cluster.
    most_at_once: int

    @classmethod
    async def read(cls, ceph: Ceph) -> Self:
        names = ("mon_max_pg_per_osd", "mon_target_pg_per_osd", "mon_osd_max_initial_pgs")
        most, target, at_once = [min(map(int, (await ceph.mon_options(name)).values())) for name in names]
        return cls(most, target, at_once if at_once > 0 else MAX_POOL_PGS)

    def pgs(self, plan: PoolPlan, *, osds: int, held: int, pools: int, autoscaled: bool) -> int:
        """The PGs for one of the run's `pools` on these `osds`, of which the busiest has `held` already."""

        def within(per_osd: float) -> int:
            return int(per_osd / pools * osds / plan.size)

        headroom = max(self.most_per_osd - held, 0)
        most, why = within(headroom * _HEADROOM_SHARE), "mon_max_pg_per_osd"
        if autoscaled and (spare := max(within(self.target_per_osd * _AUTOSCALER_SHARE), _FEWEST_PGS)) < most:
            most, why = spare, "the autoscaler's mon_target_pg_per_osd"
        if plan.pgs:
            if plan.pgs > most:
                raise rejected(plan, f"{why} leaves room for {most} PGs, not {plan.pgs}: lower pgs, or remove it")
            return plan.pgs
        if most < _FEWEST_PGS:
            raise rejected(plan, f"its OSDs can take only {headroom} more PGs each (mon_max_pg_per_osd)")
        most = min(most, max(within(_PGS_PER_OSD), _FEWEST_PGS), self.most_at_once, MAX_POOL_PGS)
        return 1 << (most.bit_length() - 1)


@dataclass(frozen=True)
class Autoscaler:
    # The OSDs under each CRUSH bucket. A class has buckets of its own, such as `default~ssd`.
    osds: dict[str, frozenset[int]]
    # The bucket at which each pool's rule starts.
    roots: dict[str, str]
    scaled: list[str]

    @classmethod
    def of(cls, pools: list[Json], crush: Json) -> Self:
        """Reads the pools in `osd dump`, and the answer to `osd crush dump`."""
        buckets = {bucket["id"]: bucket for bucket in crush["buckets"]}

        def under(item: int) -> Iterable[int]:
            return [item] if item >= 0 else (osd for child in buckets[item]["items"] for osd in under(child["id"]))

        steps = ((rule["rule_id"], step) for rule in crush["rules"] for step in reversed(rule["steps"]))
        takes = {rule: step["item_name"] for rule, step in steps if step["op"] == "take"}
        switched_on = (pool["pool_name"] for pool in pools if pool["pg_autoscale_mode"] == "on")
        return cls(
            osds={bucket["name"]: frozenset(under(number)) for number, bucket in buckets.items()},
            roots={pool["pool_name"]: takes[pool["crush_rule"]] for pool in pools},
            scaled=[name for name in switched_on if name not in _MANAGERS_POOLS],
        )

    def _overlap(self, one: str, other: str) -> bool:
        return one != other and bool(self.osds.get(one, frozenset()) & self.osds.get(other, frozenset()))

    def stopped_by(self, root: str) -> list[str]:
        """The autoscaler skips each pool whose root shares OSDs with another pool's root. These it would skip anew."""
        present = set(self.roots.values())
        hit = {own for own in present if self._overlap(own, root) and not any(self._overlap(own, x) for x in present)}
        return [pool for pool in self.scaled if self.roots[pool] in hit]

    def scales_on(self, osds: Iterable[int]) -> bool:
        wanted = set(osds)
        return any(wanted & self.osds.get(self.roots[pool], frozenset()) for pool in self.scaled)


async def decide(ceph: Ceph, measurement: Measurement, wait: Wait) -> tuple[Measurement, PoolFactory]:
    """Returns the measurement in which each pool has its class and its number of PGs, and what makes the pools."""
    osds = await read_osds(ceph)
    root = crush_rules.crush_root(osds)
    dump, crush = await gather_or_cancel([ceph.mon("osd dump"), ceph.mon("osd crush dump")])
    autoscaler, under_root = Autoscaler.of(dump["pools"], crush), eligible(osds, root, None)
    metadata = measurement.metadata_pools
    measurement = measurement.replace(
        pools=[with_class(plan, under_root, measurement.limits) for plan in measurement.pools],
        metadata_pools=metadata and with_class(metadata, under_root, measurement.limits),
    )
    plans = [*measurement.pools, *side_pools(measurement)]
    for plan in plans:
        crush_rules.check(plan, osds, root)
    for plan in (plan for plan in measurement.pools if plan.name in measurement.class_pools):
        own = {osd.id for osd in eligible(osds, root, plan.device_class)}
        check_alike(plan, own, measurement.class_pools[plan.name], dump, autoscaler)
    lent = {point.key.pool for point in measurement.points if KINDS[point.key.engine].daemon}
    for plan in (plan for plan in measurement.pools if plan.name in lent):
        if name := measurement.class_pools.get(plan.name):
            theirs = next(pool for pool in dump["pools"] if pool["pool_name"] == name)
            await check_quota(ceph, plan, theirs, measurement.limits)
    await _check_options(ceph, plans)
    class_rules = _class_rules(plans, autoscaler, root, one_class=len({osd.device_class for osd in under_root}) == 1)
    overwritten, budget, sized = overwritten_pools(measurement), await PgBudget.read(ceph), []
    for plan in measurement.pools:
        usable = eligible(osds, root, plan.device_class)
        usage = await await_usage(ceph, [osd.id for osd in usable], wait)
        _check_fill(usage, fill_limit(dump))
        if plan.name in overwritten:
            check_overwrites(plan, usable)
        pgs = budget.pgs(
            plan,
            osds=len(usable),
            held=max(int(usage[osd.id]["pgs"]) for osd in usable),
            pools=sum(other.device_class == plan.device_class for other in measurement.pools),
            autoscaled=autoscaler.scales_on(osd.id for osd in usable),
        )
        sized.append(plan.replace(pgs=pgs))
    names, balance = Names(measurement.run_id), await _balancer_uses_upmaps(ceph, dump)
    return measurement.replace(pools=sized), PoolFactory(ceph, names, osds, root, balance, overwritten, class_rules)


def check_alike(plan: PoolPlan, osds: set[int], name: str, dump: Json, autoscaler: Autoscaler) -> None:
    """A ladder would blame the volume for any difference between the two. For a gateway's pool, ours stands in."""
    if not (theirs := next((pool for pool in dump["pools"] if pool["pool_name"] == name), None)):
        raise RunFailed("ClusterMismatch", f"the load goes to the pool {name}, which this cluster does not have")
    is_coded, root = theirs["type"] == _ERASURE_CODED, autoscaler.roots[name]
    if (theirs["size"], is_coded) != (plan.size, bool(plan.erasure_code)):
        form = f"an erasure code with {theirs['size']} chunks" if is_coded else f"{theirs['size']} copies"
        raise rejected(
            plan, f"the load goes to the pool {name}, which has {form}: give spec.pools one pool of that form"
        )
    # Room is reckoned by our k, and with a smaller one of theirs the data would outgrow maxBytes.
    if code := plan.erasure_code:
        k = int(dump["erasure_code_profiles"][theirs["erasure_code_profile"]].get("k", code.k))
        if k != code.k:
            remedy = f"give spec.pools one pool with k: {k} and m: {plan.size - k}"
            raise rejected(plan, f"the load goes to the pool {name}, which has {k} data chunks: {remedy}")
    if not osds <= autoscaler.osds[root] or len(osds) < _SAME_OSDS_SHARE * len(autoscaler.osds[root]):
        raise rejected(plan, f"the load goes to the pool {name}, on the OSDs of {root}: set deviceClass")


async def check_quota(ceph: Ceph, plan: PoolPlan, theirs: Json, limits: Limits) -> None:
    """A pool that reaches its quota stops the writes of all its clients, so a run may take only a share of the rest."""
    name, most_bytes, most_objects = theirs["pool_name"], theirs["quota_max_bytes"], theirs["quota_max_objects"]
    if not (most_bytes or most_objects):
        return
    held: Json = next((pool["stats"] for pool in (await ceph.mon("df"))["pools"] if pool["name"] == name), {})
    redundancy = plan.size / (plan.erasure_code.k if plan.erasure_code else 1)
    left = [(most_bytes - held.get("stored", 0)) * redundancy] if most_bytes else []
    left += [(most_objects - held.get("objects", 0)) * plan.size * _LEAST_OBJECT_BYTES] if most_objects else []
    if (allowed := min(left) * _HEADROOM_SHARE) < limits.max_bytes:
        lower = f", or lower maxBytes to {size}Mi" if (size := int(allowed // MIB)) > 0 else ""
        problem = f"the load goes to the pool {name}, and could use up its quota and so stop its other clients"
        raise rejected(plan, f"{problem}: have the admin raise the quota{lower}")


def with_class(plan: PoolPlan, osds: Collection[Osd], limits: Limits) -> PoolPlan:
    """The smaller classes of a cluster hold its indexes and metadata, so only the admin can open them."""
    capacity = Counter[str | None]()
    for kind, group in sorted(grouped(osds, lambda osd: osd.device_class).items(), key=str):
        capacity[kind] = round(sum(osd.weight for osd in group) * 2**16)
    allowed: list[str | None] = [*limits.device_classes] or [capacity.most_common(1)[0][0]]
    kind = plan.device_class or allowed[0]
    if kind not in allowed or (kind is None and len(capacity) > 1):
        remedy = "have the admin list the classes that may be loaded in deviceClasses, under policy.existingClusters"
        raise rejected(plan, f"of the classes {listing(list(capacity))}, only {listing(allowed)} may be used: {remedy}")
    return plan.replace(device_class=kind)


async def _check_options(ceph: Ceph, plans: Collection[PoolPlan]) -> None:
    needed = {"mon_allow_pool_delete": "the benchmark could not remove its pools afterwards"}
    if any(plan.size == 1 for plan in plans):
        needed["mon_allow_pool_size_one"] = "Ceph refuses a pool with one copy"
    for option, consequence in needed.items():
        if not await ceph.mons_have_enabled(option):
            remedy = f"the cluster's admin can run `ceph config set mon {option} true`"
            raise RunFailed("PoolRejected", f"{option} is false, so {consequence}: {remedy}")


def fill_limit(dump: Json) -> float:
    return float(dump["nearfull_ratio"]) - _UNDER_NEARFULL


def _check_fill(usage: Mapping[int, Json], limit: float) -> None:
    for number, df in usage.items():
        if room_on(df["kb"] * 1024, used_kb(df) * 1024, limit) <= 0:
            problem = f"osd.{number} is {used_kb(df) / df['kb']:.0%} full, and data goes only up to {limit:.0%}"
            raise RunFailed("OsdFull", f"{problem}, which is 10 points below nearfull: free some space there")


def _class_rules(plans: Collection[PoolPlan], autoscaler: Autoscaler, root: str, *, one_class: bool) -> bool:
    if one_class and root in autoscaler.roots.values() and not autoscaler.stopped_by(root):
        return False
    for plan in plans:
        if stopped := autoscaler.stopped_by(f"{root}~{plan.device_class}" if plan.device_class else root):
            problem = f"its CRUSH rule would overlap that of {listing(stopped)}, which Ceph would stop autoscaling"
            remedy = f"the cluster's admin can give them a rule for one device class under {root}"
            raise rejected(plan, f"{problem}: {remedy}, or set their pg_autoscale_mode to warn")
    return True


def check_overwrites(plan: PoolPlan, usable: Collection[Osd]) -> None:
    if broken := [osd for osd in usable if _BROKEN_OVERWRITES.match(osd.release)]:
        names = listing(f"osd.{osd.id}" for osd in broken)
        problem = f"overwrites in an erasure-coded pool can corrupt the OSDs of Ceph {broken[0].release} ({names})"
        remedy = "use a replicated pool or the native engine, or upgrade the cluster to 19.2.4"
        raise rejected(plan, f"{problem}: {remedy}")


async def _balancer_uses_upmaps(ceph: Ceph, dump: Json) -> bool:
    """Then it finds nothing to move in a pool that we have evened out, and every client can read our upmaps."""
    status, oldest = await ceph.mon("balancer status"), dump["require_min_compat_client"]
    # Releases are named in alphabetical order.
    return bool(status["active"] and status["mode"].startswith("upmap") and "luminous" <= oldest != "unknown")


def within_max_bytes(room: Space, osds: Mapping[int, Osd], limits: Limits) -> Space:
    """Each class gets an equal part, and each of its OSDs what its weight calls for."""
    classes, allowed = grouped(osds.values(), lambda osd: osd.device_class), dict[int, float]()
    for group in classes.values():
        for_weight = limits.max_bytes / len(classes) / sum(osd.weight for osd in group)
        allowed |= {osd.id: for_weight * osd.weight for osd in group}
    return {osd: min(space, allowed[osd]) for osd, space in room.items()}
