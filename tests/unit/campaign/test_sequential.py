"""Rounds that build until they know, and a gate that passes only on evidence."""

from datetime import timedelta

import pytest

from benchmarks.simulated.campaigns import pair, played
from benchmarks.verdicts import normal
from cephbench.analysis.compare.across_builds import Build
from cephbench.api.refusal import Refusal
from cephbench.api.status.campaign import Round
from cephbench.api.status.results import Latency
from cephbench.results.judge_round import assess, judged
from cephbench.scheduling.builds import configurations_of
from tests.support.campaigns import NOON, build, row, variants
from tests.support.nights import Nightly


def round_of(plan, builds, **fields):
    most = None if plan.fixed_builds else plan.most_builds(1)
    return Round(number=1, trigger="Spec", recipe="", seed=1, builds=builds, max_builds=most, started_at=NOON, **fields)


def made(*sides):
    return [build(row(rate * 10**5), configuration=index) for index, rates in enumerate(sides) for rate in rates]


def ended(plan, builds):
    round_ = round_of(plan, len(builds))
    return judged(round_, plan, assess(plan, round_, builds), NOON)


def test_a_large_loss_that_two_builds_cannot_prove_does_not_pass():
    found = ended(pair(builds=2, failOn=["Worse"]), made([900, 1100], [280, 360]))
    assert (found.reason, found.verdict) == ("Undecided", "Inconclusive")
    assert "68% slower, but a loss above 20% is not proven with 2 builds a side; about 3 are needed" in found.message


def test_a_loss_that_is_ruled_out_passes_without_a_verdict():
    found = ended(pair(builds=4, failOn=["Worse"]), made([950, 1000, 1050, 1000], [960, 1010, 1040, 990]))
    assert (found.reason, found.verdict) == ("Succeeded", "Inconclusive")


@pytest.mark.parametrize(("tolerated", "reason"), [(20, "Undecided"), (60, "Succeeded")])
def test_for_a_latency_a_loss_is_a_rise(tolerated, reason):
    plan = pair(builds=3, failOn=["Worse"], metrics=["latencyMicroseconds.mean"], toleratedLossPercent=tolerated)
    sides = [1000, 1001, 999], [1000, 1100, 1200]
    builds = [
        build(row(latency_microseconds=Latency(mean=mean)), configuration=index)
        for index, means in enumerate(sides)
        for mean in means
    ]
    assert ended(plan, builds).reason == reason


@pytest.mark.parametrize(
    ("rounds", "tonight", "reason"),
    [(2, 1000, "Succeeded"), (2, 500, "Undecided"), (5, 1000, "Undecided"), (0, 500, "Succeeded")],
)
def test_a_young_history_fails_the_gate_only_for_a_loss_that_shows(rounds, tonight, reason):
    assert Nightly().nights(*[800, 1200, 900, 1100, 1000][:rounds], tonight).reason == reason


def test_only_the_sides_of_an_undecided_pair_are_built_again():
    plan = pair(variants=variants(a={}, clear={}, close={}))
    builds = made([1000, 1001, 999], [2000, 2001, 1999], [900, 1000, 1100])
    found = assess(plan, round_of(plan, 9), builds)
    assert sorted(found.further) == [0, 2]
    assert "close" in found.widest.of
    assert found.widest.percent > found.widest.wanted_percent
    longer = round_of(plan, 11, added=found.further)
    assert configurations_of(plan, longer, [None] * 11)[9:] == found.further


@pytest.mark.parametrize("last", [Build("b", "HealthLost"), Build("b", "NotStarted", met_expectations=None)])
def test_nothing_more_is_built_after_harm(last):
    plan = pair()
    builds = [*made([900, 1000, 1100], [900, 1100]), last]
    assert assess(plan, round_of(plan, 6), builds).further == []


def test_a_round_that_has_ended_is_only_judged_again():
    plan = pair()
    round_ = round_of(plan, 6, finished_at=NOON + timedelta(hours=1))
    assert assess(plan, round_, made([900, 1000, 1100], [900, 1000, 1100])).further == []


def test_a_side_whose_builds_all_fail_is_not_built_again():
    plan = pair()
    builds = [*made([900, 1000, 1100]), *(Build(f"b{n}", "DaemonLost", configuration=1) for n in range(3))]
    assert assess(plan, round_of(plan, 6), builds).further == []


def test_the_default_makes_room_for_many_cells_and_is_fixed_with_nothing_to_compare():
    assert pair(matrix={"clients.nodes": list(range(1, 21))}).most_builds(40) == 5
    assert pair().most_builds(2000) == 5
    assert pair(variants=None).fixed_builds == 5


def test_a_stored_round_of_five_builds_is_still_this_specs_if_that_default_is_removed():
    assert pair().follows(pair(builds=5).recipe)
    assert not pair(maxBuilds=12).follows(pair(builds=5).recipe)


@pytest.mark.parametrize(
    ("fields", "words"),
    [({"builds": 5, "maxBuilds": 9}, "not both"), ({"toleratedLossPercent": 5}, "failOn"), ({"maxBuilds": 101}, "202")],
)
def test_what_makes_no_sense_is_refused(fields, words):
    with pytest.raises(Refusal, match=words):
        pair(**fields)


def test_looking_after_every_build_seldom_gives_a_false_verdict():
    plan, sides = pair(), (normal(0.01, 1), normal(0.3, 2))
    assert sum(played(plan, *sides).verdict in ("Better", "Worse") for _ in range(300)) <= 18


def test_a_clear_gain_takes_few_builds():
    plan, sides = pair(), (normal(0.02, 1), normal(0.02, 2))
    rounds = [played(plan, *sides, 0.3) for _ in range(20)]
    assert {each.verdict for each in rounds} == {"Better"}
    assert max(each.builds for each in rounds) <= 8
