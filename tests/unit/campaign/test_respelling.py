"""Which ways of writing a campaign come to the same round."""

import pytest

from tests.support.campaigns import campaign_spec, variants
from tests.support.searches import SHARDS, more_shards_are_faster, search_spec
from tests.support.specs import workload
from tests.support.steered import PlayedCampaign, play


def load(size, duration):
    return {"workloads": [workload(rados={"objectSizes": [size]}, duration=duration)]}


KINDS = {
    "template": campaign_spec,
    "patch": lambda own: campaign_spec(variants=variants(a={}, b=own)),
    "search": lambda own: search_spec(own, parameters={SHARDS: [1, 8]}, maxBuilds=12),
    "bisect": lambda own: {"template": campaign_spec()["template"], "bisect": {"patches": variants(a=own)}},
}


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_another_spelling_starts_no_round_and_another_value_does(kind):
    played = PlayedCampaign(kind(load("4Ki", "1m")), more_shards_are_faster()).run(until_builds=1)
    (round_,) = played.edit(**kind(load(4096, "60s"))).run().status.rounds
    assert round_.reason == "Succeeded"
    assert played.edit(**kind(load("4096", "0m60s"))).run().status.rounds == [round_]
    assert played.edit(**kind(load(4096, "61s"))).run(len(played.builds) + 1).status.rounds[0].number == 2


@pytest.mark.parametrize("meaning", [None, "000000000000"], ids=["none", "another"])
def test_a_round_of_a_release_that_stored_another_meaning_is_not_run_again(meaning):
    played = play(campaign_spec(load("4Ki", "1m")), lambda _: 1e8)
    played.resource["status"]["rounds"][0]["meaning"] = meaning
    assert (len(played.run().status.rounds), len(played.builds)) == (1, 2)
