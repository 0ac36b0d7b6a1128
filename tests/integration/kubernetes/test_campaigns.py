"""Campaigns on a real API server. Their benchmarks queue behind one that holds the nodes, and the test ends them."""

import dataclasses
import json
from datetime import UTC, datetime, timedelta

import pytest

from cephbench.api.crd import definitions
from cephbench.api.status.campaign import CampaignStatus, Round
from cephbench.api.status.verdicts import MAX_COMPARISONS, MAX_DIFFERENCES, Comparison, Differences
from cephbench.controller.decide.campaign.history import with_history
from cephbench.controller.decide.campaign.snapshot import CampaignSnapshot
from cephbench.objects.record_copies import copy_name
from cephbench.plan.run import Owner
from cephbench.results.judge_round import MAX_MESSAGE
from cephbench.results.record_log import fingerprint, seal
from tests.support.campaigns import (
    NOON,
    POINT,
    campaign,
    campaign_ended,
    campaign_when,
    config_map,
    records,
    row,
    variants,
)
from tests.support.kubectl import KubectlError, condition, eventually
from tests.support.metrics import prometheus
from tests.support.nights import grown
from tests.support.searches import SHARDS, more_shards_are_faster, search_spec
from tests.support.specs import benchmark, merged, osds, settings, workload

TWINS = variants(a={}, b={})


@pytest.fixture(scope="module", autouse=True)
def _nodes_are_held(cluster, operator):
    cluster("create", "namespace", "holder")
    holder = dataclasses.replace(cluster, namespace="holder")
    holder.apply(benchmark("holder"))
    holder.until_phase("holder", "Provisioning")
    yield
    holder("delete", "cb", "holder", "--timeout=100s")


def next_build(kubectl):
    def queued():
        unfinished = [cb for cb in kubectl.items("cb") if cb["status"].get("phase") not in ("Succeeded", "Failed")]
        live = [cb for cb in unfinished if "deletionTimestamp" not in cb["metadata"]]
        assert len(live) <= 1
        return live and live[0]["status"].get("phase") == "Queued" and live[0]

    return eventually(queued, "the next build", pause=0.05)


def end(kubectl, child, rate=10**8, reason="Succeeded", **fields):
    stamp = {"reason": reason, "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z", "observedGeneration": 1}
    status = {
        "phase": "Succeeded" if reason == "Succeeded" else "Failed",
        "conditions": [{"type": "Finished", "status": "True", **stamp}],
        "results": [row(rate).to_json()],
    }
    kubectl.patch("cb", child["metadata"]["name"], {"status": status | fields}, "--subresource=status")


def variant_of(child):
    return child["metadata"]["labels"].get("cephbench.io/variant")


def edit(kubectl, name, **fields):
    kubectl.patch("cbc", name, {"spec": fields})
    return campaign_when(kubectl, name, lambda _: True, "the edit to be seen")


def test_each_definition_fits_a_client_side_apply():
    assert max(len(json.dumps(definition)) for definition in definitions()) < 200 * 1024


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"metrics": ["speed"]}, "bytesPerSecond"),
        ({"variants": TWINS, "reference": "c"}, "a name from spec.variants"),
        ({"failOn": ["slower"]}, "Worse"),
        ({"template": {"suspend": True}}, "suspend"),
        ({"bisect": {"images": ["a", "b"], "patches": TWINS}}, "not both"),
        ({"template": {"workloads": [workload(duration="30sec")]}}, "30s"),
    ],
)
def test_what_the_schema_can_see_is_refused_at_apply(cluster, fields, named):
    with pytest.raises(KubectlError, match=named):
        cluster.apply(campaign("bad", **fields), flags=["--dry-run=server"])


def test_the_server_adds_nothing_to_a_template_and_keeps_a_patch_as_written(kubectl):
    patch = {"cluster": {"osds": {"nodes": 3}}, "pools": [{"name": "p", "erasureCoded": {"k": 2, "m": 1}}]}
    template = osds(nodes=2) | {"pools": [{"name": "p", "replicated": {"size": 2}}]}
    written = campaign("c", template, variants=variants(a={}, b=patch), suspend=True)
    for flags in ([], [], ["--server-side"]):
        stored = kubectl.apply(written, flags=flags)
        assert stored["spec"]["template"] == written["spec"]["template"]
        assert stored["spec"]["variants"] == written["spec"]["variants"]
        assert stored["metadata"]["generation"] == 1
    assert campaign_when(kubectl, "c", lambda _: True, "a status")["status"]["phase"] == "Suspended"
    assert not kubectl.items("cb")


