"""What a campaign's progress says of the build that is under way, which the command line follows."""

from tests.support.campaigns import NOON
from tests.unit.campaign.test_rounds import DAY, ENDED, RUNNING, decided


def test_it_names_the_build_only_while_there_is_one():
    decision = decided([RUNNING])
    assert [decision.status.progress.benchmark] == [action.body["metadata"]["name"] for action in decision.actions]
    assert decided([ENDED], NOON - DAY / 2).status.progress.benchmark is None
