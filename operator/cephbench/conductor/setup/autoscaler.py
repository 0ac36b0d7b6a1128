"""What a new pool would do to the autoscaling of an existing cluster's own pools."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from cephbench.api.base import Json

# It has one placement group, whatever the autoscaler does.
_MANAGERS_POOLS = (".mgr", "device_health_metrics")


@dataclass(frozen=True)
class Autoscaler:
    # The OSDs under each CRUSH bucket. A class has buckets of its own, such as `default~ssd`.
    osds: dict[str, frozenset[int]]
    # The bucket at which each pool's rule starts.
    roots: dict[str, str]
    scaled: list[str]

    @classmethod
    def of(cls, pools: list[Json], crush: Json) -> Self:
        """From the pools in `osd dump`, and from `osd crush dump`."""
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