@pytest.mark.parametrize(
    ("fields", "reason", "start"),
    [
        ({"variants": variants(a={}, b=osds(nodes=4))}, "NotEnoughNodes", "in b, spec.cluster.osds.nodes: "),
        ({"variants": variants(a={}, b=osds(node=2))}, "InvalidSpec", "in b, spec.cluster.osds.node: "),
        ({"schedule": "0 25 * * *"}, "InvalidSpec", "spec.schedule: "),
    ],
)
def test_a_bad_campaign_stalls_before_its_first_build(kubectl, fields, reason, start):
    kubectl.apply(campaign("c", **fields))
    ended = campaign_ended(kubectl, "c")
    assert condition(ended, "Stalled")["reason"] == reason
    assert condition(ended, "Stalled")["message"].startswith(start)
    assert not kubectl.items("cb")
    assert eventually(lambda: kubectl.event_reasons(ended), "the event") == [reason]


def test_a_round_builds_on_only_for_the_comparison_that_is_undecided(kubectl, operator):
    written = campaign("c", variants=variants(a={}, clear={}, close={}), failOn=["Worse"], maxBuilds=4)
    del written["spec"]["builds"]
    kubectl.apply(written)
    rates = {"a": [1000, 1001, 999, 1000], "clear": [2000, 2001, 1999], "close": [700, 1300, 900, 1000]}
    for position in range(11):
        child = next_build(kubectl)
        if position == 9:
            status = campaign_when(kubectl, "c", lambda status: "interval" in status["progress"], "the gap")["status"]
            assert (status["progress"]["total"], "close" in status["progress"]["interval"]["of"]) == (11, True)
            operator.kill()
            operator.start()
        end(kubectl, child, rates[variant_of(child)].pop(0) * 10**5)
    ended = campaign_ended(kubectl, "c")
    assert (len(kubectl.items("cb")), any(rates.values())) == (11, False)
    found = {each["variant"]: (each["verdict"], each["referenceSamples"]) for each in ended["status"]["comparisons"]}
    assert found == {"clear": ("Better", 3), "close": ("Inconclusive", 4)}
    assert condition(ended, "Stalled")["reason"] == "Undecided"
    assert "with 4 builds a side; about" in condition(ended, "Stalled")["message"]

    assert edit(kubectl, "c", toleratedLossPercent=90)["status"]["phase"] == "Succeeded"
    assert len(kubectl.items("cb")) == 11


