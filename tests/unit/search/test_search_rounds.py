"""Whole searches, through the operator's own passes."""

import itertools
import math
import random
import re
from statistics import geometric_mean

import pytest

from cephbench.analysis.compare.across_builds import Build
from cephbench.analysis.search.beliefs import Beliefs
from cephbench.analysis.search.trail import Dimension, Tried
from cephbench.api.status.results import Latency
from cephbench.plan.campaign.planner import plan_campaign
from cephbench.results.strategies.search.readings import read_searched
from tests.support.campaigns import NOON, POINT, row
from tests.support.searches import CACHE, SHARDS, more_shards_are_faster, option, search_spec
from tests.support.steered import PlayedCampaign, play

TAIL = [{"name": "tail", "metric": "latencyMicroseconds.p99", "atMost": "10ms"}]
FEW = {"parameters": {SHARDS: [1, 4, 8]}, "maxBuilds": 12}


def with_tail(rate, p99):
    return [row(round(rate), latency_microseconds=Latency(mean=p99 // 2, max=2 * p99, p99=p99))]


def fresh(found, winner):
    return [each.value for each in found.builds if each.confirms and bool(each.choice) == winner]


def in_confirmation(played):
    return any(each.confirmations for each in played.status.rounds or ())


@pytest.fixture(scope="module")
def finished():
    return play(search_spec(), more_shards_are_faster())


def test_the_gain_comes_from_fresh_builds_alone(finished):
    status, found = finished.status, finished.status.search
    assert (status.phase, found.outcome, found.winner[SHARDS], len(finished.builds)) == ("Succeeded", "Gain", "8", 20)
    assert [bool(each.confirms) for each in found.builds] == [False] * 14 + [True] * 6
    assert all(
        bool(one.choice) != bool(other.choice) for one, other in zip(*[iter(found.builds[14:])] * 2, strict=True)
    )
    ratio = geometric_mean(fresh(found, True)) / geometric_mean(fresh(found, False))
    (compared,) = status.comparisons
    assert (compared.variant, compared.reference, compared.samples, compared.verdict) == (
        "winner",
        "template",
        3,
        "Better",
    )
    assert (compared.ratio, compared.low, compared.high) == (found.gain.ratio, found.gain.low, found.gain.high)
    assert found.gain.ratio == pytest.approx(ratio, rel=1e-4)
    assert found.gain.low < 4**0.4 < found.gain.high


def test_it_says_which_parameter_mattered(finished):
    found = {each.path: each for each in finished.status.search.parameters}
    assert (found[SHARDS].importance_percent, found[CACHE].importance_percent) == (100, 0)
    assert found[SHARDS].effect_percent == pytest.approx(100 * (8**0.4 - 1), rel=0.1)


def test_the_same_seed_and_results_give_the_same_builds(finished):
    def first(seed):
        played = PlayedCampaign(search_spec() | {"seed": seed}, more_shards_are_faster()).run(until_builds=11)
        return [each["spec"] for each in played.builds.values()]

    assert first(1) == [each["spec"] for each in finished.builds.values()][:11] != first(2)


def test_a_raised_budget_goes_on_and_confirms_with_new_builds_only():
    noise = random.Random(3)
    played = play(search_spec(maxBuilds=12), lambda _: 1e8 * noise.lognormvariate(0, 0.05))
    before = played.status.search
    assert (played.status.phase, before.outcome) == ("Succeeded", "NoGain")
    assert "no gain" in before.message
    assert "raise search.maxBuilds to 19" in before.message

    assert played.edit(search={"maxBuilds": 18}).run().status.search.gain == before.gain
    assert len(played.builds) == 12

    status = played.edit(search={"maxBuilds": 20}).run().status
    assert [(each.number, each.builds) for each in status.rounds] == [(1, 20)]
    assert status.search.builds[:12] == before.builds
    assert status.search.gain.value == pytest.approx(geometric_mean(fresh(status.search, True)[3:]), rel=1e-4)
    assert (status.comparisons[0].samples, status.comparisons[0].reference_samples) == (3, 3)


@pytest.mark.parametrize("failure", ["DaemonFailed", [row(10**9, valid=False)]], ids=["failed", "void"])
def test_a_configuration_that_gives_no_figure_is_recorded_and_avoided(failure):
    rate = more_shards_are_faster()
    played = play(search_spec(**FEW), lambda built: failure if option(built, SHARDS) == 8 else rate(built))
    found = played.status.search
    assert (played.status.phase, found.outcome, found.winner) == ("Succeeded", "Gain", {SHARDS: "4"})
    assert [each.choice for each in found.builds if each.state == "Failed"] == [[2]]


def test_a_combination_that_cannot_fit_is_never_built():
    template = {"pools": [{"name": "ec", "erasureCoded": {"k": 2, "m": 1}}], "cluster": {"osds": {"perNode": 2}}}
    parameters = {"cluster.osds.nodes": [2, 3], "pools.ec.failureDomain": ["osd", "host"]}
    played = play(search_spec(template, parameters=parameters, maxBuilds=12), lambda _: 1e8)
    assert sum(bool(each.refused) for each in played.status.rounds[0].candidates) == 1
    built = {
        (own["cluster"]["osds"].get("nodes"), own["pools"][0].get("failureDomain"))
        for own in (each["spec"] for each in played.builds.values())
    }
    assert built == {(None, None), (2, "osd"), (3, "osd"), (3, "host")}


def test_a_template_that_does_not_run_ends_the_search_at_once():
    played = play(search_spec(), lambda _: "DaemonFailed")
    assert (len(played.builds), played.status.rounds[0].reason, played.status.search.winner) == (2, "NoWinner", None)
    assert "The template gave no figure (DaemonFailed)" in played.status.search.message


def test_the_winner_keeps_the_limits_and_the_trade_off_is_shown():
    rate = more_shards_are_faster()
    played = play(
        search_spec(subjectTo=TAIL, **FEW), lambda built: with_tail(rate(built), 2000 * option(built, SHARDS, 2))
    )
    found = played.status.search
    assert (found.outcome, found.winner) == ("Gain", {SHARDS: "4"})
    trade_offs = [(each.limited["tail"], each.meets_limits) for each in found.trade_offs]
    assert trade_offs == [(16000, False), (8000, True), (2000, True)]
    verdicts = {each.metric: each.verdict for each in played.status.comparisons}
    assert verdicts == {"bytesPerSecond": "Better", "latencyMicroseconds.p99": "Worse"}


def test_limits_that_nothing_keeps_leave_no_winner():
    status = play(search_spec(subjectTo=TAIL, **FEW), lambda _: with_tail(1e8, 50_000)).status
    assert (status.phase, status.search.outcome, status.search.winner) == ("Failed", "NoWinner", None)
    assert "missed tail" in status.search.message


@pytest.mark.parametrize(
    ("lapse", "outcome"), [(with_tail(3e8, 11_000), "LimitsMissed"), ("TrialFailed", "Unconfirmed")]
)
def test_one_lapse_of_the_winner_in_its_confirmation_costs_it_the_gain(lapse, outcome):
    rate, lapses = more_shards_are_faster(), [lapse]

    def measure(built):
        is_due = in_confirmation(played) and option(built, SHARDS) and lapses
        return lapses.pop() if is_due else with_tail(rate(built), 1000)

    played = PlayedCampaign(search_spec(subjectTo=TAIL, **FEW), measure)
    status = played.run().status
    assert (status.phase, status.rounds[0].reason, status.search.outcome) == ("Failed", "NoWinner", outcome)


@pytest.mark.parametrize(
    ("fresh_rate", "reason", "outcome", "missed"),
    [(3e8, "Succeeded", "Gain", 0), (1.5e8, "NoWinner", "LimitsMissed", 3)],
)
def test_the_winner_has_to_meet_the_templates_expect_and_the_template_need_not(fresh_rate, reason, outcome, missed):
    def measure(built):
        return 1e8 if option(built, SHARDS) != 8 else fresh_rate if in_confirmation(played) else 3e8

    expect = [{"name": "fast", "metric": "bytesPerSecond", "atLeast": 200_000_000}]
    played = PlayedCampaign(search_spec({"expect": expect}, **FEW), measure)
    status = played.run().status
    (round_,) = status.rounds
    assert (round_.reason, status.search.outcome, round_.missed_expectations) == (reason, outcome, missed)
    assert status.holds("ExpectationsMet") == (not missed)
    assert ("the template does not" in round_.message) == (not missed)


def test_a_search_that_is_stopped_claims_nothing():
    played = PlayedCampaign(search_spec(), more_shards_are_faster()).run(until_builds=5)
    status = played.edit(stopRound=1).run().status
    assert (status.phase, status.search.outcome, status.search.gain) == ("Stopped", "Unconfirmed", None)
    assert not status.comparisons


def test_the_objective_is_the_geometric_mean_of_the_chosen_points():
    rows = [row(100), row(400, concurrency=1), row(7, workload="other")]
    build = Build("b", rows={each.key: each for each in rows})
    plan = plan_campaign(search_spec(where={"workload": "w"}), NOON)
    assert read_searched(plan, build).value == pytest.approx(200)


@pytest.mark.parametrize(("ratio", "missed"), [(0.5, []), (0.333, ["room"])])
def test_the_usable_ratio_can_be_a_limit(ratio, missed):
    plan = plan_campaign(search_spec(subjectTo=[{"name": "room", "metric": "usableRatio", "atLeast": 0.5}]), NOON)
    build = Build("b", rows={POINT: row()}, usable_ratios={"default": ratio, "unused": 0.1})
    assert read_searched(plan, build).missed == missed


def test_an_unstable_configuration_does_not_win_though_its_mean_is_best():
    noise = random.Random(1)
    steady = [Tried(choice, noise.gauss(0, 0.02)) for choice in itertools.product(range(4), repeat=2) for _ in range(2)]
    beliefs = Beliefs([Dimension(4, ordered=True)] * 2, [*steady[2:], Tried((0, 0), 0.9), Tried((0, 0), -0.1)], seed=1)
    assert beliefs.unstable == {(0, 0)}
    assert (0, 0) not in [*beliefs.leaders, *beliefs.worth_trying()]


@pytest.mark.parametrize("seed", range(8))
def test_an_effect_of_hundreds_of_times_is_put_down_to_its_parameter(seed):
    rates = {(1, 0, 0): [10] * 4, (1, 1, 1): [10], (0, 0, 1): [2643, 8524], (0, 1, 0): [6002, 4559, 3734, 1960, 4810]}
    trail = [Tried(choice, math.log(rate)) for choice, own in rates.items() for rate in own]
    (_, span), *others = Beliefs([Dimension(2, ordered=True)] * 3, trail, seed).effects()
    assert (math.exp(span), others) == (pytest.approx(400, rel=0.5), [(0, 0), (0, 0)])


def test_builds_are_labelled_by_short_names(finished):
    label = list(finished.builds.values())[1]["metadata"]["annotations"]["cephbench.io/build-of"]
    assert re.fullmatch(r"ms_async_op_threads=\d, map_cache_size=\d+, shards=\d", label)
    assert finished.status.answer[0].startswith("winner is 7")
