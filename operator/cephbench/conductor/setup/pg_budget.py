"""How many PGs a pool may have in an existing cluster, and what it does to the autoscaler there."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from cephbench.api.base import Json
from cephbench.conductor.ceph.commands import Ceph
from cephbench.conductor.ceph.pool_checks import rejected
from cephbench.protocol.measurement import MAX_POOL_PGS, PoolPlan

_PGS_PER_OSD = 100
_FEWEST_PGS = 8
# A run takes this share of the PGs that the OSDs could still take, so that the cluster's owner can add pools too.
_HEADROOM_SHARE = 0.5
# Newer autoscalers take ours out of their target, and shrink the other pools to fit what is left.
_AUTOSCALER_SHARE = 0.25
# The manager's pool has one placement group, whatever the autoscaler does.
_MANAGERS_POOLS = (".mgr", "device_health_metrics")


@dataclass(frozen=True)
class PgBudget:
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

        takes = {
            rule["rule_id"]: step["item_name"]
            for rule in crush["rules"]
            for step in reversed(rule["steps"])
            if step["op"] == "take"
        }
        return cls(
            osds={bucket["name"]: frozenset(under(number)) for number, bucket in buckets.items()},
            roots={pool["pool_name"]: takes[pool["crush_rule"]] for pool in pools},
            scaled=[
                pool["pool_name"]
                for pool in pools
                if pool["pg_autoscale_mode"] == "on" and pool["pool_name"] not in _MANAGERS_POOLS
            ],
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