@pytest.mark.thorough
def test_a_bisection_survives_a_restart_and_goes_on_when_its_budget_is_raised(kubectl, operator):
    def finish():
        while campaign_when(kubectl, "c", is_settled, "a build or the end")["status"]["phase"] == "Running":
            child = next_build(kubectl)
            number = int(variant_of(child) or 0)
            built.append(child["metadata"]["name"])
            if len(built) == 8:
                operator.kill()
            end(kubectl, child, 10**8 // 2**number + len(built))
            if len(built) == 8:
                operator.start()

    def is_settled(status):
        return status["phase"] != "Running" or status["progress"].get("benchmark") not in (None, *built)

    written, built = campaign("c", bisect={"patches": [{"name": str(n + 1)} for n in range(3)], "maxBuilds": 20}), []
    del written["spec"]["builds"]
    kubectl.apply(written)
    finish()
    found = campaign_ended(kubectl, "c")["status"]["bisect"]
    assert ("remaining" in found, len(built) <= 20) == (True, True)

    edit(kubectl, "c", bisect={"maxBuilds": 40})
    finish()
    status = campaign_ended(kubectl, "c")["status"]
    assert [each["name"] for each in status["bisect"]["culprits"]] == ["1", "2", "3"]
    assert [each["builds"] for each in status["rounds"]] == [len(built)] == [len(kubectl.items("cb"))]


def test_a_round_survives_a_restart_a_deleted_build_and_a_failed_one(kubectl, operator):
    name = "9." + "long-name." * 24 + "x"
    written = campaign(name, variants=TWINS, builds=3)
    kubectl.apply(written)
    first = next_build(kubectl)
    assert first["spec"]["cluster"]["provisioner"] == "direct"
    kubectl("delete", "cb", first["metadata"]["name"])
    again = next_build(kubectl)
    assert again["metadata"]["name"] == first["metadata"]["name"]
    assert again["metadata"]["uid"] != first["metadata"]["uid"]

    rates, order = {"a": [100_000, 100_100, 99_900], "b": [80_000, None, 80_100]}, []
    for position in range(6):
        child = next_build(kubectl)
        order.append(variant_of(child))
        rate = rates[order[-1]].pop()
        if position == 2:
            operator.kill()
        end(kubectl, child, rate or 1, "Succeeded" if rate else "DaemonLost")
        if position == 2:
            operator.start()
    assert [sorted(order[turn : turn + 2]) for turn in (0, 2, 4)] == [["a", "b"]] * 3

    ended = campaign_ended(kubectl, name)
    assert condition(ended, "Stalled")["reason"] == "BuildsFailed"
    (found,) = ended["status"]["comparisons"]
    assert (found["variant"], found["verdict"], found["samples"], found["referenceSamples"]) == ("b", "Worse", 2, 3)
    assert found["ratio"] == pytest.approx(0.8005, abs=1e-4)
    assert found["lacks"] == "b lacks 1 of 3 builds (1 DaemonLost)"

    assert kubectl.apply(written)["metadata"]["generation"] == 1
    assert condition(edit(kubectl, name, failOn=["Worse"]), "Stalled")["reason"] == "GateFailed"
    turned = edit(kubectl, name, reference="b", history=3, suspend=True)
    assert [(c["variant"], c["verdict"]) for c in turned["status"]["comparisons"]] == [("a", "Better")]
    assert len(turned["status"]["rounds"]) == 1
    assert len(kubectl.items("cb")) == 6

    operator.kill()
    operator.start()
    assert kubectl.get("cbc", name)["metadata"]["resourceVersion"] == turned["metadata"]["resourceVersion"]
    kubectl("delete", "cbc", name)
    eventually(lambda: not kubectl.items("cb"), "its benchmarks to go with it")


def test_a_typo_pauses_a_round_and_a_real_edit_supersedes_it(kubectl):
    kubectl.apply(campaign("c", variants=TWINS, builds=1, history=1))
    first = next_build(kubectl)
    assert edit(kubectl, "c", timeZone="Mars/Olympus")["status"]["phase"] == "Failed"
    end(kubectl, first)
    assert edit(kubectl, "c", timeZone="Etc/UTC")["status"]["progress"]["done"] == 1
    second = next_build(kubectl)

    rounds = edit(kubectl, "c", seed=2)["status"]["rounds"]
    assert [(r["number"], r.get("reason")) for r in rounds] == [(2, None), (1, "Superseded")]
    eventually(lambda: not kubectl.get("cb", second["metadata"]["name"]), "the unfinished build to go")
    for _ in range(2):
        end(kubectl, next_build(kubectl))
    pruned = campaign_when(kubectl, "c", lambda status: len(status["rounds"]) == 1, "the first round to be pruned")
    assert (pruned["status"]["phase"], pruned["status"]["rounds"][0]["verdict"]) == ("Succeeded", "Inconclusive")
    assert [cb["metadata"]["labels"]["cephbench.io/round"] for cb in kubectl.items("cb")] == ["2", "2"]


def test_a_benchmark_that_only_bears_a_builds_name_is_neither_used_nor_deleted(kubectl):
    uid = kubectl.apply(campaign("c", builds=1, history=1, suspend=True))["metadata"]["uid"]
    theirs = f"c-{uid.replace('-', '')[:10]}-1-001"
    labels = {"cephbench.io/campaign-uid": uid, "cephbench.io/round": "1"}
    kubectl.apply(merged(benchmark(theirs), {"metadata": {"labels": labels}}))
    end(kubectl, next_build(kubectl))
    edit(kubectl, "c", suspend=False)
    assert f"{theirs} (NameTaken)" in condition(campaign_ended(kubectl, "c"), "Stalled")["message"]
    edit(kubectl, "c", seed=2)
    end(kubectl, next_build(kubectl))
    campaign_when(kubectl, "c", lambda status: len(status["rounds"]) == 1, "the first round to be pruned")
    assert "deletionTimestamp" not in kubectl.get("cb", theirs)["metadata"]


def test_a_deleted_campaign_ends_its_build_though_a_finalizer_holds_it(kubectl):
    """The archive's does so for as long as the bucket is down."""
    kubectl.apply(merged(campaign("c"), {"metadata": {"finalizers": ["example.org/hold"]}}))
    end(kubectl, finished := next_build(kubectl))
    next_build(kubectl)
    kubectl("delete", "cbc", "c", "--wait=false")
    try:
        eventually(lambda: len(kubectl.items("cb")) == 1, "the unfinished build to go")
        assert "deletionTimestamp" not in kubectl.get("cb", finished["metadata"]["name"])["metadata"]
    finally:
        kubectl.patch("cbc", "c", {"metadata": {"finalizers": None}})


def test_a_scheduled_round_is_held_against_those_before_it(kubectl):
    due = datetime.now(UTC) - timedelta(minutes=10)
    kubectl.apply(campaign("c", builds=1, schedule=f"{due.minute} {due.hour} * * *", failOn=["Worse"]))
    for number, rate in enumerate([100_000, 101_000, 99_000, 50_000], start=1):
        if number > 1:
            kubectl.patch("cbc", "c", {"status": {"nextRoundAt": f"{due:%FT%H:%M}:00Z"}}, "--subresource=status")
        child = next_build(kubectl)
        assert kubectl.get("cbc", "c")["status"]["phase"] == ("Running" if number == 1 else "Succeeded")
        end(kubectl, child, rate)
        ended = campaign_when(kubectl, "c", lambda status: "finishedAt" in status["rounds"][0], "the round's end")
    assert condition(ended, "Stalled")["reason"] == "GateFailed"
    (found,) = ended["status"]["comparisons"]
    assert (found["against"], found["verdict"], found["referenceSamples"]) == ("History", "Worse", 3)
    assert ended["status"]["nextRoundAt"] == f"{due + timedelta(days=1):%FT%H:%M}:00Z"


@pytest.mark.thorough
def test_a_regression_holds_the_gate_and_the_alert_through_a_restart_until_it_is_accepted(kubectl, operator, tmp_path):
    def round_(number, rate, **fields):
        edit(kubectl, "c", trigger=f"run-{number}", **fields)
        end(kubectl, next_build(kubectl), rate)
        return campaign_ended(kubectl, "c")

    def alerts():
        own = (each for each in watching.at_next_scrape().alerts() if each["alertname"] == "CephbenchRegression")
        return [(each["campaign"], each["metric"]) for each in own]

    kubectl.apply(campaign("c", builds=1, history=1, trigger="run-1", failOn=["Worse"]))
    for number, rate in enumerate([100_000, 101_000, 99_000, 100_500], start=1):
        assert round_(number, rate)["status"]["phase"] == "Succeeded"
    round_(5, 50_000, template={"spec": {"cluster": {"config": {"osd": {"osd_op_num_shards": "1"}}}}})
    eventually(lambda: "RegressionFound" in [event["reason"] for event in kubectl.items("events")], "the Event")
    operator.kill()
    operator.start()
    closed = round_(6, 50_500)
    (series,) = closed["status"]["history"]["series"]
    (change,) = series["changes"]
    assert series["values"] == [100_000, 101_000, 99_000, 100_500, 50_000, 50_500]
    assert condition(closed, "Ready")["reason"] == "GateFailed"
    assert "osd_op_num_shards: 1" in condition(closed, "Ready")["message"]

    with prometheus(tmp_path, kubectl, operator.tls_address) as watching:
        eventually(lambda: alerts() == [("c", "throughput")], "the alert")
        panels = watching.at_next_scrape().panels("campaign", namespace=kubectl.namespace, campaign="c")
        assert panels["Against the usual level"][0][-1][1] == pytest.approx(0.504, abs=0.001)
        ((labels, ratio),), _ = panels["Open regressions"]
        assert (labels["regression"], ratio) == (change["name"], change["after"] / change["before"])

        with pytest.raises(KubectlError, match="acceptRegressions"):
            edit(kubectl, "c", acceptRegressions=["round99"])
        opened = edit(kubectl, "c", acceptRegressions=[change["name"]])["status"]
        assert (opened["phase"], opened["rounds"][0]["number"]) == ("Succeeded", 6)
        eventually(lambda: not alerts(), "the alert to end")


@pytest.mark.thorough
def test_the_largest_status_has_room_for_its_history(kubectl, operator):
    """The spec is near its limit, and a client-side apply stores it twice."""
    text = "x" * 300
    options = [{"cluster": {"config": {"osd": {f"{n}_{k}": text for k in range(12)}}}} for n in range(32)]
    manifest = campaign("c", variants=variants(**{f"v{n}": each for n, each in enumerate(options)}), suspend=True)
    cell = {f"cluster.config.osd.bluestore_compression_min_blob_size_{n}": text[:80] for n in range(8)}
    compared = Comparison(
        variant=text[:63],
        cell=cell,
        reference=text[:200],
        point=POINT,
        reference_point=POINT,
        metric="bytesPerSecond",
        samples=1,
        reference_samples=1,
        verdict="Same",
        lacks=text,
    )
    ended = Round(number=1, trigger="Spec", recipe="r", seed=1, builds=200, added=[19] * 140, started_at=NOON)
    status = CampaignStatus(
        rounds=[ended.replace(finished_at=NOON, reason="GateFailed", message="x" * MAX_MESSAGE)] * 201,
        comparisons=[compared] * MAX_COMPARISONS,
        differences=[Differences(cell=cell, reference=text, differed=[text] * MAX_DIFFERENCES)] * MAX_DIFFERENCES,
    )
    operator.kill()
    try:
        kubectl("apply", "-f", "-", stdin=json.dumps(manifest))
        stored = kubectl.get("cbc", "c", "--show-managed-fields")
        status = with_history(CampaignSnapshot.of(stored, settings(), NOON), status, grown(3650, 300, differed=1))
        kubectl("replace", "--subresource=status", "-f", "-", stdin=json.dumps(stored | {"status": status.to_json()}))
        kept = CampaignStatus.model_validate(kubectl.get("cbc", "c")["status"]).history
        assert kept == status.history
        assert kept.series[0].regressions
        assert len(kept.series) + kept.omitted_series == 300
    finally:
        kubectl("delete", "cbc", "c", "--ignore-not-found")
        operator.start()


def test_rows_that_status_has_no_room_for_come_from_the_records(kubectl):
    kubectl.apply(campaign("c", variants=TWINS, builds=1))
    for _ in range(2):
        child = next_build(kubectl)
        keys = [POINT, POINT.replace(concurrency=32)]
        texts = records([(0, keys[0], 0, 100), (1, keys[1], 0, 100 if variant_of(child) == "a" else 300)])
        owner = Owner.model_validate(child["metadata"])
        kubectl.apply(*(config_map(copy_name(owner, number), text) for number, text in enumerate(texts)))
        judged = {"records": seal(map(fingerprint, texts)), "rules": ""}
        end(kubectl, child, resultsOmitted=1, judged=judged, progress={"done": 2, "total": 2, "records": len(texts)})
    found = campaign_ended(kubectl, "c")["status"]["comparisons"]
    assert {c["point"]["concurrency"]: c["ratio"] for c in found} == {16: 1, 32: 3}


@pytest.mark.thorough
def test_a_search_survives_a_restart_and_goes_on_when_its_budget_is_raised(kubectl, operator):
    limits = [{"name": "floor", "metric": "bytesPerSecond", "atLeast": 0.5, "where": {"objectSize": "4Mi"}}]
    kubectl.apply(campaign("s") | {"spec": search_spec(subjectTo=limits, maxBuilds=12)})
    rate = more_shards_are_faster()

    def built(count):
        for position in range(count):
            child = next_build(kubectl)
            if position == 3:
                operator.kill()
            end(kubectl, child, round(rate(child["spec"])))
            if position == 3:
                operator.start()
        return campaign_ended(kubectl, "s")["status"]

    first = built(12)["search"]
    assert (first["outcome"], first["winner"][SHARDS], len(first["builds"])) == ("Gain", "8", 12)
    assert edit(kubectl, "s", search={"maxBuilds": 19})["status"]["search"]["outcome"] == "Searching"
    status = built(7)
    assert [(each["number"], each["builds"], each["reason"]) for each in status["rounds"]] == [(1, 19, "Succeeded")]
    assert status["search"]["builds"][:12] == first["builds"]
    assert status["search"]["gain"] != first["gain"]
    assert [each["samples"] for each in status["comparisons"]] == [3]
