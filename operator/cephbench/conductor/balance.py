"""Evens out a pool's placement groups. Ceph's balancer moves a few a minute, and only when it sees fit."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from cephbench.conductor.topology import Osd

# For each PG, its OSDs.
Placement = Sequence[Sequence[int]]


def balanced(placement: Placement, osds: Sequence[Osd], per_host: int | None) -> list[list[int]]:
    """The placement after few moves. `per_host` is the rule's chunks for a host; None if it ignores hosts."""
    result = [list(pg) for pg in placement]
    hosts = {osd.id: osd.host for osd in osds}
    counts = Counter(osd for pg in result for osd in pg)
    fair_share = counts.total() / sum(osd.weight for osd in osds)
    excess = {osd.id: counts[osd.id] - fair_share * osd.weight for osd in osds}
    held: defaultdict[int, list[int]] = defaultdict(list)
    for number, pg in enumerate(result):
        for osd in pg:
            held[osd].append(number)

    def allowed(number: int, source: int, target: int) -> bool:
        pg = result[number]
        # Ceph applies a PG's moves in turn, so one must not undo or continue another.
        if target in pg or target in placement[number] or source not in placement[number]:
            return False
        host_is_free = per_host == 1 and all(hosts.get(osd) != hosts[target] for osd in pg)
        return per_host is None or hosts[source] == hosts[target] or host_is_free

    def next_move() -> tuple[int, int, int] | None:
        ranked = sorted(excess, key=excess.__getitem__)
        for source in reversed(ranked):
            for target in ranked:
                if excess[source] - excess[target] <= 1 + 1e-9:
                    break
                number = next((n for n in held[source] if allowed(n, source, target)), None)
                if number is not None:
                    return number, source, target
        return None

    while move := next_move():
        number, source, target = move
        result[number][result[number].index(source)] = target
        held[source].remove(number)
        excess[source] -= 1
        excess[target] += 1
    return result
