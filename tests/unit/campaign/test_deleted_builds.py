"""Once the builds of a finished round are deleted, status is all that is left of its results."""

import copy

import pytest

from tests.support.campaigns import campaign_spec
from tests.support.nights import QUIET, Nightly
from tests.support.searches import SHARDS, more_shards_are_faster, search_spec
from tests.support.steered import PlayedCampaign, play

PATCHES = [{"name": f"p{n}", "patch": {"cluster": {"config": {"osd": {"osd_op_num_shards": n}}}}} for n in (2, 1)]
SPECS = {
    "search": search_spec(parameters={SHARDS: [1, 8]}, maxBuilds=12),
    "bisect": {"template": campaign_spec()["template"], "bisect": {"patches": PATCHES}},
    "ranking": campaign_spec(matrix={SHARDS: [1, 8]}, builds=3),
}
EDITS = {
    "rules": ({"marginPercent": 7}, "BuildsDeleted"),
    "typo": ({"timeZone": "Europe/Berlim"}, "InvalidSpec"),
    "too many nodes": ({"template": {"spec": {"cluster": {"osds": {"nodes": 50}}}}}, "NotEnoughNodes"),
}


@pytest.fixture(scope="module")
def finished():
    return {kind: play(spec, more_shards_are_faster()) for kind, spec in SPECS.items()}


def results(played):
    status = played.status
    return status.search, status.bisect, status.ranking, status.comparisons, status.differences, status.rounds


@pytest.mark.parametrize("kind", SPECS)
@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("deleted", [1, None], ids=["one", "all"])
def test_an_edit_keeps_the_results_and_can_be_taken_back(finished, kind, edit, deleted):
    played, (fields, reason) = copy.deepcopy(finished[kind]), EDITS[edit]
    before, answer = results(played), played.status.answer
    assert getattr(played.status, kind)
    assert played.status.comparisons
    for name in list(played.builds)[:deleted]:
        del played.builds[name]
    left = list(played.builds)

    assert (played.edit(**fields).run().status.condition("Ready").reason, results(played)) == (reason, before)
    played.resource["spec"] = SPECS[kind]
    status = played.edit().run().status
    assert (status.phase, status.answer, results(played), list(played.builds)) == ("Succeeded", answer, before, left)


def test_a_search_without_its_builds_is_not_taken_further_but_can_be_started_anew(finished):
    played = copy.deepcopy(finished["search"])
    before = results(played)
    played.builds.clear()
    assert (results(played.edit(search={"maxBuilds": 20}).run()), played.builds) == (before, {})
    status = played.edit(trigger="again").run().status
    assert (status.phase, status.rounds[0].number, status.search.outcome) == ("Succeeded", 2, "Gain")


def test_a_schedule_goes_on():
    nightly = Nightly().nights(*QUIET[:3])
    nightly.builds.clear()
    assert nightly.edit(marginPercent=7).run().reason == "BuildsDeleted"
    assert (nightly.nights(1000).reason, nightly.status.history.series[0].rounds) == ("Succeeded", [1, 2, 3, 4])


def test_builds_that_a_stop_prevented_are_not_missed():
    played = PlayedCampaign(SPECS["ranking"], more_shards_are_faster()).run(until_builds=4).edit(stopRound=1).run()
    before = played.status.rounds[0].judged_by
    assert played.edit(marginPercent=7).run().status.rounds[0].judged_by not in (before, None)
