"""Which configuration a campaign builds next."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence

from cephbench.plan.campaign.configurations import CampaignPlan


def next_build(campaign_plan: CampaignPlan, seed: int, so_far: Sequence[int]) -> int:
    """Every configuration has its turn before any has another, so that drift falls on all alike."""
    built, indices = Counter(so_far), range(len(campaign_plan.configurations))
    turn = min(built[index] for index in indices)
    waiting = [index for index in indices if built[index] == turn]
    # By a hash, which unlike random.shuffle cannot change with Python's version in the middle of a round.
    return min(waiting, key=lambda index: hashlib.sha256(f"{seed}/{turn}/{index}".encode()).digest())


def configurations_of(campaign_plan: CampaignPlan, seed: int, stated: Iterable[int | None]) -> list[int]:
    """Each build has the configuration that it states. One that is missing or states none has the one that was due."""
    found: list[int] = []
    for own in stated:
        if own is None or own >= len(campaign_plan.configurations):
            own = next_build(campaign_plan, seed, found)
        found.append(own)
    return found
