"""A scheduled campaign, through the operator's own passes."""

import pytest

from cephbench.api.refusal import Refusal, parse
from cephbench.api.spec.benchmark import BenchmarkSpec
from cephbench.api.spec.engines.registry import LAYERS
from cephbench.controller.decide.restores import IDENTITY_ANNOTATION
from cephbench.controller.metrics.series.history import OPEN, samples
from cephbench.plan.campaign.planner import plan_campaign
from cephbench.results.history.figures import load_of
from tests.support.campaigns import NOON, POINT, campaign_spec, row, variants
from tests.support.nights import QUIET, Nightly, with_regression
from tests.support.specs import OWNER, spec, workload

SHORT = QUIET[:6]


def test_a_regression_holds_the_gate_after_its_evidence_was_pruned_and_until_it_is_gone():
    nightly = with_regression().nights(*[695, 702] * 4)
    assert (nightly.reason, len(nightly.builds)) == ("GateFailed", 2)
    for words in ("30% slower", "step in round 15", "config.osd.osd_op_num_shards: 1, against not set"):
        assert words in nightly.message
    (found,) = nightly.status.comparisons
    assert (found.against, found.verdict, found.value, found.reference_samples) == ("History", "Worse", 702_000, 14)
    assert found.ratio == pytest.approx(0.702, abs=0.001)

    assert nightly.nights(1003).reason == "Succeeded"
    assert [(each.state, each.ended_in) for each in nightly.changes] == [("Gone", 25)]
    told = [each.reason for each in nightly.events if each.reason.startswith("Regression")]
    assert told == ["RegressionFound", "RegressionGone"]


def test_accepting_opens_the_gate_builds_nothing_and_covers_nothing_later():
    nightly = with_regression()
    (change,), builds = nightly.changes, list(nightly.builds)
    assert f"add {change.group} to spec.acceptRegressions" in nightly.message
    assert "round15-000000 names none" in nightly.edit(acceptRegressions=["round15-000000"]).run().message
    assert nightly.reason == "GateFailed"

    assert nightly.edit(acceptRegressions=[change.group]).run().reason == "Succeeded"
    assert (list(nightly.builds), nightly.status.rounds[0].number) == (builds, 16)
    assert nightly.nights(698, 703).reason == "Succeeded"
    assert nightly.nights(400).reason == "GateFailed"
    assert [each.state for each in nightly.edit(acceptRegressions=None).run().changes] == ["Accepted", "Open"]


def test_a_whole_name_accepts_one_of_the_regressions_of_a_round():
    def two(rate):
        return [row(rate * 1000, concurrency=depth) for depth in (1, 2)]

    nightly = Nightly().nights(*map(two, [*SHORT, 400]))
    first, second = nightly.changes
    assert nightly.edit(acceptRegressions=[first.name]).run().reason == "GateFailed"
    assert {each.name: each.state for each in nightly.changes} == {first.name: "Accepted", second.name: "Open"}


def test_an_acceptance_is_stored_though_the_last_round_could_not_be_planned():
    nightly = Nightly().nights(*SHORT, 400)
    rounds = nightly.resource["status"]["rounds"]
    rounds.insert(0, rounds[0] | {"number": 8, "builds": 0, "reason": "NotEnoughNodes"})
    nightly.edit(acceptRegressions=[nightly.changes[0].group]).run()
    assert (nightly.reason, nightly.changes[0].state) == ("NotEnoughNodes", "Accepted")


def test_a_number_cannot_accept_regressions_in_advance():
    with pytest.raises(Refusal, match="acceptRegressions"):
        plan_campaign(campaign_spec(acceptRegressions=["round99"]), NOON)


def test_a_night_that_strays_is_not_called_worse():
    nightly = Nightly().nights(*QUIET, 945)
    (found,) = nightly.status.comparisons
    assert (nightly.reason, found.verdict, found.high < 1) == ("Succeeded", "Inconclusive", True)


