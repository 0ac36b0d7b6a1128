"""How many placement groups a pool may have in a cluster that was already there."""

from dataclasses import dataclass
from typing import Self

from cephbench.conductor.ceph.commands import Ceph
from cephbench.conductor.ceph.pool_checks import rejected
from cephbench.protocol.measurement import MAX_POOL_PGS, PoolPlan

_PGS_PER_OSD = 100
_FEWEST_PGS = 8
# Of those that the OSDs could still take, so that the cluster's owner can add pools too.
_HEADROOM_SHARE = 0.5
# Newer autoscalers take ours out of their target, and shrink the other pools to fit what is left.
_AUTOSCALER_SHARE = 0.25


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
        """For one of `pools` of ours on these `osds`, of which the busiest has `held` already."""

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
