"""The nodes that a round is planned on when some are away."""

from dataclasses import replace
from datetime import timedelta

import pytest

from cephbench.api.status.campaign import CampaignStatus
from cephbench.controller.decide.campaign.rounds import decide
from cephbench.controller.decide.campaign.snapshot import CampaignSnapshot
from cephbench.plan.facts import Facts
from tests.support.campaigns import NOON, campaign
from tests.support.specs import OWNER, nodes, osds, settings

A, B, C, SPARE = nodes(4)
CORDONED = C.replace(usable=False)


def rounds_after_start(on, earlier=None, template=None):
    status = CampaignStatus(rounds=earlier, next_round_at=NOON).to_json()
    body = campaign("c", template, schedule="0 12 * * *")
    body |= {"metadata": OWNER.to_json() | {"generation": 1}, "status": status}
    return decide(replace(CampaignSnapshot.of(body, settings(), NOON), facts=Facts(nodes=on))).status.rounds


def test_a_first_round_starts_though_a_node_that_it_needs_is_cordoned():
    (first,) = rounds_after_start([A, B, CORDONED], template=osds(nodes=3))
    assert (first.builds, first.nodes) == (2, ["n0", "n1", "n2"])


@pytest.mark.parametrize("template", [None, osds(nodes=3)])
@pytest.mark.parametrize(("on", "third"), [([A, B, CORDONED], "n2"), ([A, B], "n2"), ([A, B, CORDONED, SPARE], "n3")])
def test_a_scheduled_round_is_never_smaller_than_the_one_before(on, third, template):
    (first,) = rounds_after_start([A, B, C], template=template)
    ended = first.replace(finished_at=NOON - timedelta(hours=1), reason="Succeeded", message="")
    second, before = rounds_after_start(on, [ended], template)
    assert (second.builds, second.nodes, second.node_counts[0].osd) == (2, ["n0", "n1", third], 3)
    assert before.nodes is None