@pytest.mark.parametrize("series", [1, 10])
@pytest.mark.parametrize(("tonight", "reason"), [(900, "Succeeded"), (850, "Undecided"), (790, "Undecided")])
def test_a_loss_is_ruled_out_alike_however_many_series_there_are(series, tonight, reason):
    """At 5% noise, a night that is 10% slow is no rarity, and is far enough from a loss of 20%."""

    def night(rate):
        return [row(rate * 1000, concurrency=depth + 1) for depth in range(series)]

    assert Nightly(history=1).nights(*map(night, [950, 1050] * 4 + [1000, tonight])).reason == reason


def test_without_a_gate_a_regression_is_told_and_fails_nothing():
    nightly = Nightly(failOn=[]).nights(*SHORT, 400)
    assert (nightly.reason, nightly.status.rounds[0].verdict) == ("Succeeded", "Worse")
    assert "a regression is open" in nightly.message.lower()


def as_asked(asked):
    return [
        row(workload=own["name"], object_size_bytes=size)
        for own in asked["workloads"]
        for size in own["rados"].get("objectSizes", [4096])
    ]


def loads(*workloads):
    return {"template": {"spec": {"workloads": list(workloads)}}}


@pytest.mark.parametrize(
    ("edit", "series", "differed"),
    [
        ({"template": {"spec": {"cluster": {"image": "reef"}}}}, [[1, 2]], ["spec.cluster.image: reef, against"]),
        (loads(workload(duration="30s")), [[1, 2]], ["spec.workloads.w.duration: 30"]),
        (loads(workload(), workload(name="x")), [[1, 2], [2]], ["spec.workloads.x: added"]),
        (loads(workload(cache="Drop")), [[1, 2]], []),
        ({"builds": 2, "seed": 2}, [[1, 2]], []),
        (loads(workload(rados={"objectSizes": [4096, 8192]})), [[1, 2], [2]], ["spec.workloads.w.rados.objectSizes"]),
        (loads(workload(rados={"objectSizes": [8192]})), [[2], "retired"], ["spec.workloads.w.rados.objectSizes"]),
        (loads(workload(dataSet="64Mi")), [[2], "retired"], ["spec.workloads.w.dataSet"]),
    ],
    ids=["image", "length", "added workload", "stated default", "builds", "added size", "other size", "data set"],
)
def test_which_edits_leave_a_series_whole(edit, series, differed):
    history = Nightly().nights(as_asked).edit(**edit).nights(as_asked).status.history
    assert ["retired" if each.retired else each.rounds for each in history.series] == series
    lines = [each.what for each in history.rounds[1].differed or ()]
    assert [line[: len(start)] for line, start in zip(lines, differed, strict=True)] == differed


@pytest.mark.parametrize("layer", LAYERS)
def test_a_load_with_only_defaults_has_no_settings(layer):
    written = {layer: {"storageClasses": ["fast"]} if layer == "pvc" else {}}
    assert load_of(parse(BenchmarkSpec, spec(workloads=[workload(**written)])), POINT) is None


def test_each_variant_has_its_own_series_and_its_own_differences():
    def rates(usual, on_reef):
        return lambda asked: on_reef if asked.get("cluster", {}).get("image") == "reef" else usual

    nightly = Nightly(variants=variants(a={}, b={}), failOn=[]).nights(*SHORT)
    nightly.edit(variants=variants(new={}, b={"cluster": {"image": "reef"}}, a={})).nights(rates(1000, 400))
    history = nightly.status.history
    found = {each.variant: (len(each.rounds), len(each.regressions)) for each in history.series}
    assert found == {"a": (7, 0), "b": (7, 1), "new": (1, 0)}
    assert [each.only_in for each in history.rounds[-1].differed if "image" in each.what] == [["b"]]
    assert not [each for each in history.rounds[-1].differed if "a" in (each.only_in or ["a"])]


