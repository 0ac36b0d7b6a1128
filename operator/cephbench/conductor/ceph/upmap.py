"""Evens out a pool's placement groups. Ceph's balancer moves a few a minute, and only when it sees fit."""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Sequence

from cephbench.api.base import grouped
from cephbench.api.status.pools import FailureDomain
from cephbench.conductor.ceph.osds import Osd
from cephbench.conductor.ceph.pool_layout import PgMap


def balanced(
    placement: PgMap, osds: Sequence[Osd], per_host: int | None, domain: FailureDomain = "host"
) -> list[list[int]]:
    """The placement after few moves. `per_host` is the rule's chunks for a host or rack; None if it ignores both."""
    balancer = _Balancer(placement, osds, per_host, domain)
    # With several chunks on a host, one can move only within it.
    for group in grouped(osds, lambda osd: osd.host if (per_host or 1) > 1 else None).values():
        balancer.even_out([osd.id for osd in group])
    return balancer.result


class _Balancer:
    def __init__(self, placement: PgMap, osds: Sequence[Osd], per_host: int | None, domain: FailureDomain) -> None:
        self.result = [list(pg) for pg in placement]
        self._before = placement
        self._per_host = per_host
        self._hosts = {osd.id: osd.place_in(domain) for osd in osds}
        # Only PGs that were there before: Ceph applies a PG's moves in turn, so one must not continue another.
        self._held: defaultdict[int, list[int]] = defaultdict(list)
        for number, pg in enumerate(placement):
            for osd in pg:
                self._held[osd].append(number)
        fair_share = sum(map(len, placement)) / sum(osd.weight for osd in osds)
        self._excess = {osd.id: len(self._held[osd.id]) - fair_share * osd.weight for osd in osds}

    def even_out(self, osds: Sequence[int]) -> None:
        ranked = sorted(osds, key=self._rank)
        while move := self._next_move(ranked):
            number, source, target = move
            self.result[number][self.result[number].index(source)] = target
            self._held[source].remove(number)
            for osd, change in ((source, -1), (target, 1)):
                del ranked[bisect_left(ranked, self._rank(osd), key=self._rank)]
                self._excess[osd] += change
                insort(ranked, osd, key=self._rank)

    def _rank(self, osd: int) -> tuple[float, int]:
        return self._excess[osd], osd

    def _next_move(self, ranked: Sequence[int]) -> tuple[int, int, int] | None:
        for source in reversed(ranked):
            for target in ranked:
                if self._excess[source] - self._excess[target] <= 1 + 1e-9:
                    break
                number = next((n for n in self._held[source] if self._allowed(n, source, target)), None)
                if number is not None:
                    return number, source, target
        return None

    def _allowed(self, number: int, source: int, target: int) -> bool:
        pg, hosts = self.result[number], self._hosts
        # Nor may a move undo another.
        if target in pg or target in self._before[number]:
            return False
        host_is_free = self._per_host == 1 and all(hosts.get(osd) != hosts[target] for osd in pg)
        return self._per_host is None or hosts[source] == hosts[target] or host_is_free