@pytest.mark.parametrize(
    "edit",
    [
        loads(workload(dataSet="64Mi")),
        {"variants": variants(a={"cluster": {"image": "reef"}})},
        {"metrics": ["opsPerSecond"]},
    ],
    ids=["load", "variant", "metric"],
)
def test_a_regression_that_is_no_longer_measured_holds_the_gate_until_it_is_accepted(edit):
    slow = [row(400_000, ops_per_second=100)]
    nightly = Nightly().nights(*SHORT, slow).edit(**edit).nights(slow, slow)
    assert (nightly.reason, "is no longer measured" in nightly.message) == ("GateFailed", True)
    assert "Worse" not in [each.verdict for each in nightly.status.comparisons]
    counts = [each for each in samples(nightly.status.history, {}) if each.gauge is OPEN]
    assert sum(each.value for each in counts) == 1
    assert len({str(each.labels) for each in counts}) == len(counts)
    assert nightly.edit(acceptRegressions=[nightly.changes[0].group]).run().reason == "Succeeded"


def named(variant="a", pool="p", load="w", copies=3):
    template = {"pools": [{"name": pool, "replicated": {"size": copies}}], "workloads": [workload(name=load)]}
    return {"template": {"spec": template}, "variants": variants(**{variant: {}})}


def under_its_names(rate):
    return lambda asked: [row(rate * 1000, workload=asked["workloads"][0]["name"], pool=asked["pools"][0]["name"])]


@pytest.mark.parametrize(
    "names", [{"pool": "q"}, {"load": "x"}, {"variant": "b"}, {"pool": "q", "load": "x", "variant": "b"}], ids=str
)
def test_a_series_and_its_regression_go_on_under_another_name(names):
    nightly = Nightly().edit(**named()).nights(*map(under_its_names, [*SHORT, 400]))
    (found,) = nightly.changes
    assert nightly.edit(**named(**names)).nights(under_its_names(400)).reason == "GateFailed"
    assert nightly.edit(marginPercent=6).run().status.comparisons[0].verdict == "Worse"
    assert nightly.edit(**named()).nights(*map(under_its_names, [400, 1000])).reason == "Succeeded"
    (series,) = nightly.status.history.series
    assert (series.rounds, [(c.name, c.state) for c in series.changes]) == (list(range(1, 11)), [(found.name, "Gone")])


@pytest.mark.parametrize("names", [{"pool": "q"}, {"variant": "b"}], ids=str)
def test_another_pool_or_variant_is_not_taken_for_a_renamed_one(names):
    nightly = Nightly().edit(**named()).nights(*map(under_its_names, SHORT))
    assert nightly.edit(**named(copies=2, **names)).nights(under_its_names(400)).reason == "Succeeded"
    assert [each.rounds for each in nightly.status.history.series if not each.retired] == [[7]]


@pytest.mark.parametrize("axis", ["clients", "concurrency"])
def test_a_default_that_follows_the_nodes_opens_no_gate(axis):
    nightly = Nightly().nights(*SHORT, 400)
    (found,) = nightly.changes
    moved = [row(400_000, **{axis: 1})]
    assert nightly.nights(moved, moved).reason == "GateFailed"
    assert nightly.edit(acceptRegressions=[found.name]).run().reason == "Succeeded"
    assert [each.rounds for each in nightly.status.history.series if not each.retired] == [[8, 9]]


def test_a_stated_count_of_clients_is_another_load():
    nightly = Nightly().nights(*SHORT).edit(**loads(workload(clients=[1])))
    assert nightly.nights([row(400_000, clients=1)]).reason == "Succeeded"


def test_a_regression_that_is_found_in_earlier_rounds_closes_the_gate_at_once():
    nightly = Nightly(history=20).nights(*SHORT, 400, 400)
    status, builds = nightly.resource["status"], list(nightly.builds)
    del status["history"]
    status["rounds"][0] |= {"reason": "Succeeded", "message": "1 build"}
    assert (nightly.run().reason, list(nightly.builds)) == ("GateFailed", builds)


def test_judging_a_round_again_changes_no_figure_even_when_its_builds_are_gone():
    nightly = Nightly().nights(*SHORT, 400)
    history = nightly.status.history
    assert nightly.edit(marginPercent=6).run().status.history == history
    nightly.builds.clear()
    assert nightly.edit(marginPercent=7).run().status.history == history
    assert nightly.reason == "GateFailed"


def test_a_round_whose_slowest_build_failed_gives_no_figure_even_once_that_build_is_deleted():
    outcomes = iter([2000, "RunTimeout"])
    nightly = Nightly(builds=2).nights(1000, lambda _: next(outcomes))
    nightly.builds.popitem()
    assert nightly.edit(marginPercent=6).run().nights(1000).status.history.series[0].rounds == [1, 3]


@pytest.mark.parametrize("outcome", ["DaemonLost", [row(valid=False)]], ids=["failed", "void"])
def test_a_round_without_a_figure_leaves_a_regression_open(outcome):
    nightly = Nightly().nights(*SHORT, 400, outcome)
    assert (nightly.reason, nightly.status.history.series[0].rounds) == ("GateFailed", [1, 2, 3, 4, 5, 6, 7])


@pytest.mark.parametrize("edit", [{"stopRound": 2}, {"seed": 2}], ids=["stopped", "superseded"])
def test_a_round_that_was_cut_short_is_no_part_of_the_history(edit):
    nightly = Nightly(builds=3).nights(1000).begin(10).run(until_builds=4)
    nightly.measure = lambda _: 10**6
    history = nightly.edit(**edit).run().nights(1000).status.history
    assert 2 not in [each.number for each in history.rounds]
    assert set(history.series[0].values) == {10**6}


def test_a_bisection_in_between_is_no_part_of_the_history():
    nightly = Nightly().nights(*SHORT, 400)
    usual = nightly.resource["spec"]
    nightly.resource["spec"] = {"template": usual["template"]}
    patches = [{"name": "a", "patch": {"cluster": {"config": {"osd": {"osd_op_num_shards": "1"}}}}}]
    nightly.edit(bisect={"patches": patches}).nights(1000).resource["spec"] = usual
    (series,) = nightly.edit().nights(400).status.history.series
    assert (series.rounds, [each.state for each in series.changes]) == ([1, 2, 3, 4, 5, 6, 7, 9], ["Open"])


def test_an_added_metric_gets_its_series_from_the_rounds_that_remain():
    nightly = Nightly(history=3).nights(*([row(ops_per_second=rate)] for rate in SHORT))
    history = nightly.edit(metrics=["bytesPerSecond", "opsPerSecond"]).run().status.history
    assert [each.rounds for each in history.series] == [[1, 2, 3, 4, 5, 6], [4, 5, 6]]


def test_a_campaign_from_before_there_was_a_history_gets_one_from_its_rounds_and_builds_nothing():
    nightly = Nightly(history=20).nights(*QUIET).edit(**loads(workload(duration="30s"))).nights(700, 705)
    before, builds = nightly.status, list(nightly.builds)
    del nightly.resource["status"]["history"]
    assert (nightly.run().status, list(nightly.builds)) == (before, builds)


def test_a_restored_campaign_goes_on_from_its_history():
    nightly = Nightly().nights(*SHORT, 400)
    history, annotations = nightly.status.history, nightly.resource["metadata"]["annotations"]
    nightly.builds.clear()
    annotations[IDENTITY_ANNOTATION] = annotations[IDENTITY_ANNOTATION].replace(OWNER.uid, "former")
    nightly.resource["status"]["uid"] = "former"
    assert (nightly.run().reason, nightly.status.history) == ("Restored", history)

    annotations[IDENTITY_ANNOTATION] = annotations[IDENTITY_ANNOTATION].replace("former", OWNER.uid)
    assert nightly.nights(400).reason == "GateFailed"
    assert nightly.status.history.series[0].rounds == list(range(1, 9))


def test_requested_rounds_are_remembered_and_a_campaign_that_runs_once_is_not():
    nightly = Nightly(schedule=None, failOn=[]).nights(1000)
    assert nightly.status.history is None
    for number, rate in enumerate([1010, 990, 400]):
        nightly.edit(trigger=f"commit-{number}", failOn=["Worse"]).nights(rate)
    assert (nightly.reason, nightly.status.history.series[0].rounds) == ("GateFailed", [1, 2, 3, 4])
